"""What the wrist sensor reads when nothing touches the tool."""

from __future__ import annotations

from typing import Any

import numpy as np

from robot_annotate.core.samples import Floats
from robot_annotate.physics.ticks import (
    ACCELERATION,
    BIAS,
    JERK,
    REGRESSORS,
    SPIN,
    UP,
    UP_RATE,
)

GRAVITY = 9.81

_UNKNOWN_BIAS_N = 100.0
_TOOL_MASS_KG = 2.0
_LEVER_M = 0.1
"""A likely distance from the tool's origin to a centre of mass."""
_LAG_S = 0.01
"""A likely skew between the wrench's stamps and the pose's."""
_BIAS_DRIFT_N = 0.03
"""In a second, as a random walk: thermal drift of a few newtons in five minutes."""
_BIAS_DRIFT_WITHOUT_POSE_N = 0.4
"""With no orientation to go by, slow turns of the tool must be followed as drift."""
_BIAS_SLOPE_N_PER_M = 4.0
"""Cables, and wrenches estimated from joint torques, add a force that depends on the place."""
_FORGET_S = 600.0
"""Time in which a hundredth of the first doubt about the tool returns."""


def _spread(mass: float) -> Floats:
    """The standard deviation of each regressor's weight, for a body of about this mass."""
    spread = np.zeros(REGRESSORS)
    spread[UP] = mass * GRAVITY
    spread[UP_RATE] = mass * GRAVITY * _LAG_S
    spread[ACCELERATION] = mass
    spread[JERK] = mass * _LAG_S
    spread[SPIN] = mass * _LEVER_M
    return spread


_PRIOR = np.diag(_spread(_TOOL_MASS_KG) ** 2)


class WrenchModel:
    """A linear model of the free tool's wrench, kept by a Kalman filter.

    With the tool at rotation R and position p, a mass m at c in the tool frame loads the sensor by

        f = b - S m R^T (g z + p'' + R'' c),    torque = b' + (S c') x f

    where S is the sensor's rotation and sign. That is linear in 1, R^T z, R^T p'' and R^T R'',
    whatever m, c and S are, so `wrench = regressors @ weights` needs none of them to be known. A
    sensor that compensates gravity just has other weights for R^T z. The derivatives of R^T z and
    R^T p'' take up a skew between the two streams. All six outputs share one covariance, so
    `regressors @ covariance @ regressors` is the doubt (N^2) about each predicted force: large in
    a motion not seen before, and small a moment later.
    """

    def __init__(self) -> None:
        self.weights: Floats = np.zeros((REGRESSORS, 6))
        self.covariance: Floats = _PRIOR.copy()
        self.loosen_bias()

    def copy(self) -> WrenchModel:
        """An independent model that knows the same."""
        twin = WrenchModel()
        twin.weights, twin.covariance = self.weights.copy(), self.covariance.copy()
        return twin

    def learn(self, regressors: Floats, wrench: Floats, variance: float) -> None:
        """Take rows of free motion whose forces have this noise (N^2)."""
        shared = regressors @ self.covariance
        innovation = shared @ regressors.T
        innovation.flat[:: len(regressors) + 1] += variance
        gain = np.linalg.solve(innovation, shared).T
        self.weights += gain @ (wrench - regressors @ self.weights)
        covariance = self.covariance - gain @ shared
        self.covariance = (covariance + covariance.T) / 2

    def age(self, seconds: float, speed: float | None) -> None:
        """Let time pass with the tool at this speed (m/s); None when there is no pose."""
        if speed is None:
            self.covariance[BIAS, BIAS] += _BIAS_DRIFT_WITHOUT_POSE_N**2 * seconds
            return
        self.covariance += _PRIOR * (1e-4 * seconds / _FORGET_S)
        travelled = _BIAS_SLOPE_N_PER_M * speed * seconds
        self.covariance[BIAS, BIAS] += _BIAS_DRIFT_N**2 * seconds + travelled**2

    def loosen_bias(self, force: float = _UNKNOWN_BIAS_N) -> None:
        """Allow that the bias has just changed by about this much (N)."""
        self.covariance[BIAS, BIAS] += force**2

    def add_body(self, up: Floats, wrench: Floats, doubt: float) -> None:
        """Add a body that weighs `wrench`, give or take `doubt` (N), at this orientation.

        One orientation shows how it loads the sensor along `up` only; the rest is left in doubt.
        """
        along = np.outer(up, wrench)
        self.weights[UP] += along
        self.weights[ACCELERATION] += along / GRAVITY
        mass = float(np.linalg.norm(wrench[:3]) + doubt) / GRAVITY
        spread = _spread(mass)
        spread[UP] = spread[ACCELERATION] = 0.0
        self.covariance += np.diag(spread**2)
        # Unlike the tool's, this weight is never compensated: it equals the body's inertia.
        load = np.zeros((REGRESSORS, 3))
        load[UP], load[ACCELERATION] = GRAVITY * np.eye(3), np.eye(3)
        vertical = np.outer(up, up)
        unknown = mass**2 * (np.eye(3) - vertical) + (doubt / GRAVITY) ** 2 * vertical
        self.covariance += load @ unknown @ load.T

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
        model = cls()
        model.weights = np.array(state["weights"], float).reshape(REGRESSORS, 6)
        factor = np.zeros((REGRESSORS, REGRESSORS))
        factor[_LOWER] = state["doubt"]
        model.covariance = factor @ factor.T
        return model


_LOWER = np.tril_indices(REGRESSORS)
