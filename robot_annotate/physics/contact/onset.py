"""Dates a change back to where it began."""

from __future__ import annotations

import numpy as np

from robot_annotate.core.samples import Floats

_RISES = np.array([0.5, 2.0, 5.0, 12.0, 30.0, 1000.0])
"""Ticks that a force may take to level off, from an impact to an endless ramp."""
_LEAST_BASELINE = 10
_FOOT = 0.35


def find_onset(values: Floats) -> float:
    """How many ticks before the end of `values`, which are means over a tick, their rise began.

    Fits `level + height * clip((t - onset) / rise, 0, 1)` by least squares. Only a little of the
    quiet before the rise is used, so that an older wobble cannot pull the onset back.
    """
    quiet = float(np.median(values[: len(values) // 2]))
    top = float(values[-4:].max())
    low = np.flatnonzero(values[:-1] < quiet + _FOOT * (top - quiet))
    risen = len(values) - 1 - int(low[-1]) if len(low) else len(values)
    count = min(3 * risen + 2 * _LEAST_BASELINE, len(values))
    values = values[-count:] - values[-count:].mean()
    ages = np.arange(0.5, count - _LEAST_BASELINE / 2, 0.25 if count < 40 else 1.0)
    since = ages[:, None] - np.arange(count - 0.5, 0, -1)
    shapes = np.clip((since + 0.25) / _RISES[:, None, None], 0.0, 1.0)
    shapes -= shapes.mean(axis=2, keepdims=True)
    fit = (shapes @ values) / np.sqrt(np.einsum("rat,rat->ra", shapes, shapes) + 1e-12)
    return float(ages[fit.max(axis=0).round(9).argmax()])
