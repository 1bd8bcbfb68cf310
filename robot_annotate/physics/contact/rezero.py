"""Tells a sensor that was just zeroed from a tool that was just hit."""

from __future__ import annotations

import math

import numpy as np

from robot_annotate.core.samples import Floats
from robot_annotate.physics.contact.trace import FINE, Trace
from robot_annotate.physics.ticks import WRENCH

_AS_FORCES = np.array([1.0, 1, 1, 10, 10, 10])


def before_zeroing(trace: Trace, row: int) -> Floats:
    """What the sensor read just before the ticks that `is_rezero` looks at."""
    reading: Floats = trace.rows[row - 8 : row - 4, WRENCH].mean(axis=0)
    return reading


def is_rezero(trace: Trace, row: int, force: Floats) -> bool | None:
    """Whether this residual comes of a leap to zero on every axis; None if too soon to say."""
    before = before_zeroing(trace, row) * _AS_FORCES
    since = trace.rows[row - 4 : row + 1, WRENCH] * _AS_FORCES
    size = float(np.linalg.norm(before))
    noise = math.sqrt(trace.noise[FINE, row] @ _AS_FORCES**2)
    if size < 3 * noise or -(force @ before[:3]) < 0.7 * (force @ force):
        return False
    if np.linalg.norm(trace.residual[FINE, row - 5, :3]) > 3 * noise:
        return False
    close = min(0.1 * size + 4 * noise, 0.6 * size)
    if (np.linalg.norm(since[-2:], axis=1) < close).all():
        return bool(np.linalg.norm(since[0] - before) < close)
    left = since[-3:] @ before / size
    aside = np.linalg.norm(since[-1] - left[-1] * before / size)
    fallen = left[0] - left[-1]
    abrupt = fallen > 3 * noise and abs(size - left[0]) < 2 * noise + 0.1 * fallen
    return None if abrupt and aside < 0.15 * fallen + 2 * noise else False
