"""Fills in what the config leaves out, from the topics, joints and frames seen so far."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from robot_annotate.core import topics
from robot_annotate.core.config import ArmConfig, Config
from robot_annotate.core.problems import Problem
from robot_annotate.robot.cameras import camera_of as camera_of
from robot_annotate.robot.cameras import choose_cameras
from robot_annotate.robot.cameras import is_depth as is_depth
from robot_annotate.robot.cameras import one_transport_each as one_transport_each
from robot_annotate.robot.inventory import Inventory
from robot_annotate.robot.known_arms import Joints, KnownArm, common_gripper, known_arms
from robot_annotate.robot.names import SIDES, Owner, is_measured, words

_TOOL_FRAMES: tuple[str, ...] = (
    "tool0",
    "tcp",
    "tool_frame",
    "tool",
    "ee_link",
    "end_effector_link",
    "flange",
)
_TOOL_FRAMES += ("link_eef", "link8")  # an xArm or a Franka without its maker's gripper
_BASE_FRAMES = ("base_link", "base", "world")
GRIPPER_JOINT = re.compile(r"finger|gripper|jaw|knuckle", re.IGNORECASE)


class Robot(NamedTuple):
    """The effective config, and what could not be worked out."""

    config: Config
    problems: list[Problem]

    @property
    def doubts(self) -> list[str]:
        """The problems, as sentences."""
        return list(map(str, self.problems))


def discover(config: Config, inventory: Inventory) -> Robot:
    """Complete `config`. The result depends on what has been seen, and not in what order."""
    doubts: list[str] = []
    known = known_arms(inventory, config.profile)
    arms = config.arms or dict.fromkeys(known, ArmConfig())
    if not arms and inventory.topics_of_type(topics.WRENCH, topics.JOINT_STATE):
        arms = {"arm": ArmConfig()}
    alone = len(arms) == 1 and len(known) <= 1
    profile = config.profile
    resolved = {}
    for name, arm in arms.items():
        match = next(iter(known.values()), None) if alone else _match(name, arm, known)
        if match:
            profile = profile or match.profile
            arm, owner = _with_hints(arm, match, inventory), match.owner
        else:
            owner = Owner.among(
                frozenset() if alone else words(name), () if alone else map(words, arms)
            )
        arm = _with_wrench(name, arm, owner, inventory, alone, doubts)
        arm = _with_joints(name, arm, owner, inventory, alone, doubts)
        resolved[name] = _with_frames(name, arm, owner, inventory, alone, doubts)
    effective = choose_cameras(replace(config, profile=profile, arms=resolved), inventory)
    return Robot(effective, list(map(Problem, doubts)))


Rig = Robot


def resolve(config: Config, store: Any) -> Robot:
    """`discover`, from the topics of a signal store."""
    return discover(
        config,
        Inventory(
            store.types,
            store.frame_ids,
            joints={t: j.keys() for t, j in store.joints.items()},
            tf=store.transforms.tree,
        ),
    )


def _match(name: str, arm: ArmConfig, known: Mapping[str, KnownArm]) -> KnownArm | None:
    """The recognised arm that a configured one means, where there are several of either."""
    said = words(name, arm.wrench, arm.tool_frame, *arm.joint_states, *arm.joints)
    if not arm.joint_states and not arm.joints and name in known:
        return known[name]
    fits = [
        other
        for other in known.values()
        if set(arm.joints).issubset(other.config.joints)
        and (not arm.joint_states or set(arm.joint_states) & set(other.config.joint_states))
        and said & other.owner.own
        and not said & other.owner.foreign
    ]
    return fits[0] if len(fits) == 1 else None


def _with_hints(arm: ArmConfig, known: KnownArm, inventory: Inventory) -> ArmConfig:
    """`arm`, with a recognised arm's names wherever it has none."""
    _, hint, owner = known
    keys = ("wrench", "joint_states", "joints", "base_frame", "tool_frame", "gripper", "action")
    hinted = replace(arm, **{key: getattr(arm, key) or getattr(hint, key) for key in keys})
    if arm.gripper and not arm.joint_states:
        # A gripper that the profile does not know may have a topic of its own.
        others = (
            t for t in _measured(inventory) if t not in hint.joint_states and owner.accepts(t)
        )
        if arm.gripper.joint not in inventory.joints_on(hint.joint_states):
            extra = [t for t in others if arm.gripper.joint in inventory.joints_on([t])]
            return replace(hinted, joint_states=(*hint.joint_states, *extra))
    return hinted


def _with_wrench(
    name: str, arm: ArmConfig, owner: Owner, inventory: Inventory, alone: bool, doubts: list[str]
) -> ArmConfig:
    if arm.wrench:
        return arm
    wrenches = inventory.topics_of_type(topics.WRENCH)
    marks = {topic: f"{topic} {inventory.frame_ids.get(topic, '')}" for topic in wrenches}
    possible = [topic for topic in wrenches if owner.accepts(marks[topic])]
    if len(possible) == 1 and (alone or words(marks[possible[0]]) & owner.own):
        return replace(arm, wrench=possible[0])
    if possible:
        doubts.append(
            f"it is unclear which wrench is {name}'s ({', '.join(possible)}), so none is used: "
            f"set arms.{name}.wrench"
        )
    return arm


def _with_joints(
    name: str, arm: ArmConfig, owner: Owner, inventory: Inventory, alone: bool, doubts: list[str]
) -> ArmConfig:
    sources = arm.joint_states or _joint_topics(arm, owner, inventory, alone)
    by_topic = {topic: inventory.joints_on([topic]) for topic in sources}
    gripper = arm.gripper or common_gripper(owner, by_topic)
    others = [j for j in inventory.joints_on(sources) if gripper is None or j != gripper.joint]
    fingers = [joint for joint in others if GRIPPER_JOINT.search(joint)]
    if gripper is None:
        unclaimed = (
            inventory.joints_on(filter(owner.accepts, _measured(inventory))) if alone else others
        )
        if finger := next(filter(GRIPPER_JOINT.search, unclaimed), None):
            doubts.append(
                f"{finger} looks like a gripper, but which way it opens is unknown, so no grasp is "
                f"detected: set arms.{name}.gripper to {{joint: {finger}, open: ..., closed: ...}}"
            )
    joints = arm.joints or tuple(j for j in others if gripper is None or j not in fingers)
    if not arm.joints and not arm.joint_states:
        doubts.extend(_more_than_one_arm(name, by_topic, set(joints).difference(fingers)))
    return replace(arm, joint_states=sources, joints=joints, gripper=gripper)


def _more_than_one_arm(name: str, by_topic: Joints, joints: set[str]) -> Iterator[str]:
    advice = "if they are two arms, list each under arms, with its joint_states and joints"
    for joint in sorted(joints):
        if len(carriers := [topic for topic, names in by_topic.items() if joint in names]) > 1:
            yield f"{joint} is on {' and '.join(carriers)}; {name} uses the first: {advice}"
            return
    if words(*joints) >= SIDES:
        yield f"{name} has both left and right joints: {advice}"


def _with_frames(
    name: str, arm: ArmConfig, owner: Owner, inventory: Inventory, alone: bool, doubts: list[str]
) -> ArmConfig:
    tf = inventory.tf
    frames = tf.frames

    def moves(frame: str) -> bool:
        return bool(tf.moving_links(tf.ancestors(frame)[-1], frame))

    usual = (owner.find(stem, frames) for stem in _TOOL_FRAMES)
    own = (frame for frame in usual if frame and (alone or words(frame) & owner.own))
    candidates = (*own, inventory.frame_ids.get(arm.wrench or "", ""))
    # Static transforms come first. Until the joints' follow, a frame has no way to the base.
    tool = arm.tool_frame or next((f for f in candidates if f in frames and moves(f)), None)
    base = arm.base_frame
    if tool and base is None and tool in frames and moves(tool):
        line = tf.ancestors(tool)
        base = next((frame for frame in _BASE_FRAMES if frame in line), line[-1])
    if tool is None and (moving := sorted(filter(moves, frames))):
        doubts.append(
            f"no frame looks like a tool, so there is no tool pose: set arms.{name}.tool_frame "
            f"to one of {', '.join(moving[:40])}"
        )
    return replace(arm, base_frame=base, tool_frame=tool)


def _measured(inventory: Inventory) -> list[str]:
    """The JointState topics that show the robot itself, not what it is told."""
    every = inventory.topics_of_type(topics.JOINT_STATE)
    return list(filter(is_measured, every)) or list(every)


def _joint_topics(
    arm: ArmConfig, owner: Owner, inventory: Inventory, alone: bool
) -> tuple[str, ...]:
    commands = (arm.action, arm.gripper.command if arm.gripper else None)
    wanted = {*arm.joints, *([arm.gripper.joint] if arm.gripper else [])}
    candidates = [
        topic
        for topic in _measured(inventory)
        if topic not in commands
        and (alone or (owner.accepts(topic) and wanted.intersection(inventory.joints_on([topic]))))
    ]
    return tuple(sorted(candidates, key=lambda topic: topic != "/joint_states"))
