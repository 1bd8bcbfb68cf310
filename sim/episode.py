"""Turns a seed into a folder with a bag, a config and the truth."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from sim import cameras, lidar, skills
from sim.bag import START_NS, Stream, stamp_ns, write_bag
from sim.drivers import ROBOTS, Driver
from sim.habits import Choices, Style
from sim.observability import undated_ms, unobservable
from sim.primitives import primitives
from sim.publishers import Publishers
from sim.rig import STEP
from sim.scenarios import ROTATION, SCENARIOS, Demonstration
from sim.scene import TCP_OFFSET
from sim.truth import Event, Truth, norm


class Arm:
    """One arm's finished demonstration, as messages and as truth."""

    def __init__(
        self, name: str, demo: Demonstration, driver: Driver, rng: Generator, first_step: int = 0
    ) -> None:
        """Record `demo` from `first_step` on."""
        op = demo.operator
        self.name, self.demo, self.driver, self.rng = name, demo, driver, rng
        self.intents = [(step - first_step, intent) for step, intent in op.intents]
        self.truth = Truth(op.rig.trace(first_step), op.scene.item, self.intents, op.style.suction)
        jams = [Event("jam", a - first_step, {"duration_s": (b - a) * STEP}) for a, b in op.jams]
        self.events = [self._in_robot_frames(event) for event in self.truth.events()] + jams
        self.rezero_row = self._rezero_row() if driver.wrench and driver.wrench.rezero else None

    def streams(self) -> list[Stream]:
        """What the arm's driver published."""
        return list(Publishers(self.truth, self.driver, self.rng, self.rezero_row).streams())

    def summary(self) -> dict[str, Any]:
        """The outcome, and what the robot was like."""
        scene, truth = self.demo.operator.scene, self.truth
        in_contact = sum(end - start for start, end in truth.contacts)
        target, place = self.demo.target, truth.trace["object_position"][-1, :2]
        types = {event.type for event in self.events}
        delivered = target is None or (np.hypot(*(place - target)) < 0.03 and "drop" not in types)
        reasons = [reason for reason in ("drop", "jam", "grasp_miss") if reason in types]
        return {
            "outcome": "success" if delivered else "failure",
            "reason": "" if delivered or not reasons else reasons[0],
            "free_motion_s": (len(truth.trace) - in_contact) * STEP,
            "rezero_ns": self.rezero_row and stamp_ns(self.rezero_row),
            "tool_mass_kg": scene.tool_mass,
            "object": asdict(scene.item) if target else None,
            "under_way": [event.type for event in self.events if event.row == 0],
            "unobservable": unobservable(self.driver),
            "undated_ms": undated_ms(self.driver, self.demo.operator),
            "effector": self.demo.operator.style.effector,
            "command": self.demo.operator.style.command or "",
            "habits": sorted(self.demo.operator.style.shown),
            "driver": asdict(self.driver),
        }

    def _in_robot_frames(self, event: Event) -> Event:
        """`event` with its vectors in the base frame. A contact's end gets its mean point."""
        driver, to_base = self.driver, self.driver.world_to_base()
        keys = event.details.keys() & {"direction", "point_m"}
        details = event.details | {key: to_base.apply(event.details[key]).tolist() for key in keys}
        if event.type == "contact_end":
            start = next(start for start, end in self.truth.contacts if end == event.row)
            in_world, from_pads = self.truth.mean_point(start, event.row)
            on_flange = from_pads + np.array([0, 0, TCP_OFFSET])
            points = {
                "base": to_base.apply(in_world),
                "tool": on_flange - (0, 0, driver.tool_offset_m),
            }
            if sensor := driver.wrench:
                to_sensor = Rotation.from_rotvec(sensor.mount).inv()
                points["sensor"] = to_sensor.apply(on_flange - (0, 0, sensor.offset_m))
            details["mean_point_m"] = {frame: point.tolist() for frame, point in points.items()}
        return replace(event, details=details)

    def _rezero_row(self) -> int | None:
        """When a person would zero the sensor: still, empty-handed and touching nothing."""
        calm = norm(self.truth.trace["tcp_velocity"]) < 0.02
        calm[:300] = calm[-300:] = False
        for start, end in self.truth.contacts + self.truth.holds:
            calm[max(start - 1000, 0) : end + 500] = False
        return int(self.rng.choice(np.flatnonzero(calm))) if calm.any() else None


def describe(arms: Sequence[Arm]) -> dict[str, Any]:
    """The contents of truth.json."""
    events = [
        {"type": event.type, "stamp_ns": stamp_ns(event.row), "arm": arm.name, **event.details}
        for arm in arms
        for event in arm.events
        if event.row > 0
    ]
    segments = [
        {"label": label, "start_ns": stamp_ns(start), "end_ns": stamp_ns(end), "arm": arm.name}
        for arm in arms
        for label, start, end in primitives(arm.truth)
    ]
    return {
        "source": "simulated",
        "start_ns": START_NS,
        "end_ns": stamp_ns(len(arms[0].truth.trace)),
        "events": sorted(events, key=lambda event: event["stamp_ns"]),
        "segments": segments,
        "arms": {arm.name: arm.summary() for arm in arms},
    }


def write_truth(folder: Path, truth: dict[str, Any]) -> None:
    """Write truth.json."""
    rounded = json.loads(json.dumps(truth), parse_float=lambda text: round(float(text), 6))
    (folder / "truth.json").write_text(json.dumps(rounded, indent=1) + "\n")


@dataclass(frozen=True)
class Options:
    """What to simulate, beyond what the seed decides."""

    scenario: str | None = None
    robot: str | None = None
    two_arms: bool = False
    tactile: bool = False
    cameras: bool = False  # of the first arm
    varied: bool = False
    """Whether to draw at random the habits, effector and command that are not chosen below."""
    habits: Mapping[str, bool] = field(default_factory=dict)
    """The habits to ask for (True) or forbid (False), by their names in `sim.habits.HABITS`."""
    effector: str | None = None
    """One of `sim.habits.EFFECTORS`."""
    command: str | None = None
    """One of the effector's `sim.habits.COMMANDS`."""


def _demonstrate(scenario: str, seed: int, arm: int, options: Options) -> Demonstration:
    habits, effector = dict(options.habits), options.effector
    if options.cameras:  # The cameras' transforms assume a level base.
        habits["tilted_base"] = False
    if options.cameras or options.robot or options.tactile:
        effector = effector or "jaws"
    choices = Choices(options.varied, habits, effector, options.command)
    style = Style.draw(np.random.default_rng([seed, arm, 2]), scenario, choices)
    if options.robot and not options.command and style.effector == "jaws":
        style = replace(style, command="leader" if "lagging_follower" in style.habits else None)
    demo = SCENARIOS[scenario](np.random.default_rng([seed, arm]), style)
    if demo.target and demo.operator.width > 0 and style.shows("park_shut"):
        skills.park(demo.operator)
    return demo


def _loaded_step(demo: Demonstration, rng: Generator) -> int | None:
    """A step early in the first long press or, failing that, in the first carry."""
    op = demo.operator
    truth = Truth(op.rig.trace(), op.scene.item, op.intents, op.style.suction)
    if demo.target:
        steps = [step for step, intent in op.intents if intent == "transport"]
    else:
        steps = [start + (end - start) // 3 for start, end in truth.contacts if end - start > 600]
    if steps and op.style.shows("begin_loaded"):
        return steps[0] + int(rng.integers(100))
    return None


def simulate(seed: int, options: Options) -> tuple[str, list[Arm]]:
    """Run the physics. Returns the scenario's name and the arms."""
    scenario = options.scenario or ROTATION[seed % len(ROTATION)]
    sides = ("left", "right") if options.two_arms else ("left",)
    demos = [_demonstrate(scenario, seed, arm, options) for arm in range(len(sides))]
    rng = np.random.default_rng([seed, len(sides), 1])
    end = max(demo.operator.time for demo in demos) + rng.uniform(0.8, 1.5)
    # A quarter of the bags begin with the arm already on its way.
    first_step = 0
    if rng.random() < 0.25:
        first_move = min(demo.operator.intents[1][0] for demo in demos)
        first_step = first_move + int(rng.integers(200, 400))
    first_step = _loaded_step(demos[0], rng) or first_step
    arms = []
    for side, demo in zip(sides, demos, strict=True):
        demo.operator.wait(end - demo.operator.time)
        driver = ROBOTS[options.robot] if options.robot else Driver.random(rng)
        driver = replace(driver, tactile="/tactile" if options.tactile else None)
        style = demo.operator.style
        if demo.target and style.shows("no_wrench"):
            driver = replace(driver, wrench=None, effort="zero")
        driver = driver.with_effector(style, rng).with_habits(style, rng)
        name = side if options.two_arms else "arm"
        arms.append(Arm(name, demo, driver.on_side(side, options.two_arms), rng, first_step))
    return scenario, arms


def _film(arm: Arm, truth: dict[str, Any]) -> list[Stream]:
    """The streams of every camera and the LiDAR. Adds the renderer's `frames` to `truth`."""
    shot = (arm.demo.operator.scene, arm.truth.trace)
    scene, wrist, depth = (cameras.Film(camera, *shot, arm.driver) for camera in cameras.CAMERAS)
    truth["frames"] = scene.truth() + wrist.truth()
    clouds = lidar.scan(*shot, arm.driver.base_frame)
    return scene.colour() + wrist.colour() + depth.depth() + clouds


def write_episode(folder: Path, seed: int, options: Options | None = None) -> dict[str, Any]:
    """Write `folder`/bag, config.yaml and truth.json, and return the truth."""
    options = options or Options()
    scenario, arms = simulate(seed, options)
    truth = {"seed": seed, "scenario": scenario, **describe(arms)}
    streams = [stream for arm in arms for stream in arm.streams()]
    if options.cameras:
        streams += _film(arms[0], truth)
    write_bag(folder / "bag", streams)
    config = {"arms": {arm.name: arm.driver.config() for arm in arms}}
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    write_truth(folder, truth)
    return truth
