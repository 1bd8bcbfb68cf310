"""Where a running node's log records go."""

from __future__ import annotations

import logging
import sys
from typing import Any

_PACKAGE = "robot_annotate"


def print_progress() -> None:
    """Print the package's INFO records, such as replies and events, on standard output."""
    handler = logging.StreamHandler(sys.stdout)
    handler.addFilter(lambda record: record.levelno == logging.INFO)
    _add(handler)


def log_to_ros(node: Any) -> None:
    """Pass the package's records, with their tracebacks, to a node's ROS logger."""
    _add(_RosHandler(node.get_logger()))


def _add(handler: logging.Handler) -> None:
    logger = logging.getLogger(_PACKAGE)
    level = logger.getEffectiveLevel()
    # The handlers that are already there must not begin to print INFO records too.
    for other in logger.handlers:
        other.setLevel(max(other.level, level))
    logger.setLevel(min(level, logging.INFO))
    logger.addHandler(handler)


class _RosHandler(logging.Handler):
    def __init__(self, ros_logger: Any) -> None:
        super().__init__(logging.INFO)
        self._ros_logger = ros_logger

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy allows one severity for each line of source that logs.
        if record.levelno >= logging.ERROR:
            self._ros_logger.error(self.format(record))
        elif record.levelno >= logging.WARNING:
            self._ros_logger.warning(self.format(record))
        else:
            self._ros_logger.info(self.format(record))
