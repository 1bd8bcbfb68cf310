"""Checks that the positions seen on a topic fit the ranges that are claimed for its joints."""

from __future__ import annotations

import math
from collections.abc import Sequence

from robot_annotate.core.config import ArmConfig, GripperConfig
from robot_annotate.core.problems import Problem
from robot_annotate.robot.inventory import Inventory, Span
from robot_annotate.robot.urdf_paths import UrdfPath

_PRISMATIC_SLACK_M = 0.5
_GRIPPER_SLACK = 0.75
"""Fingers may go this share of their range past either end, as when a range is only roughly set."""


def joint_beyond_its_limits(
    inventory: Inventory, joint_topics: Sequence[str], path: UrdfPath
) -> Problem | None:
    """Say so if a joint on `path` is so far outside its limits that it must be in another unit."""
    for joint, _, drive in path.crossings:
        if joint.limits is None or drive is None or drive.joint != joint.name:
            continue
        lower, upper = joint.limits
        # A driver may report an angle a whole turn away from the URDF's.
        slack = _PRISMATIC_SLACK_M if joint.type == "prismatic" else 2 * math.pi
        seen = inventory.span(joint_topics, joint.name)
        if seen and not seen.is_within(lower - slack, upper + slack):
            return Problem(
                f"{joint.name} is far outside its limits of {lower:g} to {upper:g} in "
                f"{path.source}, so the tool's pose is not taken from the joints",
                "publish positions in radians and metres",
            )
    return None


def gripper_misfit(
    gripper: GripperConfig, joint_topics: Sequence[str], inventory: Inventory
) -> str | None:
    """Why a gripper's range cannot be that of the positions seen; None if it can."""
    for joint, ends in _ends(gripper).items():
        if why := _misfit(joint, inventory.span(joint_topics, joint), *ends):
            return why
    return None


def command_misfit(gripper: GripperConfig, inventory: Inventory) -> str | None:
    """The same for a command that is a JointState, such as a leader arm's."""
    for joint, (opened, closed) in _ends(gripper).items():
        name = gripper.command_joint or joint
        why = _misfit(
            f"{name} on {gripper.command}",
            inventory.ranges.get((gripper.command or "", name)),
            opened if gripper.command_open is None else gripper.command_open,
            closed if gripper.command_closed is None else gripper.command_closed,
        )
        if why:
            return why
    return None


def is_not_in_radians(arm: ArmConfig, inventory: Inventory) -> bool:
    """Whether several of an arm's joints were more than a turn and a half from zero.

    One may be, since the last joint of some wrists turns without end.
    """
    spans = (inventory.span(arm.joint_states, joint) for joint in arm.joints)
    return sum(not span.is_within(-3 * math.pi, 3 * math.pi) for span in spans if span) > 1


def _ends(gripper: GripperConfig) -> dict[str, tuple[float, float]]:
    """The open and the closed position of each of a gripper's joints."""
    if gripper.joint and gripper.open is not None and gripper.closed is not None:
        return {gripper.joint: (gripper.open, gripper.closed)}
    return {name: (finger.open, finger.closed) for name, finger in gripper.joints.items()}


def _misfit(what: str, seen: Span | None, opened: float, closed: float) -> str | None:
    low, high = sorted((opened, closed))
    slack = _GRIPPER_SLACK * (high - low)
    if seen is None or seen.is_within(low - slack, high + slack):
        return None
    furthest = seen.low if low - seen.low > seen.high - high else seen.high
    return f"{what} reached {furthest:.4g}, far outside {opened:g} (open) to {closed:g} (closed)"
