"""A person teleoperating: overlapping bell-shaped strokes, tremor, and a feel for force."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import signal

from sim.follower import Follower
from sim.habits import Style
from sim.rig import MAX_SECONDS, STEP, TICK, Rig
from sim.scene import FINGER_STIFFNESS, OPEN_WIDTH, Array, Scene

DOWN = np.array([0.0, 0.0, -1.0])
SHUT = -0.001  # m: a command just past closed, so that the fingers meet at speed
_PEAK_OVER_MEAN_SPEED = 1.875  # of a minimum-jerk stroke
_SURGE = 1.5  # by this share, a grip that fades starts out stronger than it ends
_BRACED = 0.02  # share of the tremor left when the operator steadies their hand


@dataclass
class _Stroke:
    delta: Array
    start: float
    duration: float

    def offset(self, time: float) -> Array:
        s = min((time - self.start) / self.duration, 1.0)
        return self.delta * (s**3 * (10 - 15 * s + 6 * s * s))


class Operator:
    """Drives a rig. Each method runs the physics until the action is done."""

    def __init__(
        self, scene: Scene, rng: np.random.Generator, pose: ArrayLike, width: float, style: Style
    ) -> None:
        """Start at rest at `pose` (see Rig), with the fingers `width` metres apart."""
        self.scene, self.rng, self.style = scene, rng, style
        self.goal = np.array(pose, dtype=float)  # where the strokes begun so far will end
        self.rig = Rig(scene, self.goal, max(width, 0.0))
        self.width = width
        self.grip_force = 40.0
        self.finger_speed = rng.uniform(0.04, 0.15)
        self.pace = rng.uniform(0.7, 1.5)
        self.braced = False
        self.intents = [(0, "idle")]  # the step at which each primitive was begun
        self.jams: list[tuple[int, int]] = []  # steps between which a stuck peg was forced
        self.fade_s: float | None = None  # the time constant of a grip force that fades
        self._strokes: list[_Stroke] = []
        self._shake = 1.0
        self._tremor = _tremor(rng)
        self._held_s = 0.0
        self._finger_goal: float | None = None
        self._command_speed = self.finger_speed
        self.follower: Follower | None = None
        if style.shows("lagging_follower"):
            self.follower = Follower(
                width, rng.uniform(0.03, 0.2), self.finger_speed, rng.uniform(0.0, 0.06)
            )
            self._command_speed *= rng.uniform(1.0, 3.0)
        elif style.sends_goals:
            speed = np.inf if style.suction else self.finger_speed
            self.follower = Follower(width, rng.uniform(0.01, 0.05), speed, 0.0)
            self._command_speed = np.inf

    @property
    def time(self) -> float:
        """Seconds since the start."""
        return self.rig.steps * STEP

    @property
    def squeeze(self) -> float:
        """The newtons with which the fingers may grip at present."""
        if self.fade_s is None:
            return self.grip_force
        return self.grip_force * (1 + _SURGE * float(np.exp(-self._held_s / self.fade_s)))

    def intend(self, primitive: str) -> None:
        """Note what the motion from now on is for."""
        self.intents.append((self.rig.steps, primitive))

    def tick(self) -> None:
        """Send one command."""
        now = self.time + TICK
        self._strokes = [s for s in self._strokes if now < s.start + s.duration]
        pose = self.goal.copy()
        for stroke in self._strokes:
            pose += stroke.offset(now) - stroke.delta
        self._shake += ((_BRACED if self.braced else 1.0) - self._shake) * TICK / 0.2
        pose += self._shake * self._tremor[round(self.time / TICK)]
        # The quicker grippers are force-controlled, so they snap shut on losing an object.
        top_speed = self.finger_speed if self.finger_speed < 0.115 else np.inf
        if self._finger_goal is not None:
            stride = self._command_speed * TICK
            self.width += float(np.clip(self._finger_goal - self.width, -stride, stride))
            if abs(self._finger_goal - self.width) < 1e-9:
                self._finger_goal = None
        if self.fade_s is not None:
            self._held_s = self._held_s + TICK if self.holding() else 0.0
        self.rig.tick(pose, self.width, self._finger_target(), self.squeeze, top_speed)

    def _finger_target(self) -> float:
        follower = self.follower
        if follower is None:
            return self.width
        if self.style.sends_goals and self.width > follower.target:
            # A new goal is approached from where the fingers are, not from the last goal.
            stalled = self.rig.read("width")[0] - self.squeeze / FINGER_STIFFNESS
            follower.target = max(follower.target, min(stalled, self.width))
        return follower.step(self.width)

    def wait(self, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
        """Let any strokes run on for `seconds`, or `until` something happens."""
        for _ in range(round(seconds / TICK)):
            if until():
                return
            self.tick()

    def pause(self, shortest: float, longest: float) -> None:
        """Wait for a random time."""
        self.wait(self.rng.uniform(shortest, longest))

    def begin_stroke(self, pose: ArrayLike, speed: float, turn_rate: float = 1.2) -> float:
        """Set off for `pose`, peaking at `speed` m/s or `turn_rate` rad/s. Returns the seconds."""
        delta = np.asarray(pose) - self.goal
        at_peak = max(
            float(np.linalg.norm(delta[:3])) / speed, float(np.linalg.norm(delta[3:])) / turn_rate
        )
        duration = max(_PEAK_OVER_MEAN_SPEED * at_peak, 0.45)
        self._strokes.append(_Stroke(delta, self.time, duration))
        self.goal = self.goal + delta
        return duration

    def move(
        self,
        primitive: str,
        pose: ArrayLike,
        speed: float,
        turn_rate: float = 1.2,
        blend: bool = False,
    ) -> None:
        """Make one stroke. With `blend`, return early, so that the next one rounds the corner."""
        self.intend(primitive)
        duration = self.begin_stroke(pose, speed, turn_rate)
        self.wait(duration * (self.rng.uniform(0.75, 1.0) if blend else 1.0))

    def shifted(self, x: float = 0.0, y: float = 0.0, z: float = 0.0) -> Array:
        """The goal, moved by so many metres."""
        pose: Array = self.goal + np.array([x, y, z, 0, 0, 0])
        return pose

    def begin_fingers(self, width: float) -> None:
        """Start the finger command towards `width`, and return at once."""
        self._finger_goal = width

    def fingers(self, width: float) -> None:
        """Run the finger command to `width`, and wait for any follower to catch up."""
        if self.style.on_or_off and SHUT < width < OPEN_WIDTH:
            return
        if follower := self.follower:
            self.begin_fingers(width)
            self.wait(5, until=lambda: abs(follower.target - width) < 2e-4)
            return
        self._finger_goal = None
        actual = self.rig.read("width")[0]
        self.width = max(self.width, actual - self.squeeze / FINGER_STIFFNESS)
        stride = self.finger_speed * TICK
        while abs(width - self.width) > 1e-9:
            self.width += float(np.clip(width - self.width, -stride, stride))
            self.tick()
            squeeze = (self.rig.read("width")[0] - self.width) * FINGER_STIFFNESS
            if width == SHUT and squeeze > 2 * self.squeeze:
                self.width = SHUT  # The fingers have stalled, so the trigger is pulled fully.

    def open(self) -> None:
        """Open the fingers fully."""
        self.fingers(OPEN_WIDTH)

    def felt(self, direction: Array) -> float:
        """Newtons with which the surroundings resist motion along `direction`."""
        force = self.rig.read("on_tool")[:3]
        if self.holding():
            force += self.rig.read("on_object")[:3]
        return -float(force @ direction)

    def holding(self) -> bool:
        """Whether both fingers touch the object, or the cup does."""
        if self.rig.cup:
            return bool(self.rig.read("cup_on_object")[:3].any())
        return all(self.rig.read(f"{side}_on_object")[:3].any() for side in ("left", "right"))

    def advance(self, direction: Array, speed: float, until: Callable[[], bool]) -> None:
        """Move steadily along `direction` until something happens, for at most 6 s."""
        for tick in range(round(6 / TICK)):
            if until():
                return
            self.goal[:3] += direction * speed * TICK * min(1.0, (tick + 1) / 15)
            self.tick()

    def compliance(self, stiffness: float) -> float:
        """Metres of command for each newton, against something of `stiffness` N/m."""
        return 1 / stiffness + 1 / self.scene.flexure + 1 / (10000 * self.scene.servo_gain)

    def press(
        self, direction: Array, force: float, seconds: float, stiffness: float, speed: float
    ) -> None:
        """Hold `force` N against something of about `stiffness` N/m, moving at up to `speed`."""
        compliance = self.compliance(stiffness)
        for _ in range(round(seconds / TICK)):
            velocity = (force - self.felt(direction)) * compliance / 0.12
            self.goal[:3] += direction * min(max(velocity, -speed), speed) * TICK
            self.tick()


def _tremor(rng: np.random.Generator) -> Array:
    """Pose noise for each tick: a slow wander, and physiological tremor near 9 Hz."""
    ticks = round(MAX_SECONDS / TICK)
    total = np.zeros((ticks, 6))
    for band, metres in (
        ((0.2, 1.0), rng.uniform(2e-4, 9e-4)),
        ((7.0, 11.0), rng.uniform(1e-5, 1e-4)),
    ):
        shape = signal.butter(2, band, "bandpass", fs=1 / TICK, output="sos")
        noise = signal.sosfilt(shape, rng.normal(size=(ticks, 6)), axis=0)
        total += noise / noise.std() * metres * np.array([1, 1, 1, 3, 3, 3])
    return total
