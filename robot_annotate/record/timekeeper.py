"""Turns wall-clock arrivals into receive times: wall time itself, or the time on /clock."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from robot_annotate.codec.cdr import header_stamps
from robot_annotate.core import topics
from robot_annotate.core.frames import Times
from robot_annotate.core.messages import Arrivals, Batch, merged, within
from robot_annotate.core.time import MILLISECOND, NEVER, SECOND
from robot_annotate.signals.clock import MAX_SKEW_NS

_JUMP_NS = 50 * MILLISECOND
_WALL_JUMP_NS = SECOND
_HOLD_NS = SECOND
"""How long a message waits for the first /clock."""
_STAMPED = (*topics.CAMERA_TYPES, *topics.LIDAR_TYPES, topics.JOINT_STATE, topics.WRENCH)


class Timekeeper:
    """Follows /clock when told to, or when there is one and no sensor is stamped by the wall."""

    def __init__(self) -> None:
        self.told = False
        """`use_sim_time`."""
        self.offered = False
        """Whether /clock has a publisher."""
        self.expired: list[Batch] = []
        """What the latest call gave up holding."""
        self._on_wall = False
        self._clock_ns: int | None = None
        self._until_ns = 0
        self._held: list[Batch] = []

    @property
    def waiting(self) -> bool:
        """Whether there is no time yet."""
        return self._clock_ns is None and self._follows

    @property
    def _follows(self) -> bool:
        return self.told or self._clock_ns is not None or (self.offered and not self._on_wall)

    def steps(
        self, batches: list[Batch], clock: Batch | None, now_ns: int
    ) -> Iterator[Arrivals | None]:
        """The steps of one drain, with None wherever time jumped."""
        if not self._on_wall and self._clock_ns is None:
            firsts = [batch.payloads[0] for batch in batches if batch.topic.type in _STAMPED]
            self._on_wall = bool((np.abs(header_stamps(firsts) - now_ns) < MAX_SKEW_NS).any())
        self.offered |= clock is not None
        if self._held:
            batches, self._held, self.expired = merged(self._held + batches), [], []
        if not self._follows:
            if now_ns < self._until_ns - _WALL_JUMP_NS:
                self._until_ns = 0
                yield None
            yield self._step(batches, now_ns)
        elif clock is None and self._clock_ns is None:
            passing = [batch for batch in batches if not batch.topic.latched]
            self.expired = within(passing, -NEVER, now_ns - _HOLD_NS)
            self._held = [
                b._replace(received_ns=b.received_ns[-100:], payloads=b.payloads[-100:])
                for b in batches
                if b.topic.latched
            ]
            self._held += within(passing, now_ns - _HOLD_NS, NEVER)
        else:
            yield from self._simulated(batches, clock)

    def _simulated(self, batches: list[Batch], clock: Batch | None) -> Iterator[Arrivals | None]:
        values = header_stamps(clock.payloads) if clock else np.empty(0, np.int64)
        if self._clock_ns is None:
            self._clock_ns = int(values[0])
            if self._until_ns:
                self._until_ns = 0
                yield None
        values = np.concatenate(([self._clock_ns], values))
        arrivals: Times = np.concatenate(([-NEVER], clock.received_ns if clock else values[:0]))
        self._clock_ns = int(values[-1])
        jumps = (np.flatnonzero(np.diff(values) < -_JUMP_NS) + 1).tolist()
        for first, end in zip([0, *jumps], [*jumps, len(values)], strict=True):
            if first:
                self._until_ns = 0
                yield None
            part = within(batches, arrivals[first], arrivals[end] if end < len(values) else NEVER)
            times = np.maximum.accumulate(values[first:end])
            told = arrivals[first:end]
            timed = [
                batch._replace(received_ns=times[told.searchsorted(batch.received_ns, "right") - 1])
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
