"""Recognises jaws and hands in a URDF by how their parts move, whatever they are called."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from robot_annotate.core.samples import Floats
from robot_annotate.robot.urdf import Joint, Urdf

_LONGEST_FINGER_M = 0.3
_MOST_FINGER_JOINTS = 6
"""From a knuckle to its fingertip."""
_MOST_FINGERS = 8
_LEAST_TRAVEL_M = 0.004
_FLEXION_REST_SHARE = 0.35
"""A joint that bends a finger has its zero this near an end of its range.

One that spreads the fingers has it in the middle.
"""
_LONGEST_JAW_M = 0.1
"""From the hinge of a lone jaw to its centre."""
_CLOSED_JAW_RAD, _OPEN_JAW_RAD = math.radians(35), math.radians(55)
"""A lone jaw is within the first angle of the wrist's axis when closed, and beyond the second when
open. A wrist that bends instead goes to both sides of that axis.
"""


class FingerJoint(NamedTuple):
    """A joint's positions when the fingers are fully open and fully closed."""

    name: str
    open: float
    closed: float


class Fingers(NamedTuple):
    """The jaws or the hand on one link."""

    joints: tuple[FingerJoint, ...]
    """For a hand, every joint that bends a finger. For jaws, any one of these gives the opening."""
    is_hand: bool
    stroke: float | None
    """Metres by which jaws open."""
    grasp_point: Floats
    """A point between the fingers, in the frame of the link that carries them."""


class _Finger:
    """One branch that moves on a palm. Points are in the palm's frame."""

    def __init__(self, urdf: Urdf, palm: str, knuckle: Joint) -> None:
        self._urdf, self._palm = urdf, palm
        self.joints = [joint for joint in urdf.joints_from(knuckle) if joint.has_position]
        self.drivers = list(dict.fromkeys(joint.drive.joint for joint in self.joints))
        self.knuckle = (urdf.pose(palm, knuckle.parent) @ knuckle.origin)[:3, 3]
        points = [
            (joint.child, np.append(point, 1.0))
            for joint in urdf.joints_from(knuckle)
            for point in (np.zeros(3), urdf.centres.get(joint.child, np.zeros(3)))
        ]
        lengths = [_distance(self._place(*point, {}), self.knuckle) for point in points]
        self.length = max(lengths)
        self._tip = points[lengths.index(self.length)]

    def tip(self, positions: Mapping[str, float]) -> Floats:
        """Where the finger's furthest point is. Joints that are not in `positions` are at rest."""
        return self._place(*self._tip, positions)

    def _place(self, link: str, point: Floats, positions: Mapping[str, float]) -> Floats:
        return np.asarray(self._urdf.pose(self._palm, link, positions) @ point)[:3]


def fingers_on(urdf: Urdf, wrist: Joint) -> Fingers | None:
    """The fingers on the body that `wrist` carries, if that is a palm."""
    knuckles = urdf.moving_joints_on(wrist.child)
    if len(knuckles) > _MOST_FINGERS or any(
        urdf.depth_from[knuckle.name] > _MOST_FINGER_JOINTS for knuckle in knuckles
    ):
        return None
    branches = [_Finger(urdf, wrist.child, knuckle) for knuckle in knuckles]
    if any(branch.length > _LONGEST_FINGER_M for branch in branches):
        return None
    # A branch with no limits is a motor or a wheel.
    fingers = [b for b in branches if any(urdf.joints[name].limits for name in b.drivers)]
    if len(fingers) == 1:
        return _lone_jaw(urdf, wrist, fingers[0])
    return (_hand(urdf, fingers) or _jaws(urdf, fingers)) if fingers else None


def _hand(urdf: Urdf, fingers: Sequence[_Finger]) -> Fingers | None:
    """A joint closes a hand if it brings its fingertip towards the knuckle furthest from it."""
    joints: dict[str, FingerJoint] = {}
    for finger in fingers:
        opposite = max((f.knuckle for f in fingers), key=lambda k: _distance(k, finger.knuckle))
        for name in finger.drivers:
            joint = urdf.joints[name]
            if joint.type != "revolute" or joint.limits is None:
                continue
            lower, upper = joint.limits
            if min(abs(lower), abs(upper)) > _FLEXION_REST_SHARE * (upper - lower):
                continue
            at_lower, at_upper = (_distance(finger.tip({name: q}), opposite) for q in joint.limits)
            ends = (lower, upper) if at_upper < at_lower else (upper, lower)
            if abs(at_upper - at_lower) > _LEAST_TRAVEL_M / 4:
                joints.setdefault(name, FingerJoint(name, *ends))
    if len(joints) < 3:
        return None
    half_closed = {joint.name: (joint.open + joint.closed) / 2 for joint in joints.values()}
    return Fingers(tuple(joints.values()), True, None, _middle(fingers, half_closed))


def _jaws(urdf: Urdf, fingers: Sequence[_Finger]) -> Fingers | None:
    """Fingers that one joint moves together, or two that each have a joint of their own."""
    drivers = [finger.drivers[0] for finger in fingers]
    shared = next((name for name in drivers if drivers.count(name) > 1), None)
    if shared:
        fingers = [finger for finger in fingers if finger.drivers[0] == shared]
    elif len(fingers) != 2:
        return None
    joints = []
    for name in [shared] if shared else drivers:
        limits = urdf.joints[name].limits
        # Limits of half a turn or more are the motor's, and say nothing about the fingers.
        if limits is None or limits[1] - limits[0] >= math.pi:
            return None
        closed, opened = sorted(limits, key=lambda end: _gaps(fingers, {name: end}).sum())
        joints.append(FingerJoint(name, opened, closed))
    wide, shut = {j.name: j.open for j in joints}, {j.name: j.closed for j in joints}
    stroke = float((_gaps(fingers, wide) - _gaps(fingers, shut)).max())
    if stroke < _LEAST_TRAVEL_M:
        return None
    if all(joint.type == "prismatic" for finger in fingers for joint in finger.joints):
        # The centres of sliding fingers may pass each other, which would shorten the stroke.
        stroke = sum(sorted(_distance(f.tip(wide), f.tip(shut)) for f in fingers)[-2:])
    mimics = (
        FingerJoint(joint.name, *(joint.position(ends) for ends in (wide, shut)))
        for finger in fingers
        for joint in finger.joints
        if joint.drive.joint in wide and joint.name not in wide and joint.drive.multiplier
    )
    return Fingers((*joints, *mimics), False, round(stroke, 4), _middle(fingers, shut))


def _lone_jaw(urdf: Urdf, wrist: Joint, finger: _Finger) -> Fingers | None:
    """One moving jaw, which closes against a fixed one that lies along the wrist's axis."""
    jaw = finger.joints[0]
    if len(finger.joints) > 1 or jaw.limits is None or jaw.drive.joint != jaw.name:
        return None
    jaw_axis = urdf.pose(wrist.child, jaw.child)[:3, :3] @ jaw.axis
    is_across_the_wrist = wrist.type != "prismatic" and abs(jaw_axis @ wrist.axis) < 0.2
    if not is_across_the_wrist or finger.length > _LONGEST_JAW_M:
        return None
    forward = wrist.axis * np.sign(finger.knuckle @ wrist.axis)
    is_ahead = finger.knuckle @ forward > np.linalg.norm(finger.knuckle) / 2

    def off_axis(position: float) -> float:
        """The angle of a hinged jaw to the wrist's axis, or a sliding jaw's distance from it."""
        tip = finger.tip({jaw.name: position})
        if jaw.type == "prismatic":
            return float(np.linalg.norm(np.cross(tip, wrist.axis)))
        blade = tip - finger.knuckle
        blade -= jaw_axis * (blade @ jaw_axis)
        return math.atan2(np.linalg.norm(np.cross(blade, forward)), blade @ forward)

    closed, opened = sorted(jaw.limits, key=off_axis)
    stroke = abs(opened - closed) if jaw.type == "prismatic" else None
    if stroke is None:
        is_jaw = off_axis(closed) < _CLOSED_JAW_RAD and off_axis(opened) > _OPEN_JAW_RAD
        is_jaw &= abs(opened - closed) < math.pi
    else:
        is_jaw = stroke < _LONGEST_FINGER_M / 2 and off_axis(opened) > off_axis(closed) + stroke / 2
    if not is_jaw or not is_ahead:
        return None
    # The jaw's furthest known point is its centre, half way along it.
    tip = 2 * finger.tip({jaw.name: closed}) - finger.knuckle
    return Fingers((FingerJoint(jaw.name, opened, closed),), False, stroke, tip)


def _gaps(fingers: Sequence[_Finger], positions: Mapping[str, float]) -> Floats:
    """The distance between each pair of fingertips."""
    tips = [finger.tip(positions) for finger in fingers]
    return np.array([_distance(*pair) for pair in combinations(tips, 2)])


def _middle(fingers: Sequence[_Finger], positions: Mapping[str, float]) -> Floats:
    return np.asarray(np.mean([finger.tip(positions) for finger in fingers], axis=0))


def _distance(first: Floats, second: Floats) -> float:
    return float(np.linalg.norm(first - second))
