"""What an arm was told, at given instants."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np

from robot_annotate.bags.messages import Messages
from robot_annotate.core.frames import Floats, Times


def commanded(messages: Messages, times: Times, max_age_ns: int) -> dict[str, Floats]:
    """By name, the newest command received by each time; NaN where there is no fresh one.

    A trajectory's first point stands until the next trajectory, as it does for the controller.
    """
    rows = messages.received_ns.searchsorted(times, "right") - 1
    fresh = rows >= 0
    if len(messages) and "Trajectory" not in messages.topic.type:
        fresh &= times - messages.received_ns[rows] <= max_age_ns
    used, places = np.unique(np.where(fresh, rows, -1), return_inverse=True)
    columns: dict[str, Floats] = defaultdict(lambda: np.full(len(used), np.nan))
    for place, row in enumerate(used.tolist()):
        with suppress(ValueError, IndexError):
            for name, value in _numbers(messages[row]).items() if row >= 0 else ():
                columns[name][place] = value
    return {name: values[places] for name, values in columns.items()}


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
