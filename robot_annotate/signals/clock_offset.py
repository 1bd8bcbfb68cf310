"""The offset between a clock that stamps messages and the receive clock, as it drifts."""

from __future__ import annotations

from typing import TypeVar

from robot_annotate.core.samples import Times
from robot_annotate.core.time import MILLISECOND, NEVER, SECOND

WINDOW_NS = SECOND
"""The drift is measured over one window of receive time, and corrected during the next."""
_DRIFT_NS = 10 * MILLISECOND
"""An offset is corrected when it is wrong by more than this, and by this much in a window."""
_FAR_OFF_NS = 500 * MILLISECOND
_MOST_FAR_OFF, _REMEMBERED_WINDOWS = 2, 30
"""A clock that is 250 ms off more often than this, in so many windows, runs at another pace."""

TimeOrTimes = TypeVar("TimeOrTimes", int, Times)


class Clock:
    """A clock that stamps some streams. Adding its offset to a stamp gives the pipeline's time."""

    def __init__(self, offset_ns: int, now_ns: int = 0) -> None:
        self.successor: Clock | None = None
        """What this clock became when it was last set."""
        self.keeps_pace = True
        """False once it has proved to run too fast or too slowly for an offset to follow."""
        self._far_off_windows: list[int] = []
        self._offset_ns = offset_ns
        self._window = now_ns // WINDOW_NS
        self._correction_ns = 0
        """Added to the offset little by little during the current window."""
        self._least_error_ns = NEVER

    def offset_at(self, received_ns: TimeOrTimes) -> TimeOrTimes:
        """The offset at receive times in the current window."""
        return self._offset_ns + self._correction_ns * (received_ns % WINDOW_NS) // WINDOW_NS

    def latency(self, stamp_ns: int, received_ns: int) -> int:
        """How late a message was, if this clock stamped it."""
        return received_ns - stamp_ns - self.offset_at(received_ns)

    def observe(self, error_ns: int) -> None:
        """Note by how much a message was later than its stream is at its best."""
        self._least_error_ns = min(self._least_error_ns, error_ns)

    def enter(self, window: int) -> None:
        """Move on to a window, and follow the drift that the promptest message has shown."""
        if window <= self._window:
            return
        if window > self._window + 1 and self._least_error_ns != NEVER:
            self.enter(self._window + 1)
        error_ns = 0 if self._least_error_ns == NEVER else self._least_error_ns
        self._offset_ns += self._correction_ns
        self._window, self._correction_ns, self._least_error_ns = window, 0, NEVER
        if abs(error_ns) > _FAR_OFF_NS // 2:
            recent = [each for each in self._far_off_windows if each > window - _REMEMBERED_WINDOWS]
            self._far_off_windows = [*recent, window]
            self.keeps_pace &= len(self._far_off_windows) <= _MOST_FAR_OFF
        if error_ns > _FAR_OFF_NS:  # the clock stood still, as a paused player's does
            self._offset_ns += error_ns
        elif error_ns < -_FAR_OFF_NS:  # the clock runs fast; time must not run backwards
            self._correction_ns = -WINDOW_NS // 2
        elif abs(error_ns) > _DRIFT_NS:
            self._correction_ns = _DRIFT_NS if error_ns > 0 else -_DRIFT_NS
