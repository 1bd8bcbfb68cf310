"""The figures that describe a contact: its kind, force, direction and place."""

from __future__ import annotations

import math

import numpy as np

from robot_annotate.core.annotations import Evidence
from robot_annotate.core.samples import Floats
from robot_annotate.core.time import SECOND
from robot_annotate.physics.wrench.ticks import TICK_NS

_FIRM_N = 10.0
_IMPACT_M_S = 0.07
_IMPACT_RISE_S = 0.05
_SLIDE_M = 0.015
_SLIDE_M_S = 0.01
_POINT_PRECISION_M = 0.01
_TORQUE_ERROR_NM = 0.02
"""What the baseline's torque, and its force on a tool's lever, may be wrong by."""


class Totals:
    """Running sums over the ticks of one contact."""

    def __init__(self, start_ns: int, approach_speed: float) -> None:
        self._start_ns = start_ns
        self._approach_speed = approach_speed
        self.counted_ns = start_ns
        """The sums reach this far."""
        self.peak = 0.0
        self._peak_ns = start_ns
        self._count = 0
        self._force = np.zeros(3)
        self._moments = np.zeros((6, 6))
        """The sum of each wrench's outer product with itself."""
        self._path = 0.0

    def add(self, wrench: Floats, until_ns: int, travel: float) -> None:
        """Add the external wrench of the ticks up to a stamp, over which the tool went this far."""
        sizes = np.sqrt((wrench[:, :3] ** 2).sum(axis=1)).round(6)
        strongest = int(sizes.argmax())
        if sizes[strongest] > self.peak:
            self.peak = float(sizes[strongest])
            self._peak_ns = until_ns - (len(wrench) - 1 - strongest) * TICK_NS
        self.counted_ns = until_ns
        self._count += len(wrench)
        self._force += wrench[:, :3].sum(axis=0)
        self._moments += wrench.T @ wrench
        self._path += travel

    def describe(self, end_ns: int, to_base: Floats | None, sensor: Floats | None) -> Evidence:
        """The evidence of a `contact_end`. `sensor` is the sensor's pose in the tool frame."""
        moments = self._moments / max(self._count, 1)
        mean = self._force / max(self._count, 1)
        duration_s = (end_ns - self._start_ns) / SECOND
        rise_s = max(self._peak_ns - self._start_ns, 0) / SECOND
        firm = self.peak > _FIRM_N
        if firm and (self._approach_speed > _IMPACT_M_S or rise_s < _IMPACT_RISE_S):
            kind = "impact"
        elif self._path > max(_SLIDE_M, _SLIDE_M_S * duration_s):
            kind = "slide"
        else:
            kind = "push" if firm else "touch"
        evidence: Evidence = {
            "kind": kind,
            "duration_s": round(duration_s, 3),
            "peak_force_N": round(self.peak, 2),
            "rise_s": round(rise_s, 3),
            # The share of the force's power that is in its mean: 1 when it never varies.
            "stability": round(float(mean @ mean / max(moments[:3, :3].trace(), 1e-9)), 2),
            "travel_m": round(self._path, 4),
            "approach_speed_m_s": round(self._approach_speed, 3),
            **describe_direction(mean, to_base),
        }
        if moments[3:, 3:].any() and moments[:3, :3].any():
            evidence.update(_describe_place(moments, sensor))
        return evidence


def describe_direction(force: Floats, to_base: Floats | None) -> Evidence:
    """The unit vector of the force on the tool, and the frame that it is in."""
    direction = force if to_base is None else to_base @ force
    direction = direction / max(math.hypot(*direction), 1e-9)
    frame = "sensor" if to_base is None else "base"
    return {"direction": _rounded(direction), "direction_frame": frame}


def _describe_place(moments: Floats, sensor: Floats | None) -> Evidence:
    """The point r that best fits torque = r x force, or the line on which it lies.

    The normal equations are (|f|^2 I - f f^T) r = f x torque, averaged over the contact. Along
    their weakest direction, which is the force's own, the error is the unexplained torque divided
    by the force across it. A force that never turns therefore fixes only a line.
    """
    forces, mixed = moments[:3, :3], moments[:3, 3:]
    cross = (mixed - mixed.T)[(1, 2, 0), (2, 0, 1)]
    powers, axes = np.linalg.eigh(forces.trace() * np.eye(3) - forces)
    parts = cross @ axes / np.maximum(powers, 1e-9)
    point, line = axes @ parts, axes[:, 0]
    unexplained = max(float(moments[3:, 3:].trace() - point @ cross), 0.0)
    error_m = math.sqrt((unexplained + _TORQUE_ERROR_NM**2) / max(powers[0], 1e-9))
    determined = 2 * error_m < _POINT_PRECISION_M
    if sensor is not None:
        point, line = sensor[:3, :3] @ point + sensor[:3, 3], sensor[:3, :3] @ line
    frame = "sensor" if sensor is None else "tool"
    if determined:
        return {"point_m": _rounded(point), "point_frame": frame}
    line = line * np.sign(line[np.abs(line).argmax()])
    nearest = point - (point @ line) * line
    return {
        "line_point_m": _rounded(nearest),
        "line_direction": _rounded(line),
        "point_frame": frame,
    }


def _rounded(vector: Floats) -> list[float]:
    values: list[float] = (vector.round(3) + 0.0).tolist()
    return values
