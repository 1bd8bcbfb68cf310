"""A robot's links and joints, as its URDF describes them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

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
