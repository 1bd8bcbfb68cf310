"""Decides, for each message of a stream, whether its stamp can be believed."""

from __future__ import annotations

import numpy as np

from robot_annotate.model.time import SECOND
from robot_annotate.streams.samples import Mask, Times

MAX_SKEW_NS = 5 * SECOND
"""A stamp further than this from its receive time is on some other clock."""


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

    def times(self, stamps: Times, received: Times) -> Times:
        """The stamps plus the offset; receive time stands in for those that are unusable."""
        times = stamps + self._offset_ns if self._offset_ns else stamps
        latency = received - times
        previous = self._last_latency
        if received[0] > 2 * MAX_SKEW_NS and np.abs(latency).max() <= MAX_SKEW_NS:
            self._last_latency = int(latency[-1])
            return times
        wrong = unusable(np.where(stamps == 0, 0, times), received)
        latency[wrong] = 0
        self._last_latency = int(latency[-1])
        # A lone bad stamp takes the latency of the message before, and so stays in order.
        return np.where(wrong, received - np.concatenate(([previous], latency[:-1])), times)
