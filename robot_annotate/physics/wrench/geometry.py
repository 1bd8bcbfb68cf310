"""What the wrench model's weights say about the robot: the sensor's mounting, gravity and lag."""

from __future__ import annotations

import math

import numpy as np

from robot_annotate.core.samples import Floats
from robot_annotate.physics.wrench.model import GRAVITY, WrenchModel
from robot_annotate.physics.wrench.ticks import ACCELERATION, AXES, JERK

UPRIGHT = np.array([0.0, 0.0, 1.0])
_LEAST_MASS_KG = 0.2
"""A lighter tool, or a sensor that compensates for all but this, shows nothing."""
_LEVEL_RAD = 0.1
"""A base that seems tilted by less than twice this is upright; a tilt must be known this well."""
_MASS_AGREEMENT = 0.3
"""Weight and inertia must give the same mass to within this share, or gravity is compensated."""
_LAG_PRECISION_S = 0.008


def sensor_to_tool(model: WrenchModel, sensor_in_tool: Floats | None) -> Floats | None:
    """The matrix that turns a force reading into the force on the tool, in the tool frame.

    A mass pushes against its acceleration, so the weights of acceleration are -m times this
    matrix. They give its sign, and all of it for a sensor that is not in TF.
    """
    inertia = model.weights[ACCELERATION, :3]
    if sensor_in_tool is not None:
        rotation = sensor_in_tool[:3, :3]
        return -rotation if np.vdot(inertia, rotation) > _LEAST_MASS_KG else rotation
    left, masses, right = np.linalg.svd(inertia)
    if masses[2] < max(_LEAST_MASS_KG, masses[0] / 2):
        return None
    found: Floats = -left @ right
    return found


def _fit_lift(model: WrenchModel, to_tool: Floats) -> tuple[Floats, Floats]:
    """The vector m g u in the base frame, where u points up, and its covariance.

    The weights of the base's axis i are -m g u[i] `to_tool`. Each counts by how well it is known.
    """
    shapes = -(np.eye(3)[:, :, None, None] * to_tool).reshape(3, 9, 3)
    weighted = np.linalg.solve(model.covariance[AXES, AXES], shapes)
    covariance = np.linalg.inv(np.einsum("iab,jab->ij", weighted, shapes)).astype(float)
    return covariance @ np.einsum("iab,ab->i", weighted, model.weights[AXES, :3]), covariance


def confirms_up(model: WrenchModel, to_tool: Floats, up: Floats) -> bool:
    """Whether the tool has turned enough to show that none of its weight is across `up`."""
    lift, covariance = _fit_lift(model, to_tool)
    across = np.eye(3) - np.outer(up, up)
    error = math.sqrt(lift @ across @ lift + (across @ covariance).trace())
    return error < 2 * _LEVEL_RAD * model.mass() * GRAVITY


def find_up(model: WrenchModel, to_tool: Floats) -> Floats | None:
    """The unit vector against gravity in the base frame; None until the tool has turned enough."""
    lift, covariance = _fit_lift(model, to_tool)
    weight = math.hypot(*lift)
    mass = max(model.mass(), _LEAST_MASS_KG)
    if abs(weight / GRAVITY - mass) > _MASS_AGREEMENT * mass:
        return None
    if math.sqrt(covariance.trace()) > _LEVEL_RAD * weight:
        return None
    up: Floats = lift / weight
    return UPRIGHT if up[2] > math.cos(2 * _LEVEL_RAD) else up


def find_lag(model: WrenchModel, pose_period_s: float) -> float | None:
    """Seconds by which the wrench's stamps are later than the pose's; None if not yet known.

    A reading that lags by t is w(a) - t w(a'), so the weights of jerk are -t times those of the
    acceleration a. Being a backward difference, a itself lags by half the pose's period.
    """
    inertia = model.weights[ACCELERATION, :3]
    weighted = np.linalg.solve(model.covariance[JERK, JERK], inertia)
    information = float(np.vdot(weighted, inertia))
    if information * _LAG_PRECISION_S**2 < 1 or model.mass() < _LEAST_MASS_KG:
        return None
    lag = pose_period_s / 2 - float(np.vdot(weighted, model.weights[JERK, :3])) / information
    return lag if lag**2 * information > 1 else 0.0
