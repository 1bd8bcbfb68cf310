"""Finds the names in a config that the robot or the bag does not have."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from robot_annotate.core import topics
from robot_annotate.core.config import Config
from robot_annotate.core.errors import unknown
from robot_annotate.signals.store import SignalStore


def named_topics(config: Config) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Each topic that the config names: key, name, and the types it may have (any if none)."""
    numbers = (topics.JOINT_STATE, *topics.ARRAY_TYPES)
    keys: list[tuple[str, tuple[str | None, ...], tuple[str, ...]]] = [
        ("cameras", config.cameras or (), topics.CAMERA_TYPES),
        ("lidars", config.lidars or (), topics.LIDAR_TYPES),
        ("sync.reference", (config.sync.reference,), topics.CAMERA_TYPES + topics.LIDAR_TYPES),
        ("sync.offsets", tuple(config.sync.offsets), ()),
        ("recording.required", config.recording.required or (), ()),
    ]
    for name, arm in config.arms.items():
        keys += [
            (f"arms.{name}.wrench", (arm.wrench,), (topics.WRENCH,)),
            (f"arms.{name}.joint_states", arm.joint_states, (topics.JOINT_STATE,)),
            (
                f"arms.{name}.gripper.command",
                (arm.gripper.command if arm.gripper else None,),
                numbers,
            ),
            (f"arms.{name}.action", (arm.action,), ()),
            (f"arms.{name}.tactile", (arm.tactile,), topics.ARRAY_TYPES),
        ]
    return ((key, topic, kinds) for key, names, kinds in keys for topic in names if topic)


def wrong_topics(config: Config, types: Mapping[str, str]) -> list[str]:
    """A message for each named topic that is absent or of the wrong type."""
    mistakes = []
    for key, topic, kinds in named_topics(config):
        suitable = [name for name, kind in types.items() if not kinds or kind in kinds]
        if topic not in types:
            what = f"{kinds[0].rsplit('/', 1)[1]} topic" if len(kinds) == 1 else "topic"
            mistakes.append(f"{key}: {unknown(what, topic, suitable or types)}")
        elif topic not in suitable:
            fits = ", ".join(sorted(suitable)) or "none"
            mistakes.append(
                f"{key}: {topic} is a {types[topic]}, not a {kinds[0]}. Available: {fits}"
            )
    return mistakes


def wrong_names(config: Config, store: SignalStore, strict: bool = False) -> list[str]:
    """A message for each named joint or frame that has not been seen.

    With no TF at all the detectors do without a pose, so that is a mistake only if `strict`.
    """
    mistakes = []
    frames = store.transforms.frames
    for name, arm in config.arms.items():
        sources = [topic for topic in arm.joint_states or store.joints if topic in store.joints]
        seen = {joint for topic in sources for joint in store.joints[topic].keys()}  # noqa: SIM118
        joints = [("joints", joint) for joint in arm.joints]
        joints += [("gripper.joint", arm.gripper.joint)] if arm.gripper else []
        ends = {"base_frame": arm.base_frame, "tool_frame": arm.tool_frame}
        wrong = [(key, unknown("joint", joint, seen)) for key, joint in joints if joint not in seen]
        for key, frame in ends.items():
            if frame and (frames or strict) and frame not in frames:
                wrong.append((key, unknown("frame", frame, frames)))
        base, tool = ends.values()
        if base in frames and tool in frames and not store.transforms.chain(base, tool):
            above = ", ".join(store.transforms.ancestors(tool)[1:]) or "none"
            wrong.append(
                ("base_frame", f"TF does not connect {base} to {tool}. Above {tool}: {above}")
            )
        mistakes += [f"arms.{name}.{key}: {problem}" for key, problem in wrong]
    return mistakes
