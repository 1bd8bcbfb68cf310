"""Follows one contact from its onset to its end."""

from __future__ import annotations

import math

import numpy as np
from msgspec import Struct, field

from robot_annotate.core.annotations import Evidence
from robot_annotate.core.samples import Floats
from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.physics.contact.trace import COARSE, FINE, HALF_WIDTHS, Trace
from robot_annotate.physics.ticks import TICK_NS

GAP_NS = 50 * MILLISECOND
"""A shorter break is part of the contact."""
_LEAST_FORCE_N = 0.45
_END_SIGMAS = 3.0
_HYSTERESIS = 0.02
"""The share of a load that a sensor may go on reading once it is gone."""
_QUIET_N = 0.2
"""Noise below which more smoothing gains nothing."""
_RETREAT_M = 0.04
"""Nothing that is pushed on follows the tool this far with the same force."""


class Touch(Struct):
    """A contact in progress, and its running totals."""

    start_ns: int
    approach_speed: float
    counted_ns: int
    """The totals reach this far."""
    loaded_ns: int
    """The last tick with force."""
    recent: float
    """The force (N) of the last second or so."""
    peak: float = 0.0
    peak_ns: int = 0
    count: int = 0
    total: list[float] = field(default_factory=lambda: [0.0] * 3)
    moments: list[float] = field(default_factory=lambda: [0.0] * 36)
    """The sum of each wrench's outer product with itself."""
    path: float = 0.0
    anchor: list[float] = field(default_factory=list)
    """Force and position when the force last changed."""
    anchor_ns: int = 0
    scale: int = FINE
    threshold: float = _LEAST_FORCE_N

    def tune(self, trace: Trace, row: int) -> None:
        """Choose the smoothing, and the force under which the contact is over, for now."""
        noise = np.sqrt(trace.noise[:, row, :3].mean(axis=1)).tolist()
        enough = max(1.5 * min(noise), _QUIET_N, self.recent / 20)
        self.scale = next(scale for scale, sigma in enumerate(noise) if sigma <= enough)
        # The model is not corrected during contact, so its doubt grows. That alone must never
        # end a steady push: the force has to fall.
        doubt = min(_END_SIGMAS * math.sqrt(max(trace.doubt[COARSE, row], 0)), 0.4 * self.recent)
        scatter = min(_END_SIGMAS * noise[self.scale], 0.6 * self.recent)
        self.threshold = max(_LEAST_FORCE_N, math.hypot(scatter, doubt), _HYSTERESIS * self.peak)

    def follow(self, trace: Trace, begin: int) -> int | None:
        """The first row from `begin` at which the contact is known to be over, if any."""
        force = trace.residual[self.scale, begin : trace.end, :3]
        loaded = (np.einsum("ij,ij->i", force, force) > self.threshold**2).tolist()
        if all(loaded):
            self.loaded_ns = trace.stamp_ns(trace.end - 1)
            return None
        # Smoothing narrows a gap by about a half-width.
        wait_ns = max(GAP_NS - HALF_WIDTHS[self.scale] * TICK_NS // 2, GAP_NS // 2)
        for row, is_loaded in enumerate(loaded, begin):
            if is_loaded:
                self.loaded_ns = trace.stamp_ns(row)
            elif trace.stamp_ns(row) - self.loaded_ns > wait_ns:
                return row
        return None

    def end_ns(self) -> int:
        """When the force was last there, allowing for the smoothing."""
        return max(self.loaded_ns - HALF_WIDTHS[self.scale] * TICK_NS, self.start_ns + TICK_NS)

    def count_up_to(self, trace: Trace, stamp_ns: int) -> None:
        """Add the ticks up to this stamp to the totals."""
        begin = max(self.counted_ns // TICK_NS - trace.offset + 1, 1)
        end = stamp_ns // TICK_NS - trace.offset + 1
        if end <= begin:
            return
        self.counted_ns = stamp_ns
        wrench = trace.residual[self.scale, begin:end]
        sizes = np.sqrt(np.einsum("ij,ij->i", wrench[:, :3], wrench[:, :3]))
        strongest = int(sizes.round(6).argmax())
        if sizes[strongest] > self.peak + 1e-6:
            self.peak, self.peak_ns = float(sizes[strongest]), trace.stamp_ns(begin + strongest)
        self.recent += (float(sizes.mean()) - self.recent) * min((end - begin) / 60, 1.0)
        self.count += end - begin
        self.total = (wrench[:, :3].sum(axis=0) + self.total).tolist()
        self.moments = ((wrench.T @ wrench).ravel() + self.moments).tolist()
        self.path += math.dist(trace.position(end - 1), trace.position(begin - 1))

    def is_offset(self, trace: Trace, row: int, to_base: Floats | None) -> bool:
        """Whether the force has stayed the same while the tool backed away from it.

        Then it is no contact but a load that the model lacks. `to_base` turns a reading into
        the force on the tool in the base frame, if that is known.
        """
        force, position = trace.residual[COARSE, row, :3], trace.position(row)
        size = math.hypot(*force)
        tolerance = max(0.25 * size, 4 * math.sqrt(trace.noise[COARSE, row, :3].max()))
        if not self.anchor or math.dist(force, self.anchor[:3]) > tolerance:
            self.anchor, self.anchor_ns = [*force.tolist(), *position.tolist()], trace.stamp_ns(row)
            return False
        moved = position - self.anchor[3:]
        if to_base is None:
            return bool(moved[2] > 2 * _RETREAT_M)
        push = to_base @ force / max(size, 1e-9)
        return bool(moved @ push > _RETREAT_M or moved[2] * abs(push[2]) > _RETREAT_M)

    def summary(self, end_ns: int, to_base: Floats | None, sensor: Floats | None) -> Evidence:
        """The contact's figures. `sensor` is the sensor's pose in the tool frame."""
        moments = np.reshape(self.moments, (6, 6))
        total = np.array(self.total)
        power = max(float(moments[:3, :3].trace()), 1e-9)
        evidence: Evidence = {
            "duration_s": round((end_ns - self.start_ns) / SECOND, 3),
            "peak_force_N": round(self.peak, 2),
            "rise_s": round(max(self.peak_ns - self.start_ns, 0) / SECOND, 3),
            # The share of the force's power that is in its mean: 1 when it never varies.
            "stability": round(float(total @ total) / (max(self.count, 1) * power), 2),
            "travel_m": round(self.path, 4),
            "approach_speed_m_s": round(self.approach_speed, 3),
            **describe_direction(total, to_base),
        }
        if moments[3:, 3:].any():
            evidence.update(_describe_point(moments / power, sensor))
        return evidence


def describe_direction(force: Floats, to_base: Floats | None) -> Evidence:
    """The unit vector of the force on the tool, and the frame that it is in."""
    direction = force if to_base is None else to_base @ force
    direction = direction / max(math.hypot(*direction), 1e-9)
    frame = "sensor" if to_base is None else "base"
    return {"direction": (direction.round(3) + 0.0).tolist(), "direction_frame": frame}


def _describe_point(moments: Floats, sensor: Floats | None) -> Evidence:
    """The point r that best fits torque = r x force over the contact.

    A force that never turns fixes only a line; then this is its point nearest the tool's origin.
    """
    forces, mixed = moments[:3, :3], moments[:3, 3:]
    cross = (mixed - mixed.T)[(1, 2, 0), (2, 0, 1)]
    origin = np.zeros(3) if sensor is None else -sensor[:3, :3].T @ sensor[:3, 3]
    pull = 0.01
    point = np.linalg.solve((1 + pull) * np.eye(3) - forces, cross + pull * origin)
    if sensor is not None:
        point = sensor[:3, :3] @ point + sensor[:3, 3]
    frame = "sensor" if sensor is None else "tool"
    return {"point_m": (point.round(3) + 0.0).tolist(), "point_frame": frame}
