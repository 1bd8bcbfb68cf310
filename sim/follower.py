"""A gripper that follows its command late and at a limited speed."""

from __future__ import annotations

from collections import deque

import numpy as np

from sim.rig import TICK


class Follower:
    """Turns the width that the operator commands into the width that the servo aims for."""

    def __init__(self, width: float, delay_s: float, speed_m_s: float, smoothing_s: float) -> None:
        """Start at rest at `width` metres."""
        self.delay_s, self.speed_m_s, self.smoothing_s = delay_s, speed_m_s, smoothing_s
        self.target = width
        self._in_transit = deque([width] * round(delay_s / TICK))

    def step(self, command: float) -> float:
        """Take one tick's command, and return the servo's target for that tick."""
        self._in_transit.append(command)
        error = self._in_transit.popleft() - self.target
        stride = self.speed_m_s * TICK
        if abs(error) > 1e-4:
            error *= TICK / (TICK + self.smoothing_s)
        self.target += float(np.clip(error, -stride, stride))
        return self.target
