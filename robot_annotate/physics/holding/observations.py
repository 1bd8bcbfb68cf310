"""Gathers what the effector, the tool's motion and the wrench say about each stop."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct, field

from robot_annotate.core.annotations import Event, between
from robot_annotate.core.config import HoldingParameters
from robot_annotate.core.time import MILLISECOND, NEVER, SECOND
from robot_annotate.physics.effectors.effector import Ending, Stop, Support, support
from robot_annotate.physics.evidence import LoadChange, LoadNews
from robot_annotate.physics.holding.model import Observation
from robot_annotate.physics.motion import UP, Motion, Vector, cosine, towards

BY_STAMP = attrgetter("stamp_ns")
_HITCH_S = 0.3
"""A shorter stop is usually a hitch in one stroke, or a driver that was late."""
_APPROACH_NS = 3 * SECOND
"""The tool's speed at a stop is compared with its top speed over this long before."""
_HANDLING_NS = 400 * MILLISECOND
"""Contact this close to a closing or an opening belongs to it."""


class Journey(Struct):
    """How the tool moved during one stop. With no pose, the joints give rough distances."""

    calm: Support = 0.0
    origin: list[float] = field(default_factory=list)
    place: list[float] = field(default_factory=list)
    """Where the tool is, or where it was when the stop ended."""
    has_pose: bool = False
    departure: list[float] = field(default_factory=list)
    """The direction in which it first left `origin`."""
    farthest: list[float] = field(default_factory=list)
    """The furthest from `origin` that it has been."""
    placed: Support = 0.0

    def begin(self, stop: Stop, motions: Sequence[Motion], parameters: HoldingParameters) -> None:
        """Start from the motion at the touch, and catch up with those since."""
        first = _index_at(motions, stop.touch_ns)
        self.calm = _calmness(motions, first, parameters)
        self.origin = self.farthest = list(motions[first].position)
        self.has_pose = motions[first].rise is not None
        for motion in motions[first:]:
            self.follow(motion, parameters)

    def follow(self, motion: Motion, parameters: HoldingParameters) -> None:
        """Take the next motion."""
        if len(motion.position) != len(self.origin):
            return
        self.place = list(motion.position)
        distance = math.dist(self.place, self.origin)
        if distance > math.dist(self.farthest, self.origin):
            self.farthest = self.place
        if self.has_pose and not self.departure and distance > parameters.carry_distance / 8:
            self.departure = [part / distance for part in towards(self.origin, self.place)]

    def end(self, stop: Stop, motions: Sequence[Motion], parameters: HoldingParameters) -> None:
        """Go back to the motion at which the stop ended."""
        last = _index_at(motions, stop.ended_ns or stop.stamp_ns)
        self.follow(motions[last], parameters)
        if stop.ending is not Ending.CLOSED_FURTHER:
            self.placed = _calmness(motions, last, parameters)

    def carried_by(self, up: Vector) -> float | None:
        """How far the tool has gone across, or come back from its furthest; None if unknown.

        Backing off after a miss is neither.
        """
        across = self.distance_to(self.origin, up)
        return None if across is None else max(across, math.dist(self.farthest, self.place))

    def distance_to(self, position: Vector, up: Vector) -> float | None:
        """From `place` to a position, leaving out height; None if either is unknown."""
        if not self.place or len(position) != len(self.place):
            return None
        if self.has_pose:
            way = towards(self.place, position)
            return math.hypot(*way) * math.sqrt(max(1 - cosine(way, up) ** 2, 0.0))
        # Joints cannot tell a lift from a carry, so it takes more motion to have gone elsewhere.
        return math.dist(self.place, position) * 0.6


class Visit(Struct):
    """A stop, with the tool's journey meanwhile."""

    stop: Stop
    journey: Journey = field(default_factory=Journey)

    @property
    def until_ns(self) -> int:
        """When the stop ended, or a time after all others."""
        return self.stop.ended_ns or NEVER


class Touch(NamedTuple):
    """What the wrist sensor felt, in stamp order."""

    contacts: Sequence[Event]
    loads: Sequence[LoadChange]
    up: Vector = UP
    """The direction against gravity, in the base frame."""

    def is_touching(self, stamp_ns: int) -> bool:
        """Whether a contact was under way at a stamp."""
        before = bisect_left(self.contacts, stamp_ns, key=BY_STAMP)
        return before > 0 and self.contacts[before - 1].type == "contact_start"

    def loads_in(self, begin_ns: int, end_ns: int) -> Sequence[LoadChange]:
        """The news that is dated in [begin_ns, end_ns)."""
        first, end = (bisect_left(self.loads, at, key=BY_STAMP) for at in (begin_ns, end_ns))
        return self.loads[first:end]


def observe(
    visits: Sequence[Visit],
    touch: Touch,
    now_ns: int,
    parameters: HoldingParameters,
    take_ended: bool,
) -> list[Observation]:
    """One observation for each of a run of visits, as of the stamp `now_ns`."""
    observations = []
    for index, visit in enumerate(visits):
        stop, journey = visit.stop, visit.journey
        following = visits[index + 1] if index + 1 < len(visits) else None
        seconds = (min(visit.until_ns, now_ns) - stop.touch_ns) / SECOND
        pause_s, carry_m = parameters.longest_pause, parameters.carry_distance
        distance = journey.carried_by(touch.up)
        so_far = [
            support(seconds, no=_HITCH_S / 3, yes=_HITCH_S),
            support(seconds, no=pause_s / 2, yes=pause_s * 1.5),
            0.0 if distance is None else support(distance, no=carry_m / 4, yes=carry_m * 1.25),
        ]
        yielded = stop.ending is Ending.CLOSED_FURTHER and stop.pushing > 0
        if yielded or stop.ending is None:
            # What has not happened yet may still happen, in this stop or in the next of its hold.
            so_far = [max(value, 0.0) for value in so_far]
        steady, lasting, carried = (round(value, 1) for value in so_far)
        narrow, collapsed = _closed_up(stop, visits[index - 1].stop if index else None)
        observations.append(
            Observation(
                narrow=narrow,
                shut=stop.shut * max(stop.narrow, 0.0),
                pushing=stop.pushing,
                collapsed=collapsed,
                calm=journey.calm if stop.closing_ns else 0.0,
                touching=float(touch.is_touching(stop.touch_ns - _HANDLING_NS // 4)),
                steady=steady,
                lasting=lasting,
                lifted=_lifted(visit, touch.up),
                carried=carried,
                placed=journey.placed,
                weighed=_weighed(visit, touch),
                pressed=_pressed(visit, touch),
                retried=_retried(visit, following, touch.up, parameters),
                ending=stop.ending,
                outlasted=min(seconds / pause_s, 1.0) if take_ended and not stop.ending else None,
            )
        )
    return observations


def _closed_up(stop: Stop, before: Stop | None) -> tuple[Support, Support]:
    """The supports for `narrow` and `collapsed`.

    Fingers that lose an object close only as far as they were told to, and a gentle grip is told
    to stop well short of shut. So the width that is left is no sign that they still hold it, if
    they have ceased to push or have collapsed.
    """
    if before is None or before.ending is not Ending.CLOSED_FURTHER:
        return stop.narrow, stop.collapsed
    went_slack = max(min(before.pushing, -stop.pushing), 0.0)
    told = before.tightest_command
    if told is not None and stop.opening > (told + before.opening) / 2:
        went_slack = 0.0  # the command came back to the fingers, as when an operator eases off
    explained = max(went_slack, stop.collapsed if stop.pushing <= 0 else 0.0)
    return max(stop.narrow, explained - 1), max(stop.collapsed, went_slack - 1)


def _index_at(motions: Sequence[Motion], stamp_ns: int) -> int:
    """The motion whose velocity is nearest in time to a stamp."""
    index = bisect_left(motions, stamp_ns + motions[-1].lag_ns // 2, key=BY_STAMP)
    return min(index, len(motions) - 1)


def _calmness(motions: Sequence[Motion], index: int, parameters: HoldingParameters) -> Support:
    """That the tool was slow, either outright or for the pace that it had kept until then."""
    motion = motions[index]
    first = bisect_left(motions, motion.stamp_ns - _APPROACH_NS, key=BY_STAMP)
    top_speed = max(earlier.speed for earlier in motions[first : index + 1])
    slow = max(parameters.still_speed, top_speed / 3)
    calm = support(motion.speed, no=1.5 * slow, yes=slow / 2)
    if motion.rise is not None:  # nobody takes hold on the way up
        calm = min(calm, support(motion.rise, no=slow / 2, yes=slow / 8))
    return round(calm, 2)


def _lifted(visit: Visit, up: Vector) -> Support:
    journey = visit.journey
    if journey.departure:
        return round(support(cosine(journey.departure, up), no=-0.3, yes=0.4), 1)
    # An object may be held in place, as when one arm steadies it for the other.
    return -0.6 if journey.has_pose and visit.stop.ending is Ending.OPENED else 0.0


def _weighed(visit: Visit, touch: Touch) -> Support:
    loads = touch.loads_in(visit.stop.closing_ns or visit.stop.touch_ns, visit.until_ns)
    for load in loads:
        if load.news is LoadNews.WEIGHED:
            return round(load.probability, 2)
    return -1.0 if any(load.news is LoadNews.EMPTY for load in loads) else 0.0


def _pressed(visit: Visit, touch: Touch) -> Support:
    span = between(
        touch.contacts, visit.stop.touch_ns + _HANDLING_NS, visit.until_ns - _HANDLING_NS
    )
    types = [event.type for event in span]
    return float(
        "contact_start" in types and "contact_end" in types[types.index("contact_start") :]
    )


def _retried(
    visit: Visit, following: Visit | None, up: Vector, parameters: HoldingParameters
) -> Support:
    if following is None or visit.stop.ending is Ending.CLOSED_FURTHER:
        return 0.0
    distance = visit.journey.distance_to(following.journey.origin, up)
    if distance is None:
        return 0.0
    carry_m = parameters.carry_distance
    return round(support(distance, no=1.5 * carry_m, yes=carry_m / 2), 1)
