"""A robot's links and joints, as its URDF describes them."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from robot_annotate.core.geometry import inverted
from robot_annotate.core.samples import Floats
from robot_annotate.robot.frame_tree import FrameTree

JointType = Literal["revolute", "continuous", "prismatic", "fixed", "floating", "planar"]


class Drive(NamedTuple):
    """A joint's position is `multiplier` times the position of `joint`, plus `offset`."""

    joint: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True, eq=False)
class Joint:
    """One joint. Positions are radians, or metres for a prismatic joint."""

    name: str
    type: JointType
    parent: str
    child: str
    origin: Floats
    """The child's 4x4 pose in the parent, at position zero."""
    axis: Floats
    """A unit vector in the child's frame."""
    limits: tuple[float, float] | None
    drive: Drive
    """The joint itself, unless it mimics another."""

    @property
    def has_position(self) -> bool:
        """Whether one number says where the joint is."""
        return self.type in ("revolute", "continuous", "prismatic")

    @property
    def is_driven(self) -> bool:
        """Whether the joint has a position of its own, and mimics no other."""
        return self.has_position and self.drive.joint == self.name

    def position(self, driven: Mapping[str, float]) -> float:
        """This joint's position, given those of the driven joints."""
        return self.drive.multiplier * driven[self.drive.joint] + self.drive.offset

    @cached_property
    def motion(self) -> Floats:
        """Three 4x4 matrices A, B and C that give the joint's motion at a position q.

        A rotation is A + B sin q + C cos q (Rodrigues' formula), and a translation is A + B q.
        """
        terms = np.zeros((3, 4, 4))
        terms[0] = np.eye(4)
        if self.type == "prismatic":
            terms[1, :3, 3] = self.axis
        elif self.has_position:
            along = np.outer(self.axis, self.axis)
            terms[:, :3, :3] = along, np.cross(np.eye(3), self.axis), np.eye(3) - along
        return terms

    def transform(self, position: float) -> Floats:
        """The child's 4x4 pose in the parent."""
        constant, first, second = self.motion
        weight = position if self.type == "prismatic" else np.sin(position)
        return np.asarray(self.origin @ (constant + first * weight + second * np.cos(position)))


@dataclass(frozen=True, eq=False)
class Urdf:
    """A tree of links, joined by joints."""

    root: str
    joints: Mapping[str, Joint]
    """By name, with each joint after the one above it."""
    centres: Mapping[str, Floats]
    """For each link that has a body, a point in the middle of it, in the link's frame."""

    @cached_property
    def joint_above(self) -> dict[str, Joint]:
        """The joint that carries each link but the root."""
        return {joint.child: joint for joint in self.joints.values()}

    @cached_property
    def joints_below(self) -> dict[str, list[Joint]]:
        """The joints that each link carries."""
        below: dict[str, list[Joint]] = {link: [] for link in (self.root, *self.joint_above)}
        for joint in self.joints.values():
            below[joint.parent].append(joint)
        return below

    @cached_property
    def tree(self) -> FrameTree:
        """The links, as frames."""
        joints = self.joints.values()
        return FrameTree(
            {joint.child: joint.parent for joint in joints},
            frozenset(joint.child for joint in joints if joint.type != "fixed"),
        )

    @cached_property
    def depth_from(self) -> dict[str, int]:
        """For each joint, the most moving joints on any way from it, inclusive, to a last link."""
        depths: dict[str, int] = {}
        for joint in reversed(list(self.joints.values())):
            below = (depths[each.name] for each in self.joints_below[joint.child])
            depths[joint.name] = max(below, default=0) + (joint.type != "fixed")
        return depths

    @cached_property
    def rest(self) -> dict[str, float]:
        """Each joint's position at rest: zero, or else the limit that is nearest to zero."""
        return {
            name: min(max(joint.limits[0], 0.0), joint.limits[1]) if joint.limits else 0.0
            for name, joint in self.joints.items()
        }

    @cached_property
    def rest_poses(self) -> dict[str, Floats]:
        """Each link's 4x4 pose in the root, with every joint at rest."""
        poses = {self.root: np.eye(4)}
        for joint in self.joints.values():
            poses[joint.child] = poses[joint.parent] @ joint.transform(joint.position(self.rest))
        return poses

    def pose(self, above: str, link: str, positions: Mapping[str, float] | None = None) -> Floats:
        """The 4x4 pose of `link` in a link above it. Joints not in `positions` are at rest."""
        if not positions:
            return np.asarray(inverted(self.rest_poses[above]) @ self.rest_poses[link])
        pose, driven = np.eye(4), ChainMap(dict(positions), self.rest)
        while link != above:
            joint = self.joint_above[link]
            pose, link = joint.transform(joint.position(driven)) @ pose, joint.parent
        return pose

    def joints_from(self, first: Joint) -> list[Joint]:
        """`first`, and every joint below it."""
        joints = [first]
        for joint in joints:
            joints.extend(self.joints_below[joint.child])
        return joints

    def rigid_with(self, link: str) -> list[str]:
        """`link`, and the links that are fixed to it from below. Together they are one body."""
        links = [link]
        for each in links:
            links.extend(joint.child for joint in self.joints_below[each] if joint.type == "fixed")
        return links

    def moving_joints_on(self, link: str) -> list[Joint]:
        """The moving joints that the body of `link` carries."""
        carried = (joint for each in self.rigid_with(link) for joint in self.joints_below[each])
        return [joint for joint in carried if joint.type != "fixed"]
