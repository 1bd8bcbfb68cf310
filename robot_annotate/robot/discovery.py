"""Fills in what the config leaves out, from the topics, joints and frames seen so far."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from robot_annotate.core import topics
from robot_annotate.core.config import ArmConfig, Config
from robot_annotate.robot.known_arms import Joints, KnownArm, common_gripper, known_arms
from robot_annotate.robot.names import SIDES, Owner, is_measured, words
from robot_annotate.signals.store import SignalStore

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
_TRANSPORT = re.compile(r"/(compressed|compressedDepth|theora|zstd|ffmpeg)$")


class Rig(NamedTuple):
    """The effective config, and what could not be worked out."""

    config: Config
    doubts: list[str]
    """Each says what was seen and what to set."""


def resolve(config: Config, store: SignalStore) -> Rig:
    """Complete `config`. The result depends only on what `store` has seen, not in what order."""
    doubts: list[str] = []
    known = known_arms(store, config.profile)
    arms = config.arms or dict.fromkeys(known, ArmConfig())
    if not arms and _of_type(store.types, topics.WRENCH, topics.JOINT_STATE):
        arms = {"arm": ArmConfig()}
    alone = len(arms) == 1 and len(known) <= 1
    profile = config.profile
    resolved = {}
    for name, arm in arms.items():
        match = next(iter(known.values()), None) if alone else _match(name, arm, known)
        if match:
            profile = profile or match.profile
            arm, owner = _with_hints(arm, match, store), match.owner
        else:
            owner = Owner.among(
                frozenset() if alone else words(name), () if alone else map(words, arms)
            )
        arm = _with_wrench(name, arm, owner, store, alone, doubts)
        arm = _with_joints(name, arm, owner, store, alone, doubts)
        resolved[name] = _with_frames(name, arm, owner, store, alone, doubts)
    cameras = config.cameras
    if cameras is None:
        cameras = one_transport_each(_of_type(store.types, *topics.CAMERA_TYPES))
    lidars = _of_type(store.types, *topics.LIDAR_TYPES) if config.lidars is None else config.lidars
    reference = config.sync.reference or min(cameras, key=is_depth, default=None)
    sync = replace(config.sync, reference=reference)
    effective = replace(
        config, profile=profile, arms=resolved, cameras=cameras, lidars=lidars, sync=sync
    )
    return Rig(effective, doubts)


def camera_of(topic: str) -> str:
    """An image topic without its transport's suffix."""
    return _TRANSPORT.sub("", topic)


def one_transport_each(image_topics: Iterable[str]) -> tuple[str, ...]:
    """One topic a camera: the raw one, which loses nothing, or else the best compressed one."""
    chosen: dict[str, str] = {}
    for topic in sorted(image_topics, key=lambda t: (t != camera_of(t), _is_poor_transport(t), t)):
        chosen.setdefault(camera_of(topic), topic)
    return tuple(sorted(chosen.values()))


def _is_poor_transport(topic: str) -> bool:
    return not topic.endswith("/compressedDepth" if is_depth(camera_of(topic)) else "/compressed")


def is_depth(topic: str) -> bool:
    """Whether an image topic holds depths or a mask, and not a picture."""
    return any(word in topic.lower() for word in ("depth", "mask", "segmentation", "panoptic"))


def _of_type(types: Mapping[str, str], *wanted: str) -> tuple[str, ...]:
    return tuple(sorted(name for name, kind in types.items() if kind in wanted))


def _joints_on(store: SignalStore, sources: Iterable[str]) -> list[str]:
    present = (store.joints[topic].keys() for topic in sources if topic in store.joints)
    return list(dict.fromkeys(joint for joints in present for joint in joints))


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


def _with_hints(arm: ArmConfig, known: KnownArm, store: SignalStore) -> ArmConfig:
    """`arm`, with a recognised arm's names wherever it has none."""
    _, hint, owner = known
    keys = ("wrench", "joint_states", "joints", "base_frame", "tool_frame", "gripper", "action")
    hinted = replace(arm, **{key: getattr(arm, key) or getattr(hint, key) for key in keys})
    if arm.gripper and not arm.joint_states:
        # A gripper that the profile does not know may have a topic of its own.
        others = (t for t in _measured(store) if t not in hint.joint_states and owner.accepts(t))
        if arm.gripper.joint not in _joints_on(store, hint.joint_states):
            extra = [t for t in others if arm.gripper.joint in _joints_on(store, [t])]
            return replace(hinted, joint_states=(*hint.joint_states, *extra))
    return hinted


def _with_wrench(
    name: str, arm: ArmConfig, owner: Owner, store: SignalStore, alone: bool, doubts: list[str]
) -> ArmConfig:
    if arm.wrench:
        return arm
    wrenches = _of_type(store.types, topics.WRENCH)
    marks = {topic: f"{topic} {store.frame_ids.get(topic, '')}" for topic in wrenches}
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
    name: str, arm: ArmConfig, owner: Owner, store: SignalStore, alone: bool, doubts: list[str]
) -> ArmConfig:
    sources = arm.joint_states or _joint_topics(arm, owner, store, alone)
    by_topic = {topic: _joints_on(store, [topic]) for topic in sources}
    gripper = arm.gripper or common_gripper(owner, by_topic)
    others = [j for j in _joints_on(store, sources) if gripper is None or j != gripper.joint]
    fingers = [joint for joint in others if GRIPPER_JOINT.search(joint)]
    if gripper is None:
        unclaimed = _joints_on(store, filter(owner.accepts, _measured(store))) if alone else others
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
    name: str, arm: ArmConfig, owner: Owner, store: SignalStore, alone: bool, doubts: list[str]
) -> ArmConfig:
    transforms = store.transforms
    frames = transforms.frames

    def moves(frame: str) -> bool:
        chain = transforms.chain(transforms.ancestors(frame)[-1], frame)
        return bool(chain and chain.edges)

    usual = (owner.find(stem, frames) for stem in _TOOL_FRAMES)
    own = (frame for frame in usual if frame and (alone or words(frame) & owner.own))
    candidates = (*own, store.frame_ids.get(arm.wrench or "", ""))
    # Static transforms come first. Until the joints' follow, a frame has no way to the base.
    tool = arm.tool_frame or next((f for f in candidates if f in frames and moves(f)), None)
    base = arm.base_frame
    if tool and base is None and tool in frames and moves(tool):
        line = transforms.ancestors(tool)
        base = next((frame for frame in _BASE_FRAMES if frame in line), line[-1])
    if tool is None and (moving := sorted(filter(moves, frames))):
        doubts.append(
            f"no frame looks like a tool, so there is no tool pose: set arms.{name}.tool_frame "
            f"to one of {', '.join(moving[:40])}"
        )
    return replace(arm, base_frame=base, tool_frame=tool)


def _measured(store: SignalStore) -> list[str]:
    """The JointState topics that show the robot itself, not what it is told."""
    every = _of_type(store.types, topics.JOINT_STATE)
    return list(filter(is_measured, every)) or list(every)


def _joint_topics(arm: ArmConfig, owner: Owner, store: SignalStore, alone: bool) -> tuple[str, ...]:
    commands = (arm.action, arm.gripper.command if arm.gripper else None)
    wanted = {*arm.joints, *([arm.gripper.joint] if arm.gripper else [])}
    candidates = [
        topic
        for topic in _measured(store)
        if topic not in commands
        and (alone or (owner.accepts(topic) and wanted.intersection(_joints_on(store, [topic]))))
    ]
    return tuple(sorted(candidates, key=lambda topic: topic != "/joint_states"))
