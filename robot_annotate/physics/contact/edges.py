"""Dates a rise of force back to where it began, and a fall on to where it ended."""

from __future__ import annotations

import numpy as np

from robot_annotate.core.samples import Floats

_RISES = np.array([0.5, 2.0, 5.0, 12.0, 30.0, 1000.0])
"""Ticks that a force may take to level off, from an impact to an endless ramp."""
_LEAST_QUIET = 10
_MOST_FITTED = 80
"""A longer stretch is averaged down to about this many values."""
_FOOT = 0.35
PAST_EDGE = 3
"""How many ticks of plain force the fits want to see."""


def rise_age(push: Floats) -> float:
    """How many ticks before the end of `push`, which holds means over a tick, its rise began.

    Fits `level + height * clip((t - onset) / rise, 0, 1)` by least squares. Only a little of the
    quiet before the rise is used, so that an older wobble cannot pull the onset back.
    """
    if len(push) <= PAST_EDGE:
        return len(push) / 2
    top = float(push[-4:].mean() + push[-4:].max()) / 2
    recent = np.convolve(push, np.ones(5) / 5)[4 : len(push)]
    low = np.flatnonzero(recent < _FOOT * top)
    risen = max(len(recent) - int(low[-1]) - 1, 1) if len(low) else len(push)
    count = min(3 * risen + 2 * _LEAST_QUIET, len(push))
    step = -(-count // _MOST_FITTED)
    count //= step
    values = push[-count * step :].reshape(count, step).mean(axis=1)
    ages = np.arange(0.5, count - 1, 0.25 if count < 40 else 1.0)
    since = ages[:, None] - np.arange(count - 0.5, 0, -1)
    shapes = np.clip((since + 0.25) / _RISES[:, None, None], 0.0, 1.0)
    shapes -= shapes.mean(axis=2, keepdims=True)
    fit = (shapes @ values) / np.sqrt(np.einsum("rat,rat->ra", shapes, shapes) + 1e-12)
    return float(ages[fit.max(axis=0).round(9).argmax()]) * step


def fall_end(force: Floats, height: float) -> int | None:
    """The index at which `force`, shape (n, 3), has made its last fall from over `height` to zero.

    None if it is never that large.
    """
    if len(force) <= PAST_EDGE:
        return None
    smooth = (force[:-2] + force[1:-1] + force[2:]) / 3
    over = np.flatnonzero((smooth * smooth).sum(axis=1) > height**2)
    if not len(over):
        return None
    first = max(int(over[-1]) - PAST_EDGE, 0)
    direction = smooth[first] / np.linalg.norm(smooth[first])
    return first + round(rise_age((force[first:] @ direction)[::-1])) - 1


def step_index(values: Floats, middle: float) -> int:
    """The index at which `values` most likely stepped from under `middle` to over it."""
    return int(np.concatenate(([0.0], (values - middle).cumsum())).round(6).argmin())
