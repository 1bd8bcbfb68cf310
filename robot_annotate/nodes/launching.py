"""What the launch files share."""

from __future__ import annotations

from typing import Any

from launch.actions import Shutdown  # type: ignore[import-not-found, import-untyped, unused-ignore]


def end_launch(event: Any, context: Any) -> Any:
    """An `on_exit` that ends the launch with its node, and makes it fail if the node did."""
    interrupted = context.is_shutdown and event.returncode < 0
    if event.returncode and not interrupted:
        # An exception is the only way to give `ros2 launch` a failing status.
        raise RuntimeError(f"{event.process_name} ended with status {event.returncode}")
    return Shutdown()
