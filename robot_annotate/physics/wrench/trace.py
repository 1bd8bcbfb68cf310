"""The last seconds of the wrench, with what the model leaves unexplained."""

from __future__ import annotations

import numpy as np

from robot_annotate.core.samples import Floats
from robot_annotate.physics.wrench import ticks
from robot_annotate.physics.wrench.model import WrenchModel
from robot_annotate.physics.wrench.noise import LEVEL_SPEEDS
from robot_annotate.physics.wrench.ticks import FORCE, REGRESSORS, TICK_NS, WRENCH, Ticks

BLOCK = 20
"""Ticks from one model update to the next."""
BLOCK_NS = BLOCK * TICK_NS
HALF_WIDTHS = (2, 4, 8)
"""Of the triangular smoothing kernels, in ticks."""
FINE, MEDIUM, COARSE = range(3)
REACH = 2 * HALF_WIDTHS[COARSE] - 2
"""How many earlier ticks the widest kernel takes in."""
HISTORY = 400
"""How many ticks before the newest can always be read."""
_CAPACITY = 1200
_SMOOTHED = ticks.POSE_PERIOD + 1
"""The columns before this are smoothed."""
_TURN_RADIUS_M = 0.15
"""Turning counts as the speed that it gives a point this far out."""
_SPEED_AHEAD_S = 0.05
"""Acceleration counts as the speed that it gains in this time."""
_INERTIA_ERROR = 0.05
"""The share of an inertial force that the model gets wrong even with a fast pose."""
_MOTION_S = 0.1
"""A pose this slow says next to nothing about an arm's acceleration."""
_UNSEEN_JERK = 25.0
"""Unseen acceleration (m/s^2) for each m/s of speed and each second between poses."""
_UNSEEN_SPEED_M_S = 0.03
"""Faster motion than this hides no more acceleration."""
_DEAD_BAND_N = 0.5
"""A reading of exactly zero is missing, unless the model expects less than this."""


def _kernels() -> Floats:
    """Shape (scales, BLOCK, REACH + BLOCK): row i smooths the ticks up to REACH + i."""
    age = REACH + np.arange(BLOCK)[:, None] - np.arange(REACH + BLOCK)
    return np.array([np.maximum(h - np.abs(age + 1 - h), 0) / h**2 for h in HALF_WIDTHS])


def _motion_weights() -> Floats:
    """Turns a tick's squared columns into its squared speed and squared acceleration."""
    weights = np.zeros((_SMOOTHED, 2))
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
        self.smooth = np.zeros((scales, _CAPACITY, _SMOOTHED))
        self.residual = np.zeros((scales, _CAPACITY, 6))
        self.model_variance = np.zeros((scales, _CAPACITY))
        """The variance (N^2) of each force's residual that the model's errors cause."""
        self.motion_variance = np.zeros(_CAPACITY)
        """The part of it that comes from not knowing the acceleration."""
        self.level = np.zeros(_CAPACITY, np.int64)
        """The level of motion; see `NoiseModel`."""
        self.speed_squared = np.zeros(_CAPACITY)
        self.end = HISTORY
        """The row after the newest."""
        self._assessed = HISTORY
        """The row after the newest whose motion and variances have been worked out."""
        self.offset = 0
        """A row's tick number, less the row."""
        self.has_pose = False
        self.missing_ns = 0
        """The stamp of the last tick whose reading was missing."""

    def restart(self, run: Ticks) -> None:
        """Begin again, as if the first of these ticks had always been."""
        self.end, self.offset, self.has_pose = HISTORY, run.first - HISTORY, run.has_pose
        self._assessed = HISTORY
        self.rows[:HISTORY] = run.rows[0]
        self.smooth[:, :HISTORY] = run.rows[0, :_SMOOTHED]
        self.residual[:, :HISTORY] = 0.0

    def extend(self, rows: Floats, model: WrenchModel) -> slice:
        """Add up to BLOCK ticks and explain them with this model. Returns their rows."""
        count = len(rows)
        if self.end + BLOCK > _CAPACITY and self._assessed == self.end:
            self._slide()
        new = slice(self.end, self.end + count)
        self.end = new.stop
        self.rows[new] = rows
        if not rows[:, FORCE.start].all():
            self._fill_missing(new, model)
        window = self.rows[new.start - REACH : new.stop, :_SMOOTHED]
        smooth = self.smooth[:, new] = _KERNELS[:, :count, : REACH + count] @ window
        predicted = smooth[:, :, :REGRESSORS] @ model.weights
        np.subtract(smooth[:, :, WRENCH], predicted, out=self.residual[:, new])
        return new

    def assess(self, model: WrenchModel, mass: float) -> None:
        """Work out the level of motion and the variances of the ticks added since the last call.

        Quiet ticks do not need them until their block ends, and all at once costs less.
        """
        new, self._assessed = slice(self._assessed, self.end), self.end
        if new.start == new.stop:
            return
        regressors, coarse = self.smooth[:, new, :REGRESSORS], self.smooth[COARSE, new]
        speed, acceleration = ((coarse * coarse) @ _MOTION).T
        self.speed_squared[new] = speed
        self.level[new] = _LEVELS.searchsorted(speed)
        period = coarse[:, ticks.POSE_PERIOD]
        error = period * (mass / _MOTION_S) + mass * _INERTIA_ERROR
        # Between slow poses the tool may also speed up and slow down unseen.
        unseen = np.minimum(speed, _UNSEEN_SPEED_M_S**2) * (period * _UNSEEN_JERK) ** 2
        motion = self.motion_variance[new] = (acceleration + unseen) * error * error
        variance = ((regressors @ model.covariance) * regressors).sum(axis=2)
        np.add(variance, motion, out=self.model_variance[:, new])

    def stamp_ns(self, row: int) -> int:
        """When a row's tick ends."""
        return (row + self.offset) * TICK_NS

    def row_at(self, stamp_ns: int, newest: int) -> int:
        """The row at this stamp, or the nearest that is within reach of the row `newest`."""
        return min(max(stamp_ns // TICK_NS - self.offset, newest - HISTORY + BLOCK), newest)

    def position(self, row: int) -> Floats:
        """Of the tool, in the base frame."""
        return self.rows[row, ticks.POSITION].copy()

    def rotation(self, row: int) -> Floats:
        """Of the tool, in the base frame."""
        return self.rows[row, ticks.AXES].reshape(3, 3)

    def velocity(self, row: int) -> Floats:
        """Of the tool, in the base frame, over the last REACH ticks."""
        return self.smooth[COARSE, row, ticks.LINEAR_VELOCITY]

    def unexplained(self, rows: slice, model: WrenchModel, scale: int) -> Floats:
        """The force less this model's prediction.

        Only the prediction is smoothed, since smoothing the reading would blur its edges.
        """
        predicted = self.smooth[scale, rows, :REGRESSORS] @ model.weights[:, :3]
        force: Floats = self.rows[rows, FORCE] - predicted
        return force

    def mean_residual(self, rows: slice, model: WrenchModel) -> Floats:
        """The mean wrench of these rows that this model leaves unexplained."""
        mean = self.smooth[MEDIUM, rows].mean(axis=0)
        residual: Floats = mean[WRENCH] - mean[:REGRESSORS] @ model.weights
        return residual

    def _fill_missing(self, new: slice, model: WrenchModel) -> None:
        """An estimate from joint torques reads zero near a singularity: use the prediction."""
        rows = self.rows[new]
        predicted = rows[:, :REGRESSORS] @ model.weights
        missing = ~rows[:, WRENCH].any(axis=1) & (np.abs(predicted).max(axis=1) > _DEAD_BAND_N)
        if missing.any():
            rows[missing, WRENCH] = predicted[missing]
            self.missing_ns = self.stamp_ns(new.start + int(np.flatnonzero(missing)[-1]))

    def _slide(self) -> None:
        kept = slice(self.end - HISTORY, self.end)
        for array in (self.rows, self.level, self.speed_squared, self.motion_variance):
            array[:HISTORY] = array[kept]
        for scaled in (self.smooth, self.residual, self.model_variance):
            scaled[:, :HISTORY] = scaled[:, kept]
        self.offset += kept.start
        self.end = self._assessed = HISTORY
