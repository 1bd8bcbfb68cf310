"""Decides, for each message of a stream, whether its stamp can be believed."""

from __future__ import annotations

import numpy as np

from robot_annotate.core.samples import Mask, Times
from robot_annotate.core.time import MILLISECOND, SECOND

MAX_SKEW_NS = 5 * SECOND
"""A stamp further than this from its receive time is on some other clock."""
_LEAP_NS = 50 * MILLISECOND
_PATIENCE_NS = 200 * MILLISECOND


def unusable(stamps: Times, received: Times) -> Mask:
    """Which stamps are unset, or on another clock."""
    # Zero is a real stamp only in the first instant of a simulation.
    unset = (stamps == 0) & (received > SECOND // 100)
    wrong: Mask = (np.abs(received - stamps) > MAX_SKEW_NS) | unset
    return wrong


class StreamClock:
    """Turns one stream's header stamps into the pipeline's time."""

    def __init__(self, offset_ns: int = 0) -> None:
        self._offset_ns = offset_ns
        self._last_latency = 0
        self.replaced: Times | None = None
        """The receive times of the latest messages whose stamps were unusable, if any were."""

    def times(self, stamps: Times, received: Times) -> Times:
        """The stamps plus the offset; receive time stands in for those that are unusable."""
        times = stamps + self._offset_ns if self._offset_ns else stamps
        latency = received - times
        previous = self._last_latency
        if received[0] > 2 * MAX_SKEW_NS and np.abs(latency).max() <= MAX_SKEW_NS:
            self._last_latency = int(latency[-1])
            return times
        wrong = unusable(np.where(stamps == 0, 0, times), received)
        self.replaced = received[wrong] if wrong.any() else None
        latency[wrong] = 0
        self._last_latency = int(latency[-1])
        # A lone bad stamp takes the latency of the message before, and so stays in order.
        return np.where(wrong, received - np.concatenate(([previous], latency[:-1])), times)


class LeapFilter:
    """Finds stamps that leap into the future, and would shut out every sample up to them.

    A stream that stays ahead is believed: its clock was set, or is that of another machine.
    """

    def __init__(self) -> None:
        self._furthest_ahead_ns = 0
        self._leapt_ns: int | None = None
        self._patience_ns = 0  # until there is a past to compare with

    def believable(self, stamps: Times, received: Times) -> Mask | None:
        """Which stamps to keep; None for all of them."""
        ahead = stamps - received
        furthest = int(ahead.max())
        if furthest <= self._furthest_ahead_ns + _LEAP_NS:
            self._believe(furthest)
            return None
        return np.array([*map(self._judge, ahead.tolist(), received.tolist())])

    def _judge(self, ahead_ns: int, received_ns: int) -> bool:
        if ahead_ns > self._furthest_ahead_ns + _LEAP_NS:
            if self._leapt_ns is None:
                self._leapt_ns = received_ns
                return False
            if received_ns - self._leapt_ns < self._patience_ns:
                return False
        self._believe(ahead_ns)
        return True

    def _believe(self, ahead_ns: int) -> None:
        self._furthest_ahead_ns = max(self._furthest_ahead_ns, ahead_ns)
        self._leapt_ns, self._patience_ns = None, _PATIENCE_NS
