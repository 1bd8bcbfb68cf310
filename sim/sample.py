"""The bag that ships in sample/: a good pick and place, then one in which the cube is dropped."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from sim import cameras, lidar, skills
from sim.bag import Stream, message, serialize, stamp_ns, write_bag
from sim.drivers import ROBOTIQ, Driver, JointTopic
from sim.episode import Arm, describe, write_truth
from sim.habits import Style
from sim.scenarios import Demonstration
from sim.scene import OPEN_WIDTH, Item, Scene
from sim.teleop import Operator
from sim.wrench import WrenchSensor

BLUE_MAT, GREEN_MAT = (0.52, -0.17), (0.52, 0.17)
SCENE = Scene(Item(size=(0.05, 0.05, 0.05), mass=0.45, xy=BLUE_MAT, yaw=0.25))
DRIVER = Driver(
    joint_topics=(JointTopic(rate_hz=125),),
    tf_hz=62.5,
    gripper=replace(ROBOTIQ, fresh_hz=125, effort="measured"),
    wrench=WrenchSensor(rate_hz=500, noise_n=0.08),
)
README = """\
A simulated recording (MuJoCo), not a real robot: a good pick and place, then a dropped cube.
`python -m sim sample DIR` makes it again; truth.json holds what the simulator knows happened.
"""
_ACTIONS = {"lower": "place", "align": "approach"}  # the operator's words for these primitives


def demonstrate(rng: np.random.Generator) -> tuple[Operator, list[tuple[int, str]]]:
    """Run both takes. Returns the operator, and what they typed at which step."""
    op = Operator(SCENE, rng, (0.44, 0.0, 0.3, 0, 0, 0), OPEN_WIDTH, Style())
    op.pace, op.finger_speed = 1.25, 0.1
    typed: list[tuple[int, str]] = []

    def send(*lines: str) -> None:
        for line in lines:
            typed.append((op.rig.steps, line))
            op.wait(0.03)

    op.wait(0.9)
    send("set robot simulated_arm", "set scene tabletop", "set domain sim")
    op.wait(0.2)
    send("start pick up the red cube and put it on the green mat")
    send("task pick_and_place", "subtask pick")
    op.wait(0.3)
    skills.pick(op)
    send("subtask place")
    op.move("transport", skills.above(op, GREEN_MAT, -0.2), 0.45, blend=True)
    typed.append((op.rig.steps, "say setting it down gently"))
    skills.set_down(op)
    skills.let_go(op)
    op.wait(0.6)
    send("stop success")

    op.wait(1.2)
    send("start pick up the red cube and put it back on the blue mat")
    send("task pick_and_place", "subtask pick")
    op.wait(0.3)
    skills.pick(op)
    send("subtask place")
    op.intend("transport")
    duration = op.begin_stroke(skills.above(op, BLUE_MAT, 0.2), 0.3)
    op.wait(duration * 0.38)
    skills.lose_grip(op, 0.06)
    op.wait(0.7)
    send("say the cube slid out of the fingers")
    op.wait(duration * 0.62 - 0.9)
    skills.retract(op)
    op.open()
    send("stop failure")
    op.wait(0.7)
    return op, typed


def _action_tags(arm: Arm, rng: np.random.Generator) -> list[tuple[int, str]]:
    """An `action` line for each step of the task, typed a little after the step begins."""
    tags: list[tuple[int, str]] = []
    for row, intent in arm.intents[1:]:
        line = f"action {_ACTIONS.get(intent, intent)}"
        if not tags or tags[-1][1] != line:
            row = next((e.row for e in arm.events if e.type == intent and e.row >= row), row)
            tags.append((row + int(rng.integers(150, 280)), line))
    return tags


def write_sample(folder: Path) -> None:
    """Write the bag into `folder`, with its truth and README. The UR profile fits it."""
    rng = np.random.default_rng(3)
    op, typed = demonstrate(rng)
    arm = Arm("arm", Demonstration(op, BLUE_MAT), DRIVER, rng)
    trace = arm.truth.trace
    rows, lines = zip(*sorted(typed + _action_tags(arm, rng)), strict=True)
    payloads = [serialize(message("std_msgs/String", line)) for line in lines]
    commands = Stream("/annotate/command", "std_msgs/String", stamp_ns(np.array(rows)), payloads)
    scene, wrist, depth = (cameras.Film(c, SCENE, trace, DRIVER) for c in cameras.CAMERAS)
    pictures = scene.colour() + wrist.colour() + depth.depth()
    clouds = lidar.scan(SCENE, trace, DRIVER.base_frame)
    write_bag(folder, [*arm.streams(), *pictures, *clouds, commands])

    starts, stops = ([row for row, line in typed if line.startswith(v)] for v in ("start", "stop"))
    takes = [
        {"start_ns": stamp_ns(start), "end_ns": stamp_ns(stop), "outcome": outcome}
        for start, stop, outcome in zip(starts, stops, ("success", "failure"), strict=True)
    ]
    write_truth(folder, {**describe([arm]), "takes": takes})
    (folder / "README.md").write_text(README)
