"""Estimates how late one stream's stamps are, against another that sees the same motion."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter1d

from robot_annotate.core.samples import Floats

_STEP_S = 0.005
_LAGS = np.arange(-60, 61)
"""In steps: 0.3 s either way."""
_SHORTEST_S = 2.0
_LEAST_CORRELATION = 0.6
_LEAST_CONTRAST = 1.5
"""How much worse the fit must be 0.1 s away from its best."""


def camera_lag(times: Floats, changes: Floats, pose_times: Floats, poses: Floats) -> float | None:
    """Seconds by which a camera's stamps are late; None if there was too little motion to tell.

    `changes` says how much each image differs from the one before. That is fitted, at each
    lag, by how far each coordinate of the arm moved between the same two instants.
    """
    inside = (times > pose_times[0] + 0.31) & (times < pose_times[-1] - 0.31)
    times, changes = times[inside], changes[inside][1:]
    if len(times) < 3 * poses.shape[1] + 10 or times[-1] - times[0] < _SHORTEST_S:
        return None

    def misfit(lag: int) -> float:
        moved = np.abs(np.diff(_sampled(times - lag * _STEP_S, pose_times, poses), axis=0))
        # A picture's change saturates once things move by more than their texture.
        far = np.linalg.norm(moved, axis=1, keepdims=True)
        return _unexplained(np.hstack((moved, far, np.sqrt(far))), changes[:, None])

    return _best(misfit, 1 - _LEAST_CORRELATION, contrast=1.1)


def wrench_lag(times: Floats, forces: Floats, pose_times: Floats, poses: Floats) -> float | None:
    """The same for a wrist sensor, whose force follows the tool's tilt and acceleration.

    `poses` has the top three rows of each 4x4 matrix.
    """
    grid = np.arange(max(times[0], pose_times[0]), min(times[-1], pose_times[-1]), _STEP_S)
    margin = len(_LAGS)
    if (len(grid) - 2 * margin) * _STEP_S < _SHORTEST_S:
        return None
    force = gaussian_filter1d(_sampled(grid, times, forces), 6, axis=0)[margin:-margin:4]
    pose = gaussian_filter1d(_sampled(grid, pose_times, poses), 6, axis=0).reshape(-1, 3, 4)
    acceleration = np.gradient(np.gradient(pose[:, :, 3], _STEP_S, axis=0), _STEP_S, axis=0)
    loads = np.hstack((pose[:, 2, :3], np.einsum("nij,ni->nj", pose[:, :, :3], acceleration)))
    # Differences, so that a contact or a payload spoils only its first and last moments.
    loads, force = loads[8:] - loads[:-8], force[2:] - force[:-2]
    rows = margin + 4 * np.arange(len(force))
    return _best(lambda lag: _unexplained(loads[rows - lag], force), 0.5, _LEAST_CONTRAST)


def _sampled(at: Floats, times: Floats, values: Floats) -> Floats:
    return np.column_stack([np.interp(at, times, column) for column in values.T])


def _unexplained(causes: Floats, effects: Floats) -> float:
    """The share of the effects' scatter that a linear fit leaves, with outliers played down."""
    design = np.column_stack((causes, np.ones(len(causes))))
    weights = np.ones((len(design), 1))
    spread = np.linalg.norm(effects - np.median(effects, axis=0), axis=1)
    for _ in range(4):
        fit = np.linalg.lstsq(design * weights, effects * weights, rcond=None)[0]
        errors = np.linalg.norm(effects - design @ fit, axis=1)
        weights = 1 / np.hypot(1, errors / (2 * np.median(errors) + 1e-9))[:, None]
    ceiling = np.percentile(spread, 90)
    return float(
        (np.minimum(errors, ceiling).mean() / (np.minimum(spread, ceiling).mean() + 1e-9)) ** 2
    )


def _best(misfit: Callable[[int], float], worst: float, contrast: float) -> float | None:
    curve = np.array([misfit(lag) for lag in _LAGS.tolist()])
    best = int(curve.argmin())
    away = curve[np.abs(_LAGS - _LAGS[best]) >= 20].min()
    if curve[best] > worst or away <= contrast * curve[best] or best in (0, len(curve) - 1):
        return None
    return float(_LAGS[best] * _STEP_S)
