"""A dataset's statistics as LeRobot wants them, in memory that does not grow with it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from robot_annotate.core.frames import Floats

QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_BINS = 5000
Stats = dict[str, Any]


def exact(values: Floats) -> Stats:
    """The statistics of one episode's column, which has the shape (frames, width)."""
    found = {
        "min": values.min(0),
        "max": values.max(0),
        "mean": values.mean(0),
        "std": values.std(0),
    }
    found.update(zip(QUANTILES, np.quantile(values, list(QUANTILES.values()), axis=0), strict=True))
    return {name: value.tolist() for name, value in found.items()} | {"count": [len(values)]}


def of_pixels(histogram: Floats, frames: int) -> Stats:
    """The statistics of a (3, 256) histogram. Each has the shape (3, 1, 1), from 0 to 1."""
    levels, shares = np.arange(256) / 255, histogram / histogram.sum(axis=1, keepdims=True)
    mean, below = shares @ levels, shares.cumsum(axis=1)
    found = {
        "min": levels[(shares > 0).argmax(axis=1)],
        "max": levels[255 - (shares[:, ::-1] > 0).argmax(axis=1)],
        "mean": mean,
        "std": np.sqrt(np.maximum(shares @ levels**2 - mean**2, 0)),
        **{name: levels[(below >= q).argmax(axis=1)] for name, q in QUANTILES.items()},
    }
    return {name: value.reshape(3, 1, 1).tolist() for name, value in found.items()} | {
        "count": [frames]
    }


def overall(episodes: Callable[[], Iterable[Mapping[str, Floats]]]) -> dict[str, Stats]:
    """The statistics of every column, in two passes. Quantiles are within 0.02% of the range."""
    totals: dict[str, Any] = {}
    for columns in episodes():
        for key, values in columns.items():
            low, high, total, count = totals.get(key, (np.inf, -np.inf, 0, 0))
            low, high = np.minimum(low, values.min(axis=0)), np.maximum(high, values.max(axis=0))
            totals[key] = low, high, total + values.sum(axis=0), count + len(values)
    squares = {key: np.zeros(len(low)) for key, (low, *_) in totals.items()}
    counts = {key: np.zeros((len(low), _BINS + 1), np.int64) for key, (low, *_) in totals.items()}
    for columns in episodes():
        for key, values in columns.items():
            low, high, total, count = totals[key]
            squares[key] += ((values - total / count) ** 2).sum(axis=0)
            bins = ((values - low) / np.maximum(high - low, 1e-12) * _BINS).round().astype(np.int64)
            np.add.at(counts[key], (np.arange(len(low)), bins), 1)
    stats = {}
    for key, (low, high, total, count) in totals.items():
        found = {
            "min": low,
            "max": high,
            "mean": total / count,
            "std": np.sqrt(squares[key] / count),
        }
        for name, share in QUANTILES.items():
            place = (counts[key].cumsum(axis=1) >= share * count).argmax(axis=1)
            found[name] = low + (high - low) * place / _BINS
        stats[key] = {name: value.tolist() for name, value in found.items()} | {"count": [count]}
    return stats
