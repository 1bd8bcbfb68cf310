"""Turns the readings of a pressure sensor, absolute or gauge, into the vacuum that they show."""

from __future__ import annotations

import numpy as np

from robot_annotate.core.samples import Floats

FULL_SEAL_PA = 60_000.0
"""The vacuum at which suction cups are usually rated."""
_SEA_LEVEL_PA = 101_325.0
_THINNEST_AIR_PA = 75_000.0
"""The atmosphere at 2,500 m. A lower absolute pressure is a vacuum."""
_DEEPEST_VACUUM_PA = 5_000.0
"""An ejector cannot reach this absolute pressure, so a lower reading is a gauge pressure."""


class AmbientPressure:
    """Estimates what a sensor reads with no vacuum, from its readings so far."""

    def __init__(self) -> None:
        self._absolute: bool | None = None
        self._highest = 0.0

    def update(self, readings: Floats) -> Floats:
        """The estimate at each of the next readings, which are finite and in pascals."""
        if self._absolute is None:
            self._absolute = bool(readings[0] > _DEEPEST_VACUUM_PA)
        if not self._absolute:
            return np.zeros(len(readings))
        highest = np.maximum.accumulate(np.maximum(readings, self._highest))
        self._highest = highest.item(-1)
        plausible = (highest >= _THINNEST_AIR_PA) & (highest <= _SEA_LEVEL_PA)
        return np.where(plausible, highest, _SEA_LEVEL_PA)
