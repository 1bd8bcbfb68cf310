"""How the tool moves, twenty times a second: from its pose, or roughly from the joints."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Sequence
from operator import mul, sub
from typing import NamedTuple

import numpy as np

from robot_annotate.core.samples import Samples
from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.signals.arm_signals import ArmSignals

CELL_NS = 50 * MILLISECOND
_BASELINE_NS = 125 * MILLISECOND
"""Velocities are taken over at least this, which averages out tremor and encoder steps."""
_LEVER_M = 0.35
"""Turns joint angles into about as many metres as the tool moves."""

Vector = Sequence[float]
UP: Vector = (0.0, 0.0, 1.0)
"""The direction against gravity in the base frame, unless the wrench shows another."""


class Thinner:
    """Keeps the first sample of each cell of stamps, so it never matters where steps are cut."""

    def __init__(self, cell_ns: int = CELL_NS) -> None:
        self._cell_ns = cell_ns
        self._cell = -1

    def take(self, samples: Samples) -> Iterable[tuple[int, int, list[float]]]:
        """The receive time, stamp and values of each sample that is kept."""
        stamps, received, values = samples
        if not len(stamps) or (last := stamps.item(-1) // self._cell_ns) <= self._cell:
            return ()
        first = max(self._cell + 1, stamps.item(0) // self._cell_ns)
        if first == last:
            self._cell, row = last, stamps.searchsorted(last * self._cell_ns)
            return ((received.item(row), stamps.item(row), values[row].tolist()),)
        cells = np.maximum(stamps // self._cell_ns, self._cell)
        rows = np.flatnonzero(cells != np.concatenate(((self._cell,), cells[:-1])))
        self._cell = last
        return zip(
            received[rows].tolist(), stamps[rows].tolist(), values[rows].tolist(), strict=True
        )


class Motion(NamedTuple):
    """The tool at one moment."""

    received_ns: int
    stamp_ns: int
    position: Vector
    """Metres in the base frame; without a pose, one scaled angle for each joint."""
    velocity: Vector
    speed: float
    spin: float
    """Radians a second."""
    rise: float | None
    """The upward part of the velocity; None without a pose."""
    lag_ns: int
    """How much older than the stamp the velocities are."""


class MotionTracker:
    """Follows the pose, and the joints until there is one."""

    def __init__(self) -> None:
        self._poses, self._joints = Thinner(), Thinner()
        self._recent: deque[tuple[int, Vector, Vector]] = deque()
        self._posed = False
        self.up = UP

    def update(self, signals: ArmSignals) -> list[Motion]:
        """The moments that these signals complete, by receive time."""
        motions: list[Motion] = []
        if not self._posed:
            posed_ns = signals.pose.received_ns.item(0) if signals.pose.size else signals.until_ns
            for received_ns, stamp_ns, joints in self._joints.take(signals.joints):
                if received_ns < posed_ns:
                    self._add(motions, received_ns, stamp_ns, self._unwrapped(joints[::3]), ())
            if signals.pose.size:
                self._posed = True
                self._recent.clear()
        for received_ns, stamp_ns, pose in self._poses.take(signals.pose):
            position = pose[3::4]
            del pose[3::4]
            self._add(motions, received_ns, stamp_ns, position, pose)
        return motions

    def _unwrapped(self, angles: Vector) -> Vector:
        """Scaled angles that do not jump at ±π, nor when a joint is missing."""
        if self._recent and len(self._recent[-1][1]) != len(angles):
            self._recent.clear()
        before = self._recent[-1][1] if self._recent else [math.nan] * len(angles)
        turn = math.tau * _LEVER_M
        unwrapped = []
        for angle, old in zip(angles, before, strict=True):
            if not math.isfinite(angle):
                unwrapped.append(old)
            elif math.isnan(old):
                unwrapped.append(angle * _LEVER_M)
            else:
                unwrapped.append(old + math.remainder(angle * _LEVER_M - old, turn))
        return unwrapped

    def _add(
        self, motions: list[Motion], received_ns: int, stamp_ns: int, position: Vector, axes: Vector
    ) -> None:
        recent = self._recent
        recent.append((stamp_ns, position, axes))
        while len(recent) > 2 and stamp_ns - recent[1][0] >= _BASELINE_NS:
            recent.popleft()
        then_ns, there, turned = recent[0]
        if stamp_ns - then_ns < _BASELINE_NS:
            return
        seconds = (stamp_ns - then_ns) / SECOND
        velocity = [(new - old) / seconds for new, old in zip(position, there, strict=True)]
        if not axes:
            velocity = [0.0 if math.isnan(part) else part for part in velocity]
            position = [0.0 if math.isnan(part) else part for part in position]
        # Two rotation matrices that are a small angle apart differ by √2 times that angle.
        spin = math.dist(axes, turned) / math.sqrt(2) / seconds
        rise = sum(map(mul, velocity, self.up)) if axes else None
        lag_ns = (stamp_ns - then_ns) // 2
        motions.append(
            Motion(
                received_ns, stamp_ns, position, velocity, math.hypot(*velocity), spin, rise, lag_ns
            )
        )


def cosine(a: Vector, b: Vector) -> float:
    """Of the angle between two vectors; 0 if either is zero."""
    lengths = math.hypot(*a) * math.hypot(*b)
    return sum(map(mul, a, b)) / lengths if lengths else 0.0


def towards(start: Vector, end: Vector) -> Vector:
    """The vector from one position to another."""
    return list(map(sub, end, start))
