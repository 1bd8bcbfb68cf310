"""Gives labels track ids, and fills in a track between its keyframes."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from operator import attrgetter

import numpy as np
from msgspec.structs import replace

from robot_annotate.core.geometry import interpolated
from robot_annotate.core.labels import Label
from robot_annotate.core.time import SECOND
from robot_annotate.spatial.shapes import bounds

_STAMP = attrgetter("stamp_ns")
_FORGOTTEN_NS = SECOND
_FARTHEST_SIZES = 1.5
"""A label continues a track if it is within this many of its own sizes of the last one."""


def extent(label: Label) -> tuple[list[float], float]:
    """A label's centre and its size, in pixels or metres."""
    if label.shape in ("cuboid", "pose"):
        return label.values[:3], max(label.values[7:], default=0.05)
    left, top, right, bottom = bounds(label.shape, label.values) or (0, 0, 0, 0)
    return [(left + right) / 2, (top + bottom) / 2], max(right - left, bottom - top, 1.0)


class Tracker:
    """Matches each frame's labels to those of the same class just before, by distance."""

    def __init__(self, prefix: str) -> None:
        self._names = (f"{prefix}{number}" for number in count(1))
        self._last: dict[str, tuple[Label, list[float], float]] = {}

    def follow(self, labels: Sequence[Label]) -> list[Label]:
        """One frame's labels, each with a track; those that came with one keep it."""
        from scipy.optimize import linear_sum_assignment  # half a second to import

        new = [(label, *extent(label)) for label in labels if not label.track]
        now_ns = labels[0].stamp_ns if labels else 0
        old = [seen for seen in self._last.values() if now_ns - seen[0].stamp_ns < _FORGOTTEN_NS]
        cost = np.full((len(new), len(old)), 1e3)
        for row, (label, centre, size) in enumerate(new):
            for column, (other, there, _) in enumerate(old):
                if other.category == label.category:
                    cost[row, column] = min(math.dist(centre, there) / max(size, 1e-6), 1e3)
        pairs = zip(*linear_sum_assignment(cost), strict=True)
        tracks = {
            row: old[column][0].track
            for row, column in pairs
            if cost[row, column] < _FARTHEST_SIZES
        }
        tracked = [label for label in labels if label.track]
        for row, (label, centre, size) in enumerate(new):
            tracked.append(replace(label, track=tracks.get(row) or next(self._names)))
            self._last[tracked[-1].track] = tracked[-1], centre, size
        self._last = {
            track: seen
            for track, seen in self._last.items()
            if now_ns - seen[0].stamp_ns < _FORGOTTEN_NS or not labels
        }
        return tracked


Keyframes = list[list[Label]]
"""The keyframes of each track, in time order."""


def keyframes_of(labels: Iterable[Label]) -> Keyframes:
    """The keyframes of the tracks whose shapes can be interpolated."""
    tracks: dict[tuple[str, str, str, str], list[Label]] = {}
    for label in sorted((label for label in labels if label.keyframe), key=_STAMP):
        if label.track and label.shape not in ("mask", "points"):
            key = label.track, label.topic, label.shape, label.frame_id
            tracks.setdefault(key, []).append(label)
    return list(tracks.values())


def between_keyframes(keyframes: Keyframes, stamp_ns: int) -> Iterator[Label]:
    """For each track with a keyframe on either side of this stamp, a label in between."""
    for keys in keyframes:
        index = bisect_right(keys, stamp_ns, key=_STAMP)
        if not 0 < index < len(keys) or keys[index - 1].stamp_ns == stamp_ns:
            continue
        before, after = keys[index - 1], keys[index]
        share = (stamp_ns - before.stamp_ns) / (after.stamp_ns - before.stamp_ns)
        first = values = np.array(before.values)
        if len(after.values) == len(first):
            second = np.array(after.values)
            values = first + (second - first) * share
            if before.shape in ("cuboid", "pose"):
                values[:7] = interpolated(first[:7], second[:7], np.array([share]))
                values[3:7] /= np.linalg.norm(values[3:7])
            elif before.shape == "keypoints":
                values[2::3] = np.minimum(first[2::3], second[2::3])
        yield replace(
            before,
            stamp_ns=stamp_ns,
            values=values.tolist(),
            keyframe=False,
            attributes=before.attributes | {"interpolated": "yes"},
            id=f"{before.id}@{stamp_ns}",
        )
