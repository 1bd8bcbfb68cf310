"""A run of samples of one signal, as arrays."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robot_annotate.core.frames import Floats, Mask, Times

__all__ = ["NO_SAMPLES", "Floats", "Mask", "Samples", "Times"]


class Samples(NamedTuple):
    """Samples in time order. The arrays are shared: read them, never write to them."""

    stamp_ns: Times
    """Header time, shape (n,); strictly increasing, also from one run to the next."""
    received_ns: Times
    """Receive time, shape (n,); never decreasing."""
    values: Floats
    """Shape (n, columns)."""

    @property
    def size(self) -> int:
        """The number of samples."""
        return len(self.stamp_ns)

    def select(self, rows: slice | Mask | Times) -> Samples:
        """The samples that `rows` picks."""
        return Samples(self.stamp_ns[rows], self.received_ns[rows], self.values[rows])


NO_SAMPLES = Samples(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 0)))
