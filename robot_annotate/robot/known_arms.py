"""Turns each arm that was spotted into a config, with the names that this robot really has."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from robot_annotate.core import topics
from robot_annotate.core.config import ArmConfig, FingerConfig, GripperConfig
from robot_annotate.robot.fingers import Fingers
from robot_annotate.robot.frame_tree import FrameTree
from robot_annotate.robot.inventory import Inventory
from robot_annotate.robot.limbs import Limb
from robot_annotate.robot.names import BASE_FRAMES, LEADERS, SIDES, Owner, prefixes_of, words
from robot_annotate.robot.profiles import template
from robot_annotate.robot.ranges import gripper_misfit, is_not_in_radians
from robot_annotate.robot.sightings import Sighting, sightings
from robot_annotate.robot.urdf import Urdf

_FITS_ANY_ARM = "ur_robotiq"
"""The profile whose gripper is also sold for other arms."""
_STATUS = "/_action/status"


class KnownArm(NamedTuple):
    """An arm that a profile or a URDF describes."""

    profile: str | None
    """None if no profile has this arm, or if the data does not fit the one that has."""
    config: ArmConfig
    owner: Owner
    limb: Limb | None = None
    unfit_profile: str | None = None
    """The profile that has this arm's names, but not its units."""
    other_joints: frozenset[str] = frozenset()
    """The joints that the URDF shows to be no part of this arm's end effector."""


def known_arms(inventory: Inventory, only: str | None = None) -> dict[str, KnownArm]:
    """The arms of any profile, or of `only` that one, and those of any URDF, by name."""
    seen = sightings(inventory, only)
    everyone = [sighting.words for sighting in seen]
    names = ["arm"] if len(seen) == 1 and not seen[0].profile else _names(everyone)
    return {
        name: _fitted(sighting, Owner.among(sighting.words, everyone), inventory)
        for name, sighting in zip(names, seen, strict=True)
    }


def common_gripper(
    owner: Owner, inventory: Inventory, joints: Iterable[str]
) -> GripperConfig | None:
    """A gripper that is known by the name of one of `joints`, whichever arm carries it."""
    return _profile_gripper(template(_FITS_ANY_ARM), owner, inventory, joints)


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


def _fitted(sighting: Sighting, owner: Owner, inventory: Inventory) -> KnownArm:
    usual = template(sighting.profile) if sighting.profile else ArmConfig()
    own_topics = _own_topics(usual, owner, inventory)
    leader = _leader(owner, inventory)
    grippers = list(_grippers(sighting, usual, owner, inventory, own_topics))
    fitting = [each for each in grippers if not gripper_misfit(each, own_topics, inventory)]
    # A gripper that does not fit is kept here if there is no other, so that it is reported.
    gripper = next(iter(fitting + grippers), None)
    if gripper and gripper.command:
        gripper = replace(gripper, command=leader)
    base, tool = _frames(sighting, usual, owner, inventory, own_topics)
    wanted = {*sighting.joints, *(gripper.joint_names if gripper else ())}
    wanted.update(joint.name for joint in (sighting.limb.chain if sighting.limb else ()))
    config = ArmConfig(
        wrench=_wrench(usual, owner, inventory),
        joint_states=_sources(own_topics, wanted, sighting, inventory) if sighting.joints else (),
        joints=sighting.joints,
        base_frame=base,
        tool_frame=tool,
        gripper=gripper,
        action=leader,
    )
    if sighting.profile and is_not_in_radians(config, inventory):
        return KnownArm(None, replace(config, gripper=None), owner, None, sighting.profile)
    urdf, limb = sighting.urdf, sighting.limb
    if urdf is None or limb is None:
        return KnownArm(sighting.profile, config, owner)
    beyond_the_wrist = {joint.name for joint in urdf.joints_from(limb.chain[-1])}
    others = frozenset(urdf.joints.keys() - beyond_the_wrist)
    return KnownArm(sighting.profile, config, owner, limb, other_joints=others)


def _own_topics(usual: ArmConfig, owner: Owner, inventory: Inventory) -> list[str]:
    """The joint topics that may be an arm's, with the driver's own before any copy."""

    def preference(topic: str) -> tuple[int, int]:
        fits = [topic.endswith(end) for end in (*usual.joint_states, "/joint_states", "")]
        return fits.index(True), -topic.count("/")

    return sorted(filter(owner.accepts, inventory.measured_joints), key=preference)


def _sources(
    own_topics: list[str], wanted: set[str], sighting: Sighting, inventory: Inventory
) -> tuple[str, ...]:
    """The first topics that bring the `wanted` joints, with the arm's ahead of a gripper's."""
    sources = []
    for topic in own_topics:
        if not wanted.isdisjoint(inventory.joints[topic]):
            sources.append(topic)
            wanted = wanted.difference(inventory.joints[topic])
    return tuple(sorted(sources, key=lambda t: sighting.joints[-1] not in inventory.joints[t]))


def _grippers(
    sighting: Sighting, usual: ArmConfig, owner: Owner, inventory: Inventory, own_topics: list[str]
) -> Iterator[GripperConfig]:
    """What the arm's gripper may be. A profile knows the driver's range, and so comes first."""
    reported = inventory.joints_on(own_topics)
    fingers = sighting.limb.fingers if sighting.limb else None
    # Where the URDF shows whose fingers are whose, names must not overrule it.
    named = [joint.name for joint in fingers.joints if joint.name in reported] if fingers else []
    candidates = (
        _profile_gripper(usual, owner, inventory, reported),
        common_gripper(owner, inventory, named if sighting.limb else reported),
        _urdf_gripper(fingers, named) if fingers else None,
    )
    return filter(None, candidates)


def _profile_gripper(
    usual: ArmConfig, owner: Owner, inventory: Inventory, joints: Iterable[str]
) -> GripperConfig | None:
    joint = owner.find(usual.gripper.joint, joints) if usual.gripper else None
    if usual.gripper is None or joint is None:
        return None
    action = None
    if usual.gripper.action:
        # Users rename the node or the controller, but seldom the action itself.
        stems = (usual.gripper.action, usual.gripper.action.rpartition("/")[2])
        statuses = (owner.find(stem + _STATUS, inventory.types) for stem in stems)
        action = next((status.removesuffix(_STATUS) for status in statuses if status), None)
    return replace(usual.gripper, joint=joint, action=action)


def _urdf_gripper(fingers: Fingers, reported: list[str]) -> GripperConfig | None:
    joints = [joint for joint in fingers.joints if joint.name in reported]
    if fingers.is_hand and len(joints) > 1:
        ends = {joint.name: FingerConfig(joint.open, joint.closed) for joint in joints}
        return GripperConfig(kind="hand", joints=ends)
    return GripperConfig(*joints[0], stroke=fingers.stroke) if joints else None


def _wrench(usual: ArmConfig, owner: Owner, inventory: Inventory) -> str | None:
    if usual.wrench is None:
        return None
    wrenches = inventory.topics_of_type(topics.WRENCH)
    last_part = usual.wrench.rpartition("/")[2]
    return owner.find(usual.wrench, wrenches) or owner.find(last_part, wrenches)


def _frames(
    sighting: Sighting, usual: ArmConfig, owner: Owner, inventory: Inventory, own_topics: list[str]
) -> tuple[str | None, str | None]:
    """The base and the tool: the profile's if the robot has them, and otherwise the URDF's."""
    base, tool = _profile_frames(usual, owner, inventory.tf)
    urdf, limb = sighting.urdf, sighting.limb
    if (base and tool) or urdf is None or limb is None:
        return base, tool
    first, last = _profile_frames(usual, owner, urdf.tree)
    if first is None or last is None:
        reported = set(inventory.joints_on(own_topics))
        first, last = _base_link(urdf, limb, reported), limb.tool_link
    # robot_state_publisher may put a `frame_prefix` before every link's name.
    prefixes = prefixes_of(last, inventory.tf.frames)
    complete = {name: p for name, p in prefixes.items() if p + first in inventory.tf.frames}
    prefix = prefixes.get(owner.best(complete) or "", "")
    return prefix + first, prefix + last


def _profile_frames(
    usual: ArmConfig, owner: Owner, tree: FrameTree
) -> tuple[str | None, str | None]:
    tool = owner.find(usual.tool_frame, tree.frames)
    if tool is None or usual.base_frame is None:
        return None, tool
    # A gripper has a base_link too, but no joint lies between that and the tool.
    bases = prefixes_of(usual.base_frame, tree.frames)
    return owner.best({name: p for name, p in bases.items() if tree.moving_links(name, tool)}), tool


def _base_link(urdf: Urdf, limb: Limb, reported: set[str]) -> str:
    """A link above the arm, from which the position of every joint down to the tool is known."""
    above = []
    for link in urdf.tree.ancestors(limb.tool_link):
        above.append(link)
        joint = urdf.joint_above.get(link)
        if joint and joint.type != "fixed" and joint.drive.joint not in reported:
            break
    fixed_or_shared = set(above).intersection(urdf.tree.ancestors(limb.own[0].parent))
    return next((link for link in BASE_FRAMES if link in fixed_or_shared), above[-1])


def _leader(owner: Owner, inventory: Inventory) -> str | None:
    """The joints of the arm that a person moves to steer this one."""
    candidates = {
        topic: topic
        for topic in inventory.topics_of_type(topics.JOINT_STATE)
        if words(topic) & LEADERS and topic.endswith("/joint_states")
    }
    return Owner(owner.own, owner.foreign - LEADERS).best(candidates)
