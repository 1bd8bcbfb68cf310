"""Builds a synced frame for every message of the reference camera, or at a fixed rate."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from robot_annotate.core.config import Config
from robot_annotate.core.frames import Frames
from robot_annotate.core.samples import Times
from robot_annotate.core.time import NEVER, SECOND, to_ns
from robot_annotate.signals.arm_source import ArmSource
from robot_annotate.signals.matchers import MatcherFactory, NearestMatcher, PolicyMatcher
from robot_annotate.signals.store import SignalStore, stamp_rows

_LONGEST_SILENCE_NS = 60 * SECOND
"""Fixed-rate frames pause once no sensor has been heard for this long."""
_NONE = np.empty((3, 0), np.int64)


class FrameSync:
    """A frame is built once every stream has passed its instant, or after `max_wait`.

    It uses only what arrived within `max_wait` of its image, so when it is built changes nothing.
    """

    def __init__(self, config: Config, store: SignalStore, policy: MatcherFactory | None) -> None:
        self._sync = config.sync
        self._store = store
        self._wait_ns = to_ns(config.sync.max_wait)
        tolerance_ns = to_ns(config.sync.tolerance)
        self._matcher = (
            PolicyMatcher(store, policy) if policy else NearestMatcher(store, tolerance_ns)
        )
        self._reference = ""
        self._others: list[str] = []
        self._arms: Mapping[str, ArmSource] = {}
        self._waiting = _NONE
        """The frames not yet built, in three rows: header stamp, instant and receive time."""
        self._heard_ns = -NEVER
        self.patience_ns = 0
        """How long a frame may wait to be built with others, which costs less."""

    def configure(self, config: Config, arms: Mapping[str, ArmSource]) -> list[Frames]:
        """Follow a new effective config; return the frames of a reference that it replaces."""
        reference = config.sync.reference or ""
        left_over = self.flush() if reference != self._reference else []
        self._reference, self._arms = reference, arms
        slow = (*(config.cameras or ()), *(config.lidars or ()))
        self._others = [topic for topic in slow if topic != reference]
        return left_over

    def advance(self, begin_ns: int, until_ns: int) -> list[Frames]:
        """Take the store's latest step, and return the frames that can be built now."""
        new = self._arrivals(begin_ns, until_ns)
        if new.size:
            self._waiting = np.concatenate((self._waiting, new), axis=1)
        self._matcher.feed(self._reference, new, self._others)
        if not self._waiting.size or until_ns - self._waiting.item(2, 0) < self.patience_ns:
            return []
        _, times, received = self._waiting
        passed = min(map(_complete_until, self._arms.values()), default=NEVER)
        # A command holds until the next one, so every message up to the instant must be in.
        ready = (times <= min(passed, until_ns - 1)) & self._matcher.decided(self._others, times)
        ready |= received < until_ns - self._wait_ns
        return self._build(len(ready) if ready.all() else int(ready.argmin()))

    def flush(self) -> list[Frames]:
        """Build every waiting frame from what there is."""
        return self._build(self._waiting.shape[1])

    def _arrivals(self, begin_ns: int, until_ns: int) -> Times:
        if self._reference:
            images = self._store.images.get(self._reference)
            return _NONE if images is None else stamp_rows(images)
        if not self._arms and not self._others:
            return _NONE
        period = to_ns(1 / self._sync.rate)
        ticks = [
            np.arange(_periods_until(begin, period), _periods_until(end, period)) * period
            for begin, end in self._active_spans(begin_ns, until_ns)
        ]
        return np.array([np.concatenate(ticks)] * 3) if any(map(len, ticks)) else _NONE

    def _active_spans(self, begin_ns: int, until_ns: int) -> list[tuple[int, int]]:
        """The parts of a step that are within `_LONGEST_SILENCE_NS` after some message."""
        arrivals, before_ns = self._store.arrivals, self._heard_ns
        self._heard_ns = max((int(times[-1]) for times in arrivals), default=before_ns)
        if until_ns - before_ns <= _LONGEST_SILENCE_NS:
            return [(begin_ns, until_ns)]
        heard = np.sort(np.concatenate(([before_ns], *arrivals)))
        resumed = np.diff(heard) > _LONGEST_SILENCE_NS
        begins = np.maximum(heard[np.append(True, resumed)], begin_ns)
        ends = np.minimum(heard[np.append(resumed, True)] + _LONGEST_SILENCE_NS, until_ns)
        spans = zip(begins.tolist(), ends.tolist(), strict=True)
        return [(begin, end) for begin, end in spans if begin < end]

    def _build(self, count: int) -> list[Frames]:
        if not count:
            return []
        stamps, times, received = self._waiting[:, :count]
        self._waiting = self._waiting[:, count:]
        deadline = received + self._wait_ns
        max_gap_ns = to_ns(self._sync.max_gap)
        frames = Frames(
            self._reference,
            self._store.frame_ids.get(self._reference, ""),
            stamps,
            times,
            received,
            {topic: self._matcher.match(topic, times, deadline) for topic in self._others},
            {name: arm.at(times, deadline, max_gap_ns) for name, arm in self._arms.items()},
        )
        return [frames]


def _complete_until(arm: ArmSource) -> int:
    """The time that all of an arm's signals have reached."""
    if not arm.complete():
        return -NEVER
    return min((series.last_stamp_ns for series in arm.series()), default=NEVER)


def _periods_until(time_ns: int, period_ns: int) -> int:
    """The number of the first tick at or after a time."""
    return (time_ns + period_ns - 1) // period_ns
