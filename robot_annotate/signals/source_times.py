"""Estimates arrival times and losses where the middleware gives neither, as with Cyclone DDS.

Such a middleware says only when each message was published, by its publisher's clock.
"""

from __future__ import annotations

from collections import deque

import numpy as np

from robot_annotate.core.samples import Mask, Times

_REMEMBERED_INTERVALS = 64
_LEAST_INTERVALS = 20
_OFF_BEAT = 0.2
"""The share of a period by which a steady stream's messages may miss their beat."""
_STEADY_SHARE = 0.9
_LONGEST_LOSS = 8
"""A pause of more periods than this is more likely the publisher's own."""


class ArrivalEstimator:
    """Moves publication times by the least delay that the drains so far allow."""

    def __init__(self) -> None:
        self._delay_ns: int | None = None

    def arrivals(self, published: Times, since_ns: int, until_ns: int) -> Times:
        """When messages arrived, given that they all did between two drains."""
        newest_ns = published.max().item()
        longest_ns, shortest_ns = until_ns - newest_ns, since_ns - newest_ns
        delay_ns = longest_ns if self._delay_ns is None else min(self._delay_ns, longest_ns)
        self._delay_ns = max(delay_ns, shortest_ns)
        arrivals: Times = (published + self._delay_ns).clip(since_ns, until_ns)
        return arrivals


class Beat:
    """Learns a stream's period from its times, to tell how many messages a pause should hold."""

    def __init__(self) -> None:
        self._last_ns: int | None = None
        self._intervals: deque[int] = deque(maxlen=_REMEMBERED_INTERVALS)

    def missing_before(self, times: Times) -> int:
        """About how many messages fit between the last that was added and the first of `times`."""
        if self._last_ns is None or times[-1] <= times[0]:
            return 0
        period_ns = (times.item(-1) - times.item(0)) / (len(times) - 1)
        return max(round((times.item(0) - self._last_ns) / period_ns) - 1, 0)

    def pass_over(self, times: Times) -> None:
        """Go on from the last of these times, without judging them."""
        self._last_ns = times.item(-1)

    def skipped(self, times: Times) -> int:
        """How many beats have no message. An unsteady stream has no beat, and skips none."""
        intervals = np.diff(times, prepend=times[0] if self._last_ns is None else self._last_ns)
        self._last_ns = times.item(-1)
        self._intervals.extend(intervals[-_REMEMBERED_INTERVALS:].tolist())
        if len(self._intervals) < _LEAST_INTERVALS:
            return 0
        period_ns = sorted(self._intervals)[len(self._intervals) // 3]
        if period_ns <= 0 or intervals.max() < 1.5 * period_ns:
            return 0
        if _on_beat(np.array(self._intervals), period_ns).mean() < _STEADY_SHARE:
            return 0
        beats = np.round(intervals / period_ns)[_on_beat(intervals, period_ns)]
        return int((beats[beats <= _LONGEST_LOSS] - 1).sum())


def _on_beat(intervals: Times, period_ns: int) -> Mask:
    beats = intervals / period_ns
    on_beat: Mask = (np.abs(beats - beats.round()) < _OFF_BEAT) & (beats > 0.5)
    return on_beat
