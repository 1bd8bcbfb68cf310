"""Finds the part of the way between two frames that a URDF describes."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from robot_annotate.robot.frame_tree import FrameTree
from robot_annotate.robot.inventory import CONFIGURED_URDF, Inventory
from robot_annotate.robot.names import is_measured, prefixes_of, words
from robot_annotate.robot.urdf import Drive, Joint, Urdf


class Crossing(NamedTuple):
    """One joint on a path."""

    joint: Joint
    upwards: bool
    """Whether the path goes from the joint's child to its parent."""
    drive: Drive | None
    """Which reported joint gives its position; None for a fixed joint."""


class UrdfPath(NamedTuple):
    """The joints between two frames of a URDF, whose names here are those that TF gives them."""

    source: str
    """The URDF's key in `Inventory.urdfs`."""
    start: str
    end: str
    crossings: tuple[Crossing, ...]

    @property
    def joints(self) -> tuple[str, ...]:
        """The reported joints that the path depends on."""
        return tuple(dict.fromkeys(each.drive.joint for each in self.crossings if each.drive))


def urdf_paths(
    inventory: Inventory, start: str, end: str, joint_topics: Sequence[str] = ()
) -> Iterator[UrdfPath]:
    """Each way in which a URDF helps to join `start` to `end`, the most likely first.

    TF joins `start` to the path's start, and the path's end to `end`, where they differ. Every
    moving joint on a path is on one of `joint_topics`.
    """
    reported = set(inventory.joints_on(joint_topics))
    for source in _most_likely_first(inventory, joint_topics):
        urdf = inventory.urdfs[source]
        for prefix, last in _links_at_or_above(urdf, inventory.tf, end):
            first = _link_nearest(urdf, inventory.tf, start, prefix, last, reported)
            if first is not None and (crossings := _crossings(urdf, first, last, reported)):
                yield UrdfPath(source, prefix + first, prefix + last, crossings)
                break


def _most_likely_first(inventory: Inventory, joint_topics: Sequence[str]) -> list[str]:
    """The config's URDF, then those whose namespace is most like the joint topics'."""
    own = words(*joint_topics)

    def unlikeness(source: str) -> tuple[bool, bool, int, int, str]:
        namespace = words(source.rpartition("/")[0])
        shared, other = len(namespace & own), len(namespace - own)
        return source != CONFIGURED_URDF, not is_measured(source), other, -shared, source

    return sorted(inventory.urdfs, key=unlikeness)


def _links_at_or_above(urdf: Urdf, tf: FrameTree, frame: str) -> Iterator[tuple[str, str]]:
    """The links that `frame` or its ancestors in TF may be, each with its `frame_prefix`."""
    for ancestor in tf.ancestors(frame):
        for link in sorted(filter(ancestor.endswith, urdf.tree.frames), key=len, reverse=True):
            for prefix in prefixes_of(link, [ancestor]).values():
                if not prefix or prefix + urdf.root in tf.frames or prefix.endswith("/"):
                    yield prefix, link


def _link_nearest(
    urdf: Urdf, tf: FrameTree, frame: str, prefix: str, last: str, reported: Container[str]
) -> str | None:
    """Where a path from `frame` to the link `last` enters the URDF."""
    own = frame.removeprefix(prefix)
    if (
        frame.startswith(prefix)
        and own in urdf.tree.frames
        and _crossings(urdf, own, last, reported)
    ):
        return own
    best, fewest = None, None
    for link in urdf.tree.ancestors(last):
        moving = tf.moving_links(frame, prefix + link)
        if moving is not None and (fewest is None or moving < fewest):
            best, fewest = link, moving
        joint = urdf.joint_above.get(link)
        if joint and joint.type != "fixed" and _drive(joint, reported) is None:
            break
    return best


def _crossings(urdf: Urdf, first: str, last: str, reported: Container[str]) -> tuple[Crossing, ...]:
    """The joints from one link to another; none if the position of any of them is unknown."""
    route = urdf.tree.route(first, last)
    if route is None:
        return ()
    crossings = tuple(
        Crossing(urdf.joint_above[link], upwards, _drive(urdf.joint_above[link], reported))
        for links, upwards in ((route.up, True), (route.down, False))
        for link in links
    )
    known = all(each.drive or each.joint.type == "fixed" for each in crossings)
    return crossings if known else ()


def _drive(joint: Joint, reported: Container[str]) -> Drive | None:
    """A mimic joint follows the joint that it mimics, unless only it is reported."""
    drives = (joint.drive, Drive(joint.name)) if joint.has_position else ()
    return next((drive for drive in drives if drive.joint in reported), None)
