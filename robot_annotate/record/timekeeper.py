"""Turns wall-clock arrivals into receive times: wall time itself, or the time on /clock."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from robot_annotate.codec.cdr import header_stamps
from robot_annotate.core.clock_steps import STAMPED_TYPES, STEP_NS, clock_was_set
from robot_annotate.core.frames import Times
from robot_annotate.core.messages import Arrivals, Batch, merged, within
from robot_annotate.core.status import Incident
from robot_annotate.core.time import NEVER, SECOND
from robot_annotate.record.wall_clock import SmoothWallClock
from robot_annotate.signals.clock import MAX_SKEW_NS

_HOLD_NS = SECOND
"""How long a message waits for the first /clock."""
_MOST_LATCHED = 100


class Timekeeper:
    """Follows /clock when told to, or when there is one and no sensor is stamped by the wall.

    Receive times never run backwards, except across a jump, which `steps` reports.
    """

    def __init__(self) -> None:
        self.told = False
        """`use_sim_time`."""
        self.offered = False
        """Whether /clock has a publisher."""
        self.in_take = False
        """During a take, a step of the wall clock is taken out. After it, time jumps to match."""
        self.expired: list[Batch] = []
        """The messages that the latest call of `steps` stopped holding for the first /clock."""
        self._wall = SmoothWallClock()
        self._incidents: list[Incident] = []
        self._stamped_by_wall = False
        self._clock_ns: int | None = None
        self._until_ns = 0
        self._held: list[Batch] = []

    @property
    def waiting(self) -> bool:
        """Whether there is no time yet."""
        return self._clock_ns is None and self._follows_clock_topic

    def take_incidents(self) -> list[Incident]:
        """The steps of the wall clock that were taken out since the last call."""
        incidents, self._incidents = self._incidents, []
        return incidents

    def steps(
        self, batches: list[Batch], clock: Batch | None, now_ns: int, uptime_ns: int | None = None
    ) -> Iterator[Arrivals | None]:
        """The steps of one drain, with None wherever time jumped.

        `now_ns` and `uptime_ns` are what `wall_clock.read_clocks` gave after the drain.
        """
        if not self._stamped_by_wall and self._clock_ns is None:
            stamps = header_stamps(
                [b.payloads[0] for b in batches if b.topic.type in STAMPED_TYPES]
            )
            self._stamped_by_wall = bool((np.abs(stamps - now_ns) < MAX_SKEW_NS).any())
        self.offered |= clock is not None
        if self._wall.shift_ns and not self.in_take and not self._follows_clock_topic:
            self._wall.shift_ns = self._until_ns = 0
            yield None
        now_ns = self._wall.read(now_ns, uptime_ns)
        batches = [self._wall.retimed(batch) for batch in batches]
        self.expired = []
        if self._held:
            batches, self._held = merged(self._held + batches), []
        if not self._follows_clock_topic:
            step = self._step(batches, now_ns)
            if self._wall.step_ns:
                self._incidents.append(clock_was_set(self._wall.step_ns, step.until_ns - 1))
            yield step
        elif clock is None and self._clock_ns is None:
            self._hold(batches, now_ns)
        else:
            yield from self._simulated(batches, clock and self._wall.retimed(clock))

    @property
    def _follows_clock_topic(self) -> bool:
        is_only_clock = self.offered and not self._stamped_by_wall
        return self.told or self._clock_ns is not None or is_only_clock

    def _hold(self, batches: list[Batch], now_ns: int) -> None:
        """Keep the latched messages and the recent ones, until /clock says what time it is."""
        passing = [batch for batch in batches if not batch.topic.latched]
        self.expired = within(passing, -NEVER, now_ns - _HOLD_NS)
        self._held = [
            Batch(topic, received[-_MOST_LATCHED:], payloads[-_MOST_LATCHED:])
            for topic, received, payloads in batches
            if topic.latched
        ]
        self._held += within(passing, now_ns - _HOLD_NS, NEVER)

    def _simulated(self, batches: list[Batch], clock: Batch | None) -> Iterator[Arrivals | None]:
        """Each message takes the time of the last /clock message before it."""
        values = header_stamps(clock.payloads) if clock else np.empty(0, np.int64)
        if self._clock_ns is None:
            self._clock_ns = int(values[0])
            if self._until_ns:  # the wall clock was followed until now
                self._until_ns = 0
                yield None
        values = np.concatenate(([self._clock_ns], values))
        arrivals: Times = np.concatenate(([-NEVER], clock.received_ns if clock else values[:0]))
        self._clock_ns = int(values[-1])
        jumps = (np.flatnonzero(np.diff(values) < -STEP_NS) + 1).tolist()
        for first, end in zip([0, *jumps], [*jumps, len(values)], strict=True):
            if first:
                self._until_ns = 0
                yield None
            part = within(batches, arrivals[first], arrivals[end] if end < len(values) else NEVER)
            times, ticks = np.maximum.accumulate(values[first:end]), arrivals[first:end]
            timed = [
                batch._replace(
                    received_ns=times[ticks.searchsorted(batch.received_ns, "right") - 1]
                )
                for batch in part
            ]
            yield self._step(timed, int(times[-1]) + 1)

    def _step(self, batches: list[Batch], until_ns: int) -> Arrivals:
        """While time stands still, each step with messages moves it on by a nanosecond."""
        begin_ns = self._until_ns
        self._until_ns = until_ns = max(until_ns, begin_ns + bool(batches))
        for place, batch in enumerate(batches):
            times = batch.received_ns
            if times.item(0) < begin_ns or times.item(-1) >= until_ns:
                batches[place] = batch._replace(received_ns=times.clip(begin_ns, until_ns - 1))
        return Arrivals(batches, until_ns)
