"""Parallel jaws: splits the fingers' opening into strokes and the stops between them.

This only measures. Whether a stop is a hold, a pause or a miss is for the holding model to say,
so a stop too many does no harm.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence, Set
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from robot_annotate.core.annotations import Evidence
from robot_annotate.core.config import ArmConfig, HoldingParameters
from robot_annotate.core.samples import Samples
from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.physics.effectors.effector import (
    HOLDING_EVENTS,
    Effector,
    EffectorReport,
    Ending,
    Stop,
    Support,
    support,
)
from robot_annotate.physics.effectors.effort import GripEffort, IdleEffort
from robot_annotate.physics.effectors.finger_path import FingerPath
from robot_annotate.physics.effectors.follower import Follower, FollowerModel
from robot_annotate.physics.evidence import GripChange, GripPhase
from robot_annotate.physics.motion import Thinner
from robot_annotate.signals.arm_signals import ArmSignals, GoalState

SAMPLE_NS = 10 * MILLISECOND
"""Fingers are slow, so one sample in this time is enough."""
_REPORT_NS = 40 * MILLISECOND
_REST_NS = 250 * MILLISECOND
"""Fingers that have not moved for this long are at rest."""
_STALLED = 0.35
"""Below this share of their speed, closing fingers have stopped."""
_CONVINCING_S = 0.2
"""How long the fingers must push, or not push, for that to be believed."""
_MOST_PUSHED_OPEN = 0.2
"""Fingers that are this much wider than when they took hold have let go, whatever they are told."""
_FASTEST_STROKES_S = 8.0
"""An opening that changes faster is a command that is published as if it were a joint."""
_GOAL_SUPPORT: dict[float, Support] = {
    GoalState.STALLED: 1.0,
    GoalState.ABORTED: 0.5,
    GoalState.REACHED: -1.0,
}


class _Fingers(Struct):
    """Where the fingers are in their cycle of opening, closing and stopping."""

    phase: GripPhase = GripPhase.OPEN
    opening: float | None = None
    turning_point: float = 0.0
    """The widest opening while they are open, and otherwise the narrowest."""
    closing_ns: int = 0
    closing_from: float = 0.0
    cruise: float = 0.0
    stop: Stop | None = None
    """The newest stop, whether or not it has ended."""
    touch_opening: float = 0.0
    stopped_at: float = 0.0
    """The opening at which they met something, and the one at which they came to rest."""
    pushed_s: float = 0.0
    eased_s: float = 0.0
    """For how long in this stop they have been seen to push, and not to."""
    narrowest: float = 1.0
    """The narrowest opening at which they have ever rested."""
    noise: float = 0.0
    publishes_at_rest: bool = False
    """Some drivers are silent whenever the fingers are still."""
    echoes_command: bool = False


class Jaws(Effector):
    """Reads a gripper's opening, with its command, effort and action status where it has them."""

    def __init__(self) -> None:
        self._fingers = _Fingers()
        self._path, self._follower, self._effort = FingerPath(), Follower(), GripEffort()
        self._thinner = Thinner(SAMPLE_NS)
        self._command = math.nan
        self._goal = math.nan
        self._stopped_ns = 0
        self._suspect: tuple[int, float, float] | None = None
        self._stamp_ns = self._received_ns = self._moved_ns = self._reported_ns = 0
        self._parameters = HoldingParameters()
        self._stroke_m: float | None = None
        self._report = EffectorReport([], [])

    def update(self, signals: ArmSignals, config: ArmConfig) -> EffectorReport:
        self._parameters = config.holding
        self._stroke_m = config.gripper.stroke if config.gripper else None
        self._report = EffectorReport([], [])
        samples = list(self._thinner.take(signals.gripper))
        times = [received_ns for received_ns, _, _ in samples]
        commands = _held(self._command, signals.gripper_command, times)
        goals = _held(self._goal, signals.gripper_action, times)
        for received_ns, stamp_ns, (opening, effort) in samples:
            self._wait_until(received_ns)
            self._command, self._goal = next(commands), next(goals)
            self._take_unless_wild(received_ns, stamp_ns, opening, effort)
        self._wait_until(signals.until_ns)
        self._command, self._goal = next(commands), next(goals)
        return self._report

    def revise(self, stops: Sequence[Stop], config: ArmConfig) -> list[Stop]:
        if self._fingers.echoes_command:
            return [replace(stop, narrow=0.0, pushing=0.0) for stop in stops]
        return [replace(stop, shut=self._shut(stop.opening)) for stop in stops]

    def state(self) -> Any:
        learned = (self._follower.model, self._effort.idle, self._path.period_ns)
        return msgspec.to_builtins((self._fingers, *learned))

    def resume(self, state: Any) -> None:
        restored = msgspec.convert(state, tuple[_Fingers, FollowerModel, IdleEffort, int])
        self._fingers, self._follower.model, self._effort.idle, self._path.period_ns = restored

    def unobservable(self, seen: Set[str]) -> dict[str, str]:
        if "gripper" not in seen:
            return dict.fromkeys(HOLDING_EVENTS, "no gripper joint is configured or known")
        if self._fingers.echoes_command and "wrench" not in seen:
            reason = "the gripper's joint only repeats its command, and the arm has no wrench"
            return dict.fromkeys(("grasp_miss", "drop"), reason)
        return {}

    def _wait_until(self, now_ns: int) -> None:
        """With a driver that publishes only during motion, silence means that they have stopped."""
        if self._fingers.phase is GripPhase.CLOSING and not self._fingers.publishes_at_rest:
            due_ns = self._received_ns + 2 * self._path.window_ns - self._path.period_ns
            if self._path.stamps and due_ns < now_ns:
                self._received_ns = due_ns
                self._begin_stop(*self._knee())

    def _take_unless_wild(
        self, received_ns: int, stamp_ns: int, opening: float, effort: float
    ) -> None:
        """Hold back a sudden jump until the next fresh value shows that it was no glitch."""
        before, suspect = self._fingers.opening, self._suspect
        if suspect and opening == suspect[1] and stamp_ns - suspect[0] < self._path.window_ns:
            return
        self._suspect = None
        if before is not None and self._path.stamps:
            jump = abs(opening - before)
            if suspect and jump > abs(suspect[1] - before) / 2:
                self._take(received_ns, *suspect)
            elif not suspect and jump > self._parameters.least_motion:
                too_fast = jump > _FASTEST_STROKES_S * self._path.window_ns / SECOND
                if too_fast or stamp_ns - self._moved_ns > _REST_NS:
                    self._suspect = (stamp_ns, opening, effort)
                    return
        self._take(received_ns, stamp_ns, opening, effort)

    def _take(self, received_ns: int, stamp_ns: int, opening: float, effort: float) -> None:
        fingers = self._fingers
        interval_ns = stamp_ns - self._stamp_ns
        elapsed_s = min(interval_ns, self._path.window_ns) / SECOND
        self._stamp_ns, self._received_ns = stamp_ns, received_ns
        self._follower.take(stamp_ns, self._command)
        if not self._path.stamps:
            self._begin(opening)
        change = abs(opening - (opening if fingers.opening is None else fingers.opening))
        fingers.opening = opening
        self._path.add(stamp_ns, opening)
        least_motion = max(self._parameters.least_motion, 8 * fingers.noise)
        leapt = change > max(0.5, _FASTEST_STROKES_S * interval_ns / SECOND)
        if leapt and opening < least_motion and stamp_ns - self._moved_ns > _REST_NS:
            fingers.echoes_command, self._path.period_ns = True, interval_ns
        if change > least_motion / 4:
            self._moved_ns = stamp_ns
        at_rest = fingers.phase is not GripPhase.CLOSING and stamp_ns - self._moved_ns > _REST_NS
        if at_rest:
            fingers.publishes_at_rest |= change <= least_motion / 4
            fingers.noise += (change - fingers.noise) * 0.02
        idle = at_rest and (fingers.phase is GripPhase.OPEN or self._is_first_rest(opening))
        self._effort.take(stamp_ns, effort, idle)
        if idle:
            self._follower.learn_offset(stamp_ns, opening)

        if fingers.phase is GripPhase.OPEN:
            self._while_open(opening, least_motion)
        elif self._has_opened(opening, least_motion, elapsed_s, at_rest):
            return
        elif fingers.phase is GripPhase.SHUT:
            self._while_stopped(opening, least_motion, elapsed_s, at_rest)
        if fingers.phase is GripPhase.CLOSING:
            self._while_closing(opening, fresh=change > 0)

    def _begin(self, opening: float) -> None:
        """Take the first sample, which follows either nothing or a stored state."""
        fingers = self._fingers
        self._moved_ns = self._stamp_ns
        unmoved = fingers.opening is not None and (
            abs(opening - fingers.opening) <= self._parameters.least_motion
        )
        if unmoved and fingers.phase is not GripPhase.CLOSING:
            return
        has_closed = fingers.opening is not None and opening < fingers.opening
        fingers.opening = fingers.turning_point = opening
        self._end_stop(Ending.OPENED, self._stamp_ns)
        if opening > 1 - self._parameters.closed_tolerance:
            self._enter(GripPhase.OPEN, self._stamp_ns)
        else:
            fingers.cruise, fingers.closing_ns = 0.0, self._stamp_ns
            self._begin_stop(self._stamp_ns, opening, seen_closing=has_closed)

    def _is_first_rest(self, opening: float) -> bool:
        """Whether the fingers have been wide open since they were first seen."""
        stop = self._fingers.stop
        return stop is not None and stop.closing_ns is None and opening > 0.9

    def _while_open(self, opening: float, least_motion: float) -> None:
        fingers = self._fingers
        if opening > fingers.turning_point:
            fingers.turning_point = opening
            self._path.learn_period(self._stamp_ns - 3 * _REST_NS)
        elif opening < fingers.turning_point - least_motion:
            self._begin_closing(fingers.turning_point, least_motion)

    def _has_opened(
        self, opening: float, least_motion: float, elapsed_s: float, at_rest: bool
    ) -> bool:
        """Follow fingers that are not open, and say whether they have just opened."""
        fingers, parameters = self._fingers, self._parameters
        fingers.turning_point = min(fingers.turning_point, opening)
        wide_open = opening > max(1 - least_motion, fingers.touch_opening + least_motion)
        if opening <= fingers.turning_point + least_motion and not wide_open:
            creep = parameters.creep_rate * elapsed_s
            fingers.turning_point = min(fingers.turning_point + creep, opening)
            return False
        just_stopped = self._stamp_ns - self._stopped_ns < 2 * _REST_NS
        rebound = max(fingers.stopped_at, 0.0) + 2 * least_motion
        if (
            just_stopped and opening < rebound and not wide_open
        ):  # a hand or a spring bounces as it stops
            fingers.turning_point = opening
            return False
        easing = self._follower.is_easing(opening, parameters.command_tolerance)
        if easing is False and opening < fingers.touch_opening + _MOST_PUSHED_OPEN:
            fingers.turning_point = opening  # the object pushes them open against their command
            return False
        # A soft object springs back, and is held until the fingers pass where they first met it.
        level = fingers.turning_point + least_motion / 4
        if fingers.phase is GripPhase.SHUT and fingers.touch_opening > level:
            if opening > fingers.touch_opening:
                level = fingers.touch_opening
            elif not (at_rest or self._path.speed() >= 0) or not easing:
                return False
        opened_ns = self._let_go_ns(level)
        if opened_ns is None:
            return False
        self._follower.learn_lag(self._stamp_ns, opening, rising=True)
        self._end_stop(Ending.OPENED, opened_ns)
        self._enter(GripPhase.OPEN, opened_ns)
        fingers.turning_point = opening
        return True

    def _let_go_ns(self, level: float) -> int | None:
        """When fingers that have opened past `level` let go; None if they may still hold."""
        return self._path.crossing(level, rising=True)

    def _begin_closing(self, level: float, least_motion: float) -> None:
        fingers = self._fingers
        assert fingers.opening is not None
        fingers.closing_ns = self._path.crossing(level - least_motion / 4, rising=False)
        fingers.closing_from, fingers.turning_point, fingers.cruise = level, fingers.opening, 0.0
        self._follower.learn_lag(self._stamp_ns, fingers.opening, rising=False)
        self._enter(GripPhase.CLOSING, fingers.closing_ns)

    def _while_closing(self, opening: float, fresh: bool) -> None:
        fingers, path = self._fingers, self._path
        if fresh:
            path.learn_period(fingers.closing_ns)
            fingers.cruise = path.cruise(fingers.closing_ns)
        under_way = self._stamp_ns - fingers.closing_ns > path.window_ns
        if opening <= self._parameters.closed_tolerance / 3:
            self._begin_stop(path.arrival(0.0, fingers.cruise), max(opening, 0.0))
        elif under_way and path.speed() <= _STALLED * fingers.cruise:
            self._begin_stop(*self._knee())

    def _knee(self) -> tuple[int, float]:
        """When, and at what opening, fingers that have stopped met whatever stopped them."""
        fingers = self._fingers
        steady = self._follower.is_steady(fingers.closing_ns, fingers.turning_point)
        return self._path.knee(fingers.closing_ns, steady)

    def _begin_stop(self, touch_ns: int, touch_opening: float, seen_closing: bool = True) -> None:
        fingers, before = self._fingers, self._fingers.stop
        assert fingers.opening is not None
        collapsed = 0.0
        if before and before.ending is None:
            # Few objects yield by half of their width.
            room = 3 * self._parameters.least_motion
            collapsed = support(fingers.opening / max(before.opening, room), no=0.65, yes=0.35)
            touch_ns = max(touch_ns, before.touch_ns + MILLISECOND)
            self._end_stop(Ending.CLOSED_FURTHER, fingers.closing_ns)
        fingers.touch_opening, fingers.pushed_s, fingers.eased_s = touch_opening, 0.0, 0.0
        fingers.stopped_at, self._stopped_ns = fingers.opening, self._stamp_ns
        self._effort.learn_stroke(fingers.closing_ns, touch_ns)
        fingers.stop = Stop(
            number=before.number + 1 if before else 0,
            closing_ns=min(fingers.closing_ns, touch_ns) if seen_closing else None,
            touch_ns=touch_ns,
            stamp_ns=self._stamp_ns,
            received_ns=self._received_ns,
            collapsed=collapsed,
        )
        self._enter(GripPhase.SHUT if seen_closing else GripPhase.OPEN, touch_ns)
        fingers.phase = GripPhase.SHUT
        self._report_stop(fingers.stop)

    def _while_stopped(
        self, opening: float, least_motion: float, elapsed_s: float, at_rest: bool
    ) -> None:
        fingers, path, stop = self._fingers, self._path, self._fingers.stop
        assert stop is not None
        if at_rest:  # whatever yielded has come to rest, so any closing now is a new one
            fingers.cruise = 0.0
            if fingers.pushed_s or not fingers.eased_s:
                fingers.stopped_at = opening
            fingers.narrowest = min(fingers.narrowest, max(opening, 0.0))
        speed = 0.0 if at_rest else path.speed()
        pushing = self._pushing(opening, speed, at_rest)
        travel = speed * path.window_ns / SECOND
        met = fingers.stopped_at < self._parameters.closed_tolerance
        sunk = 0.0 if met else fingers.stopped_at - opening
        moving_on = travel > least_motion and speed > 1.3 * _STALLED * fingers.cruise
        if moving_on and sunk > least_motion / 2:
            self._begin_closing(min(opening + travel, fingers.stopped_at), least_motion)
        elif pushing < 0 and not fingers.pushed_s and sunk > least_motion:
            self._begin_closing(fingers.stopped_at, least_motion)
        else:
            if pushing > 0 and not fingers.pushed_s:
                stop = self._dated_by_effort(stop)
            fingers.pushed_s += max(pushing, 0.0) * elapsed_s
            fingers.eased_s += max(-pushing, 0.0) * elapsed_s
            fingers.stop = stop
            if self._stamp_ns - self._reported_ns >= _REPORT_NS and speed >= 0:
                self._report_stop(stop)

    def _pushing(self, opening: float, speed: float, at_rest: bool) -> Support:
        """What this sample says. Any sign of pushing outweighs the lack of another."""
        tolerance = self._parameters.command_tolerance
        signs = (
            self._follower.blocked(self._stamp_ns, opening, speed, tolerance),
            self._effort.pushing(at_rest),
            _GOAL_SUPPORT.get(self._goal, 0.0),
        )
        return max(signs) if max(signs) > 0 else min(signs)

    def _dated_by_effort(self, stop: Stop) -> Stop:
        """The effort rises at the first touch, before a soft object has slowed the fingers."""
        rise_ns = self._effort.rise_ns(self._fingers.closing_ns)
        if rise_ns is None or rise_ns + self._path.period_ns >= stop.touch_ns:
            return stop
        self._fingers.touch_opening = self._path.at(rise_ns)
        return replace(stop, touch_ns=rise_ns)

    def _report_stop(self, stop: Stop) -> None:
        """Report a stop with its present measurements, if they are news."""
        fingers = self._fingers
        opening = round(fingers.turning_point, 3)
        # An operator eases off before letting go, so a push counts for more than its absence.
        pushed, eased = fingers.pushed_s, fingers.eased_s / 3
        pushing = (pushed - eased) / max(pushed + eased, _CONVINCING_S / (1 if pushed else 3))
        tolerance = self._parameters.closed_tolerance
        narrow, shut = support(opening, no=5 * tolerance, yes=3 * tolerance), self._shut(opening)
        if fingers.echoes_command:
            narrow = pushing = 0.0
        elif opening < tolerance / 2:
            pushing = 0.0  # closed fingers push on each other
        measured = (opening, round(shut, 2), round(pushing, 1))
        self._reported_ns = self._stamp_ns
        commands = (stop.tightest_command, self._follower.model.command)
        tightest = min((round(c, 2) for c in commands if c is not None), default=None)
        unchanged = measured == (stop.opening, stop.shut, stop.pushing)
        if stop.evidence and unchanged and tightest == stop.tightest_command:
            return
        fingers.stop = replace(
            stop,
            stamp_ns=self._stamp_ns,
            received_ns=self._received_ns,
            opening=opening,
            tightest_command=tightest,
            narrow=narrow,
            shut=measured[1],
            pushing=measured[2],
            evidence=self._evidence(opening),
        )
        self._report.stops.append(fingers.stop)

    def _end_stop(self, ending: Ending, ended_ns: int) -> None:
        stop = self._fingers.stop
        if stop is not None and stop.ending is None:
            self._fingers.stop = stop.ended(ending, ended_ns, self._stamp_ns, self._received_ns)
            self._report.stops.append(self._fingers.stop)

    def _shut(self, opening: float) -> Support:
        """That fingers at this opening have met. The configured `closed` is often a bit off."""
        tolerance = self._parameters.closed_tolerance
        if opening - self._fingers.narrowest > tolerance / 2:
            return support(opening - self._fingers.narrowest, no=tolerance, yes=0.0)
        return self._shut_by_range(opening)

    def _shut_by_range(self, opening: float) -> Support:
        """The same for fingers that have never been seen any narrower."""
        tolerance = self._parameters.closed_tolerance
        if opening < 1.5 * tolerance:
            return support(opening, no=1.5 * tolerance, yes=tolerance / 2) / 2 + 0.5
        return support(opening, no=3 * tolerance, yes=1.5 * tolerance) / 2 - 0.5

    def _enter(self, phase: GripPhase, stamp_ns: int) -> None:
        self._fingers.phase = phase
        self._report.grips.append(GripChange(phase, stamp_ns, self._received_ns))

    def _evidence(self, opening: float) -> Evidence:
        evidence: Evidence = {"opening": opening}
        if self._stroke_m:
            evidence["width_m"] = round(max(opening, 0.0) * self._stroke_m, 4)
        if self._effort.load:
            evidence["grip_effort"] = round(self._effort.load, 3)
        return evidence


def _held(before: float, samples: Samples, received_ns: list[int]) -> Iterator[float]:
    """The value that holds at each of the receive times, and then the last of all."""
    if not samples.size:
        return iter([before] * (len(received_ns) + 1))
    values = np.append(before, samples.values[:, 0])
    rows = samples.received_ns.searchsorted(received_ns, "right")
    return iter([*values[rows].tolist(), values.item(-1)])
