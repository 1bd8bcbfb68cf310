"""What an end effector's driver publishes: its joints, its command and its sensor."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from sim.bag import Stamps, Stream, header, message, stamp_ns
from sim.drivers import HAND_JOINTS, INTEGER_CLOSED, Driver
from sim.rig import STEP
from sim.scene import Array
from sim.transport import Transport, quantise, report
from sim.truth import Span, Truth, runs

_SETTLING_ROWS = 35  # by which the fingers trail a smooth command
_EXECUTING, _SUCCEEDED, _ABORTED = 2, 4, 6
_FEEDBACK = "control_msgs/action/GripperCommand_FeedbackMessage"
_ATMOSPHERE_PA = 101_300.0


class EffectorPublishers:
    """The messages of one end effector. Its joints go out with the arm's."""

    def __init__(self, truth: Truth, driver: Driver, transport: Transport) -> None:
        """Publish `truth`'s trace with `driver`'s habits."""
        self.truth, self.trace, self.transport = truth, truth.trace, transport
        self.driver, self.gripper, self.rng = driver, driver.gripper, transport.rng
        self.fresh_rows = np.union1d(transport.rows(driver.gripper.fresh_hz), [0])
        self.joint_fields = self._joint_fields()
        """Position, velocity and effort as reported: rows by 3 by joints."""

    def commanded_positions(self, rows: Stamps) -> Array:
        """The command at `rows`, with a column for each joint that a leader has."""
        gripper = self.gripper
        opening = self._opening(self.trace.finger_command[rows])[:, None]
        positions = self._positions(opening + gripper.command_offset_m / gripper.stroke)
        return positions[:, : len(gripper.commanded_joints)]

    def action(self, name: str) -> Iterator[Stream]:
        """The hidden topics of an action with one goal for each change of the command."""
        statuses, feedback = {}, {}
        for start, end in self._goals():
            goal_id = np.frombuffer(self.rng.bytes(16), np.uint8)
            uuid = message("unique_identifier_msgs/UUID", goal_id)
            goal = message("action_msgs/GoalInfo", uuid, header(stamp_ns(start), "").stamp)
            last = min(end, len(self.trace) - 1)
            stalled = bool(self.truth.width[last] - self.trace.finger_command[last] > 0.002)
            result = _ABORTED if stalled and self.gripper.aborts_on_stall else _SUCCEEDED
            for row, code in ((start, _EXECUTING), (end, result)):
                status = message("action_msgs/GoalStatus", goal, code)
                statuses[row] = message("action_msgs/GoalStatusArray", [status])
            for row in (*range(start, last, 50), last):
                position, _, effort = self.joint_fields[row, :, 0]
                flags = (row == last and stalled, row == last and not stalled)
                state = message("control_msgs/GripperCommand_Feedback", position, effort, *flags)
                feedback[row] = message(_FEEDBACK, uuid, state)
        yield self._sparse(f"{name}/_action/status", "action_msgs/GoalStatusArray", statuses, True)
        if self.gripper.command_type == "action":
            yield self._sparse(f"{name}/_action/feedback", _FEEDBACK, feedback)

    def command(self, topic: str, rows: Stamps) -> Stream:
        """The command: a Float64 at each of `rows`, or another type whenever it changes."""
        kind = self.gripper.command_type
        if kind == "float":
            values = self.commanded_positions(rows)
            return self.transport.floats(topic, "std_msgs/Float64", rows, values, lambda _, v: v)
        changes = np.flatnonzero(np.diff(self.trace.finger_command, prepend=np.inf))
        closing = 1 - self._opening(self.trace.finger_command[changes])
        if kind == "gripper_command":
            msgtype = "control_msgs/GripperCommand"
            fields = [(position, 100.0) for position in self.commanded_positions(changes)[:, 0]]
        elif kind == "bool":
            msgtype, fields = "std_msgs/Bool", [(bool(share > 0.5),) for share in closing]
        else:
            msgtype = "std_msgs/Int32"
            fields = [(round(share * INTEGER_CLOSED),) for share in closing.tolist()]
        messages = [message(msgtype, *values) for values in fields]
        return self.transport.messages(topic, msgtype, changes, messages)

    def vacuum(self, topic: str) -> Stream:
        """A suction cup's absolute or gauge pressure, or a switch that closes at half vacuum."""
        rows = self.fresh_rows
        level = self.trace.vacuum[rows]
        if self.gripper.effector == "suction_switch":
            states = [message("std_msgs/Bool", bool(value > 0.5)) for value in level]
            return self.transport.messages(topic, "std_msgs/Bool", rows, states)
        ambient, depth = self.rng.choice((0.0, _ATMOSPHERE_PA)), self.rng.uniform(45e3, 80e3)
        pascals = quantise(ambient - depth * level + self.rng.normal(0, 250, len(rows)), 100)

        def fields(stamp: int, row: Array) -> list[Any]:
            return [header(stamp, ""), row[0], 0.0]

        msgtype = "sensor_msgs/FluidPressure"
        return self.transport.floats(topic, msgtype, rows, pascals[:, None], fields)

    def _sparse(
        self, topic: str, msgtype: str, by_row: dict[int, Any], latched: bool = False
    ) -> Stream:
        rows = np.array(list(by_row), np.int64)
        return self.transport.messages(topic, msgtype, rows, list(by_row.values()), latched)

    def _goals(self) -> list[Span]:
        """The rows at which each goal begins and ends."""
        changes = runs(np.diff(self.trace.finger_command) != 0, bridge=50)
        if self.gripper.command_type != "action":
            return [(start, end + _SETTLING_ROWS) for start, end in changes]
        # The server waits until the fingers have been still for 0.2 s, or a new goal comes.
        width = self.truth.width
        still = np.abs(width - np.roll(width, 200)) < 3e-4
        starts = [end for _, end in changes]
        goals = []
        for start, following in zip(starts, [*starts[1:], len(width)], strict=False):
            ends = start + 300 + np.flatnonzero(still[start + 300 : following])
            goals.append((start, int(ends[0]) if len(ends) else following - 1))
        return goals

    def _opening(self, width: Array) -> Array:
        gripper = self.gripper
        return quantise(np.clip(width / gripper.stroke, 0, 1), 1 / gripper.counts)

    def _positions(self, opening: Array) -> Array:
        """The joints' positions. `opening` has one column, or one for each joint."""
        gripper = self.gripper
        if gripper.effector == "hand":
            opened, closed = np.array([(j.open, j.closed) for j in HAND_JOINTS.values()]).T
        else:
            opened, closed = np.full((2, len(gripper.joints)), [[gripper.open], [gripper.closed]])
        positions: Array = closed + opening * (opened - closed)
        return positions

    def _joint_fields(self) -> Array:
        gripper, rng = self.gripper, self.rng
        width = self.truth.width
        width = width - gripper.give_m_n * uniform_filter1d(self.truth.grip, 10, origin=4)
        if gripper.effector == "command_as_joint":
            width = self.trace.finger_command
        widths = np.repeat(width[:, None], len(gripper.joints), axis=1)
        loaded = np.ones(len(gripper.joints))
        if gripper.effector == "hand":
            # A finger that misses the object curls on, wholly or in part, to where it was told.
            loaded = np.array([joint.blocked for joint in HAND_JOINTS.values()])
            free = uniform_filter1d(self.trace.finger_target, 301, origin=150)[:, None]
            widths -= (1 - loaded) * np.maximum(widths - free, 0)
        per_metre = (self._positions(np.ones(1)) - self._positions(np.zeros(1))) / gripper.stroke
        velocity = quantise(np.gradient(widths, STEP, axis=0), 2**-10) * per_metre
        squeeze = uniform_filter1d(self.trace["finger_force"][:, 0], 10, origin=4)
        squeeze = squeeze[:, None] * loaded + rng.normal(0, 0.4, (len(width), 1))
        effort = quantise(squeeze, 2**-4) * np.sign(per_metre)
        position, fresh = self._positions(self._opening(widths)), self.fresh_rows
        if gripper.effector != "command_as_joint":
            for _ in range(self.driver.wild_samples // 2):
                position[rng.choice(fresh[1:])] = self._positions(rng.integers(2, size=1))
        fields = np.stack(
            [position, report(velocity, gripper.velocity), report(effort, gripper.effort)], axis=1
        )
        return fields[fresh[np.searchsorted(fresh, np.arange(len(width)), "right") - 1]]
