"""Fits the wrench model to a whole take, using the free motion on both sides of each contact.

The readings are `regressors @ weights + bias + noise`, where the bias is a random walk. `noise`
is each row's variance, infinite where the tool is not free, and `drift` is the variance that the
bias gains before each row. Both fits take time and memory in proportion to the rows.
"""

from __future__ import annotations

import numpy as np

from robot_annotate.core.samples import Floats

_UNKNOWN = 1e6
"""The variance (N^2) of the bias before the first row."""


def fit_weights(
    regressors: Floats, wrench: Floats, noise: Floats, drift: Floats, prior: Floats
) -> Floats:
    """The most probable weights, whose prior has zero mean and this covariance.

    Filtering the bias out of every column leaves errors that are independent, so least squares
    on the filter's innovations is exact.
    """
    free = np.isfinite(noise)
    columns = np.concatenate((regressors[free], wrench[free]), axis=1, dtype=np.float64)
    if len(columns) < 2:
        return np.zeros((regressors.shape[1], 6))
    drift = np.diff(drift.cumsum()[free], prepend=0.0)
    levels, predicted, _ = _filter(columns, noise[free], drift)
    innovations = columns[1:]
    innovations -= levels[:-1]
    innovations /= np.sqrt(predicted + noise[free])[1:, None]
    moments = innovations.T @ innovations
    information = prior @ moments[:-6, :-6] + np.eye(len(prior))
    weights: Floats = np.linalg.solve(information, prior @ moments[:-6, -6:])
    return weights


def smooth_bias(residual: Floats, noise: Floats, drift: Floats) -> Floats:
    """The most probable bias at every row: a Rauch-Tung-Striebel smoother."""
    levels, predicted, corrected = _filter(residual, noise, drift)
    gains = (corrected[:-1] / predicted[1:]).tolist()
    later = levels[-1]
    for level, gain in zip(levels[-2::-1], reversed(gains), strict=True):
        level += gain * (later - level)
        later = level
    return levels


def _filter(columns: Floats, noise: Floats, drift: Floats) -> tuple[Floats, Floats, Floats]:
    """Each column's level after each row, and the level's variance before and after that row."""
    levels = np.empty(columns.shape)
    level, variance = np.zeros(columns.shape[1]), _UNKNOWN
    predicted, corrected = [], []
    for row, (own, gained) in enumerate(zip(noise.tolist(), drift.tolist(), strict=True)):
        variance += gained
        predicted.append(variance)
        if gain := variance / (variance + own):
            level += gain * (columns[row] - level)
            variance *= 1 - gain
        corrected.append(variance)
        levels[row] = level
    return levels, np.array(predicted), np.array(corrected)
