"""A model of free fingers under a command, which says when something holds them back.

Free fingers are where their command was `lag` earlier, to within an `offset`, unless they are
still catching up at their speed limit. So with x the opening, v the closing speed and c the
command,

    gap = x - v * lag - (the widest c of the last `lag` seconds)

is at most the offset for free fingers, however late or slow they are.
"""

from __future__ import annotations

import math
from collections import deque
from statistics import median

from msgspec import Struct, field

from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.physics.effectors.effector import Support, support

_ASSUMED_LAG_NS = 150 * MILLISECOND
_LONGEST_LAG_NS = SECOND
_SERVO_TIME_S = 0.15
"""A servo's own time constant, which the delay at the start of a stroke does not show."""
_LARGEST_OFFSET = 0.08
"""A larger gap at rest is an obstacle, not a calibration error."""
_OFFSET_RATE = 0.1


class FollowerModel(Struct):
    """What has been learned of the free fingers."""

    lags_ns: list[int] = field(default_factory=list)
    """The delay at the start of each of the last few strokes."""
    offset: float = 0.0
    """How far from their command they come to rest, either way."""
    offset_known: float = 0.0
    """From 0 to 1: how far `offset` has been measured, away from the stop at the open end."""
    command: float | None = None
    """The newest command, which holds until the next."""


class Follower:
    """Openings and commands are shares of the stroke."""

    def __init__(self) -> None:
        self.model = FollowerModel()
        self._replaced: deque[tuple[int, float]] = deque()
        """Recent commands, each with the time until which it held."""

    def take(self, stamp_ns: int, command: float) -> None:
        """Take the command that holds at a finger sample; NaN if there has been none."""
        if math.isnan(command):
            return
        # Fingers cannot follow a command beyond their ends.
        before, self.model.command = self.model.command, min(max(command, 0.0), 1.0)
        if before is not None and before != self.model.command:
            self._replaced.append((stamp_ns, before))
        while self._replaced and self._replaced[0][0] < stamp_ns - 2 * _LONGEST_LAG_NS:
            self._replaced.popleft()

    def learn_lag(self, stamp_ns: int, opening: float, rising: bool) -> None:
        """Fingers that have just set off are at `opening`: find when the command passed it."""
        command, sign = self.model.command, 1 if rising else -1
        if command is None or (command - opening) * sign < 0:
            return
        for until_ns, earlier in reversed(self._replaced):
            if stamp_ns - until_ns > _LONGEST_LAG_NS:
                return
            if (earlier - opening) * sign < 0:
                self.model.lags_ns = [*self.model.lags_ns[-4:], stamp_ns - until_ns]
                return

    def learn_offset(self, stamp_ns: int, opening: float) -> None:
        """Take a sample of fingers that are at rest and cannot be holding anything."""
        model = self.model
        if model.command is None:
            return
        error = abs(min(opening, 1.0) - model.command)
        steady = all(abs(c - model.command) < _LARGEST_OFFSET / 8 for c in self._recent(stamp_ns))
        if steady and error < _LARGEST_OFFSET:
            model.offset += (error - model.offset) * _OFFSET_RATE
            if model.command < 1 - _LARGEST_OFFSET:
                model.offset_known += (1 - model.offset_known) * _OFFSET_RATE

    def blocked(self, stamp_ns: int, opening: float, speed: float, tolerance: float) -> Support:
        """That the fingers are kept from where they were told to be."""
        command, offset = self.model.command, self.model.offset
        if command is None:
            return 0.0
        tolerance *= 1.5 - self.model.offset_known
        if opening - command < offset + tolerance:
            return -1.0
        catching_up = max(speed, 0.0) * (self._lag_ns() / SECOND + _SERVO_TIME_S)
        gap = opening - catching_up - max([command, *self._recent(stamp_ns)])
        margin = 1.5 * offset + tolerance
        return max(0.0, support(gap, no=margin - 2 * tolerance, yes=margin + 2 * tolerance))

    def is_easing(self, opening: float, tolerance: float) -> bool | None:
        """Whether the fingers are told to be at least this far open; None with no command."""
        if self.model.command is None:
            return None
        return self.model.command > min(opening, 1.0) - self.model.offset - tolerance

    def is_steady(self, since_ns: int, opening: float) -> bool:
        """Whether the fingers were told to keep their speed since then, as far as is known."""
        told = [command for until_ns, command in self._replaced if until_ns >= since_ns]
        if len(told) < 6 or (self.model.command or 0.0) < opening / 2:
            return True
        third = len(told) // 3
        return told[-1 - third] - told[-1] > 0.7 * (told[0] - told[third])

    def _lag_ns(self) -> int:
        return int(median(self.model.lags_ns)) if self.model.lags_ns else _ASSUMED_LAG_NS

    def _recent(self, stamp_ns: int) -> list[float]:
        """The earlier commands that the fingers may still be following."""
        since_ns = stamp_ns - self._lag_ns() * 5 // 4
        recent = []
        for until_ns, command in reversed(self._replaced):
            if until_ns < since_ns:
                break
            recent.append(command)
        return recent
