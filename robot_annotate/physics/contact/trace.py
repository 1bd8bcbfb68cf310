"""The last moments of the wrench, with what the model leaves unexplained."""

from __future__ import annotations

import numpy as np

from robot_annotate.core.samples import Floats
from robot_annotate.physics import ticks
from robot_annotate.physics.contact.noise import LEVEL_SPEEDS, NoiseModel
from robot_annotate.physics.contact.onset import find_onset
from robot_annotate.physics.ticks import REGRESSORS, TICK_NS, WRENCH, Ticks
from robot_annotate.physics.wrench_model import WrenchModel

BLOCK = 20
"""Ticks from one model update to the next."""
HALF_WIDTHS = (2, 4, 8)
"""Of the triangular smoothing kernels, in ticks."""
FINE, MEDIUM, COARSE = range(3)
REACH = 2 * HALF_WIDTHS[COARSE] - 2
"""How many earlier ticks the widest kernel takes in."""
_HISTORY = 120
_CAPACITY = 1024
_TURN_RADIUS_M = 0.15
"""Turning counts as the speed that it gives a point this far out."""
_SPEED_AHEAD_S = 0.05
"""Acceleration counts as the speed that it gains in this time."""
_INERTIA_ERROR = 0.05
"""The share of an inertial force that the model gets wrong even with a fast pose."""
_MOTION_S = 0.1
"""A pose this slow says next to nothing about an arm's acceleration."""


_BRISK_M_S = 0.03
_JERKY = 25.0
"""Unseen acceleration (m/s^2) for each m/s of speed and each second between poses."""


def _kernels() -> Floats:
    """Shape (scales, BLOCK, REACH + BLOCK): row i smooths the ticks up to REACH + i."""
    age = REACH + np.arange(BLOCK)[:, None] - np.arange(REACH + BLOCK)
    return np.array([np.maximum(h - np.abs(age + 1 - h), 0) / h**2 for h in HALF_WIDTHS])


def _motion_weights() -> Floats:
    """Turns a tick's squared columns into its squared speed and squared acceleration."""
    weights = np.zeros((ticks.POSE_PERIOD + 1, 2))
    weights[ticks.VELOCITY, 0] = _TURN_RADIUS_M**2 / 2
    weights[ticks.LINEAR_VELOCITY, 0] = 1.0
    weights[ticks.ACCELERATION] = _SPEED_AHEAD_S**2, 1.0
    return weights


_KERNELS = _kernels()
_MOTION = _motion_weights()
_LEVELS = LEVEL_SPEEDS**2


class Trace:
    """Ticks and their residuals at three smoothing scales, addressed by row.

    A second difference of positions h apart is exactly the acceleration averaged under a triangle
    of half-width h. Smoothing wrench and motion under the same triangle therefore costs no lag
    between them. A narrow one answers fast; a wide one sees through vibration and a noisy pose.
    """

    def __init__(self) -> None:
        scales = len(HALF_WIDTHS)
        self.rows = np.zeros((_CAPACITY, ticks.COLUMNS))
        self.smooth = np.zeros((_CAPACITY, ticks.POSE_PERIOD + 1))
        """The rows at the coarse scale."""
        self.residual = np.zeros((scales, _CAPACITY, 6))
        self.noise = np.ones((scales, _CAPACITY, 6))
        """The variance of the residual that the sensor and vibration cause."""
        self.doubt = np.zeros((scales, _CAPACITY))
        """The variance of each force's residual that the model's errors cause."""
        self.level = np.zeros(_CAPACITY, np.int64)
        self.speed_squared = np.zeros(_CAPACITY)
        self.end = _HISTORY
        """The row after the newest."""
        self.offset = 0
        """A row's tick number, less the row."""
        self.has_pose = False

    def restart(self, run: Ticks) -> None:
        """Begin again, as if the first of these ticks had always been."""
        self.end, self.offset, self.has_pose = _HISTORY, run.first - _HISTORY, run.has_pose
        self.rows[:_HISTORY] = run.rows[0]
        self.smooth[:_HISTORY] = run.rows[0, : self.smooth.shape[1]]
        self.residual[:, :_HISTORY] = 0.0

    def extend(self, rows: Floats, model: WrenchModel, noise: NoiseModel, mass: float) -> None:
        """Add up to BLOCK ticks, and explain them with these models."""
        count = len(rows)
        if self.end + count > _CAPACITY:
            self._slide()
        begin, end = self.end, self.end + count
        self.end = end
        self.rows[begin:end] = rows
        window = self.rows[begin - REACH : end, : ticks.POSE_PERIOD + 1]
        smooth = _KERNELS[:, :count, : REACH + count] @ window
        regressors = smooth[:, :, :REGRESSORS]
        coarse = self.smooth[begin:end] = smooth[COARSE]
        np.subtract(
            smooth[:, :, WRENCH], regressors @ model.weights, out=self.residual[:, begin:end]
        )
        motion = (coarse * coarse) @ _MOTION
        self.speed_squared[begin:end] = motion[:, 0]
        level = self.level[begin:end] = _LEVELS.searchsorted(motion[:, 0])
        self.noise[:, begin:end] = noise.variance.take(level, axis=1)
        error = coarse[:, ticks.POSE_PERIOD] * (mass / _MOTION_S) + mass * _INERTIA_ERROR
        doubt = np.einsum("sij,sij->si", regressors @ model.covariance, regressors)
        # Between slow poses the tool may also speed up and slow down unseen.
        unseen = (
            np.minimum(motion[:, 0], _BRISK_M_S**2) * (coarse[:, ticks.POSE_PERIOD] * _JERKY) ** 2
        )
        np.add(doubt, (motion[:, 1] + unseen) * error * error, out=self.doubt[:, begin:end])

    def stamp_ns(self, row: int) -> int:
        """When a row's tick ends."""
        return (row + self.offset) * TICK_NS

    def position(self, row: int) -> Floats:
        """Of the tool, in the base frame."""
        return self.rows[row, ticks.POSITION].copy()

    def rotation(self, row: int) -> Floats:
        """Of the tool, in the base frame."""
        return self.rows[row, ticks.POSE].reshape(3, 4)[:, :3]

    def velocity(self, row: int) -> Floats:
        """Of the tool, in the base frame, over the last REACH ticks."""
        return self.smooth[row, ticks.LINEAR_VELOCITY]

    def onset_ns(self, row: int, scale: int, force: Floats, weights: Floats) -> int:
        """When the push along `force` that is plain by `row` began."""
        direction = force / np.linalg.norm(force)
        past = slice(row + 1 - (_HISTORY - BLOCK - REACH), row + 1)
        window = self.rows[past.start - REACH : past.stop]
        half = HALF_WIDTHS[scale]
        # The reading itself is not smoothed, which would blur its onset; the prediction must be.
        expected = window[:, :REGRESSORS] @ (weights[:, :3] @ direction)
        kernel = _KERNELS[scale, 0, REACH + 2 - 2 * half : REACH + 1]
        expected = np.convolve(expected, kernel, "valid")[-(past.stop - past.start) :]
        push = self.rows[past, WRENCH][:, :3] @ direction - expected
        return self.stamp_ns(row) - round(find_onset(push) * TICK_NS)

    def _slide(self) -> None:
        kept = slice(self.end - _HISTORY, self.end)
        for array in (self.rows, self.smooth, self.level, self.speed_squared):
            array[:_HISTORY] = array[kept]
        for scaled in (self.residual, self.noise, self.doubt):
            scaled[:, :_HISTORY] = scaled[:, kept]
        self.offset += kept.start
        self.end = _HISTORY
