"""Reads the fingers' motion: closing, stopped short, closed, opening."""

from __future__ import annotations

import math
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct

from robot_annotate.core.annotations import Evidence
from robot_annotate.core.time import MILLISECOND
from robot_annotate.physics.detector import Cue, Detector, Step
from robot_annotate.physics.finger_path import FingerPath
from robot_annotate.physics.motion import Thinner
from robot_annotate.physics.squeeze import Idle, Squeeze

_CELL_NS = 10 * MILLISECOND
"""Fingers are slow: one sample in this time is enough."""
_MOVED = 0.02
"""A change of opening that is a motion, and not a grip tightening or easing."""
_CLOSED = 0.008
_ALMOST_CLOSED = 0.025
"""Fingers that stop here have met: an object would be under 2 mm thick in most grippers."""
_MISCALIBRATED = 0.06
"""So have those that stop here without pushing."""
_STALLED = 0.35
"""Of the closing speed."""
_RAN = 0.07
_SQUASHED = 0.25
"""No object yields by more of the stroke than this."""
_SETTLED_NS = 250 * MILLISECOND


class _Fingers(Struct):
    phase: Literal["free", "closing", "stopped", "shut"] = "free"
    opening: float = -1.0
    turn: float = -1.0
    """The widest opening while free, and the narrowest otherwise."""
    began_ns: int = 0
    began_at: float = 0.0
    cruise: float = 0.0
    touch_ns: int = 0
    touch_at: float = 0.0
    verdict: str = ""
    """`blocked` or `slack`, once the stop has proved one; `ran` for a closing that follows it."""
    load: float = 0.0
    """The effort with which it last held."""
    noise: float = 0.0
    repeats: int = 0
    """Samples at rest. A driver that sends none is silent whenever the fingers are still."""


class Fingers(Detector):
    """Gives the cues closing, stopped, blocked, slack, ran, closed and opening.

    `stopped` is short of closed; `blocked` and `slack` then say whether they push there. `ran`
    is a closing that has gone on freely from a stop, as after a loss.
    """

    def __init__(self) -> None:
        self._is = _Fingers()
        self._path, self._squeeze, self._thinner = FingerPath(), Squeeze(), Thinner(_CELL_NS)
        self._command = math.nan
        self._stamp_ns = self._received_ns = self._moved_ns = 0
        self._stroke: float | None = None
        self._cues: list[Cue] = []

    def update(self, step: Step) -> tuple[()]:
        self._cues, told = step.cues, step.signals.gripper_command
        self._stroke = step.config.gripper.stroke if step.config.gripper else None
        commands = np.append(self._command, told.values[:, 0]) if told.size else None
        for received_ns, stamp_ns, (opening, effort) in self._thinner.take(step.signals.gripper):
            self._time_out(received_ns)
            if commands is not None:
                self._command = commands.item(told.received_ns.searchsorted(received_ns, "right"))
            self._stamp_ns, self._received_ns = stamp_ns, received_ns
            self._take(opening, effort)
        self._time_out(step.signals.until_ns)
        if commands is not None:
            self._command = commands.item(-1)
        return ()

    def state(self) -> Any:
        return msgspec.to_builtins((self._is, self._squeeze.idle, self._path.period_ns))

    def resume(self, state: Any) -> None:
        restored = msgspec.convert(state, tuple[_Fingers, Idle, int])
        self._is, self._squeeze.idle, self._path.period_ns = restored

    def _say(self, kind: str, stamp_ns: int, evidence: Evidence | None = None) -> None:
        self._cues.append(Cue(kind, stamp_ns, self._stamp_ns, self._received_ns, evidence or {}))

    def _time_out(self, now_ns: int) -> None:
        if self._is.phase == "closing" and self._is.repeats < 5 and self._path.stamps:
            waited_ns = 2 * self._path.window_ns - self._path.period_ns
            if self._received_ns + waited_ns < now_ns:
                self._received_ns += waited_ns
                self._stop()

    def _take(self, opening: float, effort: float) -> None:
        now, path = self._is, self._path
        change = abs(opening - now.opening)
        if not path.stamps and (change > _MOVED or now.phase == "closing"):
            if now.opening >= 0:  # they moved between the stored state and this, the first sample
                self._say("forget", self._stamp_ns)
            now.phase, now.turn, change = "free", opening, 0.0
        path.add(self._stamp_ns, opening)
        now.opening = opening
        moved = max(_MOVED, 8 * now.noise)
        if change > moved / 4:
            self._moved_ns = self._stamp_ns
        at_rest = now.phase != "closing" and self._stamp_ns - self._moved_ns > _SETTLED_NS
        if at_rest:
            now.repeats = min(now.repeats + 1, 5)
            now.noise += (change - now.noise) * 0.02
        free_at = opening if at_rest and now.phase == "free" else None
        self._squeeze.take(self._stamp_ns, effort, self._command, free_at)
        if now.phase == "free":
            now.turn = max(now.turn, opening)
            if opening < now.turn - moved:
                self._begin_closing(now.turn, moved)
        else:
            now.turn = min(now.turn, opening)
            held = now.touch_at if now.phase == "stopped" else 0.0
            if opening > max(now.turn + moved, held):
                self._say("opening", path.crossing(max(held, now.turn + moved / 4), rising=True))
                now.phase, now.turn, now.verdict = "free", opening, ""
        if now.phase == "stopped":
            self._hold(moved)
        if now.phase == "closing":
            self._close(changed=change > 0)

    def _begin_closing(self, level: float, moved: float) -> None:
        now = self._is
        now.began_ns, now.began_at = self._path.crossing(level - moved / 4, rising=False), level
        now.phase, now.turn, now.cruise = "closing", now.opening, 0.0
        self._say("closing", now.began_ns)

    def _close(self, changed: bool) -> None:
        now, path = self._is, self._path
        if changed:
            path.learn_period(now.began_ns)
            now.cruise = path.cruise(now.began_ns)
        # Fingers that squeeze something soft harder do so with more effort, not less.
        eased = not self._squeeze.load > now.load / 2
        under_way = self._stamp_ns - now.began_ns > path.window_ns
        if now.opening <= _CLOSED:
            self._shut(path.arrival(0.0, now.cruise))
        elif path.speed() <= _STALLED * now.cruise and under_way:
            self._stop()
        elif now.verdict not in ("", "ran") and now.began_at - now.opening > _RAN and eased:
            now.verdict = "ran"
            self._say("ran", now.began_ns)

    def _shut(self, stamp_ns: int) -> None:
        self._is.phase, self._is.verdict = "shut", ""
        self._say("closed", stamp_ns, self._evidence())

    def _stop(self) -> None:
        now = self._is
        steady = self._squeeze.is_steady(now.began_ns)
        now.touch_ns, now.touch_at = self._path.knee(now.began_ns, steady)
        if now.opening < _ALMOST_CLOSED:
            self._shut(now.touch_ns)
            return
        now.phase, now.verdict = "stopped", "stopped"
        self._say("stopped", now.touch_ns, self._evidence())

    def _hold(self, moved: float) -> None:
        now, path, squeeze = self._is, self._path, self._squeeze
        settled = self._stamp_ns - self._moved_ns > _SETTLED_NS + path.window_ns
        if settled:  # whatever yielded has come to rest, so any closing now is a new one
            now.cruise, now.began_at = 0.0, now.opening
        speed = path.speed() if self._stamp_ns - self._moved_ns < _SETTLED_NS else 0.0
        travel = speed * path.window_ns / 1e9
        if (travel > moved and speed > 1.3 * _STALLED * now.cruise) or now.opening <= _CLOSED:
            self._begin_closing(now.opening + travel if now.cruise else now.began_at, moved)
        elif now.touch_at - now.opening > _SQUASHED:
            self._begin_closing(now.opening + moved, moved)
        elif now.verdict == "blocked":
            now.load += (squeeze.load - now.load) * 0.02 if squeeze.load > 0 else 0.0
        else:
            self._judge(squeeze.is_pushing(now.opening, speed, now.began_ns, now.touch_ns, settled))

    def _judge(self, pushing: bool | None) -> None:
        now, path, squeeze = self._is, self._path, self._squeeze
        if pushing:
            rise_ns = squeeze.rise_ns(now.began_ns, now.touch_ns)
            if rise_ns and rise_ns + path.period_ns < now.touch_ns:
                now.touch_ns, now.touch_at = rise_ns, path.at(rise_ns)
            elif now.verdict == "slack" and self._stamp_ns - now.touch_ns > 2 * _SETTLED_NS:
                now.touch_ns = rise_ns or self._stamp_ns - path.window_ns
            now.verdict, now.load = "blocked", max(0.0, squeeze.load)
            self._say("blocked", now.touch_ns, self._evidence())
        elif pushing is False and now.opening < _MISCALIBRATED:
            self._shut(now.touch_ns)
        elif pushing is False and now.verdict == "stopped":
            now.verdict = "slack"
            self._say("slack", now.touch_ns)

    def _evidence(self) -> Evidence:
        opening = self._is.opening
        evidence: Evidence = {"opening": round(opening, 3)}
        if self._stroke:
            evidence["width_m"] = round(max(opening, 0.0) * self._stroke, 4)
        if self._squeeze.load > 0:
            evidence["grip_effort"] = round(self._squeeze.load, 3)
        return evidence
