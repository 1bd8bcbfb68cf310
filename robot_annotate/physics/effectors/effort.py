"""Tells from a gripper's effort whether its fingers push. The effort may be in any unit."""

from __future__ import annotations

import math
from collections import deque

from msgspec import Struct

from robot_annotate.physics.effectors.effector import Support

_SIGMAS = 6.0
_SLOWEST_LEARNING = 0.05


class IdleEffort(Struct):
    """What free fingers at rest report."""

    mean: float = 0.0
    noise: float = 0.0
    samples: int = 0


class GripEffort:
    """An effort that is always zero or NaN counts as absent."""

    def __init__(self) -> None:
        self.idle = IdleEffort()
        self._effort: float | None = None
        self._loads: deque[tuple[int, float]] = deque(maxlen=300)
        self._closing_load = 0.0
        """What the last stroke took while it was still free: friction, mostly."""

    @property
    def load(self) -> float | None:
        """How far the effort is from the idle one."""
        return None if self._effort is None else abs(self._effort - self.idle.mean)

    def take(self, stamp_ns: int, effort: float, idle: bool) -> None:
        """Take a sample. `idle` says that the fingers are at rest and empty."""
        if math.isnan(effort) or effort == (self._effort or 0.0):
            return
        self._effort = effort
        if not idle:
            self._loads.append((stamp_ns, abs(effort - self.idle.mean)))
            return
        self.idle.samples = min(self.idle.samples + 1, 100)
        rate = max(1 / self.idle.samples, _SLOWEST_LEARNING)
        self.idle.mean += (effort - self.idle.mean) * rate
        self.idle.noise += (abs(effort - self.idle.mean) - self.idle.noise) * rate

    def learn_stroke(self, begin_ns: int, end_ns: int) -> None:
        """Learn the effort of closing freely from the span in which the fingers did."""
        loads = sorted(load for stamp, load in self._loads if begin_ns <= stamp < end_ns)
        self._closing_load = loads[len(loads) // 3] if loads else 0.0

    def pushing(self, at_rest: bool) -> Support:
        """That fingers which have slowed down push on something."""
        load, noise = self.load, self._noise()
        if load is None:
            return 0.0
        if load > 2 * self._closing_load + _SIGMAS * noise:
            return 1.0
        if load <= _SIGMAS * noise * 2 / 3:
            return -1.0
        # Friction can keep an effort between the idle and the moving one, but seldom for long.
        lasting = at_rest and load > self._closing_load / 4 + _SIGMAS * noise
        return 0.5 if lasting else 0.0

    def rise_ns(self, since_ns: int) -> int | None:
        """When the effort began the rise that it is on, if it was level before."""
        level = self._closing_load + _SIGMAS / 2 * self._noise()
        last_ns = next((stamp for stamp, load in reversed(self._loads) if load < level), 0)
        return last_ns if last_ns > since_ns and self.pushing(at_rest=False) > 0 else None

    def _noise(self) -> float:
        # A noise that was learned from few samples is probably too low.
        noise = self.idle.noise * (1 + 5 / max(self.idle.samples, 1))
        return max(noise, self._closing_load / 100)
