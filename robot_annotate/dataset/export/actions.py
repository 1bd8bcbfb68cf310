"""What an arm was told, at given instants."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from robot_annotate.model.frames import Floats, Times
from robot_annotate.storage.messages import Messages


def commanded(messages: Messages, times: Times, max_age_ns: int) -> dict[str, Floats]:
    """By name, the newest command received by each time; NaN where there is no fresh one.

    A trajectory's first point stands until the next trajectory, as it does for the controller.
    """
    columns: dict[str, Floats] = {}
    rows = messages.received_ns.searchsorted(times, "right") - 1
    fresh = rows >= 0
    if len(messages) and "Trajectory" not in messages.topic.type:
        fresh &= times - messages.received_ns[rows] <= max_age_ns
    rows = np.where(fresh, rows, -1)
    for row in np.unique(rows[fresh]).tolist():
        span = np.flatnonzero(rows == row)
        with suppress(ValueError, IndexError):
            for name, value in _numbers(messages[row]).items():
                columns.setdefault(name, np.full(len(times), np.nan))[span] = value
    return columns


def _numbers(message: Any, path: str = "") -> dict[str, float]:
    if hasattr(message, "joint_names") and hasattr(message, "points"):
        return dict(zip(message.joint_names, message.points[0].positions, strict=False))
    if hasattr(message, "name") and hasattr(message, "position"):
        return dict(zip(message.name, message.position, strict=False))
    if isinstance(message, float):
        return {path: message}
    if isinstance(message, np.ndarray) and message.dtype.kind == "f":
        return {f"{path}.{index}": value for index, value in enumerate(message.tolist())}
    fields = (name for name in getattr(message, "__dataclass_fields__", ()) if name[0] != "_")
    inner = (_numbers(getattr(message, name), f"{path}.{name}".lstrip(".")) for name in fields)
    return {name: value for numbers in inner for name, value in numbers.items()}
