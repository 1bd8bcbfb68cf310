"""The wall clock with its steps taken out, so that a take goes on when the clock is set."""

from __future__ import annotations

import time

import numpy as np

from robot_annotate.core.clock_steps import STEP_NS
from robot_annotate.core.messages import Batch, merged
from robot_annotate.core.time import MILLISECOND

_READING_NS = MILLISECOND


def read_clocks() -> tuple[int, int]:
    """The wall clock and the time since boot, at one instant."""
    while True:
        before_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        wall_ns = time.time_ns()
        # The thread may have been put aside between the two, which would look like a step.
        if time.clock_gettime_ns(time.CLOCK_BOOTTIME) - before_ns < _READING_NS:
            return wall_ns, before_ns


class SmoothWallClock:
    """Follows the wall clock, but keeps its own pace when that is set forward or back."""

    def __init__(self) -> None:
        self.shift_ns = 0
        """This clock's time minus the wall clock's."""
        self.step_ns = 0
        """How far the wall clock was set just before the latest reading; usually 0."""
        self._reading: tuple[int, int | None] | None = None
        self._previous_ns = self._now_ns = 0

    def read(self, wall_ns: int, uptime_ns: int | None) -> int:
        """The time now. With no `uptime_ns` to compare with, only a step back can be seen."""
        self.step_ns = 0
        if self._reading:
            last_wall_ns, last_uptime_ns = self._reading
            step_ns = min(wall_ns - last_wall_ns, 0)
            if uptime_ns is not None and last_uptime_ns is not None:
                step_ns = (wall_ns - last_wall_ns) - (uptime_ns - last_uptime_ns)
            if abs(step_ns) > STEP_NS:
                self.step_ns = step_ns
                self.shift_ns -= step_ns
        self._reading = wall_ns, uptime_ns
        self._previous_ns, self._now_ns = self._now_ns, wall_ns + self.shift_ns
        return self._now_ns

    def retimed(self, batch: Batch) -> Batch:
        """Messages that arrived since the reading before the latest, under this clock's times."""
        if not self.shift_ns and not self.step_ns:
            return batch
        after_step = batch.received_ns + self.shift_ns
        if not self.step_ns:
            return batch._replace(received_ns=after_step)
        # A message came either before the step or after it. Only one puts it between the readings.
        before_step = after_step + self.step_ns
        middle_ns = (self._previous_ns + self._now_ns) // 2
        came_before = np.abs(before_step - middle_ns) < np.abs(after_step - middle_ns)
        times = np.where(came_before, before_step, after_step)
        return merged([batch._replace(received_ns=times)])[0]
