"""What the detectors of one arm are given on each step."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from robot_annotate.core.samples import NO_SAMPLES, Floats, Samples


class GoalState(IntEnum):
    """What a gripper's action server last said about its goal."""

    EXECUTING = 1
    REACHED = 2
    """Its feedback says that the fingers are where they were told to be."""
    STALLED = 3
    """Its feedback says that the fingers push on something."""
    SUCCEEDED = 4
    ABORTED = 5
    """Aborted or cancelled."""


@dataclass(frozen=True, slots=True)
class ArmSignals:
    """Every sample received since the last step and before `until_ns`.

    A signal that the arm lacks has no samples, and one may first appear long after the others.
    Where the steps are cut is arbitrary: one sample, none or minutes of them.
    """

    until_ns: int
    """Receive time; advances during silence too."""
    wrench: Samples = NO_SAMPLES
    """Force xyz (N) and torque xyz (N m) in the sensor's frame, as published; always finite."""
    sensor_in_tool: Floats | None = None
    """The sensor's 4x4 pose in the tool frame; None when TF does not say."""
    pose: Samples = NO_SAMPLES
    """The tool in the base frame, whose z is up: the top three rows of its 4x4 matrix."""
    gripper: Samples = NO_SAMPLES
    """Opening (1 open, 0 closed; not clipped; always finite) and effort (NaN where not sent)."""
    gripper_command: Samples = NO_SAMPLES
    """The commanded opening, on the same scale. For a suction cup, 1 is off and 0 is on."""
    gripper_action: Samples = NO_SAMPLES
    """One sample whenever the gripper's action server reports a change: a `GoalState`."""
    fingers: Samples = NO_SAMPLES
    """A hand's joints, one column each, as openings; NaN where one has not been reported.

    `gripper` then holds their mean.
    """
    finger_commands: Samples = NO_SAMPLES
    """The commanded openings of the same joints; NaN where one is not commanded."""
    vacuum: Samples = NO_SAMPLES
    """A suction cup's sensor, in one column: 0 with no seal, 1 with a full one; not clipped."""
    joints: Samples = NO_SAMPLES
    """Position, velocity and effort of each of `joint_names` in turn; NaN where not sent."""
    joint_names: tuple[str, ...] = ()
    tactile: Samples = NO_SAMPLES
    """One column a taxel."""
