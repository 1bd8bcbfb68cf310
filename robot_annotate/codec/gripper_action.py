"""Decodes the status and feedback of a gripper's action, with no need for control_msgs."""

from __future__ import annotations

import math
import struct
from typing import NamedTuple

from robot_annotate.codec import effector_types
from robot_annotate.codec.cdr import ENCAPSULATION, byte_order
from robot_annotate.codec.typestore import describe, deserialize
from robot_annotate.core import topics
from robot_annotate.core.messages import Payload, Topic

_GOAL_ID_END = ENCAPSULATION + 16


class GoalStatus(NamedTuple):
    """One goal's state, numbered as in action_msgs/GoalStatus."""

    goal_id: bytes
    status: int


class Feedback(NamedTuple):
    """A gripper's progress towards a goal. A number that was not sent is NaN."""

    goal_id: bytes
    position: float
    effort: float
    stalled: bool = False
    reached_goal: bool = False


def newest_goal(topic: Topic, payload: Payload) -> GoalStatus | None:
    """The goal that the server accepted last, if it lists any. Raises ValueError if damaged."""
    goals = deserialize(topic, payload).status_list
    if not goals:
        return None
    # A server lists its goals in the order of their acceptance, which settles equal stamps.
    newest = max(
        reversed(goals), key=lambda goal: (goal.goal_info.stamp.sec, goal.goal_info.stamp.nanosec)
    )
    return GoalStatus(newest.goal_info.goal_id.uuid.tobytes(), newest.status)


def feedback(topic: Topic, payload: Payload) -> Feedback:
    """The feedback of either gripper action. Raises ValueError if it is damaged."""
    goal_id = bytes(payload[ENCAPSULATION:_GOAL_ID_END])
    if topic.type == effector_types.GRIPPER_FEEDBACK:
        try:
            fields = struct.unpack_from(f"{byte_order(payload)}dd??", payload, _GOAL_ID_END)
        except struct.error:
            raise ValueError("cut short") from None
        return Feedback(goal_id, *fields)
    # A JointState follows the goal's id, whose 16 bytes leave the alignment as it is.
    joint_state = bytes(payload[:ENCAPSULATION]) + bytes(payload[_GOAL_ID_END:])
    state = deserialize(describe(topic.name, topics.JOINT_STATE), joint_state)
    return Feedback(
        goal_id, next(iter(state.position), math.nan), next(iter(state.effort), math.nan)
    )
