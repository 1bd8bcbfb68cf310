"""Effectors that are either on or off: suction cups, and grippers that report only a command."""

from __future__ import annotations

from collections.abc import Set
from operator import itemgetter
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from robot_annotate.core.config import ArmConfig
from robot_annotate.core.time import MILLISECOND, to_ns
from robot_annotate.physics.effectors.effector import (
    HOLDING_EVENTS,
    Effector,
    EffectorReport,
    Ending,
    Stop,
    Support,
)
from robot_annotate.physics.evidence import GripChange, GripPhase
from robot_annotate.physics.motion import Thinner
from robot_annotate.signals.arm_signals import ArmSignals

_SAMPLE_NS = 5 * MILLISECOND
_SEALED, _LEAKING = 0.4, 0.25
"""Shares of a full vacuum. Between them the state stays, so that noise changes nothing."""
_PUMPING = 0.05
"""A pump that draws in free air still gives this much vacuum, which shows an attempt."""
_COMMAND_STEP = 0.2
"""A command has switched once it has gone back by this share of its range."""


class _Switch(Struct):
    on: bool | None = None
    """None until a command has arrived."""
    extreme: float = 0.0
    """The furthest that the command has gone since it switched."""
    level: float = 0.0
    """The command at the newest stop."""
    sealed: bool | None = None
    """None until the vacuum sensor has reported."""
    ambient: float = 0.0
    """The sensor's reading with the pump off."""
    pumping: bool = False
    unsealed_ns: int = 0
    sealed_ns: int = 0
    """When the sensor was last at either end of its range: a change is dated from there."""
    stop: Stop | None = None


class Switched(Effector):
    """Reads a command, a vacuum sensor, or both.

    With a sensor, a seal is a stop that pushes, and suction with no seal is one that is shut on
    nothing. With a command alone nothing is known of a stop but its times, and the weight and the
    tool's motion must decide.
    """

    def __init__(self) -> None:
        self._switch = _Switch()
        self._is_suction = False
        self._vacuums = Thinner(_SAMPLE_NS)
        self._stamp_ns = self._received_ns = 0
        self._report = EffectorReport([], [])

    def update(self, signals: ArmSignals, config: ArmConfig) -> EffectorReport:
        self._report = EffectorReport([], [])
        stamps, received, values = signals.gripper_command
        commands = zip(received.tolist(), stamps.tolist(), values.tolist(), strict=True)
        samples = [(*sample, True) for sample in commands]
        samples += [(*sample, False) for sample in self._vacuums.take(signals.vacuum)]
        has_sensor = bool(config.gripper and config.gripper.sensor)
        self._is_suction = bool(config.gripper and config.gripper.kind == "suction")
        travel_ns = 0 if self._is_suction else to_ns(config.holding.travel_time)
        for received_ns, stamp_ns, row, is_command in sorted(samples, key=itemgetter(0)):
            self._received_ns, self._stamp_ns = received_ns, stamp_ns
            if is_command:
                self._take_command(row[0], travel_ns, has_sensor)
            else:
                self._take_vacuum(row[0])
        return self._report

    def state(self) -> Any:
        return msgspec.to_builtins(self._switch)

    def resume(self, state: Any) -> None:
        self._switch = msgspec.convert(state, _Switch)

    def unobservable(self, seen: Set[str]) -> dict[str, str]:
        if "gripper_command" not in seen:
            if seen & {"vacuum", "wrench"}:
                return {"grasp_miss": "with no command, an attempt that fails may leave no trace"}
            return dict.fromkeys(HOLDING_EVENTS, "no signal of the end effector has arrived")
        if seen & {"vacuum", "wrench"}:
            return {}
        reason = "the end effector reports only its command, and the arm has no wrench"
        return dict.fromkeys(("grasp_miss", "drop"), reason)

    def _take_command(self, opening: float, travel_ns: int, has_sensor: bool) -> None:
        switch, now_ns = self._switch, self._stamp_ns
        if switch.on is None:
            # A command that is sent only on change is itself the start of an attempt.
            switch.on, switch.extreme = False, max(opening, 0.5 + _COMMAND_STEP)
        switch.extreme = min(switch.extreme, opening) if switch.on else max(switch.extreme, opening)
        if switch.on and not has_sensor and opening < switch.level - _COMMAND_STEP / 2:
            switch.level = opening
            self._end_stop(Ending.CLOSED_FURTHER, now_ns)
            self._begin_stop(now_ns, now_ns + travel_ns, shut=0.0, pushing=0.0, collapsed=-1.0)
        if abs(opening - switch.extreme) < _COMMAND_STEP:
            return
        switch.on, switch.extreme, switch.level = not switch.on, opening, opening
        if switch.on:
            if not switch.sealed:
                empty = 1.0 if has_sensor else 0.0
                self._begin_stop(now_ns, now_ns + travel_ns, shut=empty, pushing=-empty)
        elif not switch.sealed:
            self._end_stop(Ending.OPENED, now_ns + travel_ns // 2)

    def _take_vacuum(self, vacuum: float) -> None:
        switch, now_ns = self._switch, self._stamp_ns
        if switch.sealed is None:
            switch.sealed, switch.sealed_ns, switch.unsealed_ns = vacuum > _SEALED, now_ns, now_ns
            switch.ambient = 0.0 if switch.sealed else vacuum
            if switch.sealed:
                self._end_stop(Ending.OPENED, now_ns)
                self._begin_stop(None, now_ns, shut=-1.0, pushing=1.0)
        elif not switch.sealed and vacuum > _SEALED:
            switch.sealed = switch.pumping = True
            if switch.stop and switch.stop.ending is None and not switch.stop.collapsed:
                # The pump was only started ahead of time, as fingers are narrowed to aim.
                switch.stop = replace(switch.stop, narrow=-1.0)
            self._end_stop(Ending.CLOSED_FURTHER, switch.unsealed_ns)
            self._begin_stop(switch.unsealed_ns, switch.unsealed_ns, shut=-1.0, pushing=1.0)
        elif switch.sealed and vacuum < _LEAKING:
            switch.sealed = False
            if switch.on:
                self._end_stop(Ending.CLOSED_FURTHER, switch.sealed_ns)
                self._begin_stop(switch.sealed_ns, now_ns, shut=1.0, pushing=-1.0, collapsed=1.0)
            else:
                self._end_stop(Ending.LET_GO if switch.on is None else Ending.OPENED, now_ns)
        elif switch.on is None and not switch.sealed:
            self._follow_pump(vacuum)
        if vacuum < _LEAKING:
            switch.unsealed_ns = now_ns
        elif vacuum > _SEALED:
            switch.sealed_ns = now_ns

    def _follow_pump(self, vacuum: float) -> None:
        """With no command, tell from a slight vacuum that the pump is on."""
        switch, now_ns = self._switch, self._stamp_ns
        if vacuum < switch.ambient + _PUMPING / 2:
            switch.ambient += (vacuum - switch.ambient) * 0.01
            switch.pumping = False
            self._end_stop(Ending.OPENED, now_ns)
        elif vacuum > switch.ambient + _PUMPING and not switch.pumping:
            switch.pumping = True
            self._begin_stop(now_ns, now_ns, shut=1.0, pushing=-1.0)

    def _begin_stop(
        self,
        closing_ns: int | None,
        touch_ns: int,
        shut: Support,
        pushing: Support,
        collapsed: Support = 0.0,
    ) -> None:
        before = self._switch.stop
        self._switch.stop = Stop(
            number=before.number + 1 if before else 0,
            closing_ns=closing_ns,
            touch_ns=touch_ns,
            stamp_ns=self._stamp_ns,
            received_ns=self._received_ns,
            narrow=shut,
            shut=shut,
            pushing=pushing,
            collapsed=collapsed,
            adheres=self._is_suction,
        )
        self._report.stops.append(self._switch.stop)
        phase = GripPhase.OPEN if pushing < 0 else GripPhase.SHUT
        self._report.grips.append(GripChange(phase, touch_ns, self._received_ns))

    def _end_stop(self, ending: Ending, ended_ns: int) -> None:
        stop = self._switch.stop
        if stop is None or stop.ending:
            return
        self._switch.stop = stop.ended(ending, ended_ns, self._stamp_ns, self._received_ns)
        self._report.stops.append(self._switch.stop)
        self._report.grips.append(GripChange(GripPhase.OPEN, ended_ns, self._received_ns))
