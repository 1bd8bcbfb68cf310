"""What an arm was told, at given instants."""

from __future__ import annotations

import logging
from collections import defaultdict
from typing import Any

import numpy as np

from robot_annotate.bags.messages import Messages
from robot_annotate.core.config import ArmConfig, GripperConfig
from robot_annotate.core.frames import Floats, Times
from robot_annotate.core.time import to_ns
from robot_annotate.episode.reader import Episode

logger = logging.getLogger(__name__)

GRIPPER = "gripper"
"""The column of an end effector that has no joints: 1 is open or off, and 0 is closed or on."""


def actions(
    episode: Episode, arm: ArmConfig, times: Times, following: dict[str, Floats], openings: Floats
) -> dict[str, Floats]:
    """An arm's action at each time, by name. Raises ValueError if its source has none.

    `following` is the next state, and `openings` are what the end effector was told.
    """
    effector = _effector_actions(arm.gripper, following, openings) if arm.gripper else {}
    if arm.action is None:
        return following | {name: effector[name] for name in effector if name == GRIPPER}
    told = {}
    if episode.bag.counts[arm.action]:
        told = commanded(episode.messages(arm.action), times, to_ns(episode.config.sync.max_gap))
    if not told:
        raise ValueError(f"its source of actions, {arm.action}, has no numbers in this time")
    if by_joint := {name: told[name] for name in following if name in told}:
        return by_joint | {name: own for name, own in effector.items() if name not in by_joint}
    command = arm.gripper.command if arm.gripper else None
    # Numbers under other names stand for the joints in their order, unless they are Cartesian.
    is_cartesian = episode.bag.topics[arm.action].type.startswith("geometry_msgs/")
    is_whole_state = command is None and len(told) == len(following) and not is_cartesian
    return told if is_whole_state or command == arm.action else told | effector


def _effector_actions(
    gripper: GripperConfig, following: dict[str, Floats], openings: Floats
) -> dict[str, Floats]:
    """Its command, in the units of its state; or, where it has none, its next state."""
    names = [name for name in gripper.joint_names or (GRIPPER,) if name in following]
    if gripper.command is None:
        return {name: following[name] for name in names}
    ranges = {name: (finger.open, finger.closed) for name, finger in gripper.joints.items()}
    if gripper.open is not None and gripper.closed is not None:
        ranges[gripper.joint] = gripper.open, gripper.closed
    columns = {}
    for name, opening in zip(names, openings.T, strict=True):
        opened, closed = ranges.get(name, (1.0, 0.0))
        columns[name] = closed + opening * (opened - closed)
    return columns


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
        try:
            numbers = _numbers(messages[row]) if row >= 0 else {}
        except (ValueError, IndexError):
            logger.debug("message %d of %s is no command", row, messages.topic.name, exc_info=True)
            continue
        for name, value in numbers.items():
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
