"""Grasp, stable grasp, miss, slip, drop and release."""

from __future__ import annotations

import math
from collections.abc import Set
from operator import attrgetter
from typing import Any, cast

import msgspec
from msgspec import Struct

from robot_annotate.core.annotations import Event, Evidence
from robot_annotate.core.time import MILLISECOND, NEVER
from robot_annotate.physics.detector import Cue, Detector, Step
from robot_annotate.physics.motion import Motion

_PROMPT_NS = 260 * MILLISECOND
"""How long fingers must stay stopped to count, when nothing says whether they hold something."""
_PATIENT_NS = 2000 * MILLISECOND
"""The same, for an operator who has been seen to pause half-way."""
_STABLE_NS = 500 * MILLISECOND
_ONE_SLIDE_NS = 600 * MILLISECOND
_SLIDE_OUT_NS = 140 * MILLISECOND
"""About how long an object takes to slide off a pad."""
_GRASPING_M_S = 0.08
"""Nobody grasps with the tool moving faster."""
_DEPARTED_M = 0.01
_CARRIED_M = 0.03
_LEAST_COLLAPSE = 0.05
_FINGER_EVENTS = ("grasp", "grasp_stable", "grasp_miss", "slip", "drop", "release")


class _Hold(Struct):
    """Fingers that have stopped short, on an object or not."""

    stamp_ns: int
    evidence: Evidence
    position: list[float]
    plausible: bool
    announced: bool = False
    certain: bool = False
    weighed: bool = False
    carried: bool = False
    due_ns: int = NEVER
    """The stamp at which, with no other news, it is announced; after that, called stable."""
    slip_ns: int = 0
    closing_ns: int = 0


class _Memory(Struct):
    hold: _Hold | None = None
    emptied: bool = False
    """Whether the object has gone, and the fingers have not opened since."""
    patient: bool = False


class GraspDetector(Detector):
    """Follows what the fingers hold."""

    def __init__(self) -> None:
        self._is = _Memory()
        self._motion: Motion | None = None
        self._latency_ns = 0
        """From a finger sample's stamp to its arrival: timers run on receive time."""
        self._events: list[Event] = []

    def update(self, step: Step) -> list[Event]:
        self._events = []
        inputs: list[Cue | Motion] = [*step.cues, *step.motions]
        for item in sorted(inputs, key=attrgetter("received_ns")):
            self._wait_until(item.received_ns)
            if isinstance(item, Motion):
                self._move(item)
            else:
                self._heed(item)
        self._wait_until(step.signals.until_ns)
        return self._events

    def state(self) -> Any:
        return msgspec.to_builtins(self._is)

    def resume(self, state: Any) -> None:
        self._is = msgspec.convert(state, _Memory)

    def unobservable(self, seen: Set[str]) -> dict[str, str]:
        if "gripper" not in seen:
            return dict.fromkeys(_FINGER_EVENTS, "no gripper joint is configured or known")
        if seen & {"wrench", "tactile"}:
            return {}
        return {"slip": "with no wrench or tactile array, only a slip that ends in a drop shows"}

    def _wait_until(self, now_ns: int) -> None:
        while (hold := self._is.hold) and hold.due_ns + self._latency_ns < now_ns:
            due = Cue("", hold.due_ns, hold.due_ns, hold.due_ns + self._latency_ns, hold.evidence)
            if hold.announced:
                hold.due_ns = NEVER
                self._events.append(due.event("grasp_stable", 0.9 if hold.certain else 0.6))
            else:
                self._announce(hold, due)

    def _move(self, motion: Motion) -> None:
        self._motion, hold = motion, self._is.hold
        if hold and not hold.carried and len(hold.position) == len(motion.position):
            distance = math.dist(hold.position, motion.position)
            hold.carried = distance > _CARRIED_M
            if distance > _DEPARTED_M and hold.plausible and not hold.closing_ns:
                self._announce(hold, Cue("", 0, motion.stamp_ns, motion.received_ns, {}))

    def _announce(self, hold: _Hold, by: Cue) -> None:
        if not hold.announced:
            hold.announced = True
            hold.due_ns = max(hold.stamp_ns + _STABLE_NS, by.received_ns - self._latency_ns)
            dated = by._replace(stamp_ns=hold.stamp_ns, evidence=hold.evidence)
            self._events.append(dated.event("grasp", 0.95 if hold.certain else 0.6))

    def _heed(self, cue: Cue) -> None:
        now, hold, kind = self._is, self._is.hold, cue.kind
        if kind == "stopped":
            self._stopped(cue)
        elif kind == "closed":
            if hold and hold.closing_ns and _is_real(hold):
                self._lose(hold, cue._replace(stamp_ns=hold.closing_ns), 0.9)
            elif not now.emptied:
                self._events.append(cue.event("grasp_miss", 0.9))
            now.patient |= bool(now.hold and now.hold.announced)
            now.hold = None
        elif kind in ("opening", "forget"):
            if hold and kind == "opening":
                if hold.plausible and cue.stamp_ns - hold.stamp_ns > _STABLE_NS:
                    self._announce(hold, cue)
                if hold.announced:
                    confidence = 0.95 if hold.certain else 0.6
                    self._events.append(cue.event("release", confidence, hold.evidence))
            now.hold, now.emptied = None, False
        elif hold:
            self._follow(hold, cue)

    def _stopped(self, cue: Cue) -> None:
        now, motion = self._is, self._motion
        self._latency_ns = cue.received_ns - cue.decided_ns
        evidence = dict(cue.evidence)
        if now.hold and _is_real(now.hold) and _has_collapsed(now.hold.evidence, evidence):
            self._lose(now.hold, cue._replace(stamp_ns=now.hold.closing_ns), 0.8)
        if now.hold and (now.hold.certain or (now.hold.carried and now.hold.announced)):
            now.hold.closing_ns = 0  # it has only tightened its grip
            now.hold.evidence.update(evidence)
        elif not now.emptied:
            now.patient |= bool(now.hold and now.hold.announced)
            plausible = motion is None or motion.speed < _GRASPING_M_S
            now.hold = _Hold(
                cue.stamp_ns, evidence, [*motion.position] if motion else [], plausible
            )
            if plausible:
                wait_ns = _PATIENT_NS if now.patient else _PROMPT_NS
                now.hold.due_ns = max(cue.stamp_ns + wait_ns, cue.decided_ns)

    def _follow(self, hold: _Hold, cue: Cue) -> None:
        if cue.kind in ("blocked", "weighed", "padded"):
            if cue.kind == "blocked" and not hold.announced:
                hold.stamp_ns = cue.stamp_ns
            hold.evidence.update(cue.evidence)
            hold.certain, hold.weighed = True, hold.weighed or cue.kind == "weighed"
            self._announce(hold, cue)
        elif cue.kind == "slack" and not hold.announced:
            hold.plausible, hold.due_ns = False, NEVER
        elif cue.kind == "closing":
            hold.closing_ns = cue.stamp_ns
            hold.due_ns = hold.due_ns if hold.certain else NEVER
        elif cue.kind == "slid" and hold.announced:
            if hold.closing_ns and hold.closing_ns - cue.stamp_ns < _SLIDE_OUT_NS // 4:
                # What was felt is the loss itself: the slide was too gentle to show.
                cue = cue._replace(stamp_ns=hold.closing_ns - _SLIDE_OUT_NS)
            self._slip(hold, cue, 0.8)
        elif cue.kind == "lost" and hold.announced:
            gone_ns = min(cue.stamp_ns, hold.closing_ns or NEVER)
            self._lose(hold, cue._replace(stamp_ns=gone_ns), 0.9)
        elif cue.kind == "ran" and _is_real(hold) and (not hold.weighed or hold.slip_ns):
            self._lose(hold, cue, 0.8)

    def _slip(self, hold: _Hold, cue: Cue, confidence: float) -> None:
        if cue.stamp_ns - hold.slip_ns > _ONE_SLIDE_NS:
            self._events.append(cue.event("slip", confidence))
        hold.slip_ns = cue.stamp_ns
        if hold.due_ns != NEVER:
            hold.due_ns = cue.decided_ns + _STABLE_NS

    def _lose(self, hold: _Hold, cue: Cue, confidence: float) -> None:
        # Nothing leaves closed fingers without sliding first, whether or not that was felt.
        inferred: Evidence = {"inferred_from": "drop"}
        self._slip(
            hold, cue._replace(stamp_ns=cue.stamp_ns - _SLIDE_OUT_NS, evidence=inferred), 0.4
        )
        self._events.append(cue.event("drop", confidence, hold.evidence))
        self._is.hold, self._is.emptied = None, True


def _is_real(hold: _Hold) -> bool:
    """Whether it was more than a pause on the way."""
    lasted = not hold.closing_ns or hold.closing_ns - hold.stamp_ns > _PROMPT_NS
    return hold.announced and lasted and (hold.certain or hold.carried)


def _has_collapsed(before: Evidence, after: Evidence) -> bool:
    """Whether the fingers are now too close together to hold what they held."""
    was, now = cast(float, before["opening"]), cast(float, after["opening"])
    return now < min(was / 2, was - _LEAST_COLLAPSE)
