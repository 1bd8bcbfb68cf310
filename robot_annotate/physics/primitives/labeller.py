"""Names each stretch of motion by what is held, what is touched and which way the tool goes."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from operator import attrgetter, mul
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from robot_annotate.core.annotations import PRIMITIVE, Event, Segment
from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.physics.motion import CELL_NS, Motion, Vector, cosine, towards
from robot_annotate.physics.primitives.strokes import (
    SLOW_M_S,
    SLOW_RAD_S,
    STILL_M_S,
    FingerStrokes,
    Strokes,
)

_SHORTEST_NS = 200 * MILLISECOND
_IDLE_NS = 750 * MILLISECOND
_HESITATION_NS = 1600 * MILLISECOND
"""A pause in a grasp that is still part of it."""
_PLACING_NS = 2 * SECOND
"""A held object that presses for longer is being pushed, not set down."""
_ALIGN_NS = 450 * MILLISECOND
"""Longer than the slow end of an ordinary stroke."""
_SLIDE_PAUSE_NS = 400 * MILLISECOND
_SLIDE_M = 0.015
"""More than an arm and a surface give."""
_CLOSING = 0.08
"""The least change of opening that is a grasp, and not an unsteady trigger finger."""
_CARRYING = ("lift", "transport", "lower")
_BY_STAMP = attrgetter("stamp_ns")
_HANDLING = ("grasp", "release")


class _Situation(Struct):
    """What the next motion means depends on this."""

    label: str = ""
    busy_with: str = ""
    """The last label other than idle."""
    holding: bool = False
    touching: bool = False
    leaving: bool = False
    """Whether the next stroke is away from something: a release, miss, drop or contact."""
    dropped: bool = False
    """Whether the fingers are closing only because the object is gone."""
    top_speed: float = 0.0
    """Of this approach."""


class _Contact(Struct):
    start_ns: int
    normal: Vector
    travel_ns: int = 0
    """When the tool began to travel in contact; 0 while it does not."""
    travel_from: Vector = ()
    travelled_ns: int = 0
    sliding: bool = False


class Opening(NamedTuple):
    """A sample of the fingers."""

    received_ns: int
    stamp_ns: int
    opening: float


class _Hindsight:
    """What the rest of a take says of a moment in it."""

    def __init__(self, motions: Sequence[Motion], events: Sequence[Event]) -> None:
        self._motions = motions
        self._types = [event.type for event in events]
        self._attempts_ns = [e.stamp_ns for e in events if e.type in ("grasp", "grasp_miss")]

    def at_first(self) -> _Situation:
        """A hold or a contact that ends before any has begun was there from the start."""
        holds = (kind for kind in self._types if kind in ("grasp", "release", "drop"))
        contacts = (kind for kind in self._types if kind in ("contact_start", "contact_end"))
        holding = next(holds, "grasp") != "grasp"
        return _Situation(
            holding=holding,
            busy_with="transport" if holding else "",
            touching=next(contacts, "") == "contact_end",
        )

    def leads_to_attempt(self, now: Motion) -> bool:
        """Whether fingers that close now go on to grasp or miss, with the tool where it is."""
        following = bisect_left(self._attempts_ns, now.stamp_ns - _SHORTEST_NS)
        if following == len(self._attempts_ns):
            return False
        index = bisect_left(self._motions, self._attempts_ns[following], key=_BY_STAMP)
        there = self._motions[min(index, len(self._motions) - 1)].position
        return len(there) == len(now.position) and math.dist(there, now.position) < _SLIDE_M


class PrimitiveLabeller:
    """A label has to last before it is believed, and is then dated back to where it began."""

    def __init__(self, hindsight: _Hindsight | None = None) -> None:
        self._hindsight = hindsight
        self._fingers = FingerStrokes()
        self._strokes: Strokes | None = None
        self._situation = hindsight.at_first() if hindsight else _Situation()
        self._contact: _Contact | None = None
        self._start_ns = 0
        self._before = ""
        self._candidate, self._candidate_ns, self._lasted_ns = "", 0, 0
        self._busy_ns = 0
        self._received_ns = 0
        self._segments: list[Segment] = []

    def follow(self, inputs: Iterable[Opening | Motion | Event]) -> list[Segment]:
        """Take the next inputs. A segment replaces an earlier one that has the same start."""
        self._segments = []
        for item in inputs:
            self._received_ns = item.received_ns
            if isinstance(item, Motion):
                self._take_motion(item)
            elif isinstance(item, Event):
                self._take_event(item)
            elif self._fingers.follow(item.stamp_ns, item.opening):
                self._take_fingers()
        return self._segments

    def state(self) -> Any:
        """What `resume` needs."""
        return msgspec.to_builtins(self._situation)

    def resume(self, state: Any) -> None:
        """Carry on from a stored `state`."""
        self._situation = msgspec.convert(state, _Situation)

    def _switch(self, label: str, stamp_ns: int) -> None:
        """Open a segment; or rename the open one, where that would leave next to nothing of it."""
        now = self._situation
        self._candidate = ""
        if label == now.label or not self._strokes:
            return
        if stamp_ns - self._start_ns >= _SHORTEST_NS or label == self._before:
            stamp_ns = max(stamp_ns, self._start_ns + MILLISECOND)
            self._emit(stamp_ns)
            self._before, self._start_ns = now.label, stamp_ns
        now.label = label
        if label != "idle":
            now.busy_with = label
        if label not in ("approach", "align", "idle"):
            now.top_speed = 0.0
        self._emit(None)

    def _emit(self, end_ns: int | None) -> None:
        self._segments.append(
            Segment(
                tier=PRIMITIVE,
                label=self._situation.label,
                start_ns=self._start_ns,
                end_ns=end_ns,
                received_ns=self._received_ns,
            )
        )

    def _take_fingers(self) -> None:
        now, fingers, strokes = self._situation, self._fingers, self._strokes
        if fingers.travel > 0:
            now.dropped = False
            if now.label == "grasp" and not (now.holding or now.leaving):
                return
        elif (
            fingers.travel < -_CLOSING
            and not (now.holding or now.dropped)
            and strokes
            and strokes.now.speed < SLOW_M_S
            and (self._hindsight is None or self._hindsight.leads_to_attempt(strokes.now))
        ):
            now.leaving = False
            self._switch("grasp", max(fingers.began_ns, strokes.fast_ns))
        if now.label in _HANDLING:
            self._busy_ns = fingers.moved_ns

    def _take_event(self, event: Event) -> None:
        now, kind, stamp_ns = self._situation, event.type, event.stamp_ns
        if kind in ("grasp", "grasp_miss"):
            self._switch("grasp", self._fingers_began_ns(stamp_ns, -1))
            now.holding, now.leaving = kind == "grasp", kind == "grasp_miss"
            self._depart(stamp_ns)
        elif kind == "release":
            began_ns = self._fingers_began_ns(stamp_ns, 1)
            self._set_down()
            self._switch("release", began_ns)
            now.holding, now.leaving = False, True
            self._depart(stamp_ns)
        elif kind == "drop":
            now.holding, now.leaving, now.dropped = False, True, True
            if now.label in _CARRYING:
                self._switch("retract", stamp_ns)
            self._depart(stamp_ns)
        elif kind == "contact_start":
            self._touch(event)
        elif kind == "contact_end":
            now.touching, self._contact = False, None
            if now.label not in _HANDLING:
                now.leaving = not now.holding
                self._depart(stamp_ns)
        elif kind == "jam" and now.label != "slide":
            self._switch("push", stamp_ns)

    def _fingers_began_ns(self, stamp_ns: int, direction: int) -> int:
        fingers = self._fingers
        recent = fingers.travel * direction > 0 and stamp_ns - fingers.moved_ns < SECOND
        return min(fingers.began_ns, stamp_ns) if recent else stamp_ns

    def _depart(self, stamp_ns: int) -> None:
        self._busy_ns = max(self._busy_ns, stamp_ns)
        if strokes := self._strokes:
            strokes.restart(stamp_ns, strokes.now.position)

    def _set_down(self) -> None:
        """The object has arrived, so the way down to here was `lower`, however flat it was."""
        strokes = self._strokes
        if strokes and self._situation.label == "transport":
            since_ns = strokes.began_ns if strokes.now.rise is None else strokes.descent_ns
            if since_ns and since_ns - self._start_ns > _SHORTEST_NS:
                self._switch("lower", since_ns)

    def _touch(self, event: Event) -> None:
        now, strokes = self._situation, self._strokes
        now.touching = True
        if strokes is None:
            return
        normal = strokes.way()
        direction = event.evidence.get("direction")
        if event.evidence.get("direction_frame") == "base" and isinstance(direction, list):
            normal = [float(part) for part in direction]
        self._contact = _Contact(event.stamp_ns, normal)
        if now.holding:
            self._set_down()
        elif now.label == "approach" and event.stamp_ns - strokes.fast_ns > _ALIGN_NS:
            if strokes.fast_ns > self._start_ns:
                self._switch("align", strokes.fast_ns)
        elif now.label == "idle" and now.busy_with == "approach":
            # Too slow to count as motion, until it turned out to lead somewhere.
            crept = math.dist(strokes.rest, strokes.now.position) > 0.002
            if crept and event.stamp_ns - self._start_ns < 2 * SECOND:
                self._switch("align", self._start_ns)

    def _take_motion(self, motion: Motion) -> None:
        now, strokes = self._situation, self._strokes
        first = strokes is None
        if strokes is None or len(strokes.rest) != len(motion.position):
            strokes = self._strokes = Strokes(motion)
            self._contact = None
        elapsed_ns = motion.stamp_ns - strokes.now.stamp_ns
        strokes.follow(motion)
        at_ns = motion.stamp_ns - motion.lag_ns
        if now.touching and self._contact is None:
            self._contact = _Contact(at_ns, ())
        if first:
            self._start_ns = strokes.began_ns
            moving = motion.speed > STILL_M_S
            now.label = now.label or (self._purpose(strokes) if moving else "") or "idle"
            self._emit(None)
        elif self._contact and now.label not in _HANDLING:
            self._in_contact(self._contact, motion, at_ns)
        elif not strokes.moving:
            since_ns = max(strokes.moved_ns, self._busy_ns)
            undecided = now.label == "grasp" and not now.leaving
            if at_ns - since_ns >= (_HESITATION_NS if undecided else _IDLE_NS):
                now.leaving &= now.label != "retract"
                self._switch("push" if self._contact and not now.holding else "idle", since_ns)
        elif self._contact and math.hypot(*strokes.way()) > _SLIDE_M:
            self._switch("slide", max(strokes.began_ns, self._busy_ns))
        elif not self._contact and (purpose := self._purpose(strokes)):
            self._propose(purpose, at_ns, elapsed_ns)

    def _propose(self, label: str, at_ns: int, elapsed_ns: int) -> None:
        now = self._situation
        if label == now.label:
            self._candidate = ""
            return
        if label != self._candidate or at_ns - self._candidate_ns - self._lasted_ns > _IDLE_NS // 2:
            # Whatever the motion is for, the rest or the handling ended when it began.
            if (
                not self._candidate
                or now.label not in ("idle", *_HANDLING)
                or label == self._candidate
            ):
                self._candidate_ns, self._lasted_ns = at_ns - elapsed_ns // 2, 0
            self._candidate = label
        self._lasted_ns += elapsed_ns
        needed_ns = _SHORTEST_NS
        if label == "align" or (now.label == "grasp" and not (now.holding or now.leaving)):
            needed_ns = _ALIGN_NS
        elif label == "lower":
            needed_ns = 300 * MILLISECOND
        if self._lasted_ns >= needed_ns:
            self._switch(label, self._candidate_ns)

    def _purpose(self, strokes: Strokes) -> str | None:
        """What the present motion in free space is for; None if it is too slight to say."""
        now, motion = self._situation, strokes.now
        slow = motion.speed < SLOW_M_S and motion.spin < SLOW_RAD_S
        if now.label in _HANDLING and slow and motion.stamp_ns - self._busy_ns < _SHORTEST_NS // 2:
            return None
        if now.holding:
            return self._carrying(strokes)
        if now.leaving and now.label == "retract" and strokes.turned:
            now.leaving = motion.rise is not None and motion.rise > 0.5 * motion.speed
        if now.leaving:
            return "retract"
        now.top_speed = max(now.top_speed, motion.speed)
        if now.label == "align" and motion.speed < 1.3 * SLOW_M_S and motion.spin < 2 * SLOW_RAD_S:
            return "align"
        return "align" if slow and motion.speed < 0.5 * now.top_speed else "approach"

    def _carrying(self, strokes: Strokes) -> str | None:
        now, motion = self._situation, strokes.now
        under_way = now.busy_with == "transport"
        if motion.rise is None:
            turned = now.label == "lift" and strokes.began_ns > self._start_ns + _SHORTEST_NS
            return "transport" if under_way or turned else "lift"
        if now.label in _CARRYING and motion.speed < 0.03 and motion.spin < SLOW_RAD_S:
            return None
        slope = motion.rise / max(motion.speed, STILL_M_S)
        if slope < (-0.5 if now.label == "lower" else -0.92):
            return "lower"
        return (
            "lift"
            if not under_way and slope > (0.75 if now.label == "lift" else 0.5)
            else "transport"
        )

    def _in_contact(self, contact: _Contact, motion: Motion, at_ns: int) -> None:
        now = self._situation
        if motion.speed > STILL_M_S:
            if not contact.travel_ns:
                contact.travel_ns, contact.travel_from = (
                    max(at_ns, contact.start_ns),
                    motion.position,
                )
            contact.travelled_ns = at_ns
            way = towards(contact.travel_from, motion.position)
            if not contact.sliding and math.hypot(*way) > _SLIDE_M:
                # Going on against the force moves the thing; going across it rubs along it.
                contact.sliding = now.holding or abs(cosine(way, contact.normal)) < 0.8
                if contact.sliding:
                    self._switch("slide", contact.travel_ns)
        elif contact.travel_ns and at_ns - contact.travelled_ns > _SLIDE_PAUSE_NS:
            if contact.sliding:
                self._switch("push", contact.travelled_ns)
            contact.travel_ns, contact.sliding = 0, False
        placing = now.holding and now.busy_with == "lower"
        if not contact.sliding and at_ns - contact.start_ns > (
            _PLACING_NS if placing else _SHORTEST_NS
        ):
            self._switch("push", contact.start_ns)


def settled_primitives(
    motions: Sequence[Motion], openings: Sequence[Opening], events: Sequence[Event], up: Vector
) -> list[Segment]:
    """A take's primitives, labelled as if each event had been known when it happened.

    `up` is the direction against gravity in the base frame.
    """
    upright = [
        m if m.rise is None else m._replace(rise=sum(map(mul, m.velocity, up))) for m in motions
    ]
    inputs: list[Opening | Motion | Event] = [*openings, *upright, *events]
    # A motion's velocity is older than its stamp, so events wait for the motion to catch up.
    inputs.sort(key=lambda item: item.stamp_ns + (CELL_NS if isinstance(item, Event) else 0))
    segments = PrimitiveLabeller(_Hindsight(motions, events)).follow(inputs)
    return list({segment.start_ns: segment for segment in segments}.values())
