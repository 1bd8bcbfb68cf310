"""Finds the sample that is nearest in time. Of two that are equally near, the earlier one wins."""

from __future__ import annotations

import numpy as np

from robot_annotate.core.samples import Times


def nearest_rows(ordered: Times, wanted: Times, last_row: Times | int | None = None) -> Times:
    """For each wanted time, the row of the nearest of the `ordered` times, which must not be empty.

    Rows after `last_row` are not considered. It may be one row for each wanted time.
    """
    last_row = len(ordered) - 1 if last_row is None else last_row
    following = ordered.searchsorted(wanted)
    after = np.maximum(np.minimum(following, last_row), 0)
    before = np.maximum(np.minimum(following - 1, last_row), 0)
    earlier_wins = wanted - ordered[before] <= np.abs(ordered[after] - wanted)
    return np.where(earlier_wins, before, after)


class Nearest:
    """Looks up times among others that may be in any order, such as a topic's header stamps."""

    def __init__(self, known: Times) -> None:
        self._order = known.argsort(kind="stable")
        self._ordered = known[self._order]

    def rows(self, wanted: Times) -> Times:
        """For each wanted time, the row of the nearest known one."""
        return self._order[nearest_rows(self._ordered, wanted)]

    def row(self, wanted_ns: int) -> int:
        """The row of the known time that is nearest to this one."""
        return int(self.rows(np.array([wanted_ns]))[0])
