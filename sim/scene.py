"""What stands in the cell, and its MuJoCo model."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from string import Template

import mujoco
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

TCP_OFFSET = 0.16  # m from the flange to the middle of the finger pads
TIP_OFFSET = 0.014  # m from the middle of the pads to the fingertips
CUP_OFFSET = 0.018  # m from the middle of the pads to the rim of a suction cup
FINGERS_MASS = 0.1  # kg of the tool that hangs on the flexure
OPEN_WIDTH = 0.08
FINGER_STIFFNESS = 8000.0  # N/m of the gripper's position servo
PLATE_HEIGHT = 0.06
ROLLER_HEIGHT = 0.035
OBSTRUCTION_HEIGHT = 0.015

# Stiffness (N m/rad) and damping (N m s/rad) of each joint's servo.
_SERVO_GAINS = ((6000, 200), (6000, 220), (4000, 120), (1200, 34), (1200, 30), (600, 18))
_CUP = (
    f'<geom class="pad" size=".016 .016 .005" pos="0 0 {CUP_OFFSET - 0.005}" solimp=".9 .9 .001"/>'
)


@dataclass(frozen=True)
class Item:
    """The object to handle. `size` is its full length, gripped width and height in metres."""

    kind: str = "rigid"  # rigid, soft, thin or cloth
    size: tuple[float, float, float] = (0.04, 0.04, 0.06)
    mass: float = 0.3
    xy: tuple[float, float] = (0.0, -2.0)  # out of reach, for scenarios with no object
    yaw: float = 0.0
    stiffness: float = 3000.0  # N/m across a soft object
    creep: float = 0.0  # how much further it yields in the end, as a share of the first squeeze
    creep_s: float = 1.0  # the time constant of that yielding

    def xml(self) -> str:
        """The object as a free body, standing on the table."""
        x, y, z = (side / 2 for side in self.size)
        geom = '<geom class="object" rgba=".85 .1 .1 1"'
        if self.kind == "soft":  # a core between two sprung faces
            parts = f'{geom} size="{x} {y * 0.6} {z}" mass="{self.mass - 0.02}" conaffinity="0"/>'
            for side in (1, -1):
                parts += (
                    f'<body pos="0 {side * (y - 0.003)} .002">'
                    '<joint type="slide" axis="0 1 0" armature=".05"'
                    f' stiffness="{2 * self.stiffness}" damping="60"/>'
                    f'{geom} size="{x} .003 {z - 0.002}" mass=".01" contype="0"/></body>'
                )
        elif self.kind in ("thin", "cloth"):  # a tab on a foot, so that it stands
            parts = (
                f'{geom} size="{x} {y} {z - 0.002}" pos="0 0 .002" mass="{self.mass / 2}"'
                ' contype="0"/>'
                f'{geom} size="{x} .02 .003" pos="0 0 {0.003 - z}" mass="{self.mass / 2}"/>'
            )
        else:
            parts = f'{geom} size="{x} {y} {z}" mass="{self.mass}"/>'
        pose = f'pos="{self.xy[0]} {self.xy[1]} {z}" euler="0 0 {self.yaw}"'
        return f'<body name="object" {pose}><freejoint name="object"/>{parts}</body>'


@dataclass(frozen=True)
class Plate:
    """A sprung surface to touch, wipe or hit: level at PLATE_HEIGHT, or a facing wall."""

    xy: tuple[float, float]
    stiffness: float  # N/m
    wall: bool = False
    padded: bool = False  # MuJoCo's hard contacts hop when they slide

    def xml(self) -> str:
        """The plate as a body on a spring."""
        x, y = self.xy
        firmness = 0.55 if self.padded else 0.97
        pose = f'pos="{x} {y} .15" zaxis="-1 0 0"' if self.wall else f'pos="{x} {y} {PLATE_HEIGHT}"'
        return (
            f'<body {pose} gravcomp="1">'
            f'<joint type="slide" axis="0 0 1" stiffness="{self.stiffness}"'
            f' damping="{np.sqrt(0.1 * self.stiffness)}"/>'
            '<geom class="fixture" size=".14 .14 .01" pos="0 0 -.01" mass=".1" solref=".008 1"'
            f' solimp="{firmness} {firmness} .001"/></body>'
        )


@dataclass(frozen=True)
class Socket:
    """Two sprung rollers that pinch a peg on its way down. An obstruction stops it half-way."""

    xy: tuple[float, float]
    gap: float  # m
    stiffness: float  # N/m of each roller
    obstructed: bool

    def xml(self) -> str:
        """The rollers and any obstruction."""
        x, y = self.xy
        parts = "".join(
            f'<body pos="{x} {y + side * (self.gap / 2 + 0.006)} {ROLLER_HEIGHT}">'
            f'<joint type="slide" axis="0 1 0" stiffness="{self.stiffness}" damping="30"/>'
            '<geom class="fixture" type="sphere" size=".006" mass=".1" solimp=".7 .7 .001"/></body>'
            for side in (1, -1)
        )
        if self.obstructed:
            parts += f'<geom class="fixture" pos="{x} {y} 0" size=".03 .03 {OBSTRUCTION_HEIGHT}"/>'
        return parts


@dataclass(frozen=True)
class Scene:
    """All that varies in the model. `scenery` and `wrist_mount` are MJCF that only cameras see."""

    item: Item = Item()
    fixture: Plate | Socket | None = None
    tool_mass: float = 1.0  # kg beyond the sensor
    tool_com: tuple[float, float, float] = (0.0, 0.0, 0.05)  # m from the flange
    servo_gain: float = 1.0
    flexure: float = 12000.0  # N/m
    pad_friction: float = 0.9
    surface_friction: float = 0.4
    cup_building_s: float | None = None  # the time constant of a suction cup, if there is one
    scenery: str = ""
    wrist_mount: str = ""

    def compile(self) -> mujoco.MjModel:
        """Build the MuJoCo model."""
        gain = self.servo_gain
        servos = [
            _servo(f'joint="joint{index}"', kp * gain, kv * gain**0.5)
            for index, (kp, kv) in enumerate(_SERVO_GAINS)
        ]
        servos.append(_servo('tendon="width"', FINGER_STIFFNESS, 100))
        xml = Template(Path(__file__).with_name("cell.xml").read_text()).substitute(
            vars(self),
            tool_mass=self.tool_mass - FINGERS_MASS,
            tool_com=" ".join(map(str, self.tool_com)),
            tcp_offset=TCP_OFFSET,
            cup=_CUP if self.cup_building_s else "",
            object=self.item.xml(),
            fixture=self.fixture.xml() if self.fixture else "",
            servos="".join(servos),
        )
        return mujoco.MjModel.from_xml_string(xml)


def _servo(target: str, kp: float, kv: float) -> str:
    """A position servo commanded by velocity, so that its setpoint never steps."""
    return f'<intvelocity {target} kp="{kp}" kv="{kv}" actrange="-20 20"/>'
