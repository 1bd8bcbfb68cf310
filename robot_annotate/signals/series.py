"""The recent past of one signal, which can be read by receive time or interpolated by stamp."""

from __future__ import annotations

import copy
from typing import NamedTuple

import numpy as np

from robot_annotate.core.samples import NO_SAMPLES, Floats, Mask, Samples, Times
from robot_annotate.core.time import NEVER

_MIN_CAPACITY = 1024


class Bracket(NamedTuple):
    """For each of some instants, the samples either side of it."""

    before: Floats
    after: Floats
    fraction: Floats
    """Shape (n, 1): 0 at `before`, 1 at `after`."""
    valid: Mask

    def linear(self) -> Floats:
        """Linearly interpolated values; NaN where not valid."""
        values: Floats = self.before + (self.after - self.before) * self.fraction
        values[~self.valid] = np.nan
        return values


class Series:
    """Samples with strictly increasing stamps; those that repeat or run backwards are left out."""

    def __init__(self, columns: int) -> None:
        self._buffer = Samples(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, columns)))
        self.columns = columns
        self._begin = 0
        self._end = 0
        self.last_stamp_ns = -NEVER

    @property
    def samples(self) -> Samples:
        """Everything still held."""
        return self._buffer.select(slice(self._begin, self._end))

    def append(self, new: Samples) -> None:
        """Add samples, given in receive order."""
        if new.size:
            self._store(self._in_order(new))

    def append_unstamped(self, received: Times, values: Floats, offset_ns: int = 0) -> None:
        """Add samples under their receive times, moved apart by a nanosecond where they repeat."""
        if not len(received):
            return
        stamps = received + offset_ns
        if stamps[0] <= self.last_stamp_ns or (stamps[1:] == stamps[:-1]).any():
            steps = np.arange(1, len(stamps) + 1)
            stamps = np.maximum.accumulate(np.maximum(stamps - steps, self.last_stamp_ns)) + steps
        self._store(Samples(stamps, received, values))

    def received_between(self, begin_ns: int, end_ns: int, with_previous: bool = False) -> Samples:
        """The samples received in [begin_ns, end_ns), and the one before them if asked for."""
        received = self._buffer.received_ns[self._begin : self._end]
        first, last = received.searchsorted((begin_ns, end_ns)).tolist()
        if with_previous and first:
            first -= 1
        if first == last:
            return NO_SAMPLES
        return self._buffer.select(slice(self._begin + first, self._begin + last))

    def bracket(self, stamps: Times, known_by: Times | int, max_gap_ns: int) -> Bracket:
        """Find the samples around `stamps`, among those received no later than `known_by`."""
        held, received, values = self.samples
        if not len(held):
            nothing = np.full((len(stamps), values.shape[1]), np.nan)
            return Bracket(
                nothing, nothing, np.zeros((len(stamps), 1)), np.zeros(len(stamps), bool)
            )
        after = np.minimum(held.searchsorted(stamps), len(held) - 1)
        after_ns = held[after]
        before = np.maximum(after - (after_ns != stamps), 0)
        before_ns = held[before]
        gap = after_ns - before_ns
        valid = (before_ns <= stamps) & (stamps <= after_ns)
        valid &= (gap <= max_gap_ns) & (received[after] <= known_by)
        fraction = (stamps - before_ns) / np.maximum(gap, 1) * valid
        return Bracket(values[before], values[after], fraction[:, None], valid)

    def latest(self, stamps: Times, known_by: Times, max_age_ns: int) -> tuple[Floats, Mask]:
        """The newest values at or before `stamps` that were known, and which of them are fresh."""
        held, received, values = self.samples
        if not len(held):
            return np.full((len(stamps), values.shape[1]), np.nan), np.zeros(len(stamps), bool)
        count = np.minimum(
            held.searchsorted(stamps, "right"), received.searchsorted(known_by, "right")
        )
        rows = np.maximum(count - 1, 0)
        return values[rows], (count > 0) & (stamps - held[rows] <= max_age_ns)

    def forget(self, before_ns: int) -> None:
        """Drop what was received before `before_ns`, except the last such sample."""
        received = self._buffer.received_ns[self._begin : self._end]
        self._begin += max(int(received.searchsorted(before_ns)) - 1, 0)

    def copy_columns(self, columns: list[int]) -> Series:
        """An independent series with the same history, and only these columns."""
        twin = copy.copy(self)
        stamps, received, values = self._buffer
        twin.columns = len(columns)
        twin._buffer = Samples(stamps.copy(), received.copy(), values[:, columns])
        return twin

    def _store(self, new: Samples) -> None:
        stamps, received, values = new
        count = len(stamps)
        if not count:
            return
        if self._end + count > len(self._buffer.stamp_ns):
            self._reallocate(count)
        rows = slice(self._end, self._end + count)
        self._buffer.stamp_ns[rows] = stamps
        self._buffer.received_ns[rows] = received
        self._buffer.values[rows] = values
        self._end += count
        self.last_stamp_ns = int(stamps[-1])

    def _in_order(self, new: Samples) -> Samples:
        stamps = new.stamp_ns
        if stamps[0] > self.last_stamp_ns and (stamps[1:] > stamps[:-1]).all():
            return new
        newest = np.maximum.accumulate(np.concatenate(([self.last_stamp_ns], stamps[:-1])))
        return new.select(stamps > newest)

    def _reallocate(self, extra: int) -> None:
        # Fresh arrays, so that views already handed out stay valid.
        held = self.samples
        capacity = max(2 * (held.size + extra), _MIN_CAPACITY)
        self._buffer = Samples(
            np.empty(capacity, np.int64),
            np.empty(capacity, np.int64),
            np.empty((capacity, held.values.shape[1])),
        )
        for target, source in zip(self._buffer, held, strict=True):
            target[: held.size] = source
        self._begin, self._end = 0, held.size


class VideoSeries(Series):
    """A video's messages, all kept in receive order, since an encoder may reorder its pictures.

    It can be read by receive time, but not interpolated.
    """

    def _in_order(self, new: Samples) -> Samples:
        return new
