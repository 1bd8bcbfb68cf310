"""What `doctor` checks of each arm: its tool pose, its end effector and its actions."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from robot_annotate.core.config import ArmConfig, GripperConfig
from robot_annotate.core.findings import Finding
from robot_annotate.core.problems import listing
from robot_annotate.core.samples import Samples
from robot_annotate.core.time import SECOND
from robot_annotate.preflight.observation import Observation
from robot_annotate.robot.names import is_measured

_LEAST_POSE_HZ = 90
"""With slower poses, the tool's own inertia is known late, and so is contact."""
_PLAUSIBLE_OPENING = (-0.1, 1.25)
_LEAST_MOTION = 0.02
_LEAST_SEAL_CHANGE = 0.2


def arm_findings(seen: Observation, name: str, arm: ArmConfig) -> Iterator[Finding]:
    """Every check of one arm but that of its wrench's clock."""
    yield from _pose(seen, name, arm)
    given = seen.given.arms.get(name)
    if arm.gripper:
        yield from _effector(seen, name, arm.gripper)
    elif given and given.gripper:
        advice = f"correct arms.{name}.gripper's open and closed"
        yield Finding("fail", "gripper", f"{name}'s range does not fit its joint", advice)
    else:
        yield Finding("not assessed", "gripper", f"{name} has none", f"set arms.{name}.gripper")
    yield _actions(seen, name, arm)


def _pose(seen: Observation, name: str, arm: ArmConfig) -> Iterator[Finding]:
    poses = seen.motion.signal(name, "pose")
    if poses is None:
        advice = (
            f"run robot_state_publisher or set urdf, and set arms.{name}.base_frame and tool_frame"
        )
        yield Finding("warn", "tf", f"{name} has no tool pose", advice)
        return
    yield Finding("pass", "tf", f"{name}: {arm.base_frame} to {arm.tool_frame}")
    geometry, store = seen.pipeline.monitor.geometry[name], seen.pipeline.store
    origin = f"the joints and {geometry.path.source}" if geometry.path else "TF"
    rate_hz = _rate_hz(poses)
    message = f"{name}'s tool pose comes from {origin}, at {rate_hz:.0f} Hz"
    if geometry.path is None and arm.wrench and rate_hz < _LEAST_POSE_HZ:
        advice = "publish robot_description or set urdf, so that contact is found sooner"
        yield Finding("warn", "urdf", message, advice)
    else:
        yield Finding("pass", "urdf", message)
    sensor = store.frame_ids.get(arm.wrench or "")
    if sensor is not None and geometry.sensor_in_tool is None:
        message = f"neither TF nor a URDF fixes the wrench's frame {sensor!r} to {arm.tool_frame}"
        advice = "publish it, to get directions in the base frame; contact is found anyway"
        yield Finding("warn", "tf", message, advice)


def _rate_hz(samples: Samples) -> float:
    return SECOND / float(np.median(np.diff(samples.stamp_ns))) if samples.size > 1 else 0.0


def _effector(seen: Observation, name: str, gripper: GripperConfig) -> Iterator[Finding]:
    if gripper.plugin:
        yield Finding(
            "not assessed", "gripper", f"{name}'s is read by the plug-in {gripper.plugin}"
        )
    elif gripper.kind in ("jaws", "hand"):
        yield _fingers(name, seen.motion.signal(name, "gripper"))
    elif gripper.sensor:
        yield _vacuum(name, gripper.sensor, seen.motion.signal(name, "vacuum"))
    if gripper.command or gripper.kind == "command":
        source = gripper.command or gripper.joint
        if seen.motion.signal(name, "gripper_command"):
            yield Finding("pass", "gripper", f"{name}'s commands come from {source}")
        else:
            advice = f"work the gripper while this runs, or correct arms.{name}.gripper.command"
            yield Finding("warn", "gripper", f"{source} gave {name} no command", advice)
    if gripper.status_topic in seen.source.topics:
        yield Finding("pass", "gripper", f"{name}'s action is {gripper.action}")


def _extremes(samples: Samples) -> tuple[float, float]:
    """The least and the greatest of the first column, in hundredths. Neither is a negative zero."""
    hundredths = np.rint(samples.values[:, 0] * 100)
    return int(hundredths.min()) / 100, int(hundredths.max()) / 100


def _fingers(name: str, openings: Samples | None) -> Finding:
    advice = "open and close it while this runs; if you did, its driver is not reporting"
    if openings is None:
        return Finding("warn", "gripper", f"{name}'s gripper reported nothing", advice)
    low, high = _extremes(openings)
    message = f"{name}'s opening ran from {low:.2f} to {high:.2f}"
    if low < _PLAUSIBLE_OPENING[0] or high > _PLAUSIBLE_OPENING[1]:
        return Finding("fail", "gripper", message, f"correct arms.{name}.gripper's open and closed")
    if high - low < _LEAST_MOTION:
        return Finding("warn", "gripper", f"{name}'s gripper did not move", advice)
    return Finding("pass", "gripper", message)


def _vacuum(name: str, sensor: str, seals: Samples | None) -> Finding:
    if seals is None:
        return Finding("warn", "gripper", f"{sensor} reported nothing", "start its driver")
    low, high = _extremes(seals)
    message = f"the seal of {name}'s suction cup ran from {low:.2f} to {high:.2f}"
    if high - low >= _LEAST_SEAL_CHANGE:
        return Finding("pass", "gripper", message)
    advice = (
        f"pick something up while this runs; if you did, set arms.{name}.gripper's open and "
        "closed to the readings with no seal and with a full one"
    )
    return Finding("warn", "gripper", message, advice)


def _actions(seen: Observation, name: str, arm: ArmConfig) -> Finding:
    if arm.action in seen.latest:
        return Finding("pass", "actions", f"{name}: {arm.action}")
    advice = f"set arms.{name}.action"
    if likely := [
        topic for topic in seen.latest if not is_measured(topic) or "trajectory" in topic
    ]:
        advice += f" to one of {listing(likely)}"
    message = f"{name} has no source of actions, so exports will use its next state"
    return Finding("warn", "actions", message, advice)
