"""Synced frames: every stream at the instants of the reference camera, as arrays."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

Times = npt.NDArray[np.int64]
Floats = npt.NDArray[np.float64]
Mask = npt.NDArray[np.bool_]


class Match(NamedTuple):
    """For each frame, the message of another camera or LiDAR; zeros where not valid."""

    stamp_ns: Times
    skew_ns: Times
    received_ns: Times
    valid: Mask


class ArmFrames(NamedTuple):
    """One arm, interpolated to each frame; NaN where not valid."""

    joint_names: tuple[str, ...]
    position: Floats
    """Shape (n, joints), as are `velocity`, `effort` and `joint_valid`."""
    velocity: Floats
    effort: Floats
    joint_valid: Mask
    wrench: Floats
    """Shape (n, 6): force and torque in the sensor's frame, as published."""
    wrench_valid: Mask
    tool_pose: Floats
    """Shape (n, 7): x, y, z and the quaternion x, y, z, w in the base frame."""
    pose_valid: Mask
    gripper: Floats
    """Shape (n,): 1 open, 0 closed."""
    gripper_valid: Mask


class Frames(NamedTuple):
    """A run of frames."""

    reference: str
    """The reference camera's topic; empty for frames at a fixed rate."""
    frame_id: str
    stamp_ns: Times
    """The reference images' own stamps."""
    time_ns: Times
    """The instants: the stamps after offsets, on the clock of the receive times."""
    received_ns: Times
    """When each reference image was received."""
    streams: dict[str, Match]
    arms: dict[str, ArmFrames]


def no_match(count: int) -> Match:
    """`count` frames that matched nothing."""
    stamp, skew, received = np.zeros((3, count), np.int64)
    return Match(stamp, skew, received, np.zeros(count, bool))


def no_arm(count: int, joint_names: tuple[str, ...]) -> ArmFrames:
    """`count` frames with nothing valid, to be filled in."""
    joints = len(joint_names)
    position, velocity, effort = np.full((3, count, joints), np.nan)
    wrench_valid, pose_valid, gripper_valid = np.zeros((3, count), bool)
    return ArmFrames(
        joint_names,
        position,
        velocity,
        effort,
        np.zeros((count, joints), bool),
        np.full((count, 6), np.nan),
        wrench_valid,
        np.full((count, 7), np.nan),
        pose_valid,
        np.full(count, np.nan),
        gripper_valid,
    )
