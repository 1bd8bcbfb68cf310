"""Reads the fingers' motion: closing, stopped short, closed, opening."""

from __future__ import annotations

import math
from collections import deque

import numpy as np
from msgspec import Struct

from robot_annotate.model.annotations import Evidence
from robot_annotate.model.time import MILLISECOND, NEVER, SECOND
from robot_annotate.physics.detector import Cue, Detector, Step

_CELL_NS = 10 * MILLISECOND
"""Fingers are slow: one sample in this time is enough."""
_LEAST_BAND = 0.006
"""Changes of opening below this are an encoder's last digit."""
_MOVED = 0.02
"""A change of opening that is a motion, and not a grip tightening or easing."""
_CLOSED = 0.012
_NEARLY_CLOSED = 0.06
"""Below this, fingers that meet and a thin object look alike."""
_STILL_NS = 60 * MILLISECOND
_PAUSE_NS = 220 * MILLISECOND
"""How long a stop with nothing to confirm it must last to count."""
_SLOWEST_NS = 110 * MILLISECOND
"""The longest time between fresh values that a driver is expected to take."""
_COMMAND_GAP = 0.03


class _Memory(Struct):
    """What outlasts a motion."""

    opening: float = math.nan
    hold: float | None = None
    """The opening at which the fingers leave what they may be holding."""
    shut: float = 0.0
    """Where the fingers are known to meet."""
    noise: float = 0.0
    idle_effort: float = 0.0
    effort_noise: float = 0.0
    has_effort: bool = False
    continuous: bool = False
    """Whether the driver goes on publishing at rest; if not, silence means rest."""


class Fingers(Detector):
    """Gives the cues closing, blocked, stopped, paused, closed and opening."""

    def __init__(self) -> None:
        self._known = _Memory()
        self._cell = -1
        self._stamp_ns = 0
        self._received_ns = 0
        self._last = math.nan
        self._effort = 0.0
        self._command = math.nan
        self._rest = math.nan
        self._rest_ns = 0
        self._path: list[tuple[int, float, float]] = []
        self._closing = False
        self._period_ns = _SLOWEST_NS
        self._recent: deque[tuple[int, float]] = deque(maxlen=60)
        self._cues: list[Cue] = []
        self._stroke: float | None = None
        self._touch = (0, 0.0)
        self._paused = False

    def update(self, step: Step) -> tuple[()]:
        self._cues = step.cues
        gripper, command = step.signals.gripper, step.signals.gripper_command
        if len(gripper.stamp_ns):
            self._stroke = step.config.gripper.stroke if step.config.gripper else None
            cells = gripper.stamp_ns // _CELL_NS
            first = cells != np.concatenate(((self._cell,), cells[:-1]))
            self._cell = int(cells[-1])
            received = gripper.received_ns[first]
            commands = [self._command] * len(received)
            if len(command.stamp_ns):
                given = np.concatenate(((self._command,), command.values[:, 0]))
                commands = given[command.received_ns.searchsorted(received, "right")].tolist()
            columns = (
                gripper.stamp_ns[first].tolist(),
                received.tolist(),
                gripper.values[first].tolist(),
                commands,
            )
            for stamp_ns, received_ns, (opening, effort), told in zip(*columns, strict=True):
                if self._closing:
                    self._time_out(received_ns)
                self._command = told
                self._take(stamp_ns, received_ns, opening, effort)
        if self._closing:
            self._time_out(step.signals.until_ns)
        if len(command.stamp_ns):
            self._command = float(command.values[-1, 0])
        return ()

    def _say(self, kind: str, stamp_ns: int, evidence: Evidence) -> None:
        self._cues.append(Cue(kind, stamp_ns, self._stamp_ns, self._received_ns, evidence))

    def _time_out(self, now_ns: int) -> None:
        due_ns = self._received_ns + max(_PAUSE_NS, 2 * self._period_ns)
        if not self._known.continuous and due_ns < now_ns:
            self._received_ns = due_ns
            self._settle(NEVER)

    def _take(self, stamp_ns: int, received_ns: int, opening: float, effort: float) -> None:
        known = self._known
        before, before_ns = self._last, self._stamp_ns
        self._stamp_ns, self._received_ns, self._last = stamp_ns, received_ns, opening
        known.opening = opening
        if effort == effort and effort != 0.0:
            known.has_effort = True
        else:
            effort = 0.0
        effort_before, self._effort = self._effort, effort
        if before != before:
            self._rest, self._rest_ns = opening, stamp_ns
            self._recent.append((stamp_ns, opening))
            return
        if opening != before or stamp_ns - self._recent[-1][0] > _SLOWEST_NS or not self._closing:
            self._recent.append((stamp_ns, opening))
        band = max(_LEAST_BAND, 4 * known.noise)
        if self._closing:
            self._follow(stamp_ns, opening, before, band)
        elif opening < self._rest - max(_MOVED, 2 * band):
            self._closing, self._paused = True, False
            self._path = [(t, x, effort) for t, x in self._changes() if t >= self._rest_ns]
            self._progress = (stamp_ns, opening)
            self._period_ns = _SLOWEST_NS
            self._say("closing", self._left_rest(band), {"opening": round(self._rest, 3)})
            self._follow(stamp_ns, opening, before, band)
        elif opening > max(self._rest, known.hold or 0.0) + max(_MOVED, 2 * band):
            if known.hold is not None or self._paused:
                self._say("opening", self._passed(max(known.hold or 0, self._rest + band)), {})
            known.hold, self._paused = None, False
            self._rest, self._rest_ns = opening, stamp_ns
        else:
            if abs(opening - self._rest) <= band:
                if stamp_ns - self._rest_ns > 0 and abs(opening - before) <= band:
                    self._still += 1
                    known.continuous |= self._still > 5
                    known.noise += (abs(opening - before) - known.noise) * 0.02
                    if known.hold is None and not self._paused and self._still > 5:
                        known.effort_noise += (
                            abs(effort - effort_before) - known.effort_noise
                        ) * 0.05
                        if opening > 0.9:
                            known.idle_effort += (effort - known.idle_effort) * 0.05
                self._rest_ns = stamp_ns
            else:
                self._still = 0
                if known.hold is None and opening > self._rest:
                    self._rest, self._rest_ns = opening, stamp_ns
            if self._paused and self._squeeze():
                self._paused = False
                if stamp_ns - self._touch[0] > SECOND // 2:
                    self._touch = (stamp_ns, opening)
                self._hold("blocked")

    _still = 0
    _progress = (0, 0.0)

    def _changes(self) -> list[tuple[int, float]]:
        recent = list(self._recent)
        return [
            b
            for a, b in zip([(0, math.nan), *recent], recent, strict=False)
            if a[1] != b[1] or b[0] == self._rest_ns
        ]

    def _left_rest(self, band: float) -> int:
        moved = [t for t, x in self._recent if t > self._rest_ns]
        return max(self._rest_ns, moved[0] - _SLOWEST_NS) if moved else self._rest_ns

    def _passed(self, level: float) -> int:
        recent = list(self._recent)
        index = len(recent) - 1
        while index > 1 and recent[index - 1][1] > level:
            index -= 1
        (t0, x0), (t1, x1) = recent[index - 1], recent[index]
        t0 = max(t0, t1 - _SLOWEST_NS)
        return t0 + round((t1 - t0) * min(max((level - x0) / max(x1 - x0, 1e-9), 0.0), 1.0))

    def _follow(self, stamp_ns: int, opening: float, before: float, band: float) -> None:
        path = self._path
        if opening != before and (not path or path[-1][0] != stamp_ns):
            path.append((stamp_ns, opening, self._effort))
            del path[:-150]
        if len(path) > 2:
            self._period_ns = min(path[-1][0] - path[-2][0], path[-2][0] - path[-3][0], _SLOWEST_NS)
        if opening <= self._known.shut + _CLOSED:
            self._shut(stamp_ns)
        elif opening < self._progress[1] - band:
            self._progress = (stamp_ns, opening)
        elif opening > self._progress[1] + max(_MOVED, 3 * band):
            self._closing = False
            self._rest, self._rest_ns = self._progress[1], self._progress[0]
            self._say("paused", stamp_ns, {})
        elif stamp_ns - self._progress[0] >= max(
            _STILL_NS,
            self._period_ns * 0.9 if opening != before or self._sparse() else self._period_ns * 1.3,
        ):
            self._settle(stamp_ns)

    def _sparse(self) -> bool:
        return False

    def _shut(self, stamp_ns: int) -> None:
        self._closing = False
        self._rest, self._rest_ns = self._last, self._stamp_ns
        self._known.hold = None
        self._say("closed", stamp_ns, self._width(self._last))

    def _settle(self, now_ns: int) -> None:
        known = self._known
        self._touch = self._knee()
        squeeze = self._squeeze()
        if not squeeze and now_ns - self._touch[0] < _PAUSE_NS:
            return
        self._closing = False
        self._rest, self._rest_ns = self._last, self._stamp_ns
        if squeeze is False and self._last < _NEARLY_CLOSED:
            self._shut(self._progress[0])
        elif squeeze is False:
            self._paused = True
            self._say("paused", self._touch[0], {})
        else:
            self._hold("blocked" if squeeze else "stopped")

    def _hold(self, kind: str) -> None:
        stamp_ns, opening = self._touch
        self._known.hold = min(opening, self._last + 0.1)
        evidence = self._width(self._last)
        if self._known.has_effort:
            evidence["grip_effort"] = round(abs(self._effort - self._known.idle_effort), 3)
        self._say(kind, stamp_ns, evidence)

    def _width(self, opening: float) -> Evidence:
        evidence: Evidence = {"opening": round(opening, 3)}
        if self._stroke:
            evidence["width_m"] = round(max(opening, 0.0) * self._stroke, 4)
        return evidence

    def _knee(self) -> tuple[int, float]:
        """When and where the fingers last closed at speed."""
        path = [p for p in self._path if p[0] >= self._progress[0] - SECOND * 0.6]
        spans = []
        earlier = 0
        for index, (t, x, _) in enumerate(path[1:], 1):
            while t - path[earlier + 1][0] >= 30 * MILLISECOND:
                earlier += 1
            t0, x0, _ = path[earlier]
            spans.append(((x0 - x) / (t - t0), index))
        if not spans:
            return self._progress
        fastest = max(spans)[0]
        if fastest <= 0:
            return self._progress
        speed, index = next(span for span in reversed(spans) if span[0] >= 0.6 * fastest)
        t, x, _ = path[index]
        if index + 1 < len(path):
            t1, x1, _ = path[index + 1]
            return min(t + round(max(x - x1, 0) / speed), t1), x1
        return t - round((t - path[index - 1][0]) * (1 - speed / fastest)), x

    def _squeeze(self) -> bool | None:
        known = self._known
        if self._command == self._command:
            gap = self._last - self._command
            if gap > _COMMAND_GAP:
                return True
            if gap < _LEAST_BAND * 2:
                return False
        if not known.has_effort:
            return None
        efforts = sorted(abs(effort - known.idle_effort) for *_, effort in self._path)
        effort = abs(self._effort - known.idle_effort)
        floor = 5 * known.effort_noise
        if not efforts:
            return None
        if effort <= max(floor, 0.2 * efforts[-1]):
            return False
        return True if effort > 1.5 * efforts[len(efforts) // 4] else None
