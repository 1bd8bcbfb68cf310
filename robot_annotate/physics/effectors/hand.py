"""A hand of many joints."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from robot_annotate.core.config import ArmConfig
from robot_annotate.core.samples import Floats
from robot_annotate.physics.effectors.effector import EffectorReport
from robot_annotate.physics.effectors.jaws import Jaws
from robot_annotate.signals.arm_signals import ArmSignals


class Hand(Jaws):
    """Reads a hand as jaws whose opening is the mean of its joints.

    An object that stops only some fingers still keeps that mean from the mean of the commands.
    Joints that are not commanded are taken to be where they should be.
    """

    def __init__(self) -> None:
        super().__init__()
        self._commands: Floats | None = None

    def update(self, signals: ArmSignals, config: ArmConfig) -> EffectorReport:
        fingers, commands = signals.fingers, signals.finger_commands
        if self._commands is None and commands.size:
            self._commands = np.full(commands.values.shape[1], np.nan)
        if self._commands is None:
            return super().update(signals, config)
        held = np.vstack([self._commands, commands.values.reshape(-1, len(self._commands))])
        self._commands = held[-1]
        if not fingers.size:
            return super().update(replace(signals, gripper_command=fingers), config)
        told = held[commands.received_ns.searchsorted(fingers.received_ns, "right")]
        targets = np.where(np.isnan(told), fingers.values, told.clip(0, 1))
        known = ~np.isnan(told).all(axis=1) & ~np.isnan(fingers.values).any(axis=1)
        mean = fingers._replace(values=targets.mean(axis=1, keepdims=True)).select(known)
        return super().update(replace(signals, gripper_command=mean), config)
