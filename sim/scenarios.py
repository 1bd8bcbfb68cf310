"""Seeded demonstrations. Seeds take turns through ROTATION, so a range of seeds covers them all."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle

import numpy as np
from numpy.random import Generator

from sim import skills
from sim.habits import Style
from sim.scene import (
    OBSTRUCTION_HEIGHT,
    OPEN_WIDTH,
    PLATE_HEIGHT,
    ROLLER_HEIGHT,
    TIP_OFFSET,
    Array,
    Item,
    Plate,
    Scene,
    Socket,
)
from sim.teleop import DOWN, SHUT, Operator

FORWARD = np.array([1.0, 0.0, 0.0])


@dataclass(frozen=True)
class Demonstration:
    """A finished run, and where the object was meant to end (None if the task has no object)."""

    operator: Operator
    target: tuple[float, float] | None = None


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """A random number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _begin(rng: Generator, style: Style, scene: Scene, width: float = OPEN_WIDTH) -> Operator:
    """Give the scene a random robot, and wait a moment."""
    scene = replace(
        scene,
        tool_mass=rng.uniform(0.5, 2.5),
        tool_com=(rng.uniform(-0.02, 0.02), rng.uniform(-0.02, 0.02), rng.uniform(0.03, 0.09)),
        servo_gain=log_uniform(rng, 0.6, 2.0),
        flexure=log_uniform(rng, 8e3, 25e3),
        pad_friction=rng.uniform(0.7, 1.1),
        surface_friction=rng.uniform(0.2, 0.5),
    )
    if style.suction:
        scene = replace(scene, cup_building_s=rng.uniform(0.03, 0.1))
    pose = rng.uniform((0.36, -0.2, 0.26, -0.2, -0.2, -0.5), (0.5, 0.2, 0.38, 0.2, 0.2, 0.5))
    op = Operator(scene, rng, pose, width, style)
    op.grip_force = rng.uniform(20, 60)
    op.pause(0.8, 2.0)
    return op


def _layout(rng: Generator, kind: str, lightest: float = 0.05) -> tuple[Item, tuple[float, float]]:
    """An object on one side of the table, and a place for it on the other."""
    side = rng.choice((-1, 1))
    here, there = ((rng.uniform(0.38, 0.58), s * rng.uniform(0.1, 0.25)) for s in (side, -side))
    widths = {"rigid": (0.02, 0.06), "soft": (0.04, 0.06), "thin": (0.003, 0.007)}[kind]
    size = (rng.uniform(0.035, 0.06), rng.uniform(*widths), rng.uniform(0.06, 0.085))
    mass = log_uniform(rng, lightest, 1.5 if kind == "rigid" else 0.5)
    return Item(kind, size, mass, here, rng.uniform(-0.7, 0.7), rng.uniform(2000, 5000)), there


def _begin_with_object(rng: Generator, style: Style, item: Item) -> Operator:
    if style.suction:  # The cup needs a flat top that is wider than itself.
        size = (item.size[0], max(item.size[1], 0.04), item.size[2])
        item = replace(item, kind="rigid", size=size, mass=min(item.mass, 0.8))
    if item.kind == "soft" and style.shows("keep_yielding"):
        item = replace(item, creep=rng.uniform(0.4, 1.1), creep_s=log_uniform(rng, 0.4, 3.0))
    op = _begin(rng, style, Scene(item))
    if item.kind == "soft":
        op.grip_force = item.stiffness * rng.uniform(0.005, 0.012)
    return op


def _deliver(op: Operator, target: tuple[float, float], toss: bool = False) -> Demonstration:
    """Carry the object to `target`, and set it down or let it fall the last centimetres."""
    op.move(
        "transport",
        skills.above(op, target, op.rng.uniform(-0.7, 0.7)),
        skills.travel_speed(op),
        blend=True,
    )
    if toss:
        skills.lower_to(op, op.rng.uniform(0.05, 0.07))
    else:
        skills.set_down(op)
    skills.let_go(op)
    return Demonstration(op, target)


def pick_and_place(
    rng: Generator, style: Style, kind: str = "rigid", hesitate: bool = False
) -> Demonstration:
    """Move an object across the table."""
    item, target = _layout(rng, kind)
    op = _begin_with_object(rng, style, item)
    skills.pick(op, hesitate or rng.random() < 0.15)
    return _deliver(op, target, toss=kind == "rigid" and rng.random() < 0.2)


def pick_for_a_minute(rng: Generator, style: Style) -> Demonstration:
    """Move an object to and fro until a minute has passed."""
    item, there = _layout(rng, "rigid")
    op = _begin_with_object(rng, style, item)
    for target in cycle((there, item.xy)):
        skills.pick(op)
        demo = _deliver(op, target)
        if op.time > 60:
            break
    return demo


def pick_cloth(rng: Generator, style: Style) -> Demonstration:
    """Pinch something too thin for the fingers to show, carry it off and open above the table."""
    item, target = _layout(rng, "thin")
    size = (item.size[0], rng.uniform(2e-4, 1e-3), item.size[2])
    item = replace(item, kind="cloth", size=size, mass=rng.uniform(0.01, 0.03))
    op = _begin_with_object(rng, style, item)
    skills.pick(op)
    op.move("transport", skills.above(op, target, item.yaw), skills.travel_speed(op), blend=True)
    skills.lower_to(op, rng.uniform(0.008, 0.02))
    skills.let_go(op)
    return Demonstration(op, target)


def guided(rng: Generator, style: Style) -> Demonstration:
    """Move freely, be led about by a person's hand, and move freely again."""
    op = _begin(rng, style, Scene())
    skills.wander(op, "approach", 2, tilt=0.4, turn_rate=1.2)
    skills.be_guided(op, strokes=int(rng.integers(2, 4)))
    skills.wander(op, "approach", 1, tilt=0.4, turn_rate=1.2)
    return Demonstration(op)


def miss(rng: Generator, style: Style) -> Demonstration:
    """Close on nothing; half of the time, try again and succeed."""
    item, target = _layout(rng, "rigid")
    op = _begin_with_object(rng, style, item)
    skills.miss(op)
    if rng.random() < 0.5:
        return Demonstration(op, target)
    skills.pick(op)
    return _deliver(op, target)


def lose_grip(rng: Generator, style: Style, drop: bool) -> Demonstration:
    """The object slides in the fingers on the way, and is caught again or lost."""
    item, target = _layout(rng, "soft" if rng.random() < 0.2 else "rigid", 0.1 if drop else 0.2)
    op = _begin_with_object(rng, style, item)
    skills.pick(op)
    op.intend("transport")
    duration = op.begin_stroke(skills.above(op, target, item.yaw), op.pace * rng.uniform(0.2, 0.3))
    arrival = op.time + duration
    op.wait(duration * rng.uniform(0.25, 0.6))
    skills.lose_grip(op, 0.06 if drop else rng.uniform(0.003, 0.009))
    op.wait(max(arrival - op.time, 0.3))
    if drop:
        skills.retract(op)
        if rng.random() < 0.5:
            op.open()
    else:
        skills.set_down(op)
        skills.let_go(op)
    return Demonstration(op, target)


def rotate_payload(rng: Generator, style: Style) -> Demonstration:
    """Swing an object about before putting it down."""
    item, target = _layout(rng, "rigid", 0.2)
    op = _begin_with_object(rng, style, item)
    op.grip_force = 40 + 50 * item.mass
    skills.pick(op)
    skills.wander(op, "transport", 4, tilt=1.3, turn_rate=rng.uniform(1.8, 3.2))
    return _deliver(op, target)


def free_motion(rng: Generator, style: Style, fast_rotation: bool) -> Demonstration:
    """Touch nothing. The fingers may be closed throughout, or half close and open again."""
    op = _begin(rng, style, Scene(), rng.choice((OPEN_WIDTH, OPEN_WIDTH, SHUT)))
    tilt, turn_rate = (1.3, rng.uniform(1.8, 3.2)) if fast_rotation else (0.4, 1.2)
    skills.wander(op, "approach", 5, tilt, turn_rate)
    if op.width > 0 and rng.random() < 0.5:
        op.intend("idle")
        op.fingers(rng.uniform(0.02, 0.06))
        op.pause(0.5, 1.5)
        op.open()
    skills.wander(op, "approach", 5, tilt, turn_rate)
    return Demonstration(op)


def _begin_with_plate(
    rng: Generator, style: Style, stiffness: float, wall: bool = False, padded: bool = False
) -> tuple[Operator, Plate]:
    plate = Plate(
        (0.66 if wall else rng.uniform(0.45, 0.52), rng.uniform(-0.12, 0.12)),
        stiffness,
        wall,
        padded,
    )
    if not style.shows("close_to_press"):
        return _begin(rng, style, Scene(fixture=plate), SHUT), plate
    op = _begin(rng, style, Scene(fixture=plate))
    op.move("approach", op.shifted(*rng.uniform(-0.05, 0.05, 3)), 0.15, blend=True)
    op.fingers(SHUT)
    op.pause(0.0, 0.6)
    return op, plate


def _meet_plate(op: Operator, plate: Plate, primitive: str, gap: float, speed: float) -> Array:
    """Go to `gap` metres off the plate, then on at `speed` to touch. Returns the direction."""
    rng, (x, y) = op.rng, plate.xy
    if plate.wall:
        inward, pose = (
            FORWARD,
            [x - gap - TIP_OFFSET, y + rng.uniform(-0.05, 0.05), 0.2, 0, -0.9, 0],
        )
    else:
        spot = np.array([x, y]) + rng.uniform(-0.04, 0.04, 2)
        inward, pose = DOWN, [*spot, PLATE_HEIGHT + TIP_OFFSET + gap, *rng.uniform(-0.3, 0.3, 3)]
    op.intend("approach")
    duration = op.begin_stroke(pose, skills.travel_speed(op))
    op.wait(duration / 2)
    op.braced = True
    op.wait(duration / 2)
    op.intend(primitive)
    op.advance(inward, speed, until=lambda: op.felt(inward) > 0)
    return inward


def _press_slowly(op: Operator, plate: Plate, force: float, seconds: float) -> None:
    """Build up `force` at 1 to 4 N/s, hold it for `seconds`, and ease off as slowly."""
    speed = op.rng.uniform(1, 4) * op.compliance(plate.stiffness)
    inward = _meet_plate(op, plate, "align", 0.005, 0.003)
    op.advance(inward, speed, until=lambda: op.felt(inward) > force)
    op.press(inward, force, seconds, plate.stiffness, speed)
    op.advance(-inward, speed, until=lambda: op.felt(inward) < 1.5)
    skills.retract(op, -inward)


def touch(
    rng: Generator,
    style: Style,
    forces: tuple[float, float],
    seconds: tuple[float, float],
    times: int,
) -> Demonstration:
    """Press on a surface with the closed fingers."""
    op, plate = _begin_with_plate(
        rng, style, log_uniform(rng, 1500, 12000), wall=rng.random() < 0.3
    )
    for _ in range(times):
        force = rng.uniform(*forces)
        if style.shows("slow_press"):
            _press_slowly(op, plate, force + 3, rng.uniform(*seconds))
            continue
        speed = min(force * rng.uniform(0.2, 0.3) / np.sqrt(plate.stiffness), 0.04)
        inward = _meet_plate(op, plate, "align", speed * rng.uniform(0.6, 1.2), speed)
        op.press(inward, force, rng.uniform(*seconds), plate.stiffness, speed)
        skills.retract(op, -inward)
    return Demonstration(op)


def wipe(rng: Generator, style: Style) -> Demonstration:
    """Rub to and fro under a steady force."""
    op, plate = _begin_with_plate(rng, style, log_uniform(rng, 2000, 8000), padded=True)
    force = rng.uniform(4, 18)
    _meet_plate(op, plate, "align", 0.02, 0.025)
    op.press(DOWN, force, rng.uniform(0.6, 1.0), plate.stiffness, 0.025)
    heading = rng.uniform(0, np.pi)
    centre, half = (
        op.goal[:2].copy(),
        rng.uniform(0.04, 0.07) * np.array([np.cos(heading), np.sin(heading)]),
    )
    for stroke in range(rng.integers(2, 5)):
        end = centre + half * (-1) ** stroke
        duration = op.begin_stroke([*end, *op.goal[2:]], rng.uniform(0.08, 0.2))
        op.press(DOWN, force, duration, plate.stiffness, 0.025)
    skills.retract(op)
    return Demonstration(op)


def impact(rng: Generator, style: Style) -> Demonstration:
    """Run into a hard surface, and recoil."""
    op, plate = _begin_with_plate(rng, style, log_uniform(rng, 2e4, 1e5), wall=rng.random() < 0.3)
    for _ in range(2):
        inward = _meet_plate(op, plate, "approach", 0.06, rng.uniform(0.08, 0.22))
        skills.retract(op, -inward)
        op.pause(0.0, 0.3)
    return Demonstration(op)


def insert(rng: Generator, style: Style, jam: bool) -> Demonstration:
    """Push a peg in between two sprung rollers. If it jams, force it, then put it back."""
    item, target = _layout(rng, "rigid")
    item = replace(item, size=(0.03, rng.uniform(0.02, 0.035), 0.095), mass=rng.uniform(0.1, 0.5))
    op = _begin(
        rng, style, Scene(item, Socket(target, item.size[1] - 0.003, rng.uniform(3000, 7000), jam))
    )
    op.grip_force = rng.uniform(80, 120)
    skills.pick(op)
    op.move("transport", skills.above(op, target, 0.0), skills.travel_speed(op), blend=True)
    skills.lower_to(op, ROLLER_HEIGHT + 0.014)
    speed, floor = rng.uniform(0.02, 0.04), OBSTRUCTION_HEIGHT if jam else 0.0
    op.advance(
        DOWN,
        speed,
        until=lambda: op.rig.read("object_position")[2] - item.size[2] / 2 < floor + 2e-4,
    )
    if not jam:
        op.press(
            DOWN, op.felt(DOWN) + rng.uniform(4, 8), rng.uniform(0.4, 0.7), skills.RIGID, speed
        )
        skills.let_go(op)
        return Demonstration(op, target)
    stalled, limit = op.rig.steps, rng.uniform(40, 65)
    op.advance(DOWN, rng.uniform(0.004, 0.008), until=lambda: op.felt(DOWN) > limit)
    op.pause(0.3, 0.8)
    op.jams.append((stalled, op.rig.steps))
    op.move("lift", op.shifted(z=0.12), rng.uniform(0.1, 0.18))
    op.braced = False
    _deliver(op, item.xy)
    return Demonstration(op, target)


SCENARIOS: dict[str, Callable[[Generator, Style], Demonstration]] = {
    "pick_rigid": pick_and_place,
    "light_touch": partial(touch, forces=(2, 5), seconds=(0.4, 1.2), times=3),
    "slip": partial(lose_grip, drop=False),
    "rotate_empty": partial(free_motion, fast_rotation=True),
    "miss": miss,
    "drop": partial(lose_grip, drop=True),
    "pick_soft": partial(pick_and_place, kind="soft"),
    "wipe": wipe,
    "rotate_payload": rotate_payload,
    "impact": impact,
    "pick_thin": partial(pick_and_place, kind="thin"),
    "insert": partial(insert, jam=False),
    "long_contact": partial(touch, forces=(2.5, 6), seconds=(8, 16), times=1),
    "pick_hesitant": partial(pick_and_place, hesitate=True),
    "jam": partial(insert, jam=True),
    "free_motion": partial(free_motion, fast_rotation=False),
    "pick_cloth": pick_cloth,
    "guided": guided,
    "pick_for_a_minute": pick_for_a_minute,
}
# The rarer events, and the plain pick on which most habits show, come round more than once.
ROTATION = (
    *list(SCENARIOS)[:16],
    *("miss", "drop", "slip", "light_touch", "pick_cloth", "guided", "pick_rigid", "pick_soft"),
)
