"""Reads and checks a URDF, from a file or from a `robot_description` message."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import cast, get_args
from xml.etree.ElementTree import Element, TreeBuilder, tostring
from xml.parsers import expat

import numpy as np

from robot_annotate.codec.readers import frame_name
from robot_annotate.core.errors import AnnotateError, unknown
from robot_annotate.core.samples import Floats
from robot_annotate.robot.urdf import Drive, Joint, JointType, Urdf

MAX_BYTES = 8 << 20
MAX_LINKS = 1000
_LARGEST_NUMBER = 1e6
_NEEDED_TAGS = {
    "robot": ("link", "joint"),
    "link": ("inertial", "collision", "visual"),
    "inertial": ("origin",),
    "collision": ("origin",),
    "visual": ("origin",),
    "joint": ("parent", "child", "origin", "axis", "limit", "mimic"),
}
"""For each element, the children that say where things are."""
_XACRO = "it is a xacro file, not a URDF. Expand it first: xacro FILE > robot.urdf"


class UrdfError(AnnotateError):
    """A URDF that cannot be used. The message says why, but not which URDF it is."""


def read_urdf_file(path: Path) -> str:
    """The checked URDF at `path`, without the meshes, plug-ins and all else that is not needed."""
    try:
        with path.open("rb") as file:
            robot = _robot_element(file.read(MAX_BYTES + 1), encoding=None)
        _urdf(robot)
    except OSError as error:
        raise AnnotateError(f"cannot read the URDF {path}: {error.strerror}") from None
    except UrdfError as error:
        raise AnnotateError(f"cannot use the URDF {path}: {error}") from None
    return tostring(robot, encoding="unicode")


def parse_urdf(text: str) -> Urdf:
    """The robot that `text` describes. Raises UrdfError."""
    return _urdf(_robot_element(text.encode(), encoding="utf-8"))


class _NeededElements:
    """Builds the tree of the elements in `_NEEDED_TAGS`, from the parser's calls."""

    def __init__(self) -> None:
        self.builder = TreeBuilder()
        self._open: list[str] = []
        self._skipped_depth = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag.startswith("xacro:") and not self._skipped_depth:
            raise UrdfError(_XACRO)
        if not self._open and tag != "robot":
            raise UrdfError(f"it begins with <{tag}>, and a URDF begins with <robot>")
        if self._skipped_depth or (self._open and tag not in _NEEDED_TAGS.get(self._open[-1], ())):
            self._skipped_depth += 1
            return
        if any("${" in value or "$(" in value for value in attributes.values()):
            raise UrdfError(_XACRO)
        self._open.append(tag)
        self.builder.start(tag, attributes)

    def end(self, tag: str) -> None:
        if self._skipped_depth:
            self._skipped_depth -= 1
        else:
            self._open.pop()
            self.builder.end(tag)


def _refuse_entity(name: str, *_: object) -> None:
    raise UrdfError(f"it declares the XML entity {name!r}, and entities are not supported")


def _robot_element(data: bytes, encoding: str | None) -> Element:
    if len(data) > MAX_BYTES:
        raise UrdfError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
    # ROS reads URDFs more leniently than XML demands. It allows anything in a comment, space
    # before the declaration, and undeclared prefixes, which ElementTree's own parser refuses.
    data = re.sub(rb"(?s)<!--.*?(?:-->|\Z)", lambda match: b"\n" * match[0].count(b"\n"), data)
    data = re.sub(rb"\A(\s+)(<\?xml[^>]*>)", rb"\2\1", data)
    elements = _NeededElements()
    parser = expat.ParserCreate(encoding)
    parser.StartElementHandler, parser.EndElementHandler = elements.start, elements.end
    parser.EntityDeclHandler = _refuse_entity
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise UrdfError(f"it is not valid XML ({error})") from None
    return elements.builder.close()


def _urdf(robot: Element) -> Urdf:
    links, joint_elements = _by_name(robot, "link"), _by_name(robot, "joint")
    drives = {name: _drive(name, joint_elements) for name in joint_elements}
    below: dict[str, list[Joint]] = {link: [] for link in links}
    carried: dict[str, str] = {}
    for name, element in joint_elements.items():
        joint = _joint(name, element, drives[name])
        for link in (joint.parent, joint.child):
            if link not in links:
                raise UrdfError(f"in joint {name!r}, {unknown('link', link, links)}")
        if carried.setdefault(joint.child, name) != name:
            raise UrdfError(
                f"link {joint.child!r} is the child of both {carried[joint.child]!r} and {name!r}"
            )
        below[joint.parent].append(joint)
    roots = [link for link in links if link not in carried]
    if len(roots) != 1:
        found = ", ".join(roots[:10]) or "none"
        raise UrdfError(f"exactly one link must have no parent, and these have none: {found}")
    ordered = list(below[roots[0]])
    for joint in ordered:
        ordered.extend(below[joint.child])
    joints = {joint.name: joint for joint in ordered}
    if looped := [name for name in joint_elements if name not in joints]:
        raise UrdfError(f"these joints form a loop: {', '.join(looped[:10])}")
    centres = {name: _centre(name, link) for name, link in links.items() if len(link)}
    return Urdf(roots[0], joints, centres)


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    elements = robot.findall(tag)
    if len(elements) > MAX_LINKS:
        raise UrdfError(f"it has {len(elements)} {tag}s, and the limit is {MAX_LINKS}")
    named: dict[str, Element] = {}
    for element in elements:
        name = element.get("name", "")
        if tag == "link":
            name = frame_name(name)
        if not name:
            raise UrdfError(f"a {tag} has no name")
        if named.setdefault(name, element) is not element:
            raise UrdfError(f"two {tag}s are named {name!r}")
    return named


def _joint(name: str, element: Element, drive: Drive) -> Joint:
    where, kind = f"joint {name!r}", element.get("type", "")
    if kind not in get_args(JointType):
        raise UrdfError(f"in {where}, {unknown('joint type', kind, get_args(JointType))}")
    origin = np.eye(4)
    origin[:3, :3] = _rotation(*_numbers(where, element, "origin", "rpy", "0 0 0"))
    origin[:3, 3] = _numbers(where, element, "origin", "xyz", "0 0 0")
    axis = np.array([1.0, 0.0, 0.0])
    if kind in ("revolute", "continuous", "prismatic"):
        axis = np.array(_numbers(where, element, "axis", "xyz", "1 0 0"))
        if not np.linalg.norm(axis):
            raise UrdfError(f"the axis of {where} has no length")
    limits = None
    if kind in ("revolute", "prismatic"):
        lower, upper = (_limit(where, element, end) for end in ("lower", "upper"))
        limits = (lower, upper) if 0 < upper - lower < _LARGEST_NUMBER else None
    parent, child = (
        frame_name(_attribute(element, tag, "link", "")) for tag in ("parent", "child")
    )
    axis /= np.linalg.norm(axis)
    return Joint(name, cast(JointType, kind), parent, child, origin, axis, limits, drive)


def _drive(name: str, joints: dict[str, Element]) -> Drive:
    """Follow a joint's <mimic> elements to the joint that has none."""
    drive = Drive(name)
    for _ in joints:
        element, where = joints[drive.joint], f"joint {drive.joint!r}"
        followed = _attribute(element, "mimic", "joint", "")
        # Makers' files do mimic joints that are absent, and ROS loads them all the same.
        if followed not in joints:
            return drive
        (multiplier,) = _numbers(where, element, "mimic", "multiplier", "1")
        (offset,) = _numbers(where, element, "mimic", "offset", "0")
        drive = Drive(
            followed, drive.multiplier * multiplier, drive.multiplier * offset + drive.offset
        )
    raise UrdfError(f"the joints that {name!r} mimics form a loop")


def _centre(name: str, link: Element) -> Floats:
    """The centre of mass; or, where that is left at zero, the furthest origin of a shape."""
    points = [
        (part.tag, _numbers(f"link {name!r}", part, "origin", "xyz", "0 0 0")) for part in link
    ]
    masses = [point for tag, point in points if tag == "inertial" and any(point)]
    return np.array(max(masses or [point for _, point in points], key=lambda p: math.hypot(*p)))


def _attribute(element: Element, tag: str, key: str, default: str) -> str:
    child = element.find(tag)
    return default if child is None else child.get(key, default)


def _numbers(where: str, element: Element, tag: str, key: str, default: str) -> list[float]:
    """As many finite numbers as `default` has."""
    text, count = _attribute(element, tag, key, default), len(default.split())
    try:
        numbers = [float(word) for word in text.split()]
    except ValueError:
        numbers = []
    if len(numbers) != count or not all(abs(number) < _LARGEST_NUMBER for number in numbers):
        wanted = "a number" if count == 1 else f"{count} numbers with spaces between them"
        raise UrdfError(f"in {where}, <{tag} {key}> must be {wanted}, and is {text[:60]!r}")
    return numbers


def _limit(where: str, joint: Element, end: str) -> float:
    """A limit may be huge or infinite, to say that there is none."""
    text = _attribute(joint, "limit", end, "0")
    try:
        return float(text)
    except ValueError:
        raise UrdfError(f"in {where}, <limit {end}> is not a number: {text[:60]!r}") from None


def _rotation(roll: float, pitch: float, yaw: float) -> Floats:
    """Turns about the fixed x, y and z axes, in that order."""
    (cr, cp, cy), (sr, sp, sy) = np.cos((roll, pitch, yaw)), np.sin((roll, pitch, yaw))
    about_x = np.array([[1, 0, 0], [0, cr, -sr], [0, sr, cr]])
    about_y = np.array([[cp, 0, sp], [0, 1, 0], [-sp, 0, cp]])
    about_z = np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
    return np.asarray(about_z @ about_y @ about_x)
