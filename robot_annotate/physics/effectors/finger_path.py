"""The last seconds of the fingers' opening, read through repeated values, coarse steps and gaps.

Many drivers publish faster than they measure. Only a value that differs from the one before is
known to be fresh, so speeds and times are taken from those.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from itertools import pairwise
from statistics import median

from robot_annotate.core.time import MILLISECOND, SECOND

_ASSUMED_PERIOD_NS = 110 * MILLISECOND
"""The time between fresh values, until a stroke has shown it."""
_LONGEST_PERIOD_NS = 250 * MILLISECOND
_WINDOW_NS = 50 * MILLISECOND
"""Speeds are taken over at least this long."""
_KEPT_SAMPLES = 400
_CRUISING = 0.85
"""Driven fingers that fall below this share of their speed have met something soft."""
_CRAWLING = 0.3
"""Fingers that a person slows down have arrived when they fall below this share."""
_LONGEST_SQUEEZE_NS = 600 * MILLISECOND
"""How far before the fingers stop the first touch of a soft object is looked for."""


class FingerPath:
    """Speeds are strokes a second, and positive when closing."""

    def __init__(self) -> None:
        self.stamps: list[int] = []
        self.openings: list[float] = []
        self._fresh: list[tuple[int, float]] = []
        self.period_ns = _ASSUMED_PERIOD_NS
        """The time between fresh values while the fingers move."""

    def add(self, stamp_ns: int, opening: float) -> None:
        """Take the next sample."""
        if not self.openings or opening != self.openings[-1]:
            self._fresh.append((stamp_ns, opening))
        self.stamps.append(stamp_ns)
        self.openings.append(opening)
        if len(self.stamps) > 2 * _KEPT_SAMPLES:
            for history in (self.stamps, self.openings, self._fresh):
                del history[:-_KEPT_SAMPLES]

    def learn_period(self, since_ns: int) -> None:
        """Learn how often values are fresh, from a motion that began at this time."""
        recent = [stamp for stamp, _ in self._fresh[-6:] if stamp > since_ns]
        if len(recent) > 2:
            usual_ns = int(median(after - before for before, after in pairwise(recent)))
            self.period_ns = min(usual_ns, _LONGEST_PERIOD_NS)

    @property
    def window_ns(self) -> int:
        """A span that is long enough to hold a fresh value."""
        return max(_WINDOW_NS, self.period_ns * 5 // 4 + 10 * MILLISECOND)

    def speed(self) -> float:
        """The mean speed over the last window."""
        window_ns = self.window_ns
        then = max(bisect_right(self.stamps, self.stamps[-1] - window_ns) - 1, 0)
        elapsed_ns = max(self.stamps[-1] - self.stamps[then], window_ns)
        return (self.openings[then] - self.openings[-1]) * SECOND / elapsed_ns

    def cruise(self, since_ns: int) -> float:
        """The usual recent speed of the closing that began at this time."""
        speeds = sorted(speed for speed, _ in self._speeds(since_ns))
        return speeds[len(speeds) * 3 // 4] if speeds else 0.0

    def knee(self, since_ns: int, steady: bool) -> tuple[int, float]:
        """When, and at what opening, a closing that has now slowed met something.

        If it was driven at a `steady` speed, that is where it first slowed; otherwise at its end.
        """
        fresh, cruise = self._fresh, self.cruise(since_ns)
        if cruise <= 0:
            return fresh[-1]
        least = cruise * (_CRUISING if steady else _CRAWLING)
        speed, index = next(span for span in reversed(self._speeds(since_ns)) if span[0] >= least)
        stamp_ns, opening = fresh[index]
        if index + 1 == len(fresh) or self.period_ns < _WINDOW_NS // 2:
            # A span that is slower than the cruise ran at that speed for only a part of its time.
            early_ns = round(max(1 - speed / cruise, 0) * max(self.period_ns, _WINDOW_NS))
            return stamp_ns - early_ns, opening
        after_ns, reached = fresh[index + 1]
        travel = max(opening - reached, 0.0) / 2
        return min(stamp_ns + round(travel / speed * SECOND), after_ns), opening - travel

    def at(self, stamp_ns: int) -> float:
        """The opening last reported by then."""
        return self.openings[max(bisect_right(self.stamps, stamp_ns) - 1, 0)]

    def crossing(self, level: float, rising: bool) -> int:
        """When the present motion passed an opening."""
        fresh, sign = self._fresh, 1 if rising else -1
        index = len(fresh) - 1
        while index > 1 and (fresh[index - 1][1] - level) * sign > 0:
            index -= 1
        (before_ns, before), (after_ns, after) = fresh[max(index - 1, 0)], fresh[index]
        before_ns = max(before_ns, after_ns - self.period_ns)
        share = (level - before) / (after - before) if after != before else 0.0
        crossed_ns = before_ns + round((after_ns - before_ns) * min(max(share, 0.0), 1.0))
        if index + 1 < len(fresh) and (travel := (fresh[index + 1][1] - after) * sign) > 0:
            # The motion may have begun late in that interval; the next one gives its speed.
            back_ns = (after - level) * sign / travel * (fresh[index + 1][0] - after_ns)
            return max(after_ns - round(back_ns), crossed_ns)
        return crossed_ns

    def arrival(self, level: float, speed: float) -> int:
        """When fingers that were closing at this speed reached an opening, and stopped."""
        (before_ns, before), (after_ns, _) = self._fresh[-2:]
        before_ns = max(before_ns, after_ns - max(self.period_ns, _ASSUMED_PERIOD_NS))
        return min(before_ns + round((before - level) / max(speed, 1e-3) * SECOND), after_ns)

    def _speeds(self, since_ns: int) -> list[tuple[float, int]]:
        """The speed up to each recent fresh value of a closing, with that value's index."""
        fresh = self._fresh
        first = bisect_left(fresh, (max(since_ns, fresh[-1][0] - _LONGEST_SQUEEZE_NS),))
        speeds, then = [], max(first - 1, 0)
        for index in range(then + 1, len(fresh)):
            stamp_ns, opening = fresh[index]
            while stamp_ns - fresh[then + 1][0] >= _WINDOW_NS:
                then += 1
            began_ns = fresh[then][0]
            if began_ns < since_ns:  # the value from before the closing held until it began
                began_ns = max(began_ns, fresh[then + 1][0] - max(self.period_ns, _WINDOW_NS))
            speeds.append(((fresh[then][1] - opening) * SECOND / (stamp_ns - began_ns), index))
        return speeds
