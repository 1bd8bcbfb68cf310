"""How much the compensated wrench scatters when nothing touches the tool."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from robot_annotate.core.samples import Floats

LEVEL_SPEEDS = np.array([0.005, 0.04, 0.12, 0.35])
"""Tool speeds (m/s) that part the levels of motion; level 0 is rest."""
LEVELS = len(LEVEL_SPEEDS) + 1
UNITS = np.array([1.0, 1.0, 1.0, 0.1, 0.1, 0.1]) ** 2
"""A newton is as much as a tenth of a newton metre: tools are about 0.1 m long."""
_FLOOR = 0.02**2 * UNITS
"""A dead band reads exactly zero, which says nothing about the noise beneath it."""
_UNTRIED = 1.5**2 * UNITS
"""The shaking to allow for at a level of motion not seen yet."""
_TRUST_S = 0.06
"""That allowance falls by e in this much time at the level."""
_MEMORY_S = 2.0
_RISE_S = 0.4
"""Noise that grows is followed faster than noise that fades."""


class NoiseModel:
    """The variance of each axis, for each smoothing scale and level of motion."""

    def __init__(self, scales: int) -> None:
        self._learned = np.zeros((scales, LEVELS, 6))
        self._seconds = [0.0] * LEVELS
        self.variance: Floats = self._table()
        """Shape (scales, levels, 6); in N^2 and (N m)^2."""

    def learn(self, level: int, squares: Floats, seconds: float) -> None:
        """Take the mean squared residuals, shape (scales, 6), of this long at one level."""
        seen = self._seconds[level] = min(self._seconds[level] + seconds, _MEMORY_S)
        learned = self._learned[:, level]
        change = squares - learned
        rising = change[:, :3].sum() > learned[:, :3].sum()
        learned += change * (seconds / (min(seen, _RISE_S) if rising else seen))
        self.variance = self._table()

    def _table(self) -> Floats:
        # A short look at correlated noise underestimates it.
        caution = np.array([(1 + 0.3 / (s + 0.1), math.exp(-s / _TRUST_S)) for s in self._seconds])
        own = self._learned * caution[:, :1] + (caution[:, 1:] * _UNTRIED + _FLOOR)
        # Slower motion shakes no more than faster motion does.
        table: Floats = np.minimum.accumulate(own[:, ::-1], axis=1)[:, ::-1]
        return table

    def state(self) -> dict[str, Any]:
        """Plain values."""
        return {
            "deviation": np.sqrt(self._learned).round(4).ravel().tolist(),
            "seconds": [round(seconds, 2) for seconds in self._seconds],
        }

    def resume(self, state: dict[str, Any]) -> None:
        """The inverse of `state`."""
        self._learned = np.array(state["deviation"], float).reshape(self._learned.shape) ** 2
        self._seconds = np.array(state["seconds"], float).reshape(LEVELS).tolist()
        self.variance = self._table()
