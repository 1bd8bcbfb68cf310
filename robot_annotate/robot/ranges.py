"""Checks that the positions seen on a topic fit the ranges that are claimed for its joints."""

from __future__ import annotations

import math
from collections.abc import Sequence

from robot_annotate.core.problems import Problem
from robot_annotate.robot.inventory import Inventory
from robot_annotate.robot.urdf_paths import UrdfPath

_PRISMATIC_SLACK_M = 0.5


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
