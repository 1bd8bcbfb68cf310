"""Tells whether stalled fingers are pushing, from their effort or their command."""

from __future__ import annotations

import math
from collections import deque

from msgspec import Struct

_COMMAND_GAP = 0.03
_SERVO_LAG_S = 0.2
"""Fingers that still move may trail their command by this long."""
_MOST_OFFSET = 0.08
_LEARNING_RATE = 0.1


class Idle(Struct):
    """What free fingers at rest report."""

    effort: float = 0.0
    effort_noise: float = 0.0
    samples: int = 0
    command_offset: float = 0.0


class Squeeze:
    """An effort that is always zero or NaN is absent."""

    def __init__(self) -> None:
        self.idle = Idle()
        self.command = math.nan
        self.effort = math.nan
        self._moving: deque[tuple[int, float]] = deque(maxlen=300)

    @property
    def is_sensed(self) -> bool:
        """Whether there is anything to go by."""
        return self.command == self.command or self.effort == self.effort

    @property
    def load(self) -> float:
        """The effort above the idle one; NaN if there is none."""
        return abs(self.effort - self.idle.effort)

    def take(self, stamp_ns: int, effort: float, command: float, free_at: float | None) -> None:
        """Take a sample. `free_at` is the opening, if the fingers are at rest and empty."""
        self.command, idle = command, self.idle
        if free_at is not None and abs(free_at - command) < _MOST_OFFSET:
            idle.command_offset += (free_at - command - idle.command_offset) * _LEARNING_RATE
        if effort != effort or effort == self.effort or (not effort and self.effort != self.effort):
            return
        self.effort = effort
        if free_at is None:
            self._moving.append((stamp_ns, self.load))
            return
        idle.samples = min(idle.samples + 1, 100)
        rate = max(1 / idle.samples, _LEARNING_RATE / 2)
        idle.effort += (effort - idle.effort) * rate
        idle.effort_noise += (self.load - idle.effort_noise) * rate

    def is_pushing(self, opening: float, speed: float, began_ns: int, touch_ns: int) -> bool:
        """Of fingers that began to close, and slowed down, at these times."""
        gap = opening - self.command - self.idle.command_offset
        if gap > _COMMAND_GAP + max(speed, 0.0) * _SERVO_LAG_S:
            return True
        free = sorted(load for stamp, load in self._moving if began_ns <= stamp < touch_ns)
        usual = free[len(free) // 2] if free else 0.0
        noise = self.idle.effort_noise * (1 + 5 / max(self.idle.samples, 1))
        return self.load > 2 * usual + 6 * max(noise, usual / 6)
