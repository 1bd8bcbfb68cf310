"""Finds the arms in a URDF from its shape: chains of joints that are not legs, necks or wheels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from robot_annotate.robot.fingers import Fingers, fingers_on
from robot_annotate.robot.urdf import Joint, Urdf

_FEWEST_JOINTS_WITH_FINGERS = 3
_FEWEST_JOINTS = 4
"""A neck has up to three joints, and so has a quadruped's leg."""
_SHORTEST_LIMB_M = 0.2
"""A finger may have four joints, but is shorter than this."""
_SOLE_M = 0.15
"""A foot is within this of the lowest part of its robot."""
_MOST_FINGER_JOINTS, _LARGEST_HAND_M = 5, 0.4
_ON_AXIS_M = 0.01


class Limb(NamedTuple):
    """An arm in a URDF."""

    chain: tuple[Joint, ...]
    """The joints that move its tool, from the root down, without those that mimic another."""
    own: tuple[Joint, ...]
    """The end of `chain` that moves no other arm."""
    tool_link: str
    fingers: Fingers | None


class _End(NamedTuple):
    chain: tuple[Joint, ...]
    wrist: Joint
    fingers: Fingers | None


@lru_cache(maxsize=16)
def limbs(urdf: Urdf) -> tuple[Limb, ...]:
    """Every arm of a robot."""
    ends = [end for end in _ends(urdf) if end.fingers or len(end.chain) >= _FEWEST_JOINTS]
    owned = zip(ends, _own_joints(ends), strict=True)
    ends = [end for end, own in owned if end.fingers or _is_long(urdf, own)]
    legs = [end for end in ends if not end.fingers and _reaches_the_floor(urdf, end)]
    arms = [end for end in ends if len(legs) < 2 or not any(end is leg for leg in legs)]
    return tuple(
        Limb(arm.chain, own, _tool_link(urdf, arm), arm.fingers)
        for arm, own in zip(arms, _own_joints(arms), strict=True)
        if own
    )


def _ends(urdf: Urdf) -> Iterator[_End]:
    """Each body that has fingers, or beyond which nothing is driven."""
    waiting: list[tuple[tuple[Joint, ...], Joint]] = [
        ((), joint) for joint in reversed(urdf.moving_joints_on(urdf.root))
    ]
    while waiting:
        above, joint = waiting.pop()
        chain = (*above, joint) if joint.is_driven else above
        fingers = fingers_on(urdf, joint) if len(chain) >= _FEWEST_JOINTS_WITH_FINGERS else None
        onward = urdf.moving_joints_on(joint.child)
        if fingers is None and onward:
            # A linkage beside the arm, such as a counterweight, only mimics the arm's joints.
            driven = [j for j in onward if any(each.is_driven for each in urdf.joints_from(j))]
            # An arm whose fingers are not understood still ends where they begin.
            is_palm = len(driven) > 1 and len(chain) >= _FEWEST_JOINTS
            is_palm = is_palm and _are_finger_sized(urdf, joint, driven)
            if not is_palm and (driven or len(onward) == 1):
                waiting += [(chain, each) for each in reversed(driven or onward)]
                continue
        yield _End(chain, joint, fingers)


def _are_finger_sized(urdf: Urdf, wrist: Joint, branches: list[Joint]) -> bool:
    if any(urdf.depth_from[branch.name] > _MOST_FINGER_JOINTS for branch in branches):
        return False
    places = np.array([urdf.rest_poses[joint.child][:3, 3] for joint in urdf.joints_from(wrist)])
    return bool(np.linalg.norm(places - places[0], axis=1).max() < _LARGEST_HAND_M)


def _own_joints(ends: list[_End]) -> list[tuple[Joint, ...]]:
    """For each end, the joints that move no other."""
    users = Counter(joint for end in ends for joint in end.chain)
    return [tuple(joint for joint in end.chain if users[joint] == 1) for end in ends]


def _is_long(urdf: Urdf, joints: tuple[Joint, ...]) -> bool:
    if len(joints) < _FEWEST_JOINTS:
        return False
    places = np.array([urdf.rest_poses[joint.child][:3, 3] for joint in joints])
    length = np.linalg.norm(np.diff(places, axis=0), axis=1).sum()
    return bool(length > _SHORTEST_LIMB_M) or any(joint.type == "prismatic" for joint in joints)


def _reaches_the_floor(urdf: Urdf, end: _End) -> bool:
    """Whether a limb hangs down to the lowest part of the robot when its joints are at rest."""
    heights = {link: pose[2, 3] for link, pose in urdf.rest_poses.items()}
    foot, hip = heights[end.wrist.child], heights[end.chain[-_FEWEST_JOINTS].child]
    return bool(foot < min(heights.values()) + _SOLE_M and foot < hip - _SHORTEST_LIMB_M)


def _tool_link(urdf: Urdf, end: _End) -> str:
    """Of the last body's links, the one nearest the grasp, or else furthest along the last axis.

    Of several in one place, the last is taken, since a tool is mounted on what comes before it.
    """
    body = end.wrist.child
    places = {link: urdf.pose(body, link)[:3, 3] for link in reversed(urdf.rigid_with(body))}
    if fingers := end.fingers:
        return min(places, key=lambda k: round(np.linalg.norm(places[k] - fingers.grasp_point), 4))
    axis = end.wrist.axis
    on_axis = [k for k, at in places.items() if np.linalg.norm(np.cross(at, axis)) < _ON_AXIS_M]
    return max(on_axis, key=lambda link: round(abs(places[link] @ axis), 4))
