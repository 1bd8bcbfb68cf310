"""What the detectors of one arm are given on each step."""

from __future__ import annotations

from dataclasses import dataclass

from robot_annotate.streams.samples import NO_SAMPLES, Floats, Samples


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
    """The commanded opening, on the same scale."""
    joints: Samples = NO_SAMPLES
    """Position, velocity and effort of each of `joint_names` in turn; NaN where not sent."""
    joint_names: tuple[str, ...] = ()
    tactile: Samples = NO_SAMPLES
    """One column a taxel."""
