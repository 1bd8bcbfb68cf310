"""Recognises the arms that a profile describes, by their joint names, behind any prefix."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from robot_annotate.core import topics
from robot_annotate.core.config import ArmConfig, GripperConfig
from robot_annotate.robot.inventory import Inventory
from robot_annotate.robot.names import LEADERS, SIDES, Owner, is_measured, leads, words
from robot_annotate.robot.profiles import profiles

_FEWEST_NUMBERED, _MOST_NUMBERED = 5, 7
"""Makers sell one arm with five to seven joints, and number them alike."""
_FITS_ANY_ARM = "ur_robotiq"
"""The profile whose gripper is also sold for other arms."""

Joints = Mapping[str, Sequence[str]]
"""Joint names by topic."""


class KnownArm(NamedTuple):
    """An arm that was recognised, with those of its profile's names that the robot really has."""

    profile: str
    config: ArmConfig
    owner: Owner


class _Sighting(NamedTuple):
    profile: str
    namespace: str
    prefix: str
    joints: tuple[str, ...]

    @property
    def words(self) -> frozenset[str]:
        return words(self.namespace, self.prefix)


def known_arms(inventory: Inventory, only: str | None = None) -> dict[str, KnownArm]:
    """The arms of any profile, or of `only` that one, by name."""
    joints = {
        topic: names for topic, names in sorted(inventory.joints.items()) if is_measured(topic)
    }
    fits: dict[tuple[str, str], tuple[int, _Sighting]] = {}
    for profile in [only] if only else profiles():
        for sighting in _sightings(profile, joints):
            support = _support(sighting, joints, inventory)
            place = sighting.namespace, sighting.joints[0]
            if (support or only) and support > fits.get(place, (-1,))[0]:
                fits[place] = support, sighting
    sightings = [sighting for _, (_, sighting) in sorted(fits.items())]
    if only and not sightings:
        sightings = [_Sighting(only, "", "", ())]
    everyone = [sighting.words for sighting in sightings]
    arms = {}
    for name, sighting in zip(_names(everyone), sightings, strict=True):
        owner = Owner.among(sighting.words, everyone)
        arms[name] = KnownArm(sighting.profile, _fitted(sighting, owner, joints, inventory), owner)
    return arms


def common_gripper(owner: Owner, joints: Joints) -> GripperConfig | None:
    """A gripper that is known by its joint's name, whichever arm carries it."""
    return _gripper(_template(_FITS_ANY_ARM), owner, joints)


def _template(profile: str) -> ArmConfig:
    """A profile's first arm, with its joints and frames stripped of the driver's usual prefix."""
    arm = next(iter(profiles()[profile].arms.values()))
    first = arm.joints[0].partition("_")[0] + "_"
    prefix = first if (arm.base_frame or "").startswith(first) else ""

    def bare(name: str | None) -> str:
        return (name or "").removeprefix(prefix).rpartition("/")[2]

    return replace(
        arm,
        joints=tuple(map(bare, arm.joints)),
        base_frame=bare(arm.base_frame),
        tool_frame=bare(arm.tool_frame),
        gripper=arm.gripper and replace(arm.gripper, joint=bare(arm.gripper.joint)),
    )


def _numbered(template: ArmConfig) -> bool:
    return re.fullmatch(r"joint_?1", template.joints[0]) is not None


def _sightings(profile: str, joints: Joints) -> Iterator[_Sighting]:
    template = _template(profile)
    stems, fewest = template.joints, len(template.joints)
    if _numbered(template):
        stems = tuple(f"{stems[0][:-1]}{number + 1}" for number in range(_MOST_NUMBERED))
        fewest = _FEWEST_NUMBERED
    carriers: dict[str, dict[str, tuple[str, ...]]] = {}
    for topic, names in joints.items():
        present = set(names)
        for prefix in filter(is_measured, leads(stems[0], names).values()):
            found = tuple(prefix + stem for stem in stems if prefix + stem in present)
            if len(found) >= fewest:
                carriers.setdefault(prefix, {})[topic] = found
    for prefix, found_on in carriers.items():
        usual = [topic for topic in found_on if topic.endswith("/joint_states")] or list(found_on)
        namespaces = {topic.rpartition("/")[0]: topic for topic in usual}
        for namespace, topic in namespaces.items():
            # The same joints further up the namespace are a republished copy.
            if not any(other.startswith(f"{namespace}/") for other in namespaces):
                yield _Sighting(profile, namespace, prefix, found_on[topic])


def _support(sighting: _Sighting, joints: Joints, inventory: Inventory) -> int:
    """How many of a profile's own names were seen. `joint1` to `joint6` could be any robot's."""
    template, owner = _template(sighting.profile), Owner.among(sighting.words)
    usual = next(iter(profiles()[sighting.profile].arms.values())).joints
    signs = (
        not _numbered(template),
        sighting.prefix and sighting.joints[0].endswith(usual[0]) and usual != template.joints,
        _gripper(template, owner, joints),
        leads(template.tool_frame or "", inventory.tf.frames),
        template.wrench and leads(template.wrench.rpartition("/")[2], inventory.types),
    )
    return sum(map(bool, signs))


def _names(everyone: list[frozenset[str]]) -> list[str]:
    """A name for each arm: its side, or else the words that set it apart."""
    shared = frozenset.intersection(*everyone) if everyone else frozenset()
    sides = ["_".join(sorted(own & SIDES)) for own in everyone]
    apart = ["_".join(sorted(own - shared)) for own in everyone]
    names = [
        side if side and sides.count(side) == 1 else rest or "arm"
        for side, rest in zip(sides, apart, strict=True)
    ]
    return [n if names.count(n) == 1 else f"{n}{index + 1}" for index, n in enumerate(names)]


def _gripper(template: ArmConfig, owner: Owner, joints: Joints) -> GripperConfig | None:
    if template.gripper is None:
        return None
    names = (name for topic in filter(owner.accepts, joints) for name in joints[topic])
    joint = owner.find(template.gripper.joint, names)
    return replace(template.gripper, joint=joint) if joint else None


def _fitted(sighting: _Sighting, owner: Owner, joints: Joints, inventory: Inventory) -> ArmConfig:
    template, frames = _template(sighting.profile), inventory.tf.frames
    leader = _leader(owner, inventory)
    gripper = _gripper(template, owner, joints) or common_gripper(owner, joints)
    if gripper and gripper.command:
        gripper = replace(gripper, command=leader)
    wrenches = [topic for topic, kind in inventory.types.items() if kind == topics.WRENCH]
    wrench = owner.find(template.wrench, wrenches)
    if template.wrench and wrench is None:
        wrench = owner.find(template.wrench.rpartition("/")[2], wrenches)
    tool = owner.find(template.tool_frame, frames)
    # A gripper has a base_link too, but no joint lies between that and the tool.
    bases = {
        name: lead
        for name, lead in leads(template.base_frame or "", frames).items()
        if tool and inventory.tf.moving_links(name, tool)
    }
    wanted = {*sighting.joints, *([gripper.joint] if gripper else [])}
    return ArmConfig(
        wrench=wrench,
        joint_states=_sources(template, owner, joints, wanted) if sighting.joints else (),
        joints=sighting.joints,
        base_frame=owner.best(bases),
        tool_frame=tool,
        gripper=gripper,
        action=leader,
    )


def _sources(
    template: ArmConfig, owner: Owner, joints: Joints, wanted: set[str]
) -> tuple[str, ...]:
    """The topics that bring the `wanted` joints, the driver's own before any copy."""

    def preference(topic: str) -> tuple[int, int]:
        fits = [topic.endswith(usual) for usual in (*template.joint_states, "/joint_states", "")]
        return fits.index(True), -topic.count("/")

    sources = []
    for topic in sorted(filter(owner.accepts, joints), key=preference):
        if not wanted.isdisjoint(joints[topic]):
            sources.append(topic)
            wanted = wanted.difference(joints[topic])
    return tuple(sources)


def _leader(owner: Owner, inventory: Inventory) -> str | None:
    """The joints of the arm that a person moves to steer this one."""
    candidates = {
        topic: topic
        for topic, kind in inventory.types.items()
        if kind == topics.JOINT_STATE and words(topic) & LEADERS and topic.endswith("/joint_states")
    }
    return Owner(owner.own, owner.foreign - LEADERS).best(candidates)
