"""Finds a joint that two publishers give different positions for, on one topic.

Messages do not say who sent them, but the joint then leaps away and back faster than any can move.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from robot_annotate.core.samples import Floats, Times
from robot_annotate.core.status import Incident
from robot_annotate.core.time import SECOND
from robot_annotate.signals.store import SignalStore

_LEAST_LEAP = 0.02
_FASTEST = 8.0
"""Radians, or metres, a second."""
_HALF_TURN, _FURTHEST = 3.2, 7.0
"""A longer leap is a joint that wraps; a position further out is not in SI units."""


def duplicate_publishers(store: SignalStore, begin_ns: int, end_ns: int) -> Iterator[Incident]:
    """One incident for each topic with a joint that leapt to and fro in [begin_ns, end_ns)."""
    for topic, joints in store.joints.items():
        names = tuple(joints.keys())
        leaping: list[str] = []
        for series, columns, places in joints.locate(names):
            stamps, _, values = series.received_between(begin_ns, end_ns)
            if len(stamps) > 4:
                counts = _leaps(stamps, values[:, columns[:, 0]])
                leaping += [names[place] for place in places[counts > 1]]
        if leaping:
            yield Incident(
                topic=topic,
                kind="sources",
                start_ns=begin_ns,
                end_ns=end_ns,
                detail=f"{', '.join(leaping[:8])} leap between two positions, so two nodes seem to "
                "publish them: stop one, such as joint_state_publisher",
                received_ns=end_ns - 1,
            )


def _leaps(stamps: Times, positions: Floats) -> Times:
    """For each joint, how many single samples are far from both of their neighbours."""
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(positions, axis=0)
        sizes = np.abs(steps)
        if not (sizes > _LEAST_LEAP).any():
            return np.zeros(positions.shape[1], np.int64)
        away, back = steps[:-1], steps[1:]
        least = np.maximum((stamps[2:] - stamps[:-2]) / SECOND * _FASTEST / 2, _LEAST_LEAP)
        leaps = (sizes[:-1] > least[:, None]) & (np.abs(away + back) < sizes[:-1] / 4)
        leaps &= (sizes[:-1] < _HALF_TURN) & (np.abs(positions[1:-1]) < _FURTHEST)
    counts: Times = leaps.sum(axis=0)
    return counts
