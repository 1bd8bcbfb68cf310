"""The URDF of the simulated arm, with one driver's names."""

from __future__ import annotations

from collections.abc import Iterable
from xml.etree import ElementTree

import mujoco
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from sim.drivers import HAND_JOINTS, UR_LINKS, Driver, Gripper
from sim.scene import TCP_OFFSET, Array
from sim.truth import rotations

Frame = tuple[str, str, Array, Rotation]
"""A parent link, a child link, and the child's position and rotation in the parent."""


def arm_frames(model: mujoco.MjModel, driver: Driver) -> list[Frame]:
    """The six links of the arm, with every joint at zero."""
    parents = (driver.base_frame, *driver.links[:-1])
    turns = [driver.world_to_base(), *[Rotation.identity()] * 5]
    return [
        (parent, child, turn.apply(np.array(model.body(body).pos)), turn)
        for parent, child, body, turn in zip(parents, driver.links, UR_LINKS, turns, strict=True)
    ]


def flange_frame(
    model: mujoco.MjModel, driver: Driver, name: str, offset_m: float, mount: ArrayLike = (0, 0, 0)
) -> Frame:
    """A frame `offset_m` along the flange's z, turned by the rotation vector `mount`."""
    flange = model.body("flange")
    turn = rotations(flange.quat)
    position = flange.pos + turn.apply([0, 0, offset_m])
    return driver.links[-1], name, position, turn * Rotation.from_rotvec(mount)


def fixed_frames(model: mujoco.MjModel, driver: Driver) -> list[Frame]:
    """The tool frame, and the wrench sensor's frame if the driver gives it."""
    sensor = driver.wrench
    frames = [flange_frame(model, driver, driver.tool_frame, driver.tool_offset_m)]
    if sensor and sensor.in_tf and sensor.frame != driver.tool_frame:
        frames.append(flange_frame(model, driver, sensor.frame, sensor.offset_m, sensor.mount))
    return frames


def robot_description(model: mujoco.MjModel, driver: Driver) -> str:
    """A URDF whose kinematics are those of the simulation. It needs six or seven joint names."""
    urdf = _Urdf(driver.base_frame)
    names, frames = list(driver.joints), arm_frames(model, driver)
    if len(names) == 7:  # The extra joint stays at zero.
        extra = _coincident(frames[2][0], f"{frames[2][0]}_roll")
        urdf.add(names.pop(2), "revolute", extra, (1, 0, 0), (-np.pi, np.pi))
        frames[2] = (extra[1], *frames[2][1:])
    for name, frame, axis in zip(names, frames, model.jnt_axis, strict=False):
        urdf.add(name, "revolute", frame, axis, (-2 * np.pi, 2 * np.pi))
    for frame in fixed_frames(model, driver):
        urdf.add(f"{frame[1]}_joint", "fixed", frame)
    _add_gripper(urdf, driver)
    return ElementTree.tostring(urdf.root, encoding="unicode")


def _add_gripper(urdf: _Urdf, driver: Driver) -> None:
    gripper, palm = driver.gripper, f"{driver.tool_frame}_palm"
    to_pads = np.array([0, 0, TCP_OFFSET - driver.tool_offset_m])
    urdf.add(f"{palm}_joint", "fixed", (driver.tool_frame, palm, to_pads, Rotation.identity()))
    if gripper.effector == "hand":
        for name, joint in HAND_JOINTS.items():
            finger = _coincident(palm, f"{palm}_{name.removesuffix('_joint')}")
            urdf.add(name, "revolute", finger, (1, 0, 0), (joint.open, joint.closed))
    elif gripper.publishes_joints:
        _add_jaws(urdf, gripper, palm)


def _add_jaws(urdf: _Urdf, gripper: Gripper, palm: str) -> None:
    """Two sliding fingers. A joint that is not a finger's own travel drives both through mimics."""
    driven, travel = gripper.joints[0], gripper.stroke / 2
    names = [*gripper.joints, "right_finger_joint"]
    if (gripper.closed, gripper.open) != (0, travel):
        limits = sorted((gripper.open, gripper.closed))
        urdf.add(driven, "revolute", _coincident(palm, f"{palm}_knuckle"), (1, 0, 0), limits)
        names = ["left_finger_joint", "right_finger_joint"]
    ratio = travel / (gripper.open - gripper.closed)
    for name, side, sign in zip(names, ("left", "right"), (1, -1), strict=False):
        finger = _coincident(palm, f"{palm}_{side}_finger")
        joint = urdf.add(name, "prismatic", finger, (0, sign, 0), (0, travel))
        if name != driven:
            offset = str(-ratio * gripper.closed)
            ElementTree.SubElement(
                joint, "mimic", joint=driven, multiplier=str(ratio), offset=offset
            )


def _coincident(parent: str, child: str) -> Frame:
    return parent, child, np.zeros(3), Rotation.identity()


class _Urdf:
    def __init__(self, base_link: str) -> None:
        self.root = ElementTree.Element("robot", name="simulated_arm")
        ElementTree.SubElement(self.root, "link", name=base_link)

    def add(
        self,
        name: str,
        kind: str,
        frame: Frame,
        axis: Iterable[float] = (),
        limits: Iterable[float] = (),
    ) -> ElementTree.Element:
        """Add a joint and its child link."""
        parent, child, position, turn = frame
        ElementTree.SubElement(self.root, "link", name=child)
        joint = ElementTree.SubElement(self.root, "joint", name=name, type=kind)
        ElementTree.SubElement(joint, "parent", link=parent)
        ElementTree.SubElement(joint, "child", link=child)
        ElementTree.SubElement(
            joint, "origin", xyz=_text(position), rpy=_text(turn.as_euler("xyz"))
        )
        if kind != "fixed":
            lower, upper = map(str, limits)
            ElementTree.SubElement(joint, "axis", xyz=_text(axis))
            ElementTree.SubElement(
                joint, "limit", lower=lower, upper=upper, effort="150", velocity="3.2"
            )
        return joint


def _text(values: Iterable[float]) -> str:
    return " ".join(f"{value:.9g}" for value in values)
