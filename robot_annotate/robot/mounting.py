"""Whether it is known where a camera is, relative to the robot."""

from __future__ import annotations

from collections.abc import Callable

from robot_annotate.core.config import Config
from robot_annotate.core.problems import Problem


def camera_outside_tf(
    config: Config, frame: str, connects: Callable[[str, str], object]
) -> Problem | None:
    """Say so if TF connects no arm's base to a camera's frame.

    `connects` says whether TF joins two frames. Where no arm has a base, there is no problem.
    """
    bases = [arm.base_frame for arm in config.arms.values() if arm.base_frame]
    if not bases or any(connects(base, frame) for base in bases):
        return None
    message = f"TF does not connect {bases[0]} to the camera's frame {frame!r}"
    return Problem(message, "publish the camera's pose on /tf_static")
