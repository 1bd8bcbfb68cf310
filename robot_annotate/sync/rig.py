"""Fills in what the config leaves out, from the topics, joints and frames seen so far."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from robot_annotate.model import topics
from robot_annotate.model.config import ArmConfig, Config
from robot_annotate.model.profiles import profiles
from robot_annotate.sync.signal_store import SignalStore

_TOOL_FRAMES = ("tool0", "tcp", "tool_frame", "tool", "ee_link", "end_effector_link", "flange")
_BASE_FRAMES = ("base_link", "base", "world")
_GRIPPER_JOINT = re.compile(r"finger|gripper|jaw|knuckle", re.IGNORECASE)
_TRANSPORT = re.compile(r"/(compressed|compressedDepth|theora|zstd|ffmpeg)$")


class Rig(NamedTuple):
    """The effective config, and what could not be worked out."""

    config: Config
    doubts: list[str]
    """Each says what was seen and what to set."""


def resolve(config: Config, store: SignalStore) -> Rig:
    """Complete `config`. The result depends only on what `store` has seen, not in what order."""
    doubts: list[str] = []
    profile = config.profile or _matching_profile(store)
    hints = profiles()[profile].arms if profile else {}
    arms = config.arms or dict.fromkeys(hints, ArmConfig())
    if not arms and (store.joints or _of_type(store.types, topics.WRENCH)):
        arms = {"arm": ArmConfig()}
    alone = len(arms) == 1
    resolved = {}
    for name, arm in arms.items():
        hint = next(iter(hints.values())) if alone and len(hints) == 1 else hints.get(name)
        if hint:
            arm = _with_hints(arm, hint, store)
        resolved[name] = _completed(name, arm, store, alone, doubts)
    cameras = config.cameras
    if cameras is None:
        cameras = one_transport_each(_of_type(store.types, *topics.CAMERA_TYPES))
    lidars = _of_type(store.types, *topics.LIDAR_TYPES) if config.lidars is None else config.lidars
    reference = config.sync.reference or min(cameras, key=_is_depth, default=None)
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
    return not topic.endswith("/compressedDepth" if _is_depth(camera_of(topic)) else "/compressed")


def _is_depth(topic: str) -> bool:
    return any(word in topic.lower() for word in ("depth", "mask", "segmentation"))


def _of_type(types: Mapping[str, str], *wanted: str) -> tuple[str, ...]:
    return tuple(sorted(name for name, kind in types.items() if kind in wanted))


def _joints_on(store: SignalStore, sources: Iterable[str]) -> list[str]:
    present = (store.joints[topic].keys() for topic in sources if topic in store.joints)
    return list(dict.fromkeys(joint for joints in present for joint in joints))


def _matching_profile(store: SignalStore) -> str | None:
    seen = set(_joints_on(store, store.joints))
    fits = {
        name: sum(len(arm.joints) for arm in profile.arms.values())
        for name, profile in profiles().items()
        if all(seen.issuperset(arm.joints) for arm in profile.arms.values())
    }
    return max(fits, key=fits.__getitem__, default=None)


def _with_hints(arm: ArmConfig, hint: ArmConfig, store: SignalStore) -> ArmConfig:
    """`arm`, with a profile's names wherever it has none and the robot really has them."""
    frames = store.transforms.frames
    sources = arm.joint_states or tuple(t for t in hint.joint_states if t in store.types)
    seen = _joints_on(store, sources or store.joints)
    gripper = hint.gripper if hint.gripper and hint.gripper.joint in seen else None

    def existing(name: str | None, among: Container[str]) -> str | None:
        return name if name and name in among else None

    return replace(
        arm,
        wrench=arm.wrench or existing(hint.wrench, store.types),
        joint_states=sources,
        joints=arm.joints or tuple(joint for joint in hint.joints if joint in seen),
        base_frame=arm.base_frame or existing(hint.base_frame, frames),
        tool_frame=arm.tool_frame or existing(hint.tool_frame, frames),
        gripper=arm.gripper or gripper,
        action=arm.action or existing(hint.action, store.types),
    )


def _completed(
    name: str, arm: ArmConfig, store: SignalStore, alone: bool, doubts: list[str]
) -> ArmConfig:
    """`arm`, with what can be told from types and usual names; one of several is told less."""
    wrenches = _of_type(store.types, topics.WRENCH)
    wrench = arm.wrench or (wrenches[0] if alone and len(wrenches) == 1 else None)
    if wrench is None and alone and wrenches:
        doubts.append(
            f"there are several wrench topics ({', '.join(wrenches)}): set arms.{name}.wrench"
        )
    sources = arm.joint_states or _joint_topics(arm, store, alone)
    gripper_joint = arm.gripper.joint if arm.gripper else None
    others = [joint for joint in _joints_on(store, sources) if joint != gripper_joint]
    fingers = [joint for joint in others if _GRIPPER_JOINT.search(joint)]
    if fingers and arm.gripper is None:
        doubts.append(
            f"{fingers[0]} looks like a gripper, but which way it opens is unknown, so no grasp is "
            f"detected: set arms.{name}.gripper to {{joint: {fingers[0]}, open: ..., closed: ...}}"
        )
    joints = arm.joints or tuple(j for j in others if arm.gripper is None or j not in fingers)
    frames = store.transforms.frames
    candidates = (*(_TOOL_FRAMES if alone else ()), store.frame_ids.get(wrench or "", ""))
    tool = arm.tool_frame or next((frame for frame in candidates if frame in frames), None)
    base = arm.base_frame
    if tool and base is None and tool in frames:
        line = store.transforms.ancestors(tool)
        base = next((frame for frame in _BASE_FRAMES if frame in line), line[-1])
    if tool is None and frames:
        doubts.append(
            f"no frame looks like a tool, so there is no tool pose: set arms.{name}.tool_frame "
            f"to one of {', '.join(sorted(frames)[:40])}"
        )
    return replace(
        arm, wrench=wrench, joint_states=sources, joints=joints, base_frame=base, tool_frame=tool
    )


def _joint_topics(arm: ArmConfig, store: SignalStore, alone: bool) -> tuple[str, ...]:
    """The JointState topics that show the arm itself, not what it is told."""
    commands = (arm.action, arm.gripper.command if arm.gripper else None)
    wanted = {*arm.joints, *([arm.gripper.joint] if arm.gripper else [])}
    candidates = [
        topic
        for topic in _of_type(store.types, topics.JOINT_STATE)
        if topic not in commands and (alone or wanted.intersection(_joints_on(store, [topic])))
    ]
    measured = [t for t in candidates if not re.search("leader|master|command|desired|target", t)]
    return tuple(sorted(measured or candidates, key=lambda topic: topic != "/joint_states"))
