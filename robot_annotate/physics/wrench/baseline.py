"""What the sensor would read if nothing touched the tool, kept up to date while recording."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from robot_annotate.core.samples import Floats
from robot_annotate.core.time import SECOND
from robot_annotate.physics.wrench import geometry
from robot_annotate.physics.wrench.model import GRAVITY, PRIOR_VARIANCE, WrenchModel
from robot_annotate.physics.wrench.noise import LEVEL_SPEEDS, NoiseModel
from robot_annotate.physics.wrench.ticks import (
    ACCELERATION,
    BIAS,
    POSE_PERIOD,
    REGRESSORS,
    TICK_NS,
    TICK_S,
    WRENCH,
)
from robot_annotate.physics.wrench.trace import BLOCK, COARSE, HALF_WIDTHS, Trace

BLOCK_S = BLOCK * TICK_S
MODEL_ERROR_N = 0.15
"""What even a well-learned model gets wrong."""
_LEAST_MASS_KG = 0.5
_HOLD_BACK = 10
"""Ticks wait this long to be learned from, so that a contact's beginning never is."""
_CREEP_S = 2.0
"""A bias that moves by more than MODEL_ERROR_N in this time is creeping, not drifting."""
_CREEP_M = 0.03
"""Creep is accepted once the tool has gone this far."""
_PRESSING_M_S = 0.02
"""A faster tool is not pressing slowly."""
_SETTLED_N = 0.5
"""A model that is less certain than this is still learning the tool, not following creep."""
_MISJUDGED_RAD = 0.5
"""One object's weight overrules the known vertical only if they differ by more."""
_WANDER_S = 5.0
_CALIBRATION_INFLATION = 10.0


class Baseline:
    """The wrench model with its noise, and the changes that the contact tracker makes to it."""

    def __init__(self) -> None:
        self.trace = Trace()
        self.model = WrenchModel()
        self.empty: WrenchModel | None = None
        """The model without the carried object; None when nothing is carried."""
        self.noise = NoiseModel(len(HALF_WIDTHS))
        self.mass = 1.0
        self.creep: Floats = np.zeros(6)
        """What the model has absorbed since it began to creep: perhaps a slow press."""
        self.creep_since_ns = 0
        self._before_creep: WrenchModel | None = None
        self._creep_travel = 0.0
        self._recent_creep = np.zeros(3)
        self.wander = 0.0
        """The variance (N^2) by which the bias has been surprising the model in a moving block."""
        self.sensor_in_tool: Floats | None = None
        self.to_tool: Floats | None = None
        """See `geometry.sensor_to_tool`."""
        self.up = geometry.UPRIGHT
        self.lag_ns = 0
        self._moved = False
        """Whether anything has been learned in motion since the last survey."""
        self.learn_from_ns = 0
        """Ticks before this stamp are not free motion."""

    def sigma(self, scale: int, row: int) -> float:
        """The standard deviation (N) of the noisiest force's residual."""
        noise = self.noise.variance[scale, self.trace.level[row], :3].max()
        return math.sqrt(noise + self.trace.model_variance[scale, row])

    def to_base(self, row: int) -> Floats | None:
        """The matrix that turns a force reading into the force on the tool in the base frame."""
        if self.to_tool is None or not self.trace.has_pose:
            return None
        matrix: Floats = self.trace.rotation(row) @ self.to_tool
        return matrix

    def vertical(self, row: int) -> Floats | None:
        """The vertical as a unit vector in the sensor's frame, pointing either way."""
        if not self.trace.has_pose:
            return None
        up = self.up @ self.trace.rotation(row)
        if self.to_tool is not None:
            vertical: Floats = up @ self.to_tool
            return vertical
        # One vertical stroke shows this much of the sensor's mounting.
        inertia: Floats = up @ self.model.weights[ACCELERATION, :3]
        mass = math.hypot(*inertia)
        return inertia / mass if mass > max(self.mass / 2, _LEAST_MASS_KG / 2) else None

    def age(self, row: int, touching: bool) -> None:
        """Let the block that ends at this row pass. A tool in contact does not turn unseen."""
        speed = math.sqrt(self.trace.speed_squared[row])
        for model in filter(None, (self.model, self.empty)):
            model.age(BLOCK_S, speed if self.trace.has_pose or touching else None)
            if speed > LEVEL_SPEEDS[0]:
                model.loosen_bias(math.sqrt(self.wander))
        self._creep_travel += speed * BLOCK_S

    def survey(self, row: int) -> None:
        """Read the sensor's mounting, gravity and the lag from the model, where they show."""
        if not self.trace.has_pose or (self.to_tool is not None and not self._moved):
            return
        self._moved = False
        tool = self.empty or self.model
        self.to_tool = geometry.sensor_to_tool(tool, self.sensor_in_tool)
        if self.to_tool is not None and (up := geometry.find_up(tool, self.to_tool)) is not None:
            self.up = up
        if not self.empty:
            known = self.to_tool is not None and geometry.confirms_up(tool, self.to_tool, self.up)
            tool.simplify(self.up, known)
        period_s = self.trace.smooth[COARSE, row, POSE_PERIOD]
        if (lag_s := geometry.find_lag(tool, period_s)) is not None:
            self.lag_ns = round(lag_s * 1000) * SECOND // 1000

    def learn_up(self, row: int, weight: Floats, lift: Floats) -> None:
        """Take the vertical from an object's weight, which was lifted roughly along `lift`."""
        to_base = self.to_base(row)
        up = lift if to_base is None else to_base @ weight / math.hypot(*weight)
        up = math.copysign(1.0, up @ lift) * up
        if up @ self.up < math.cos(_MISJUDGED_RAD):
            self.up = up

    def learn(self, row: int) -> None:
        """Learn from the free ticks of the block that ended a moment before this row."""
        trace, end = self.trace, row + 1 - _HOLD_BACK
        free_ns = max(self.learn_from_ns, trace.missing_ns + BLOCK * TICK_NS)
        begin = max(end - BLOCK, free_ns // TICK_NS - trace.offset)
        if end <= begin:
            return
        level = int(trace.level[begin:end].max())
        noise = float(self.noise.variance[COARSE, trace.level[end - 1], :3].sum()) / 3
        uncertainty = float(trace.model_variance[COARSE, begin:end].sum()) / (end - begin)
        if end - begin == BLOCK:
            # An offset is the model's error, not noise, and a difference leaves it out.
            residual = trace.residual[:, begin:end]
            change = residual - trace.residual[:, begin - BLOCK // 2 : end - BLOCK // 2]
            squares = np.minimum((residual * residual).sum(axis=1), (change * change).sum(axis=1))
            self.noise.learn(level, squares / BLOCK, BLOCK_S * noise / (noise + uncertainty / 10))
        picked = trace.smooth[COARSE, end - 1 : begin - 1 : -7]
        regressors = picked[:, :REGRESSORS]
        recent = self._recent_creep = self._recent_creep * (1 - BLOCK_S / _CREEP_S)
        slow = trace.speed_squared[end - 1] < _PRESSING_M_S**2
        if not slow:
            self.forget_creep()
        elif (
            not self._before_creep
            or recent @ recent < MODEL_ERROR_N**2
            or self._creep_travel > _CREEP_M
        ):
            self.creep, self._creep_travel = np.zeros(6), 0.0
            self.creep_since_ns, self._before_creep = trace.stamp_ns(begin), self.model.copy()
        # Joint friction and cables move the reading in steps. Left to the filter, a step would
        # be put down to whatever small turn came with it.
        error = trace.residual[COARSE, end - 1, :3]
        surprise = max(float(error @ error) / 3 - 2 * (noise + uncertainty) - MODEL_ERROR_N**2, 0)
        self.model.loosen_bias(math.sqrt(surprise))
        if level:
            self._moved = True
            self.wander += (min(surprise, _SETTLED_N**2) - self.wander) * BLOCK_S / _WANDER_S
        correction = self.model.learn(regressors, picked[:, WRENCH], 2 * noise + MODEL_ERROR_N**2)
        if slow and uncertainty < _SETTLED_N**2:
            moved = regressors[0] @ correction
            self.creep += moved
            self._recent_creep += moved[:3]
        self.mass = max(self.model.mass(), _LEAST_MASS_KG)

    def shift(self, wrench: Floats, sigma: float) -> None:
        """Move the bias by this wrench, give or take `sigma` (N)."""
        for model in filter(None, (self.model, self.empty)):
            model.weights[BIAS] += wrench
            model.loosen_bias(sigma)

    def return_creep(self, row: int) -> None:
        """Unlearn the creep: it was the start of a contact."""
        regressors = self.trace.smooth[COARSE, row, :REGRESSORS]
        free = regressors @ self.model.weights - self.creep
        self.model = self._before_creep or self.model
        self.model.weights[BIAS] += free - regressors @ self.model.weights
        self.forget_creep()

    def forget_creep(self) -> None:
        """Accept the model as it is."""
        self.creep, self._recent_creep, self._before_creep = np.zeros(6), np.zeros(3), None

    def distrust(self, row: int) -> None:
        """Move the bias to the reading and doubt the weights, which have made a change up."""
        self.shift(self.trace.residual[COARSE, row], _SETTLED_N)
        regressors = self.trace.smooth[COARSE, row, :REGRESSORS]
        # The bias takes up what the doubt would add here, so only other poses become uncertain.
        spread = np.eye(REGRESSORS)
        spread[BIAS] -= regressors
        self.model.covariance += spread * (PRIOR_VARIANCE / 10) @ spread.T

    def load(self, row: int, wrench: Floats, sigma: float) -> float:
        """Add a carried object that puts this wrench on the sensor. Returns its weight (N)."""
        self.empty = self.empty or self.model.copy()
        trace = self.trace
        if trace.has_pose:
            rotation = trace.rotation(row)
            rising = trace.smooth[COARSE, row - BLOCK // 4, ACCELERATION] @ (self.up @ rotation)
            wrench = wrench / max(1 + rising / GRAVITY, 0.5)
            self.model.add_body(rotation, self.up, wrench, sigma)
        else:
            self.model.weights[BIAS] += wrench
            self.model.loosen_bias(sigma)
        return math.hypot(*wrench[:3])

    def unload(self) -> None:
        """Go back to the model of the empty tool."""
        if self.empty:
            self.model, self.empty = self.empty, None
            self.model.loosen_bias(MODEL_ERROR_N)

    def weight(self, rows: slice | int) -> Floats:
        """The force that the carried object should put on the sensor at these rows."""
        assert self.empty
        change = self.model.weights[:, :3] - self.empty.weights[:, :3]
        weight: Floats = self.trace.smooth[COARSE, rows, :REGRESSORS] @ change
        return weight

    def state(self) -> dict[str, Any]:
        """Plain values."""
        return {
            "model": self.model.state(),
            "empty": self.empty and self.empty.state(),
            "noise": self.noise.state(),
            "wander": round(self.wander, 4),
            "up": self.up.round(4).tolist(),
            "lag_s": self.lag_ns / SECOND,
        }

    def resume(self, state: dict[str, Any]) -> None:
        """Carry on from a `state`, or from a calibration, which holds only a model."""
        self.model = WrenchModel.from_state(state["model"])
        self.mass = max(self.model.mass(), _LEAST_MASS_KG)
        self.up = np.array(state.get("up", geometry.UPRIGHT), float)
        self.wander = state.get("wander", 0.0)
        self.lag_ns = round(state.get("lag_s", 0.0) * SECOND)
        if "noise" in state:
            self.noise.resume(state["noise"])
            self.empty = state["empty"] and WrenchModel.from_state(state["empty"])
        else:
            self.model.covariance *= _CALIBRATION_INFLATION
            self.model.loosen_bias()
