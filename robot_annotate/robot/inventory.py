"""What has been seen of a robot so far. Discovery works from this alone."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from robot_annotate.codec.camera_header import Kind
from robot_annotate.core import topics
from robot_annotate.robot.frame_tree import FrameTree
from robot_annotate.robot.names import is_measured
from robot_annotate.robot.urdf import Urdf

CONFIGURED_URDF = "the config's URDF"
"""The key in `Inventory.urdfs` of the URDF that came from no topic."""
JointOnTopic = tuple[str, str]
"""A topic, and the name of a joint on it."""


class Span(NamedTuple):
    """The least and the greatest position of a joint."""

    low: float
    high: float

    def is_within(self, low: float, high: float) -> bool:
        """Whether the whole span lies between two positions."""
        return low <= self.low and self.high <= high


@dataclass(frozen=True)
class Inventory:
    """The names of a robot's topics, joints and frames, and its URDFs."""

    types: Mapping[str, str] = field(default_factory=dict)
    """The type of every topic that is known to exist, whether or not it has sent anything."""
    frame_ids: Mapping[str, str] = field(default_factory=dict)
    """The frame in the header of each wrench, camera and LiDAR topic."""
    camera_kinds: Mapping[str, Kind] = field(default_factory=dict)
    """What each camera that has sent an image shows."""
    joints: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The joint names on each JointState topic, in order of first arrival."""
    ranges: Mapping[JointOnTopic, Span] = field(default_factory=dict)
    tf: FrameTree = field(default_factory=FrameTree)
    urdfs: Mapping[str, Urdf] = field(default_factory=dict)
    """By the topic that each came on."""

    @cached_property
    def measured_joints(self) -> dict[str, Sequence[str]]:
        """`joints`, for the topics that show the robot itself and not what it is told."""
        return {topic: self.joints[topic] for topic in sorted(filter(is_measured, self.joints))}

    def topics_of_type(self, *types: str) -> tuple[str, ...]:
        """The topics of any of these types, in alphabetical order."""
        return tuple(sorted(name for name, kind in self.types.items() if kind in types))

    def joints_on(self, sources: Iterable[str]) -> list[str]:
        """The joints on any of these topics, each once."""
        return list(dict.fromkeys(j for topic in sources for j in self.joints.get(topic, ())))

    def span(self, sources: Iterable[str], joint: str) -> Span | None:
        """A joint's positions on the first of these topics that has it."""
        source = next((topic for topic in sources if joint in self.joints.get(topic, ())), "")
        return self.ranges.get((source, joint))


def is_description(topic: str, message_type: str) -> bool:
    """Whether a topic carries a URDF."""
    return message_type == topics.STRING and topic.rpartition("/")[2] == "robot_description"
