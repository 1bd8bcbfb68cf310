"""The span of positions that each joint has been seen in."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from robot_annotate.core.samples import Times
from robot_annotate.core.time import NEVER
from robot_annotate.robot.inventory import JointOnTopic, Span
from robot_annotate.signals.series import Series
from robot_annotate.signals.store import SignalStore

_MOST_SAMPLES = 200
"""Of each period, about so many samples are looked at."""
_OUTLIERS = 2
"""So many of them are ignored at either end, so that a wild value proves nothing."""


class JointRanges:
    """Follows the joints of a store, one period at a time."""

    def __init__(self, store: SignalStore) -> None:
        self._store = store
        self._spans: dict[JointOnTopic, Span] = {}
        self._until_ns = -NEVER

    def widen(self, until_ns: int) -> None:
        """Take in what was received since the last call and before `until_ns`."""
        for keys, series, columns in self._groups():
            samples = series.received_between(self._until_ns, until_ns)
            if samples.size <= 2 * _OUTLIERS:
                continue
            stride = max(samples.size // _MOST_SAMPLES, 1)
            positions = samples.values[::stride, columns]
            ordered = np.sort(np.where(np.isfinite(positions), positions, np.nan), axis=0)
            counts = np.isfinite(ordered).sum(axis=0).tolist()
            for key, column, count in zip(keys, ordered.T, counts, strict=True):
                if count > 2 * _OUTLIERS:
                    low, high = column.item(_OUTLIERS), column.item(count - 1 - _OUTLIERS)
                    known = self._spans.get(key, Span(low, high))
                    self._spans[key] = Span(min(low, known.low), max(high, known.high))
        self._until_ns = until_ns

    def so_far(self) -> dict[JointOnTopic, Span]:
        """Each joint's span. For a joint that has none yet, its newest position stands in."""
        newest = {
            key: Span(position, position)
            for keys, series, columns in self._groups()
            if series.samples.size
            for key, position in zip(keys, series.samples.values[-1, columns].tolist(), strict=True)
            if np.isfinite(position)
        }
        return newest | self._spans

    def _groups(self) -> Iterator[tuple[list[JointOnTopic], Series, Times]]:
        """The joints that are stored together, with the columns of their positions."""
        for topic, joints in self._store.joints.items():
            names = tuple(joints.keys())
            for series, columns, places in joints.locate(names):
                yield [(topic, names[place]) for place in places.tolist()], series, columns[:, 0]
