"""Taking hold of an object, carrying it and letting it go, as the wrist sensor feels them."""

from __future__ import annotations

import math

import numpy as np
from msgspec import Struct

from robot_annotate.core.samples import Floats
from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.physics.wrench.baseline import Baseline
from robot_annotate.physics.wrench.trace import BLOCK, COARSE, Trace

LEAST_WEIGHT_N = 0.3
LIFTED_M = 0.008
"""Higher than this, an object has left its support unless the arm is very soft."""
LET_GO_NS = 250 * MILLISECOND
"""Opening fingers may drag on an object for this long."""
_CLEAR_M = 0.05
"""A tool that has gone this far is no longer picking."""
_EVEN_SIGMAS = 3.5
"""A residual of this many standard deviations is as likely a weight as not."""
_PRESSED_M = 0.003
_BLIND_PICK_NS = 4 * SECOND
"""With no pose, a weight is waited for this long."""
_WEIGHING_NS = 1500 * MILLISECOND
"""With a pose, it is waited for this long after the lift."""
_UNCLEAR_N = 0.8
_DESCENT_M_S = 0.004
_SHELF_M = 0.025
"""Within this of the height that it came from, an object probably meets a surface."""


def is_along(force: Floats, axis: Floats | None, margin: float) -> bool:
    """Whether a force lies near this unit axis, give or take a margin (N); True for no axis."""
    if axis is None:
        return True
    along = float(force @ axis)
    return math.hypot(*(force - along * axis)) < margin + 0.4 * abs(along)


def weight_probability(weight: float, sigma: float) -> float:
    """That a residual of this size (N) is an object, and not noise of this deviation."""
    log_odds = (weight / sigma) ** 2 / 2 - _EVEN_SIGMAS**2 / 2
    return min(max((1 + math.tanh(log_odds / 4)) / 2, 0.01), 0.99)


class Pick(Struct):
    """The time from taking hold of an object until its whole weight is on the sensor."""

    stamp_ns: int
    position: list[float]
    lift_ns: int = 0
    """When the tool was last still at that position."""
    push: list[float] | None = None
    """Where no effector reports a grip: the force of the touch, which a weight must oppose."""

    def explains(self, baseline: Baseline, row: int, force: Floats, handling_force: float) -> bool:
        """Whether this force may come from taking hold of the object and lifting it."""
        if self.push and force @ self.push >= 0:
            return False
        if not baseline.trace.has_pose:
            return True
        moved = baseline.trace.position(row) - self.position
        rise = moved @ baseline.up
        if rise < -_CLEAR_M / 2:
            return False
        if math.hypot(*force) < handling_force:
            return True
        lifting = rise > -_PRESSED_M and math.hypot(*moved) < 2 * _CLEAR_M
        return bool(lifting) and is_along(force, baseline.vertical(row), handling_force)

    def rise(self, baseline: Baseline, row: int) -> float:
        """How far (m) the tool is above where it took hold."""
        return float((baseline.trace.position(row) - self.position) @ baseline.up)

    def shows_weight(self, baseline: Baseline, row: int) -> bool:
        """Whether the residual is now a steady weight."""
        trace = baseline.trace
        force = trace.residual[COARSE, row, :3]
        size, sigma = math.hypot(*force), baseline.sigma(COARSE, row)
        back = BLOCK // 2 if trace.has_pose else 3 * BLOCK
        change = math.dist(force, trace.residual[COARSE, row - back, :3])
        if change > max(3 * sigma, 0.08 * size) or size < max(4 * sigma, LEAST_WEIGHT_N):
            return False
        if self.push and force @ self.push >= 0:
            return False
        if not trace.has_pose:
            return True
        rise = self.rise(baseline, row)
        upright = rise > _CLEAR_M or is_along(force, baseline.vertical(row), 3 * sigma)
        return rise > LIFTED_M and upright

    def is_over(self, baseline: Baseline, row: int) -> bool:
        """Whether any weight would have shown by now."""
        trace = baseline.trace
        if not trace.has_pose:
            return trace.stamp_ns(row) - self.stamp_ns > _BLIND_PICK_NS
        distance = math.dist(trace.position(row), self.position)
        if distance < _PRESSED_M / 2:
            self.lift_ns = trace.stamp_ns(row)
        rise = self.rise(baseline, row)
        if rise < -_CLEAR_M / 2 or (
            self.push and trace.stamp_ns(row) - self.stamp_ns > _WEIGHING_NS
        ):
            return True
        if rise < _CLEAR_M and distance < (_CLEAR_M / 2 if self.push else 2 * _CLEAR_M):
            return False
        # If the tool's inertia is not known yet, a weight shows only once it stops accelerating.
        size = math.hypot(*trace.residual[COARSE, row, :3])
        unclear = size > _UNCLEAR_N
        return not unclear or trace.stamp_ns(row) - max(self.lift_ns, self.stamp_ns) > _WEIGHING_NS


class Payload(Struct):
    """A carried object."""

    weight: float
    """In newtons."""
    picked_at: list[float]
    gone_ns: int | None = None
    """Since when none of its weight has been on the sensor."""
    gone_at: list[float] = []
    placed: bool = False
    """Whether the tool has been in contact since the weight went."""
    calm_ns: int = 0
    """When it was weighed, or last slid or touched something."""
    sigma: float = 0.0
    """The standard deviation (N) of the empty tool's residual when it was weighed."""

    def could_cause(self, baseline: Baseline, row: int, force: Floats, sigma: float) -> bool:
        """Whether the object alone could give this residual by moving in the effector.

        Sliding, it takes away some of its weight but never more; caught again, it adds a jolt.
        """
        weight = baseline.weight(row)
        down = weight / max(math.hypot(*weight), 1e-9)
        margin = 3 * sigma + 0.1 * self.weight
        fits = -self.weight - 2 * margin < force @ down < 4 * self.weight + margin
        return bool(fits) and is_along(force, down, margin)

    def is_landing(self, baseline: Baseline, row: int) -> bool:
        """Whether the tool is coming down at about the height that the object came from."""
        if not baseline.trace.has_pose:
            return True
        height = (baseline.trace.position(row) - self.picked_at) @ baseline.up
        return bool(height < _SHELF_M) and is_descending(baseline.trace, row, baseline.up)

    def follow(self, baseline: Baseline, row: int) -> None:
        """Note, at the end of a block, whether the sensor reads as it does with an empty tool."""
        trace = baseline.trace
        left = trace.residual[COARSE, row, :3] + baseline.weight(row)
        tolerance = min(0.25 * self.weight + 3 * baseline.sigma(COARSE, row), 0.6 * self.weight)
        unchanged = math.hypot(*trace.residual[COARSE, row, :3]) < self.weight / 2
        if unchanged or np.linalg.norm(left) > tolerance:
            self.gone_ns, self.placed = None, False
        elif self.gone_ns is None:
            self.gone_ns, self.gone_at = trace.stamp_ns(row), trace.position(row).tolist()


def is_descending(trace: Trace, row: int, up: Floats) -> bool:
    """Whether the tool has been going down lately."""
    slowest = min(trace.velocity(row) @ up, trace.velocity(row - BLOCK // 2) @ up)
    return bool(slowest < -_DESCENT_M_S)
