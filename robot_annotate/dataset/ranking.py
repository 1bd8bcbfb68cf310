"""Orders episodes for review."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from robot_annotate.core.frames import Floats
from robot_annotate.dataset.summary import FEATURES, Summary

_MOST_DIVERSE = 1000
"""Only this many are chosen for their diversity; the rest follow by name."""
_LEAST_SPREAD = np.array([0.5, 1.0, 0.02, 0.02, 0.5])
"""For each of `FEATURES`, so that a tiny difference among near-equal episodes is not unusual."""
_MAD_TO_SIGMA = 1.4826


def ranked(found: Sequence[Summary], rank: str, limit: int) -> list[tuple[Summary, str]]:
    """The first `limit` episodes by some ranking, each with the reason for its place."""
    if rank == "diverse":
        return [(found[row], "unlike those above") for row in _farthest_first(found, limit)]
    if rank == "unusual":
        deviations = _deviations(found)
        scored = [
            (abs(row[at]), f"{FEATURES[at]} {s.features[at]:.3g} is {row[at]:+.1f} deviations off")
            for s, row, at in zip(
                found, deviations.tolist(), np.abs(deviations).argmax(axis=1), strict=True
            )
        ]
    elif rank == "uncertain":
        scored = [(1 - s.confidence, f"lowest confidence {s.confidence:.2f}") for s in found]
    else:
        scored = [
            (1 + s.mismatch, f"marked {s.outcome}, but the events say {s.proposed}")
            if s.outcome and s.proposed and s.outcome != s.proposed
            else (s.mismatch, f"{s.mismatch:.0%} of the actions differ from the primitives")
            for s in found
        ]
    order = sorted(range(len(found)), key=lambda row: -scored[row][0])
    return [(found[row], scored[row][1]) for row in order[:limit]]


def _deviations(found: Sequence[Summary]) -> Floats:
    """Each feature's distance from its task's median, in robust deviations."""
    features = np.array([summary.features for summary in found])
    _, tasks = np.unique([summary.task for summary in found], return_inverse=True)
    for task in range(tasks.max() + 1):
        rows = tasks == task
        apart = features[rows] - np.median(features[rows], axis=0)
        features[rows] = apart / np.maximum(
            _MAD_TO_SIGMA * np.median(np.abs(apart), axis=0), _LEAST_SPREAD
        )
    return features


def _farthest_first(found: Sequence[Summary], limit: int) -> list[int]:
    """Farthest-point sampling, from the most typical episode, over features and shared traits."""
    traits = [(s.task, s.outcome, *(f"{k}={v}" for k, v in s.context.items())) for s in found]
    members: dict[str, list[int]] = {}
    for row, own in enumerate(traits):
        for trait in set(own):
            members.setdefault(trait, []).append(row)
    sharers = {trait: np.array(rows) for trait, rows in members.items()}
    numbers = np.tanh(_deviations(found) / 3)
    distance, order = np.full(len(found), np.inf), [int(np.abs(numbers).sum(axis=1).argmin())]
    while len(order) < min(limit, len(found), _MOST_DIVERSE):
        last = set(traits[order[-1]])
        apart = np.abs(numbers - numbers[order[-1]]).sum(axis=1) + len(last)
        for trait in last:
            apart[sharers[trait]] -= 1
        distance = np.minimum(distance, apart)
        distance[order[-1]] = -1
        order.append(int(distance.argmax()))
    return [*order, *sorted(set(range(len(found))).difference(order))][:limit]
