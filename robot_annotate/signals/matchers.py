"""Picks, for each frame, the message of another camera or LiDAR that belongs to it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from robot_annotate.core.frames import Match, no_match
from robot_annotate.core.nearest import nearest_rows
from robot_annotate.core.samples import NO_SAMPLES, Mask, Times
from robot_annotate.core.time import NEVER, SECOND
from robot_annotate.signals.series import VideoSeries
from robot_annotate.signals.store import SignalStore, header_stamps_of, stamp_rows

T = TypeVar("T")
_KEEP_NS = 15 * SECOND
_MOST_PICTURES = 1024
"""More than a camera sends during the longest wait."""


class PairMatcher(Protocol):
    """Pairs the stamps of the reference (side 0) and one other stream (side 1)."""

    def add(self, side: int, stamp_ns: int) -> list[tuple[int, int]]:
        """Take one stamp; return the pairs that it completes."""


MatcherFactory = Callable[[], PairMatcher]


class NearestMatcher:
    """Matches each frame with the message that is nearest in time, within a tolerance."""

    def __init__(self, store: SignalStore, tolerance_ns: int) -> None:
        self._store = store
        self._tolerance_ns = tolerance_ns

    def feed(self, reference: str, frames: Times, others: Sequence[str]) -> None:
        """Nothing to do: the store's series are searched directly."""

    def decided(self, others: Sequence[str], times: Times) -> Mask:
        """Which instants no later message could match better."""
        return times <= min(map(self._complete_until, others), default=NEVER)

    def match(self, topic: str, times: Times, known_by: Times) -> Match:
        """The matches among the messages received no later than `known_by`."""
        series = self._store.series.get(topic)
        if series is None or not (samples := series.samples).size:
            return no_match(len(times))
        last_known = samples.received_ns.searchsorted(known_by, "right") - 1
        if isinstance(series, VideoSeries):
            rows = _nearest_of_unordered(samples.stamp_ns, times, last_known)
        else:
            rows = nearest_rows(samples.stamp_ns, times, last_known)
        nearest = samples.select(rows)
        skew = nearest.stamp_ns - times
        valid = (np.abs(skew) <= self._tolerance_ns) & (last_known >= 0)
        return Match(
            header_stamps_of(nearest) * valid, skew * valid, nearest.received_ns * valid, valid
        )

    def _complete_until(self, topic: str) -> int:
        """The time up to which a stream has sent all that it will. A video may yet go back."""
        series = self._store.series.get(topic)
        return -NEVER if series is None or isinstance(series, VideoSeries) else series.last_stamp_ns


def _nearest_of_unordered(known: Times, wanted: Times, last_rows: Times) -> Times:
    """Like `nearest_rows`, among the last few of the known times, which may be out of order."""
    rows = np.maximum(last_rows[:, None] - np.arange(_MOST_PICTURES)[::-1], 0)
    nearest: Times = rows[
        np.arange(len(rows)), np.abs(known[rows] - wanted[:, None]).argmin(axis=1)
    ]
    return nearest


class PolicyMatcher:
    """Matches by a message_filters policy. Each stream has its own, so none holds up another."""

    def __init__(self, store: SignalStore, factory: MatcherFactory) -> None:
        self._store = store
        self._factory = factory
        self._pairs: dict[tuple[str, str], PairMatcher] = {}
        self._messages: dict[str, dict[int, tuple[int, int]]] = {}
        """By topic and time: header stamp and receive time."""
        self._matches: dict[str, dict[int, tuple[int, int, int, int]]] = {}
        """By topic and frame time: stamp, skew, receive time, and when the match was made."""

    def feed(self, reference: str, frames: Times, others: Sequence[str]) -> None:
        """Hand over the new frames and the store's latest step, in receive order.

        The rows of `frames` are header stamp, instant and receive time.
        """
        for topic in others:
            if (reference, topic) not in self._pairs:
                self._pairs[reference, topic] = self._factory()
            samples = self._store.images.get(topic, NO_SAMPLES)
            messages = self._messages.setdefault(topic, {})
            matches = self._matches.setdefault(topic, {})
            _drop_before(messages, samples.stamp_ns)
            _drop_before(matches, samples.stamp_ns)
            sides = [frames, *([stamp_rows(samples)] if samples.size else [])]
            arrivals = sorted(
                (received, side, time, stamp)
                for side, rows in enumerate(sides)
                for stamp, time, received in rows.T.tolist()
            )
            for received, side, time, stamp in arrivals:
                if side:
                    messages[time] = (stamp, received)
                for frame_time, other_time in self._pairs[reference, topic].add(side, time):
                    if other_time in messages:
                        header, arrived = messages[other_time]
                        found = (header, other_time - frame_time, arrived, received)
                        matches.setdefault(frame_time, found)

    def decided(self, others: Sequence[str], times: Times) -> Mask:
        """Which instants every stream has matched."""
        matched = [all(time in self._matches[topic] for topic in others) for time in times.tolist()]
        return np.array(matched, bool)

    def match(self, topic: str, times: Times, known_by: Times) -> Match:
        """The matches made no later than `known_by`."""
        found = self._matches.get(topic, {})
        table = np.array([found.get(time, (0, 0, 0, NEVER)) for time in times.tolist()], np.int64)
        valid = table[:, 3] <= known_by
        return Match(table[:, 0] * valid, table[:, 1] * valid, table[:, 2] * valid, valid)


def _drop_before(by_time: dict[int, T], new_times: Times) -> None:
    """Forget entries long before the first of `new_times`."""
    while len(new_times) and by_time and (oldest := next(iter(by_time))) < new_times[0] - _KEEP_NS:
        del by_time[oldest]
