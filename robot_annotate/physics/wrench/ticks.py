"""Puts the wrench and the tool's motion on one grid of stamps, whatever their rates."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from robot_annotate.core.samples import NO_SAMPLES, Floats, Mask, Samples, Times
from robot_annotate.core.time import MILLISECOND, NEVER, SECOND
from robot_annotate.signals.arm_signals import ArmSignals

TICK_NS = 5 * MILLISECOND
TICK_S = TICK_NS / SECOND
MAX_GAP_NS = 300 * MILLISECOND
"""Nothing is interpolated across more than this, and no pose is waited for longer."""

# The columns of a tick. The wrench is linear in those up to REGRESSORS; see `WrenchModel`.
BIAS = 0
AXES = slice(1, 10)
"""The base's x, y and z axes in the tool frame. Gravity is some fixed mixture of them."""
AXES_RATE = slice(10, 19)
ACCELERATION = slice(19, 22)
"""Of the tool's origin, in the tool frame."""
JERK = slice(22, 25)
SPIN = slice(25, 34)
"""R^T R'': angular and centripetal acceleration together."""
REGRESSORS = 34
WRENCH = slice(34, 40)
FORCE = slice(34, 37)
VELOCITY = slice(40, 52)
"""The derivative of POSE."""
POSE_PERIOD = 52
POSE = slice(53, 65)
COLUMNS = 65
POSITION = slice(56, 65, 4)
LINEAR_VELOCITY = slice(43, 52, 4)

_ROTATION = np.array([0, 1, 2, 4, 5, 6, 8, 9, 10])
_AXES_SOURCES = np.concatenate((POSE.start + _ROTATION, VELOCITY.start + _ROTATION))
_LEAP_N = 0.75
"""A sample that differs from the last by more than this is believed once another agrees."""
_MOST_KNOTS = 400


class Ticks(NamedTuple):
    """Consecutive ticks, all with a pose or all without. Tick k ends at `k * TICK_NS`."""

    first: int
    rows: Floats
    decided_ns: Times
    """Stamp of the newest sample that each needed."""
    received_ns: Times
    has_pose: bool
    restart: bool
    """Whether they do not continue the ticks before: after a gap, or as the pose comes or goes."""


class Ticker:
    """Averages the wrench over each tick, and interpolates the pose and its derivatives.

    A tick waits for the pose that follows it, so that its values depend on stamps alone. If none
    comes in time the tick goes on without, keeping the last orientation.
    """

    def __init__(self) -> None:
        self._wrench = NO_SAMPLES
        self._knots = NO_SAMPLES
        self._last_tick: int | None = None
        self._last_received_ns = 0
        self._last_row = np.zeros(COLUMNS)
        self._had_pose: bool | None = None
        self._last_two: Floats | None = None

    def update(self, signals: ArmSignals) -> Iterator[Ticks]:
        """The ticks that these signals complete."""
        if len(signals.pose.stamp_ns):
            self._add_poses(signals.pose)
        if len(signals.wrench.stamp_ns):
            self._wrench = _joined(self._wrench, self._without_spikes(signals.wrench))
        while len(stamps := self._wrench.stamp_ns):
            if self._last_tick is None or stamps[0] - self._last_tick * TICK_NS > MAX_GAP_NS:
                self._last_tick, self._had_pose = int(stamps[0]) // TICK_NS, None
            unbroken = len(stamps)
            if stamps[-1] - stamps[0] > MAX_GAP_NS:
                gaps = np.flatnonzero(stamps[1:] - stamps[:-1] > MAX_GAP_NS)
                unbroken = int(gaps[0]) + 1 if len(gaps) else unbroken
            last = int(stamps[unbroken - 1]) // TICK_NS
            if last > self._last_tick:
                yield from self._advance(self._last_tick + 1, last, signals.until_ns)
            if unbroken == len(stamps) or self._last_tick < last:
                break
            self._wrench = self._wrench.select(slice(unbroken - len(stamps), None))
        self._forget_poses(signals.until_ns)

    def _without_spikes(self, wrench: Samples) -> Samples:
        """Replace each value that leaps by the median of itself and the two before it."""
        before = wrench.values[[0, 0]] if self._last_two is None else self._last_two
        values = np.concatenate((before, wrench.values))
        self._last_two = values[-2:]
        leaps = np.abs(values[2:] - values[1:-1]) > _LEAP_N
        if not leaps.any():
            return wrench
        low, high = np.minimum(values[:-2], values[1:-1]), np.maximum(values[:-2], values[1:-1])
        median = np.minimum(np.maximum(values[2:], low), high)
        return wrench._replace(values=np.where(leaps, median, values[2:]))

    def _add_poses(self, poses: Samples) -> None:
        held = self._knots
        before = held.stamp_ns[-1:] if len(held.stamp_ns) else poses.stamp_ns[:1] - SECOND
        stamps = np.concatenate((before, poses.stamp_ns))
        periods = stamps[1:] - stamps[:-1]
        # Differences over less than a tick would be mostly noise: keep one pose a tick.
        cells = stamps // TICK_NS
        keep = cells[1:] != cells[:-1]
        if not keep.all():
            poses = poses.select(keep)
            if not poses.size:
                return
            periods = poses.stamp_ns - np.concatenate((before, poses.stamp_ns[:-1]))
        last = held.values[-1:, 13:] if len(held.stamp_ns) else poses.values[:1]
        seconds = periods[:, None] / SECOND
        velocity = (poses.values - np.concatenate((last, poses.values[:-1]))) / seconds
        knots = np.concatenate((velocity, seconds, poses.values), axis=1)
        self._knots = _joined(held, Samples(poses.stamp_ns, poses.received_ns, knots))

    def _forget_poses(self, until_ns: int) -> None:
        if len(self._knots.stamp_ns) > _MOST_KNOTS:
            old = int(self._knots.received_ns.searchsorted(until_ns - SECOND))
            self._knots = self._knots.select(slice(max(old - 2, 0), None))

    def _advance(self, first: int, last: int, until_ns: int) -> Iterator[Ticks]:
        stamps, received, values = self._wrench
        times = np.arange(first * TICK_NS, last * TICK_NS + 1, TICK_NS)
        closing = stamps.searchsorted(times)
        ready, knot, has_pose = self._await_poses(times, received[closing])
        count = int(ready.searchsorted(until_ns))
        if not count:
            return
        times, closing, ready = times[:count], closing[:count], ready[:count]
        # Each sample stands for the time since the one before it.
        edges = np.concatenate((times[:1] - TICK_NS, stamps[: closing[-1] + 1]))
        area = (values[: len(edges) - 1] * (edges[1:] - edges[:-1])[:, None]).cumsum(axis=0)
        decided = stamps[closing]
        area = area[closing] - values[closing] * (decided - times)[:, None]
        area[1:] = area[1:] - area[:-1]
        rows = np.empty((count, COLUMNS))
        np.divide(area, TICK_NS, out=rows[:, WRENCH])
        self._last_tick, self._last_received_ns = first + count - 1, int(ready[-1])
        self._wrench = self._wrench.select(slice(stamps.searchsorted(times[-1], "right"), None))

        cuts = [0, count]
        if has_pose is not None:
            cuts[1:1] = (np.flatnonzero(has_pose[1:count] != has_pose[: count - 1]) + 1).tolist()
        for begin, end in pairwise(cuts):
            run = slice(begin, end)
            posed = has_pose is None or bool(has_pose[begin])
            restart, self._had_pose = posed != self._had_pose, posed
            if posed:
                self._fill_motion(rows[run], times[run], knot[run], restart)
                np.maximum(decided[run], self._knots.stamp_ns[knot[run]], out=decided[run])
            else:
                self._fill_still(rows[run])
            self._last_row = rows[end - 1]
            yield Ticks(first + begin, rows[run], decided[run], ready[run], posed, restart)

    def _await_poses(self, times: Times, received: Times) -> tuple[Times, Times, Mask | None]:
        """When each tick is ready, the pose after it, and whether it has one (None: all do)."""
        stamps, arrived, knots = self._knots
        if len(stamps) < 2:
            return np.maximum(received, self._last_received_ns), times, np.zeros(len(times), bool)
        knot = stamps.searchsorted(times)
        after = np.minimum(knot, len(stamps) - 1)
        pose_received = np.where(knot == after, arrived[after], NEVER)
        # A pose stream that has gone quiet is not waited for.
        latest = arrived.searchsorted(received, "right") - 1
        alive = (latest > 0) & (received - arrived[latest] < MAX_GAP_NS)
        deadline = received + alive * MAX_GAP_NS
        ready = np.maximum.accumulate(np.maximum(received, np.minimum(pose_received, deadline)))
        ready = np.maximum(ready, self._last_received_ns)
        period = np.maximum(knots[after, 12], knots[after - 1, 12])
        has_pose = (pose_received <= deadline) & (knot > 0) & (period <= MAX_GAP_NS / SECOND)
        return ready, knot, has_pose

    def _fill_motion(self, rows: Floats, times: Times, knot: Times, restart: bool) -> None:
        stamps, _, knots = self._knots
        after = knots[knot]
        back = ((stamps[knot] - times) / SECOND)[:, None] / after[:, 12:13]
        rows[:, VELOCITY.start :] = after + (knots[knot - 1] - after) * back
        previous = rows[:1] if restart else self._last_row[None]
        velocity = rows[:, VELOCITY]
        change = (velocity - np.concatenate((previous[:, VELOCITY], velocity[:-1]))) / TICK_S
        pose = rows[:, POSE].reshape(-1, 3, 4)
        local = pose[:, :, :3].transpose(0, 2, 1) @ change.reshape(-1, 3, 4)
        acceleration = local[:, :, 3]
        rows[:, BIAS] = 1.0
        rows[:, AXES.start : AXES_RATE.stop] = rows.take(_AXES_SOURCES, axis=1)
        rows[:, ACCELERATION] = acceleration
        earlier = np.concatenate((previous[:, ACCELERATION], acceleration[:-1]))
        rows[:, JERK] = (acceleration - earlier) / TICK_S
        rows[:, SPIN] = local[:, :, :3].reshape(-1, 9)

    def _fill_still(self, rows: Floats) -> None:
        rows[:, :REGRESSORS] = 0.0
        rows[:, VELOCITY.start : POSE.start] = 0.0
        rows[:, BIAS] = 1.0
        rows[:, AXES] = self._last_row[AXES]
        rows[:, POSE] = self._last_row[POSE]


def _joined(old: Samples, new: Samples) -> Samples:
    if not len(new.stamp_ns):
        return old
    if not len(old.stamp_ns):
        return new
    return Samples(
        np.concatenate((old.stamp_ns, new.stamp_ns)),
        np.concatenate((old.received_ns, new.received_ns)),
        np.concatenate((old.values, new.values)),
    )
