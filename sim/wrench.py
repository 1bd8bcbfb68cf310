"""A wrist force/torque sensor, which adds its faults to the true wrench."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy import signal
from scipy.spatial.transform import Rotation

from sim.habits import Style
from sim.rig import STEP, Trace
from sim.scenarios import log_uniform
from sim.scene import Array
from sim.truth import Span, norm, rotations

# Torque faults are force faults on a 3 cm lever.
_AXIS_SCALE = np.array([1, 1, 1, 0.03, 0.03, 0.03])


@dataclass(frozen=True)
class WrenchSensor:
    """How a sensor and its driver report. Sizes are per force axis."""

    topic: str = "/wrench"
    frame: str = "ft_sensor"
    in_tf: bool = True
    mount: tuple[float, ...] = (0.0, 0.0, 0.0)  # rotation vector from the flange
    offset_m: float = 0.0  # along the flange's z, to the point that torques are about
    rate_hz: float = 500
    sign: int = 1  # 1: the surroundings on the tool; -1: the tool on the surroundings
    compensated: bool = False  # for the tool's weight, to within about 2%
    bias_n: float = 3.0
    drift_n_s: float = 0.005
    noise_n: float = 0.1
    vibration_n: float = 0.15  # rms at 0.3 m/s or 1.5 rad/s
    pose_error_n: float = 0.0  # for a wrench that is estimated from joint torques
    ring_hz: float = 80.0
    ring_damping: float = 0.2
    delay_ms: int = 1  # between the force and its stamp
    rezero: bool = False
    best_effort: bool = False
    shift_share: float = 0.0  # of a contact's mean force, by which the baseline moves during it

    @classmethod
    def random(cls, rng: Generator) -> WrenchSensor:
        """A random sensor, anywhere from laboratory quality to very noisy."""
        mounts = (
            np.zeros(3),
            np.array([0, 0, rng.uniform(-np.pi, np.pi)]),
            Rotation.from_quat(rng.normal(size=4)).as_rotvec(),
        )
        return cls(
            in_tf=bool(rng.random() < 0.65),
            mount=tuple(mounts[rng.integers(3)].tolist()),
            rate_hz=float(rng.choice((100, 125, 250, 500, 500, 1000, 1000))),
            sign=int(rng.choice((1, -1))),
            compensated=bool(rng.random() < 0.35),
            bias_n=log_uniform(rng, 0.5, 15),
            drift_n_s=log_uniform(rng, 0.002, 0.03),
            noise_n=log_uniform(rng, 0.02, 0.35),
            vibration_n=log_uniform(rng, 0.05, 1.0),
            ring_hz=rng.uniform(40, 200),
            ring_damping=rng.uniform(0.05, 0.3),
            delay_ms=int(rng.integers(0, 4)),
            rezero=bool(rng.random() < 0.15),
        )

    def with_habits(self, style: Style, rng: Generator) -> WrenchSensor:
        """This sensor, changed by those habits of `style` that concern it."""
        sensor = self
        if style.shows("wrench_lag"):
            sensor = replace(sensor, delay_ms=int(rng.integers(5, 41)))
        if style.shows("moving_baseline"):
            sensor = replace(sensor, shift_share=rng.uniform(0.15, 0.5))
        if style.shows("pose_error"):
            error_n = rng.uniform(1.0, 2.5)
            sensor = replace(
                sensor, pose_error_n=error_n, compensated=True, ring_hz=30, ring_damping=0.7
            )
        return sensor

    def measure(
        self, trace: Trace, rng: Generator, rezero_row: int | None, contacts: list[Span]
    ) -> Array:
        """Force and torque as reported, for every row of `trace`."""
        wrench: Array = -np.hstack([trace["force"], trace["torque"]])
        if self.compensated:
            wrench -= _tool_weight(trace) * rng.normal(1, 0.015)
        wrench[:, 3:] -= np.cross([0, 0, self.offset_m], wrench[:, :3])
        to_sensor = Rotation.from_rotvec(self.mount).as_matrix()
        wrench = self.sign * (wrench.reshape(-1, 2, 3) @ to_sensor).reshape(-1, 6)

        omega = 2 * np.pi * self.ring_hz
        ring = signal.bilinear([omega**2], [1, 2 * self.ring_damping * omega, omega**2], 1 / STEP)
        anti_alias = signal.butter(1, 0.4 * self.rate_hz, fs=1 / STEP)
        wrench = signal.lfilter(*ring, wrench - wrench[0], axis=0) + wrench[0]
        wrench += self._vibration(trace, rng)
        wrench = signal.lfilter(*anti_alias, wrench - wrench[0], axis=0) + wrench[0]
        wrench = wrench[np.maximum(np.arange(len(trace)) - self.delay_ms, 0)]

        seconds = np.arange(len(trace))[:, None] * STEP
        walk = np.cumsum(rng.normal(size=wrench.shape), axis=0) * STEP**0.5
        slow = self.bias_n * rng.normal(size=6)
        slow = slow + self.drift_n_s * (seconds * rng.uniform(-1, 1, 6) + walk)
        slow += self.pose_error_n * np.sin(trace.qpos[:, :6] @ rng.normal(0, 0.6, (6, 6)))
        if self.shift_share:
            slow += self._baseline_shifts(wrench, contacts, rng)
        wrench += slow * _AXIS_SCALE
        if rezero_row is not None:
            wrench[rezero_row:] -= wrench[rezero_row - 20 : rezero_row].mean(axis=0)
        wrench += self.noise_n * _AXIS_SCALE * rng.normal(size=wrench.shape)
        if self.pose_error_n:  # an estimate is all zeros near the wrist's singularity
            wrench[np.abs(np.sin(trace.qpos[:, 4])) < 0.55] = 0
        return wrench

    def _baseline_shifts(self, wrench: Array, contacts: list[Span], rng: Generator) -> Array:
        """An offset of up to 4 N that builds up during each contact over 0.3 s, and stays."""
        shifts = np.zeros_like(wrench)
        for start, end in contacts:
            if end - start > 300:
                unloaded = wrench[max(start - 1, 0), :3]
                load = norm(wrench[start:end, :3] - unloaded).mean()
                shift = rng.normal(size=6)
                shift *= min(self.shift_share * load, 4.0) / np.linalg.norm(shift[:3])
                shifts += np.interp(np.arange(len(wrench)), (start, end), (0, 1))[:, None] * shift
        return shifts

    def _vibration(self, trace: Trace, rng: Generator) -> Array:
        """Gear ripple: a band of noise that grows with the speed of the tool."""
        centre = rng.uniform(12, 45)
        band = signal.butter(2, (centre / 1.5, centre * 1.5), "bandpass", fs=1 / STEP, output="sos")
        noise = signal.sosfilt(band, rng.normal(size=(len(trace), 6)), axis=0)
        motion = np.hypot(norm(trace["tcp_velocity"]) / 0.3, norm(trace["tcp_spin"]) / 1.5)
        level = self.vibration_n * np.minimum(motion, 1.5)[:, None]
        vibration: Array = noise / noise.std() * level * _AXIS_SCALE
        return vibration


def _tool_weight(trace: Trace) -> Array:
    """The wrench of gravity on the empty tool, in the flange's frame."""
    model = trace.model
    flange, hand = model.body("flange"), model.body("hand")
    moment = flange.mass * flange.ipos + hand.subtreemass * (hand.pos + hand.ipos)
    gravity = rotations(trace["tcp_quaternion"]).inv().apply(np.array(model.opt.gravity))
    return np.hstack([flange.subtreemass * gravity, np.cross(moment, gravity)])
