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
        self._commands: deque[tuple[int, float]] = deque(maxlen=40)

    @property
    def load(self) -> float:
        """The effort above the idle one; NaN if there is none."""
        return abs(self.effort - self.idle.effort)

    def take(self, stamp_ns: int, effort: float, command: float, free_at: float | None) -> None:
        """Take a sample. `free_at` is the opening, if the fingers are at rest and empty."""
        unchanged, self.command, idle = abs(command - self.command) < 1e-3, command, self.idle
        if free_at is not None and unchanged and abs(free_at - command) < _MOST_OFFSET:
            idle.command_offset += (free_at - command - idle.command_offset) * _LEARNING_RATE / 5
        if command == command:
            self._commands.append((stamp_ns, command))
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

    def is_pushing(
        self, opening: float, speed: float, began_ns: int, touch_ns: int, settled: bool
    ) -> bool | None:
        """Of fingers that began to close, and slowed down, at these times. None if unclear."""
        gap = opening - self.command - self.idle.command_offset
        if gap > _COMMAND_GAP + max(speed, 0.0) * _SERVO_LAG_S:
            return True
        usual, noise = self._free_level(began_ns, touch_ns)
        if self.load > (0.25 if settled and gap != gap else 2) * usual + 6 * noise:
            return True
        # An effort between the idle and the moving one may be friction, until it has lasted.
        at_ease = self.load <= 4 * noise if self.effort == self.effort else True
        told_to = gap < _COMMAND_GAP / 2 if gap == gap else self.effort == self.effort
        return False if at_ease and told_to else None

    def rise_ns(self, began_ns: int, touch_ns: int) -> int | None:
        """When the effort began the rise that it is on, if it was level before."""
        usual, noise = self._free_level(began_ns, touch_ns)
        level = [stamp for stamp, load in self._moving if load < usual + 3 * noise]
        rising = self.load > 2 * usual + 6 * noise
        return level[-1] if rising and level and level[-1] > began_ns else None

    def is_steady(self, since_ns: int) -> bool:
        """Whether the fingers were told to keep their speed since then, as far as is known."""
        told = [command for stamp, command in self._commands if stamp >= since_ns]
        if len(told) < 6 or told[-1] < _COMMAND_GAP:
            return True
        third = len(told) // 3
        return told[-1 - third] - told[-1] > 0.7 * (told[0] - told[third])

    def _free_level(self, began_ns: int, touch_ns: int) -> tuple[float, float]:
        """The effort of closing freely, and the noise of an effort."""
        free = sorted(load for stamp, load in self._moving if began_ns <= stamp < touch_ns)
        usual = free[len(free) // 3] if free else 0.0
        noise = self.idle.effort_noise * (1 + 5 / max(self.idle.samples, 1))
        return usual, max(noise, usual / 100)
