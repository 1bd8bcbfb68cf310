"""Finds the names in a config that the robot or the bag does not have."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from robot_annotate.codec.effector_types import ACTION_TYPES, COMMAND_TYPES, VACUUM_TYPES
from robot_annotate.core import topics
from robot_annotate.core.config import ArmConfig, Config
from robot_annotate.core.errors import unknown
from robot_annotate.core.problems import Problem
from robot_annotate.robot.inventory import Inventory
from robot_annotate.robot.urdf_paths import urdf_paths


def named_topics(config: Config) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Each topic that the config names: key, name, and the types it may have (any if none)."""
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
            (f"arms.{name}.action", (arm.action,), ()),
            (f"arms.{name}.tactile", (arm.tactile,), topics.ARRAY_TYPES),
        ]
        if gripper := arm.gripper:
            keys += [
                (f"arms.{name}.gripper.command", (gripper.command,), COMMAND_TYPES),
                (f"arms.{name}.gripper.sensor", (gripper.sensor,), VACUUM_TYPES),
                (
                    f"arms.{name}.gripper.action",
                    (gripper.status_topic, gripper.feedback_topic),
                    ACTION_TYPES,
                ),
            ]
    return ((key, topic, kinds) for key, names, kinds in keys for topic in names if topic)


def topic_mistakes(config: Config, types: Mapping[str, str]) -> list[Problem]:
    """A problem for each named topic that is absent or of the wrong type."""
    problems = []
    for key, topic, kinds in named_topics(config):
        if topic not in types and kinds == ACTION_TYPES:
            # The detectors do without these, and most servers send no feedback.
            if topic.endswith("/status"):
                advice = "check the name; `ros2 bag record` needs --include-hidden-topics for it"
                problems.append(Problem(f"{key}: there is no {topic}, so it is not used", advice))
            continue
        suitable = [name for name, kind in types.items() if not kinds or kind in kinds]
        if topic not in types:
            what = f"{kinds[0].rsplit('/', 1)[1]} topic" if len(kinds) == 1 else "topic"
            message = f"{key}: {unknown(what, topic, suitable or types)}"
            problems.append(Problem(message, mistake=True))
        elif topic not in suitable:
            fits = ", ".join(sorted(suitable)) or "none"
            message = f"{key}: {topic} is a {types[topic]}, not a {kinds[0]}. Available: {fits}"
            problems.append(Problem(message, mistake=True))
    return problems


def name_mistakes(config: Config, inventory: Inventory, needs_tf: bool = False) -> list[Problem]:
    """A problem for each named joint or frame that has not been seen.

    With no TF and no URDF the detectors do without a pose, which is a mistake only if `needs_tf`.
    """
    problems = []
    for name, arm in config.arms.items():
        wrong = list(_wrong_joints(arm, inventory))
        if needs_tf or inventory.tf.frames or inventory.urdfs:
            wrong += _wrong_frames(arm, inventory)
        problems += [Problem(f"arms.{name}.{key}: {why}", mistake=True) for key, why in wrong]
    return problems


def _wrong_joints(arm: ArmConfig, inventory: Inventory) -> Iterator[tuple[str, str]]:
    seen = inventory.joints_on(arm.joint_states or inventory.joints)
    named = [("joints", joint) for joint in arm.joints]
    if gripper := arm.gripper:
        key = "gripper.joints" if gripper.joints else "gripper.joint"
        named += [(key, joint) for joint in gripper.joint_names]
    return ((key, unknown("joint", joint, seen)) for key, joint in named if joint not in seen)


def _wrong_frames(arm: ArmConfig, inventory: Inventory) -> Iterator[tuple[str, str]]:
    tf, base, tool = inventory.tf, arm.base_frame, arm.tool_frame
    sources = arm.joint_states or tuple(inventory.joints)
    if base and tool and any(urdf_paths(inventory, base, tool, sources)):
        return
    frames = tf.frames.union(*(urdf.tree.frames for urdf in inventory.urdfs.values()))
    for key, frame in (("base_frame", base), ("tool_frame", tool)):
        if frame and frame not in frames:
            yield key, unknown("frame", frame, frames)
    if base in tf.frames and tool in tf.frames and tf.route(base, tool) is None:
        above = ", ".join(tf.ancestors(tool)[1:]) or "none"
        yield "base_frame", f"TF does not connect {base} to {tool}. Above {tool}: {above}"
