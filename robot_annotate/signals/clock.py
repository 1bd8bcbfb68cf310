"""Maps header stamps onto the pipeline's time, which is that of the receive clock.

A stream that is stamped by the receive clock keeps its stamps. A stream on another clock, such as
a device's uptime or a bag that is being played, is moved by an offset, which keeps the spacing of
its stamps. Streams on one clock share that offset, so they stay in step with each other. When a
clock is set, the streams that it stamps move to a new offset, and their time runs on smoothly.

Latency here is receive time minus mapped time. Everything is decided in receive order, so the
result does not depend on how the messages are batched.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from robot_annotate.core.samples import Mask, Times
from robot_annotate.core.status import Incident
from robot_annotate.core.time import MILLISECOND, NEVER, SECOND
from robot_annotate.signals.clock_offset import WINDOW_NS, Clock

MAX_SKEW_NS = 5 * SECOND
"""A stamp further than this from its receive time is on another clock."""
_LEAD_NS = 200 * MILLISECOND
"""Stamps that are this far ahead of their receive time are kept, but the user is told."""
_MOST_LATENCY_NS = 500 * MILLISECOND
"""No more of a stream's delay than this is carried over to a new clock."""
_SAME_CLOCK_NS = 200 * MILLISECOND
"""The latencies of streams on one clock differ by less than this."""
_STEP_BACK_NS = 50 * MILLISECOND
_STEP_FORWARD_NS = 120 * MILLISECOND
"""The smallest steps that are noticed. A /clock at 10 Hz makes stamps lead by up to 100 ms."""
_REORDERED_NS = SECOND
"""How far out of order a video encoder may send its pictures."""
_PROBATION_NS = 20 * MILLISECOND
"""A step counts once the stamps have run on from it for this long."""
_STUCK_NS = 250 * MILLISECOND
_MOST_CLOCKS = 64


def is_unset(stamps: Times, received: Times) -> Mask:
    """Which stamps were never filled in. Zero is real only in a simulation's first instant."""
    unset: Mask = (stamps == 0) & (received > 10 * MILLISECOND)
    return unset


def unusable(stamps: Times, received: Times) -> Mask:
    """Which stamps are unset, or on another clock."""
    wrong: Mask = (np.abs(received - stamps) > MAX_SKEW_NS) | is_unset(stamps, received)
    return wrong


class StreamKind(Enum):
    """What becomes of a message whose stamp does not fit those before it."""

    SIGNAL = "signal"
    """It takes the time of the one before, so that a series leaves it out."""
    IMAGES = "images"
    """It is timed by its arrival, since every image needs a frame."""
    VIDEO = "video"
    """As for images, but its stamps may be out of order by a few pictures."""


class StampFault(Enum):
    """What was wrong with some stamps. Each value says so to the user."""

    UNSET = "its stamps are unset, so receive time is used"
    OTHER_CLOCK = "its stamps are on another clock, so they are moved by an offset"
    STEPPED = "the clock that stamps it was set, so its later stamps are moved by an offset"
    OFF_PACE = "its stamps run too fast or too slowly, so receive time is used"
    AHEAD = "its stamps are ahead of the time at which they arrive, so its clock is wrong"
    STRAY = "some of its stamps are far from their neighbours, and are not used"


def shows_step(incident: Incident) -> bool:
    """Whether an incident is a `StampFault.STEPPED`. Episodes store that fault by its value."""
    return incident.detail == StampFault.STEPPED.value


class Span(NamedTuple):
    """Some messages of a stream, by receive time."""

    first_ns: int
    last_ns: int
    messages: int

    @classmethod
    def of(cls, received: Times) -> Span:
        """The messages with these receive times."""
        return cls(received.item(0), received.item(-1), len(received))


class Run(NamedTuple):
    """The next messages of one stream."""

    stream: StreamClock
    stamps: Times
    received: Times


class Clocks:
    """The clocks that the streams of one robot are on."""

    def __init__(self) -> None:
        self.receive_clock = Clock(0)
        self.others: list[Clock] = []

    def add(self, clock: Clock) -> None:
        """Let other streams join a clock."""
        self.others = [*self.others[1 - _MOST_CLOCKS :], clock]

    def times(self, runs: Sequence[Run]) -> list[Times]:
        """The mapped times of one step's messages, with at most one run for each stream."""
        mapped = [run.stream.on_receive_clock(run.stamps, run.received) for run in runs]
        unsettled = [run for run, times in zip(runs, mapped, strict=True) if times is None]
        rest = iter(self._by_window(unsettled) if unsettled else ())
        return [next(rest) if times is None else times for times in mapped]

    def _by_window(self, runs: Sequence[Run]) -> list[Times]:
        mapped = [np.empty_like(run.stamps) for run in runs]
        windows = np.unique(np.concatenate([run.received // WINDOW_NS for run in runs]))
        for window in windows.tolist():
            for clock in {*self.others, *(run.stream.clock for run in runs)}:
                if clock is not None and clock is not self.receive_clock:
                    clock.enter(window)
            singly = []
            for index, (stream, stamps, received) in enumerate(runs):
                edges = (window * WINDOW_NS, (window + 1) * WINDOW_NS)
                first, end = received.searchsorted(edges).tolist()
                if first == end:
                    continue
                times = stream.if_steady(stamps[first:end], received[first:end])
                if times is not None:
                    mapped[index][first:end] = times
                    continue
                singly += [
                    (received.item(row), stream.name, index, row) for row in range(first, end)
                ]
            for received_ns, _, index, row in sorted(singly):
                stream, stamps, _ = runs[index]
                mapped[index][row] = stream.time_of(stamps.item(row), received_ns)
        return mapped


class StreamClock:
    """Follows which clock one stream is on."""

    def __init__(
        self,
        offset_ns: int = 0,
        kind: StreamKind = StreamKind.IMAGES,
        clocks: Clocks | None = None,
        name: str = "",
        stepped: bool = False,
    ) -> None:
        """`offset_ns` is the user's own correction. `name` orders messages received at once.

        `stepped` says that its clock was set before its first message, by however little.
        """
        self.name = name
        self.clock: Clock | None = None
        self.faults: dict[StampFault, Span] = {}
        """The messages in which each fault showed, for the caller to take away."""
        self._offset_ns = offset_ns
        self._kind = kind
        self._clocks = clocks or Clocks()
        self._tolerance_ns = _REORDERED_NS if kind is StreamKind.VIDEO else 0
        self._stepped = stepped
        self._why_foreign = StampFault.STEPPED if stepped else StampFault.OTHER_CLOCK
        self._heard = False
        self._time_ns = -NEVER
        self._stamp_ns = 0
        self._stamp_received_ns = 0
        """When the latest stamp was first seen."""
        self._latency_ns = 0
        self._least_latency_ns = 0
        self._best_latency_ns = 0
        """The least latency on the receive clock, which other clocks are steered to match."""
        self._candidate: tuple[Clock, int] | None = None
        """The clock that the latest stray stamps would be on, and the first of those stamps."""

    @property
    def suggested_offset_ns(self) -> int:
        """The user's offset under which the promptest message so far has no latency."""
        return self._offset_ns + self._least_latency_ns

    def times(self, stamps: Times, received: Times) -> Times:
        """The mapped times of the next messages, for a stream that is read by itself."""
        return self._clocks.times([Run(self, stamps, received)])[0]

    def on_receive_clock(self, stamps: Times, received: Times) -> Times | None:
        """`if_steady`, for the usual stream that needs no other stream's clock."""
        return (
            self.if_steady(stamps, received) if self.clock is self._clocks.receive_clock else None
        )

    def if_steady(self, stamps: Times, received: Times) -> Times | None:
        """What `time_of` would give for messages with nothing odd about them; otherwise None."""
        if self.clock is None:
            return self._if_all_unset(stamps, received)
        if not self.clock.keeps_pace:
            self._report(StampFault.OFF_PACE, Span.of(received))
            return received + self._offset_ns
        foreign = self.clock is not self._clocks.receive_clock
        times = stamps + self._offset_ns if self._offset_ns else stamps
        if foreign:
            times = times + self.clock.offset_at(received)
        latency = received - times
        least, most = latency.min().item(), latency.max().item()
        spread = max(most, self._latency_ns) - min(least, self._latency_ns)
        steady = spread <= _STEP_BACK_NS and most <= MAX_SKEW_NS and self._candidate is None
        # Only in the first seconds of a simulation can an unset stamp look steady.
        if not steady or (received.item(0) < 2 * MAX_SKEW_NS and not stamps.all()):
            return None
        if foreign:
            if stamps.item(0) == self._stamp_ns or not np.diff(stamps).all():
                return None
            self._report(self._why_foreign, Span.of(received))
        elif least < -_LEAD_NS - self._tolerance_ns:
            self._report(StampFault.AHEAD, Span.of(received))
        self._stamp_ns, self._stamp_received_ns = stamps.item(-1), received.item(-1)
        self._note_latency(least)
        self._time_ns, self._latency_ns = times.item(-1), latency.item(-1)
        return times

    def time_of(self, stamp_ns: int, received_ns: int) -> int:
        """The mapped time of the next message."""
        if self.clock and not self.clock.keeps_pace:
            self._report(StampFault.OFF_PACE, Span(received_ns, received_ns, 1))
            return received_ns + self._offset_ns
        if self._is_missing(stamp_ns, received_ns):
            self._report(StampFault.UNSET, Span(received_ns, received_ns, 1))
            return received_ns - self._likely_latency_ns()
        stamp_ns += self._offset_ns
        if self.clock is None:
            if self._withholds_first(stamp_ns - received_ns):
                return self._time_ns
            self._start(stamp_ns, received_ns)
        elif self._has_stepped(self.clock, stamp_ns, received_ns):
            stray = self._change_clock(self.clock, stamp_ns, received_ns)
            if stray is not None:
                return stray
        assert self.clock
        self._candidate = None
        self._latency_ns = self.clock.latency(stamp_ns, received_ns)
        if self.clock is not self._clocks.receive_clock:
            self._report(self._why_foreign, Span(received_ns, received_ns, 1))
        elif self._latency_ns < -_LEAD_NS - self._tolerance_ns:
            self._report(StampFault.AHEAD, Span(received_ns, received_ns, 1))
        self._note_latency(self._latency_ns)
        self._time_ns = received_ns - self._latency_ns
        return self._time_ns

    def _likely_latency_ns(self) -> int:
        """For a message with no stamp. The latency of the one before keeps the two in order."""
        if self.clock is None:
            return -self._offset_ns
        was_prompt = self._latency_ns - self._best_latency_ns <= _STEP_BACK_NS
        return self._latency_ns if was_prompt else self._best_latency_ns

    def _if_all_unset(self, stamps: Times, received: Times) -> Times | None:
        if not is_unset(stamps, received).all():
            return None
        self._report(StampFault.UNSET, Span.of(received))
        return received + self._offset_ns

    def _is_missing(self, stamp_ns: int, received_ns: int) -> bool:
        """Whether a stamp is zero, or is a constant that has nothing to do with the time."""
        if stamp_ns == 0 and received_ns > 10 * MILLISECOND:
            return True
        if stamp_ns != self._stamp_ns:
            self._stamp_ns, self._stamp_received_ns = stamp_ns, received_ns
        stuck = received_ns - self._stamp_received_ns > _STUCK_NS
        on_receive_clock = self.clock is self._clocks.receive_clock
        return abs(received_ns - stamp_ns) > MAX_SKEW_NS and (
            stuck or (on_receive_clock and received_ns != self._stamp_received_ns)
        )

    def _withholds_first(self, lead_ns: int) -> bool:
        """A first stamp that is far ahead may be a lone one, and would shut out all up to it."""
        is_first, self._heard = not self._heard, True
        leads = _STEP_FORWARD_NS < lead_ns <= MAX_SKEW_NS
        return is_first and leads and not self._stepped and self._kind is StreamKind.SIGNAL

    def _start(self, stamp_ns: int, received_ns: int) -> None:
        """Find the clock of the stream's first stamp."""
        clocks, latency_ns = self._clocks, received_ns - stamp_ns
        # Of several publishers on one topic, those that are on time have kept their clock.
        if abs(latency_ns) <= (_STEP_BACK_NS if self._stepped else MAX_SKEW_NS):
            since_set = [*filter(None, [clocks.receive_clock.successor])]
            successor = self._nearest(since_set, stamp_ns, received_ns, _slack(latency_ns))
            self.clock = successor or clocks.receive_clock
            self._best_latency_ns = self.clock.latency(stamp_ns, received_ns)
            return
        self.clock = self._nearest(clocks.others, stamp_ns, received_ns, _SAME_CLOCK_NS)
        if self.clock is None:
            # The true latency cannot be known. It is taken as none, but for the user's offset.
            self._best_latency_ns = -self._offset_ns
            self.clock = Clock(latency_ns + self._offset_ns, received_ns)
            clocks.add(self.clock)

    def _has_stepped(self, clock: Clock, stamp_ns: int, received_ns: int) -> bool:
        latency_ns = clock.latency(stamp_ns, received_ns)
        if latency_ns < self._least_latency_ns - max(_STEP_FORWARD_NS, self._tolerance_ns):
            return True
        if latency_ns > MAX_SKEW_NS:
            return True
        rise_ns = latency_ns - self._latency_ns
        if rise_ns <= _STEP_BACK_NS:
            return False
        if clock is self._clocks.receive_clock and abs(latency_ns) < -self._latency_ns:
            return False  # the stamps were ahead, and have been put right
        # A message may just be late. It is not if it is older than the one before, if the one
        # before had stepped too, or if other streams have shown that the clock was set.
        if received_ns - latency_ns < self._time_ns - self._tolerance_ns:
            return True
        known = [clock.successor] if clock.successor else []
        known += [self._candidate[0]] if self._candidate else []
        return self._nearest(known, stamp_ns, received_ns, _slack(rise_ns)) is not None

    def _change_clock(self, old: Clock, stamp_ns: int, received_ns: int) -> int | None:
        """Move to the clock that fits a stamp. While that is in doubt, return the time to use."""
        clocks = self._clocks
        slack_ns = _slack(old.latency(stamp_ns, received_ns) - self._latency_ns)
        known = [clock for clock in (clocks.receive_clock, *clocks.others) if clock is not old]
        new = self._nearest(known, stamp_ns, received_ns, slack_ns)
        if new is None:
            candidates = [self._candidate[0]] if self._candidate else []
            if not self._candidate or not self._nearest(
                candidates, stamp_ns, received_ns, slack_ns
            ):
                latency_ns = min(self._latency_ns, self._best_latency_ns + _MOST_LATENCY_NS)
                offset_ns = received_ns - stamp_ns - latency_ns
                self._candidate = Clock(offset_ns, received_ns), stamp_ns
            new, first_stamp_ns = self._candidate
            if stamp_ns - first_stamp_ns < _PROBATION_NS:
                self._report(StampFault.STRAY, Span(received_ns, received_ns, 1))
                is_signal = self._kind is StreamKind.SIGNAL
                return self._time_ns if is_signal else stamp_ns + new.offset_at(received_ns)
            new.enter(received_ns // WINDOW_NS)
            clocks.add(new)
        self._why_foreign = StampFault.STEPPED
        self.clock = old.successor = new
        return None

    def _nearest(
        self, clocks: Sequence[Clock], stamp_ns: int, received_ns: int, within_ns: int
    ) -> Clock | None:
        """The clock on which a message is about as late as the one before, if there is one."""

        def misfit(clock: Clock) -> int:
            return abs(clock.latency(stamp_ns, received_ns) - self._latency_ns)

        return min((c for c in clocks if misfit(c) <= within_ns), key=misfit, default=None)

    def _note_latency(self, latency_ns: int) -> None:
        self._least_latency_ns = min(self._least_latency_ns, latency_ns)
        if self.clock is self._clocks.receive_clock:
            self._best_latency_ns = min(self._best_latency_ns, latency_ns)
        elif self.clock:
            self.clock.observe(latency_ns - self._best_latency_ns)

    def _report(self, fault: StampFault, span: Span) -> None:
        if known := self.faults.get(fault):
            span = Span(known.first_ns, span.last_ns, known.messages + span.messages)
        self.faults[fault] = span


def _slack(step_ns: int) -> int:
    """How much jitter to allow for when looking for the clock that a step leads to."""
    return min(abs(step_ns) // 4, _SAME_CLOCK_NS)
