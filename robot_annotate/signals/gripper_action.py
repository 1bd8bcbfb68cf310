"""Follows a gripper's action server through its status and feedback topics."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from robot_annotate.codec.effector_types import GOAL_STATUS
from robot_annotate.codec.gripper_action import Feedback, GoalStatus, feedback, newest_goal
from robot_annotate.core.messages import Batch, Topic
from robot_annotate.signals.arm_signals import GoalState
from robot_annotate.signals.series import Series

_STATES = {
    1: GoalState.EXECUTING,  # accepted
    2: GoalState.EXECUTING,
    4: GoalState.SUCCEEDED,
    5: GoalState.ABORTED,  # cancelled
    6: GoalState.ABORTED,
}
_FINAL_STATES = (GoalState.SUCCEEDED, GoalState.ABORTED)


class GripperAction:
    """The recent past of one action."""

    def __init__(self) -> None:
        self.states = Series(1)
        """A `GoalState` for each new goal, and for each change of the current one."""
        self.progress = Series(2)
        """The position and effort in each feedback message."""
        self._goal_id = b""
        self._state: GoalState | None = None
        self._previous_goal_id = b""

    def add(self, batches: Iterable[Batch]) -> list[tuple[Topic, int]]:
        """Add one step's messages. Returns the topic and receive time of each damaged one."""
        messages = [
            (received_ns, topic, payload)
            for topic, received, payloads in batches
            for received_ns, payload in zip(received.tolist(), payloads, strict=True)
        ]
        # A server sends its last feedback before its last status.
        messages.sort(key=lambda message: (message[0], message[1].type == GOAL_STATUS))
        damaged = []
        for received_ns, topic, payload in messages:
            try:
                report = (newest_goal if topic.type == GOAL_STATUS else feedback)(topic, payload)
            except ValueError:
                damaged.append((topic, received_ns))
                continue
            if isinstance(report, Feedback):
                self._add_feedback(report, received_ns)
            elif report is not None:
                self._add_status(report, received_ns)
        return damaged

    def forget(self, before_ns: int) -> None:
        """Drop what was received before `before_ns`."""
        self.states.forget(before_ns)
        self.progress.forget(before_ns)

    def _add_status(self, goal: GoalStatus, received_ns: int) -> None:
        state = _STATES.get(goal.status)
        # The status of a running goal says less than its feedback may have said.
        if state in _FINAL_STATES or (state is not None and goal.goal_id != self._goal_id):
            self._enter(goal.goal_id, state, received_ns)

    def _add_feedback(self, report: Feedback, received_ns: int) -> None:
        row = np.array([[report.position, report.effort]])
        self.progress.append_unstamped(np.array([received_ns]), row)
        state = GoalState.EXECUTING
        if report.stalled:
            state = GoalState.STALLED
        elif report.reached_goal:
            state = GoalState.REACHED
        self._enter(report.goal_id, state, received_ns)

    def _enter(self, goal_id: bytes, state: GoalState, received_ns: int) -> None:
        # The two topics may overtake each other, so a message can be about a goal that is over.
        if goal_id == self._goal_id:
            if state == self._state or self._state in _FINAL_STATES:
                return
        elif goal_id == self._previous_goal_id:
            return
        else:
            self._previous_goal_id, self._goal_id = self._goal_id, goal_id
        self._state = state
        self.states.append_unstamped(np.array([received_ns]), np.array([[float(state)]]))
