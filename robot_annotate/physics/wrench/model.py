"""What the wrist sensor reads when nothing touches the tool."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from robot_annotate.core.samples import Floats
from robot_annotate.physics.wrench.ticks import (
    ACCELERATION,
    AXES,
    AXES_RATE,
    BIAS,
    JERK,
    REGRESSORS,
    SPIN,
)

GRAVITY = 9.81

_UNKNOWN_BIAS_N = 100.0
_TOOL_MASS_KG = 2.0
_LEVER_M = 0.1
"""A likely distance from the tool's origin to a centre of mass."""
_LAG_S = 0.02
"""A likely skew between the wrench's stamps and the pose's."""
_TILT = np.repeat([0.5, 0.5, 1.0], 3)
"""The likely share of gravity along each axis of the base: most bases are upright."""
_BIAS_DRIFT_N = 0.03
"""In a second, as a random walk: thermal drift of a few newtons in five minutes."""
_BIAS_DRIFT_WITHOUT_POSE_N = 0.4
"""With no orientation to go by, slow turns of the tool must be followed as drift."""
_BIAS_SLOPE_N_PER_M = 4.0
"""Cables, and wrenches estimated from joint torques, add a force that depends on the place."""
_SLOPE_HOLDS_S = 0.1
"""How long that force keeps changing the same way."""
_FORGET_S = 6e6
"""Time in which the weights' variance would grow back to the prior's."""
_SIMPLE_SHARE, _SIMPLE_N = 0.05, 0.3
"""A sensor of a usual kind departs from it by this share of the tool's weight, and this force."""
_CLEAR_LOG_FACTOR = 5.0
_UPRIGHT_ROWS = np.r_[0, 7:10, 16:REGRESSORS]
"""The regressors of a format 1 model, which took the base's z to be up."""


def _spread(mass: float) -> Floats:
    """The standard deviation of each regressor's weight, for a body of about this mass."""
    spread = np.zeros(REGRESSORS)
    spread[AXES] = mass * GRAVITY * _TILT
    spread[AXES_RATE] = mass * GRAVITY * _TILT * _LAG_S
    spread[ACCELERATION] = mass
    spread[JERK] = mass * _LAG_S
    spread[SPIN] = mass * _LEVER_M
    return spread


PRIOR_VARIANCE = _spread(_TOOL_MASS_KG) ** 2
"""Of each weight but the bias, before anything has been seen."""
_PRIOR = np.diag(PRIOR_VARIANCE)


def bias_drift(seconds: float, speed: float | None) -> float:
    """The variance (N^2) that the bias gains at this speed (m/s); None when there is no pose."""
    if speed is None:
        return _BIAS_DRIFT_WITHOUT_POSE_N**2 * seconds
    return (_BIAS_DRIFT_N**2 + (_BIAS_SLOPE_N_PER_M * speed) ** 2 * _SLOPE_HOLDS_S) * seconds


def _along(up: Floats) -> Floats:
    """The 9x3 matrix that gives gravity's weights from those of acceleration, but for g."""
    return (up[:, None, None] * np.eye(3)).reshape(9, 3)


class WrenchModel:
    """A linear model of the free tool's wrench, kept by a Kalman filter.

    With the tool at rotation R and position p, a mass m at c in the tool frame loads the sensor by

        f = b - S m R^T (g u + p'' + R'' c),    torque = b' + (S c') x f

    where S is the sensor's rotation and sign, and u points up. That is linear in 1, R, R^T p'' and
    R^T R'', whatever m, c, S and u are, so `wrench = regressors @ weights` needs none of them to be
    known. A sensor that compensates gravity just has other weights for R. The derivatives of R and
    R^T p'' take up a lag between the two streams. All six outputs share one covariance, so
    `regressors @ covariance @ regressors` is the variance (N^2) of each predicted force: large in
    a motion not seen before, and small a moment later.
    """

    def __init__(self) -> None:
        self.weights: Floats = np.zeros((REGRESSORS, 6))
        self.covariance: Floats = _PRIOR.copy()
        self.loosen_bias()

    def copy(self) -> WrenchModel:
        """An independent model that knows the same."""
        twin = copy.copy(self)
        twin.weights, twin.covariance = self.weights.copy(), self.covariance.copy()
        return twin

    def learn(self, regressors: Floats, wrench: Floats, variance: float) -> Floats:
        """Take rows of free motion with this noise (N^2). Returns the change in the weights."""
        shared = regressors @ self.covariance
        innovation = shared @ regressors.T
        innovation.flat[:: len(regressors) + 1] += variance
        gain = np.linalg.solve(innovation, shared).T
        correction: Floats = gain @ (wrench - regressors @ self.weights)
        self.weights += correction
        covariance = self.covariance - gain @ shared
        self.covariance = (covariance + covariance.T) / 2
        return correction

    def age(self, seconds: float, speed: float | None) -> None:
        """Let time pass with the tool at this speed (m/s); None when there is no pose."""
        self.covariance[BIAS, BIAS] += bias_drift(seconds, speed)
        if speed is not None:
            self.covariance += _PRIOR * (seconds / _FORGET_S)

    def loosen_bias(self, force: float = _UNKNOWN_BIAS_N) -> None:
        """Allow that the bias has just changed by about this much (N)."""
        self.covariance[BIAS, BIAS] += force**2

    def simplify(self, up: Floats, up_is_known: bool) -> None:
        """Adopt the usual weights of gravity, if what has been seen clearly favours one kind.

        A raw sensor has g u[i] times the weights of acceleration for the base's axis i, and one
        that compensates has zero. Either says what the tool will weigh in orientations that it
        has not been in. A kind's Bayes factor is the posterior density at its constraint over
        the prior density there (Savage and Dickey).
        """
        slack = (_SIMPLE_SHARE * self.mass() * GRAVITY + _SIMPLE_N) ** 2
        if self.covariance.diagonal()[AXES].max() < 4 * slack:
            return
        compensated = np.zeros((9, REGRESSORS))
        compensated[:, AXES] = np.eye(9)
        raw = compensated.copy()
        raw[:, ACCELERATION] = -GRAVITY * _along(up)

        def log_factor(constraint: Floats) -> float:
            prior, posterior = (
                constraint @ covariance @ constraint.T + slack * np.eye(9)
                for covariance in (_PRIOR, self.covariance)
            )
            error = constraint @ self.weights[:, :3]
            narrowing = np.linalg.slogdet(prior)[1] - np.linalg.slogdet(posterior)[1]
            return float(3 * narrowing - np.vdot(error, np.linalg.solve(posterior, error))) / 2

        of_raw, of_compensated = log_factor(raw), log_factor(compensated)
        if of_raw > of_compensated and not up_is_known:
            return
        if min(max(of_raw, of_compensated), abs(of_raw - of_compensated)) > _CLEAR_LOG_FACTOR:
            self.learn(raw if of_raw > of_compensated else compensated, np.zeros((9, 6)), slack)

    def add_body(self, rotation: Floats, up: Floats, wrench: Floats, sigma: float) -> None:
        """Add a body that weighs `wrench`, give or take `sigma` (N), at this tool rotation.

        `up` is in the base frame. One orientation shows how the body loads the sensor along the
        vertical only; the rest is left uncertain.
        """
        # Unlike the tool's, this weight is never compensated: it equals the body's inertia.
        load = np.zeros((REGRESSORS, 3))
        load[AXES], load[ACCELERATION] = GRAVITY * _along(up), np.eye(3)
        up_in_tool = up @ rotation
        self.weights += np.outer(load @ up_in_tool, wrench / GRAVITY)
        mass = float(np.linalg.norm(wrench[:3]) + sigma) / GRAVITY
        vertical = np.outer(up_in_tool, up_in_tool)
        unknown = mass**2 * (np.eye(3) - vertical) + (sigma / GRAVITY) ** 2 * vertical
        spread = _spread(mass)
        spread[AXES] = spread[ACCELERATION] = 0.0
        self.covariance += load @ unknown @ load.T + np.diag(spread**2)
        # `up` may be wrong, which shows only once the tool has turned.
        turned = np.eye(9) - np.outer(rotation, rotation) / 3
        self.covariance[AXES, AXES] += (0.2 * mass * GRAVITY) ** 2 * turned

    def mass(self) -> float:
        """The largest inertia (kg) seen along any axis."""
        return float(np.abs(self.weights[ACCELERATION, :3]).max())

    def state(self) -> dict[str, Any]:
        """Plain values; the covariance as its Cholesky factor, which survives rounding."""
        factor = np.linalg.cholesky(self.covariance + 1e-10 * np.eye(REGRESSORS))
        return {
            "weights": self.weights.round(4).ravel().tolist(),
            "doubt": factor[_LOWER].round(4).tolist(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> WrenchModel:
        """The inverse of `state`."""
        weights = np.array(state["weights"], float).reshape(-1, 6)
        rows = np.arange(REGRESSORS) if len(weights) == REGRESSORS else _UPRIGHT_ROWS
        factor = np.zeros((len(rows), len(rows)))
        factor[np.tril_indices(len(rows))] = state["doubt"]
        model = cls()
        model.weights[rows] = weights
        model.covariance *= 1e-4
        model.covariance[np.ix_(rows, rows)] = factor @ factor.T
        return model


_LOWER = np.tril_indices(REGRESSORS)
