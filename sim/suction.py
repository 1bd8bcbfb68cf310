"""A suction cup: a vacuum that builds while the cup is sealed, and pulls the object onto it."""

from __future__ import annotations

import mujoco
import numpy as np

from sim.scene import CUP_OFFSET

FULL_PULL_N = 70.0
HOLDING_LEVEL = 0.2  # share of the full vacuum from which the object counts as held
_UNSEALED_LEVEL = 0.08  # what the pump draws through an open cup
_VENTING_S = 0.03


class Cup:
    """The vacuum in the cup, as a share of the full one, and its force."""

    def __init__(self, data: mujoco.MjData, building_s: float) -> None:
        """`building_s` is the time constant with which a sealed cup is emptied."""
        self._data, self._building_s = data, building_s
        self.level = 0.0
        self.leaking = False

    def step(self, pump_on: bool, seconds: float) -> None:
        """Advance the vacuum, and apply its force to the cup and to the object."""
        data = self._data
        touching = bool(data.sensor("cup_on_object").data[:3].any())
        sealed = touching and not self.leaking
        target = (1.0 if sealed else _UNSEALED_LEVEL) if pump_on else 0.0
        time_constant = self._building_s if target > self.level else _VENTING_S
        self.level += (target - self.level) * (1 - np.exp(-seconds / time_constant))
        hand, item = data.body("hand"), data.body("object")
        axis = hand.xmat.reshape(3, 3)[:, 2]
        pull = FULL_PULL_N * max(self.level - _UNSEALED_LEVEL, 0) * touching * axis
        centre = hand.xpos + CUP_OFFSET * axis
        for body, force in ((hand, pull), (item, -pull)):
            body.xfrc_applied[:] = np.hstack([force, np.cross(centre - body.xipos, force)])
