"""A trace as the ROS messages that a driver would publish."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.ndimage import uniform_filter1d
from scipy.spatial.transform import Rotation

from sim.bag import START_NS, Stream, header, message, serialize
from sim.drivers import Driver, JointTopic
from sim.effector_publishers import EffectorPublishers
from sim.rig import STEP
from sim.scene import Array
from sim.transport import Transport, quantise, report
from sim.truth import Truth
from sim.urdf import arm_frames, fixed_frames, robot_description
from sim.wrench import WrenchSensor

_TAXEL_PITCH = 0.006  # m, in a 4 by 4 grid on each pad


def transform(stamp: int, parent: str, child: str, xyz: ArrayLike, xyzw: ArrayLike) -> Any:
    """A geometry_msgs/TransformStamped."""
    pose = message(
        "geometry_msgs/Transform",
        message("geometry_msgs/Vector3", *np.asarray(xyz, float)),
        message("geometry_msgs/Quaternion", *np.asarray(xyzw, float)),
    )
    return message("geometry_msgs/TransformStamped", header(stamp, parent), child, pose)


def static_transforms(transforms: Sequence[tuple[str, str, ArrayLike, ArrayLike]]) -> Stream:
    """One latched message of (parent, child, translation, quaternion), there from the start."""
    msg = message("tf2_msgs/TFMessage", [transform(START_NS, *entry) for entry in transforms])
    arrival = np.array([START_NS])
    return Stream("/tf_static", "tf2_msgs/TFMessage", arrival, [serialize(msg)], latched=True)


class Publishers:
    """All that one arm's driver publishes."""

    def __init__(
        self, truth: Truth, driver: Driver, rng: Generator, rezero_row: int | None
    ) -> None:
        """Publish `truth`'s trace with `driver`'s habits."""
        self.truth, self.trace, self.driver, self.rng = truth, truth.trace, driver, rng
        self.rezero_row = rezero_row
        self._arm = self._arm_fields()
        self.transport = Transport(len(self.trace), driver.transport_s, rng)
        self._effector = EffectorPublishers(truth, driver, self.transport)

    def streams(self) -> Iterator[Stream]:
        """Every stream."""
        driver = self.driver
        yield self._static_transforms()
        yield self._link_transforms()
        for topic in driver.joint_topics:
            yield self._joint_states(topic)
        if driver.wrench:
            yield self._wrench(driver.wrench)
        if driver.description:
            urdf = message("std_msgs/String", robot_description(self.trace.model, driver))
            arrival, payloads = np.array([START_NS]), [serialize(urdf)]
            yield Stream(driver.description, "std_msgs/String", arrival, payloads, latched=True)
        if driver.tactile:
            yield self._tactile(driver.tactile)
        if driver.gripper_action:
            yield from self._effector.action(driver.gripper_action)
        if driver.vacuum_sensor:
            yield self._effector.vacuum(driver.vacuum_sensor)
        yield from self._commands()

    def _static_transforms(self) -> Stream:
        frames = fixed_frames(self.trace.model, self.driver)
        return static_transforms([(a, b, xyz, turn.as_quat()) for a, b, xyz, turn in frames])

    def _link_transforms(self) -> Stream:
        model = self.trace.model
        rows = self.transport.rows(self.driver.tf_hz)
        angles = quantise(self.trace.qpos[rows, :6], self.driver.joint_step_rad)
        turns = [Rotation.from_rotvec(angles[:, [i]] * model.jnt_axis[i]) for i in range(6)]
        if any(self.driver.base_tilt):
            turns[0] = self.driver.world_to_base() * turns[0]
        quaternions = np.hstack([turn.as_quat() for turn in turns])
        frames = arm_frames(model, self.driver)

        def fields(stamp: int, row: Array) -> list[Any]:
            joints = zip(frames, row.reshape(6, 4), strict=True)
            return [[transform(stamp, a, b, xyz, xyzw) for (a, b, xyz, _), xyzw in joints]]

        return self.transport.floats("/tf", "tf2_msgs/TFMessage", rows, quaternions, fields)

    def _wrench(self, sensor: WrenchSensor) -> Stream:
        def fields(stamp: int, row: Array) -> list[Any]:
            vectors = (message("geometry_msgs/Vector3", *half) for half in row.reshape(2, 3))
            return [header(stamp, sensor.frame), message("geometry_msgs/Wrench", *vectors)]

        rows = self.transport.rows(sensor.rate_hz)
        measured = sensor.measure(self.trace, self.rng, self.rezero_row, self.truth.contacts)
        values = quantise(measured[rows], 2**-11)
        for _ in range(self.driver.wild_samples):
            size = self.rng.choice((-1, 1)) * 10 ** self.rng.uniform(1, 3)
            values[self.rng.integers(len(rows)), self.rng.integers(3)] += size
        msgtype = "geometry_msgs/WrenchStamped"
        return self.transport.floats(
            sensor.topic, msgtype, rows, values, fields, sensor.best_effort
        )

    def _arm_fields(self) -> Array:
        """Position, velocity and effort of the driver's joints: rows by 3 by joints."""
        driver, angles = self.driver, self.trace.qpos[:, :6]
        velocity = np.gradient(angles, STEP, axis=0)
        friction = np.array([3, 3, 2, 0.6, 0.6, 0.4]) * self.rng.uniform(0.2, 1.0)  # N m
        torque = self.trace.joint_torque + friction * (np.tanh(velocity / 0.02) + velocity)
        torque += 0.08 * friction * self.rng.normal(size=torque.shape)
        position = quantise(angles, driver.joint_step_rad)
        if driver.wrapped:  # the last joint works around its seam
            position[:, -1] = (position[:, -1] - np.median(position[:, -1])) % (2 * np.pi) - np.pi
        effort = report(quantise(torque, 2**-8) * driver.effort_per_nm, driver.effort)
        fields = np.stack([position, quantise(velocity, 2**-10), effort], axis=1)
        if len(driver.joints) == 5:
            return np.delete(fields, 4, axis=2)
        return np.insert(fields, 2, 0.0, axis=2) if len(driver.joints) == 7 else fields

    def _joint_states(self, source: JointTopic) -> Stream:
        driver = self.driver
        rows = self.transport.rows(source.rate_hz) if source.arm else self._effector.fresh_rows
        if source.only_while_moving:
            travel = np.abs(np.gradient(self.trace.finger_command))
            rows = rows[uniform_filter1d(travel, 301, origin=150)[rows] > 1e-9]
        names = driver.joints * source.arm + driver.gripper.joints * source.gripper
        parts = [self._arm[rows]] * source.arm + [
            self._effector.joint_fields[rows]
        ] * source.gripper
        order = np.argsort(names) if driver.sorted_names else np.arange(len(names))
        values = np.concatenate(parts, axis=2)[:, :, order]
        if driver.effort == "empty":
            values = values[:, :2]
        return self.transport.joint_states(source.topic, [names[i] for i in order], rows, values)

    def _commands(self) -> Iterator[Stream]:
        driver, transport = self.driver, self.transport
        rows = transport.rows(100)
        if topic := driver.gripper_command:
            yield self._effector.command(topic, rows)
        ahead = np.minimum(rows + round(driver.leader_lead_s / STEP), len(self.trace) - 1)
        joints = np.hstack([self._arm[ahead, 0], self._effector.commanded_positions(rows)])
        if topic := driver.leader:
            names = [*driver.joints, *driver.gripper.commanded_joints]
            yield transport.joint_states(topic, names, rows, joints[:, None])
        if topic := driver.joint_command:
            msgtype = "std_msgs/Float64MultiArray"
            yield transport.floats(topic, msgtype, rows, joints, lambda _, row: [_layout(), row])

    def _tactile(self, topic: str) -> Stream:
        """Newtons on each taxel of both pads: a pattern that travels with the object."""
        rows = self.transport.rows(100)
        grid = (np.arange(4) - 1.5) * _TAXEL_PITCH
        across, along = self.trace["in_hand_position"][rows, ::2].T[:, :, None, None]
        # The object's face is uneven.
        relief = 1 + 0.6 * np.sin((grid[:, None] - along) * 400) * np.cos((grid - across) * 250)
        share = relief / relief.sum(axis=(1, 2), keepdims=True)
        pads = np.repeat((self.truth.grip[rows, None, None] * share)[:, None], 2, axis=1)
        pads = np.maximum(pads + self.rng.normal(0, 0.01, pads.shape), 0).astype(np.float32)
        layout = _layout(("pad", 2, 32), ("row", 4, 16), ("column", 4, 4))
        msgtype = "std_msgs/Float32MultiArray"
        messages = [message(msgtype, layout, pad.ravel()) for pad in pads]
        return self.transport.messages(topic, msgtype, rows, messages)


def _layout(*dimensions: tuple[str, int, int]) -> Any:
    described = [message("std_msgs/MultiArrayDimension", *entry) for entry in dimensions]
    return message("std_msgs/MultiArrayLayout", described, 0)
