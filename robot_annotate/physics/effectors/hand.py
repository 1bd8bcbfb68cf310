"""A hand of many joints."""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import replace

import numpy as np

from robot_annotate.core.config import ArmConfig
from robot_annotate.core.samples import NO_SAMPLES, Floats
from robot_annotate.core.time import MILLISECOND
from robot_annotate.physics.effectors.effector import EffectorReport, Support
from robot_annotate.physics.effectors.finger_path import FingerPath
from robot_annotate.physics.effectors.jaws import SAMPLE_NS, Jaws
from robot_annotate.physics.evidence import GripPhase
from robot_annotate.physics.motion import Thinner
from robot_annotate.signals.arm_signals import ArmSignals

_WRAPPING_NS = 1500 * MILLISECOND
"""How long the last fingers may go on closing after the first have met the object."""
_TAKING_PART = 0.05
"""A joint that has closed by less than this in that time has no part in the grasp."""


class Hand(Jaws):
    """Reads a hand as jaws whose opening is the mean of its joints.

    An object that stops only some fingers still keeps that mean from the mean of the commands.
    Joints that are not commanded are taken to be where they should be. The other fingers go on
    closing after the object is held, so a hold is dated by the second joint to stop.
    """

    def __init__(self) -> None:
        super().__init__()
        self._commands: Floats | None = None
        self._joint_thinner = Thinner(SAMPLE_NS)
        self._history: list[tuple[int, list[float]]] = []
        self._witness: tuple[int, float] | None = None
        """The joint that dated the newest stop, and its opening when it touched."""

    def update(self, signals: ArmSignals, config: ArmConfig) -> EffectorReport:
        del self._history[: bisect_left(self._history, (self._stamp_ns - _WRAPPING_NS,))]
        self._history += [sample[1:] for sample in self._joint_thinner.take(signals.fingers)]
        return super().update(self._with_mean_command(signals), config)

    def _knee(self) -> tuple[int, float]:
        mean_ns, mean_opening = super()._knee()
        touches = []
        for joint in range(len(self._history[-1][1]) if self._history else 0):
            path = self._path_of(joint)
            closed_by = max(path.openings, default=0.0) - min(path.openings, default=0.0)
            if closed_by > _TAKING_PART and path.openings[-1] > self._parameters.closed_tolerance:
                touches.append((*path.knee(path.stamps[0], steady=True), joint))
        self._witness = None
        if not touches:
            return mean_ns, mean_opening
        touch_ns, opening, joint = sorted(touches)[:2][-1]
        self._witness = (joint, opening)
        return min(touch_ns, mean_ns), mean_opening

    def _let_go_ns(self, level: float) -> int | None:
        fingers = self._fingers
        if self._witness and fingers.phase is GripPhase.SHUT:
            joint, touched_at = self._witness
            path, least_motion = self._path_of(joint), self._parameters.least_motion
            if path.openings and path.openings[-1] > touched_at + least_motion / 2:
                return path.crossing(touched_at + least_motion / 4, rising=True)
            if self._path.speed() < 0:  # the free fingers lead, and the others may follow
                return None
        return super()._let_go_ns(level)

    def _shut_by_range(self, opening: float) -> Support:
        """An empty hand's fingers meet each other or the palm before all reach their limits."""
        return max(super()._shut_by_range(opening), 0.0)

    def _path_of(self, joint: int) -> FingerPath:
        path = FingerPath()
        path.period_ns = self._path.period_ns
        for stamp_ns, openings in self._history[
            bisect_left(self._history, (self._stamp_ns - _WRAPPING_NS,)) :
        ]:
            if stamp_ns > self._stamp_ns:
                break
            if not math.isnan(openings[joint]):
                path.add(stamp_ns, openings[joint])
        return path

    def _with_mean_command(self, signals: ArmSignals) -> ArmSignals:
        fingers, commands = signals.fingers, signals.finger_commands
        if self._commands is None and commands.size:
            self._commands = np.full(commands.values.shape[1], np.nan)
        if self._commands is None:
            return signals
        held = np.vstack([self._commands, commands.values.reshape(-1, len(self._commands))])
        self._commands = held[-1]
        if not fingers.size:
            return replace(signals, gripper_command=NO_SAMPLES)
        told = held[commands.received_ns.searchsorted(fingers.received_ns, "right")]
        targets = np.where(np.isnan(told), fingers.values, told.clip(0, 1))
        known = ~np.isnan(told).all(axis=1) & ~np.isnan(fingers.values).any(axis=1)
        mean = fingers._replace(values=targets.mean(axis=1, keepdims=True)).select(known)
        return replace(signals, gripper_command=mean)
