"""A stretch in which the wrench is off its baseline, and the signs that the baseline has moved."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from robot_annotate.core.samples import Floats
from robot_annotate.core.time import SECOND
from robot_annotate.physics.contact.figures import Totals
from robot_annotate.physics.contact.states import SHAKING_MARGIN
from robot_annotate.physics.wrench.baseline import Baseline
from robot_annotate.physics.wrench.noise import UNITS
from robot_annotate.physics.wrench.ticks import REGRESSORS, TICK_NS
from robot_annotate.physics.wrench.trace import BLOCK, BLOCK_NS, COARSE, FINE, MEDIUM, Trace

_AVERAGED = 3
"""Blocks over which a force is averaged, so that ringing and impacts do not count."""
_FALLEN = 0.35
"""A push that is down to this share of its peak may be over, and the rest an offset."""
_SAME = 0.25
"""A force that changes by less than this share of itself is the same force."""
_CLEARED_M = 0.015
"""A tool that has gone this far since its push fell has left the surface."""
_CARRIED_M = 0.04
"""Nothing that is pushed on follows the tool this far with the same force."""
_ROAMED_M = 0.25
_BRISK_M_S = 0.04
_LEVEL_N = 0.4
"""Nor is a force that changes by less than this a different one."""
_LEAVING_M = 0.002
_PERSIST_TICKS = 7
"""A weak force on a tool at rest must last this long: nothing was being approached."""
_AS_FORCES = 1 / UNITS


class Excursion:
    """A contact, or something that may prove to be one."""

    def __init__(self, baseline: Baseline, row: int, start_ns: int, from_start: bool) -> None:
        trace = baseline.trace
        self.start_ns = start_ns
        self.seen_ns = self.loaded_ns = trace.stamp_ns(row)
        """When the force was first noticed, and the last tick that had it."""
        self.announced = False
        """Whether it has been called a contact."""
        self.announced_ns = 0
        self.first_force: Floats = np.zeros(3)
        """The force when it was."""
        self.excused = False
        """Whether handling an object has explained it."""
        self.from_start = from_start
        """Whether the tool had not moved since the first sample: it may have begun loaded."""
        before = trace.row_at(start_ns, row)
        self.approach = trace.velocity(before).copy()
        self.reading_before = trace.smooth[COARSE, before, :REGRESSORS] @ baseline.model.weights
        """What the free tool read as it began."""
        self.totals = Totals(start_ns, math.hypot(*self.approach))
        self.force: Floats = np.zeros(3)
        """The mean over the last few blocks."""
        self.peak: Floats = np.zeros(3)
        """The largest such mean."""
        self.steady = False
        self.fell_ns: int | None = None
        """Since when the push has been a small share of its peak."""
        self.level_ns = self.seen_ns
        """Since when the force has been the same."""
        self._blocks: deque[Floats] = deque(maxlen=2 * _AVERAGED)
        self._level = self.force
        self.origin = self._level_at = self._position = trace.position(before)
        self._slowest, self._fastest = math.inf, 0.0
        self._sped_up = False
        """Whether the tool has gained much speed since then."""
        self._heading: Floats | None = None
        """The way that it first went."""
        self.departure: Floats | None = None
        """The way that the tool first went from where the excursion began."""

    def count_up_to(self, trace: Trace, stamp_ns: int, newest: int) -> None:
        """Add the ticks up to this stamp to the totals."""
        begin, last = (trace.row_at(at, newest) for at in (self.totals.counted_ns, stamp_ns))
        if begin < last:
            travel = math.dist(trace.position(last), trace.position(begin))
            wrench = trace.residual[MEDIUM, begin + 1 : last + 1]
            self.totals.add(wrench, trace.stamp_ns(last), travel)

    def follow(self, baseline: Baseline, row: int) -> None:
        """Take the block that ends at this row."""
        trace, blocks = baseline.trace, self._blocks
        block = trace.residual[MEDIUM, row + 1 - BLOCK : row + 1, :3].sum(axis=0) / BLOCK
        blocks.append(block)
        recent = np.array(blocks)
        self.force = recent[-_AVERAGED:].sum(axis=0) / _AVERAGED
        if self.force @ self.force > self.peak @ self.peak:
            self.peak = self.force
        noise = 3 * math.sqrt(baseline.noise.variance[COARSE, trace.level[row], :3].max())
        noise = max(noise, _LEVEL_N)
        peak, size = math.hypot(*self.peak), math.hypot(*block)
        earlier = recent[:_AVERAGED].sum(axis=0) / _AVERAGED
        change = math.dist(self.force, earlier)
        self.steady = len(blocks) == blocks.maxlen and change < max(noise, 0.1 * peak)

        position, began_ns = trace.position(row), trace.stamp_ns(row) - BLOCK * TICK_NS
        self._position = position
        if block @ self.peak < _FALLEN * peak**2:
            if self.fell_ns is None:
                self.fell_ns = began_ns
        elif self.force @ self.peak > _FALLEN * peak**2:
            self.fell_ns = None
        speed = math.sqrt(trace.speed_squared[row])
        self._slowest, self._fastest = min(self._slowest, speed), max(self._fastest, speed)
        self._sped_up |= speed > 1.6 * self._slowest + _BRISK_M_S / 2
        if math.dist(block, self._level) > max(_SAME * size, noise):
            self._level, self._level_at, self.level_ns = block, position, began_ns
            self._slowest = self._fastest = speed
            self._sped_up, self._heading = False, None
        if self._heading is None:
            self._heading = _heading(position - self._level_at, _CARRIED_M)
        if self.departure is None:
            self.departure = _heading(position - self.origin, _CLEARED_M)

    def has_fallen_away(self, has_pose: bool, wander: float) -> bool:
        """Whether the push has collapsed to a steady remainder, and the tool has left."""
        if self.fell_ns is None or math.hypot(*self.force) > 2 * _FALLEN * math.hypot(*self.peak):
            return False
        if not has_pose:
            return self.steady
        if math.hypot(*self._level) > 1.5 * wander:
            return False
        moved = self._position - self._level_at
        distance = math.hypot(*moved)
        onwards = moved @ self.approach > 0.5 * distance * math.hypot(*self.approach)
        return distance > _CLEARED_M and not onwards and self._ignores_speed()

    def has_come_along(self, baseline: Baseline, row: int, wander: float) -> bool:
        """Whether the force has stayed the same while the tool went where no surface follows.

        Friction stays the same too, but only while the tool keeps to one line along the surface.
        """
        if math.hypot(*self.peak) < wander and self.steady:
            return bool(abs(baseline.up @ (self._position - self.origin)) > _CARRIED_M)
        if self._heading is None or not self._ignores_speed():
            return False
        if self.from_start or self.has_turned():
            return True
        moved = self._position - self._level_at
        direction = self._level / max(math.hypot(*self._level), 1e-9)
        vertical = baseline.vertical(row)
        upright = 1.0 if vertical is None else abs(direction @ vertical)
        if upright > 0.8 and baseline.up @ moved > _CARRIED_M:
            return True
        to_base = baseline.to_base(row)
        return to_base is not None and moved @ to_base @ direction > 2 * _CARRIED_M

    def has_turned(self) -> bool:
        """Whether the tool has gone far in two directions with the same force."""
        if self._heading is None:
            return False
        moved = self._position - self._level_at
        return math.hypot(*(moved - (moved @ self._heading) * self._heading)) > _CARRIED_M

    def is_made_up(self, reading: Floats, force: Floats) -> bool:
        """Whether a residual comes from a change in the prediction, with none in this reading."""
        return math.dist(reading[:3], self.reading_before[:3]) < 0.4 * math.hypot(*force)

    def _ignores_speed(self) -> bool:
        """Whether the force is no guiding hand's, which pushes harder the faster the tool goes."""
        creeping = self._fastest < min(_BRISK_M_S, 1.5 * self._slowest)
        return self._sped_up or creeping or math.dist(self._position, self._level_at) > _ROAMED_M

    def reads_zero(self, baseline: Baseline, reading: Floats, row: int) -> bool:
        """Whether this raw wrench is zero on all six axes, unlike the one before the excursion."""
        before, now = (math.sqrt(w * w @ _AS_FORCES) for w in (self.reading_before, reading))
        noise = math.sqrt(baseline.noise.variance[FINE, baseline.trace.level[row]] @ _AS_FORCES)
        return now < min(0.1 * before + 4 * noise, (0.25 if self.announced else 0.6) * before)

    def stands_out(self, trace: Trace, row: int, scale: int, since_ns: int, firm: float) -> bool:
        """Whether the force at this row is more than the tool's shaking since a stamp."""
        force = trace.residual[scale, row, :3]
        size = math.hypot(*force)
        first = trace.row_at(max(self.start_ns - 4 * BLOCK_NS, since_ns), row)
        before = trace.residual[scale, first : trace.row_at(self.start_ns, row), :3]
        if len(before) > BLOCK and size < SHAKING_MARGIN * math.sqrt(before.var(axis=0).sum()):
            return False
        if trace.level[row] or size >= firm:
            return True
        lately = trace.residual[min(scale, MEDIUM), row + 1 - _PERSIST_TICKS : row + 1, :3]
        return bool((lately @ force).min() >= 0.4 * size**2)

    def began_loaded(self, trace: Trace, end_ns: int, row: int, wander: float) -> bool:
        """Whether this step of the force was the end of a contact from before the first sample.

        A step of the sensor's own is sudden, and does not wait for the tool to move.
        """
        if not self.from_start or not self.is_plain_step():
            return False
        before, after = (trace.row_at(end_ns + blocks * BLOCK_NS, row) for blocks in (-1, 3))
        leaving = math.dist(trace.position(before), trace.position(after)) > _LEAVING_M
        gradual = math.hypot(*self.force) > wander and end_ns - self.start_ns > SECOND
        return leaving or gradual or not trace.has_pose

    def is_plain_step(self) -> bool:
        """Whether the force only ever went to its present level, with no push on the way."""
        return math.dist(self.peak, self.force) < 2 * _SAME * math.hypot(*self.force)


def _heading(moved: Floats, least: float) -> Floats | None:
    """The direction of a movement that is at least this long."""
    distance = math.hypot(*moved)
    return moved / distance if distance > least else None
