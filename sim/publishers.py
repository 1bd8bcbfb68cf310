"""A trace as the ROS messages that a driver would publish."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.ndimage import uniform_filter1d
from scipy.spatial.transform import Rotation

from sim.bag import START_NS, Stamps, Stream, header, message, serialize, serialize_rows, stamp_ns
from sim.drivers import Driver, Field, JointTopic
from sim.rig import STEP
from sim.scene import Array
from sim.truth import Truth, runs
from sim.urdf import arm_frames, fixed_frames, robot_description
from sim.wrench import WrenchSensor

_SERVO_LAG = 35  # rows by which the arm trails what it is told
_EXECUTING, _SUCCEEDED = 2, 4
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
        self._fresh_rows = np.union1d(self._rows(driver.gripper.fresh_hz), [0])
        self._gripper = self._gripper_fields()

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
            yield self._action_status(driver.gripper_action)
        yield from self._commands()

    def _rows(self, rate_hz: float) -> Stamps:
        period = 1 / (rate_hz * STEP)
        return np.arange(self.rng.uniform(0, period), len(self.trace), period).astype(np.int64)

    def _arrivals(self, rows: Stamps) -> Stamps:
        """Receive times: in order, jittered, and now and then held up by a busy computer."""
        delay = self.driver.transport_s * self.rng.lognormal(0, 0.3, len(rows))
        delay += self.rng.uniform(0, 0.02, len(rows)) * (self.rng.random(len(rows)) < 0.002)
        arrivals: Stamps = stamp_ns(rows) + (delay * 1e9).astype(np.int64)
        return np.maximum.accumulate(arrivals)

    def _stream(
        self,
        topic: str,
        msgtype: str,
        rows: Stamps,
        values: Array,
        fields: Callable[[int, Array], Sequence[Any]],
        best_effort: bool = False,
    ) -> Stream:
        """A message at each of `rows`, whose `fields` are made from its stamp and its `values`."""
        payloads = serialize_rows(
            lambda stamp, row: message(msgtype, *fields(stamp, row)), stamp_ns(rows), values
        )
        return Stream(topic, msgtype, self._arrivals(rows), payloads, best_effort=best_effort)

    def _static_transforms(self) -> Stream:
        frames = fixed_frames(self.trace.model, self.driver)
        return static_transforms([(a, b, xyz, turn.as_quat()) for a, b, xyz, turn in frames])

    def _link_transforms(self) -> Stream:
        model = self.trace.model
        rows = self._rows(self.driver.tf_hz)
        angles = _quantise(self.trace.qpos[rows, :6], self.driver.joint_step_rad)
        turns = [Rotation.from_rotvec(angles[:, [i]] * model.jnt_axis[i]) for i in range(6)]
        if any(self.driver.base_tilt):
            turns[0] = self.driver.world_to_base() * turns[0]
        quaternions = np.hstack([turn.as_quat() for turn in turns])
        frames = arm_frames(model, self.driver)

        def fields(stamp: int, row: Array) -> list[Any]:
            joints = zip(frames, row.reshape(6, 4), strict=True)
            return [[transform(stamp, a, b, xyz, xyzw) for (a, b, xyz, _), xyzw in joints]]

        return self._stream("/tf", "tf2_msgs/TFMessage", rows, quaternions, fields)

    def _wrench(self, sensor: WrenchSensor) -> Stream:
        def fields(stamp: int, row: Array) -> list[Any]:
            vectors = (message("geometry_msgs/Vector3", *half) for half in row.reshape(2, 3))
            return [header(stamp, sensor.frame), message("geometry_msgs/Wrench", *vectors)]

        rows = self._rows(sensor.rate_hz)
        measured = sensor.measure(self.trace, self.rng, self.rezero_row, self.truth.contacts)
        values = _quantise(measured[rows], 2**-11)
        for _ in range(self.driver.wild_samples):
            size = self.rng.choice((-1, 1)) * 10 ** self.rng.uniform(1, 3)
            values[self.rng.integers(len(rows)), self.rng.integers(3)] += size
        msgtype = "geometry_msgs/WrenchStamped"
        return self._stream(sensor.topic, msgtype, rows, values, fields, sensor.best_effort)

    def _arm_fields(self) -> Array:
        """Position, velocity and effort of the driver's joints: rows by 3 by joints."""
        driver, angles = self.driver, self.trace.qpos[:, :6]
        velocity = np.gradient(angles, STEP, axis=0)
        friction = np.array([3, 3, 2, 0.6, 0.6, 0.4]) * self.rng.uniform(0.2, 1.0)  # N m
        torque = self.trace.joint_torque + friction * (np.tanh(velocity / 0.02) + velocity)
        torque += 0.08 * friction * self.rng.normal(size=torque.shape)
        position = _quantise(angles, driver.joint_step_rad)
        if driver.wrapped:  # the last joint works around its seam
            position[:, -1] = (position[:, -1] - np.median(position[:, -1])) % (2 * np.pi) - np.pi
        effort = _report(_quantise(torque, 2**-8) * driver.effort_per_nm, driver.effort)
        fields = np.stack([position, _quantise(velocity, 2**-10), effort], axis=1)
        if len(driver.joints) == 5:
            return np.delete(fields, 4, axis=2)
        return np.insert(fields, 2, 0.0, axis=2) if len(driver.joints) == 7 else fields

    def _gripper_position(self, width: Array) -> Array:
        gripper = self.driver.gripper
        opening = _quantise(np.clip(width / gripper.stroke, 0, 1), 1 / gripper.counts)
        return gripper.closed + opening * (gripper.open - gripper.closed)

    def _gripper_fields(self) -> Array:
        """As `_arm_fields`, for the gripper's joints."""
        gripper, width = self.driver.gripper, self.truth.width
        width = width - gripper.give_m_n * uniform_filter1d(self.truth.grip, 10, origin=4)
        per_metre = (gripper.open - gripper.closed) / gripper.stroke
        velocity = _quantise(np.gradient(width, STEP), 2**-10) * per_metre
        squeeze = uniform_filter1d(self.trace["finger_force"][:, 0], 10, origin=4)
        effort = _quantise(squeeze + self.rng.normal(0, 0.4, len(width)), 2**-4) * np.sign(
            per_metre
        )
        fields = np.column_stack(
            [
                self._gripper_position(width),
                _report(velocity, gripper.velocity),
                _report(effort, gripper.effort),
            ]
        )
        fresh = self._fresh_rows
        for _ in range(self.driver.wild_samples // 2):
            fields[self.rng.choice(fresh[1:]), 0] = self.rng.choice((gripper.open, gripper.closed))
        held = fields[fresh[np.searchsorted(fresh, np.arange(len(width)), "right") - 1]]
        return np.repeat(held[:, :, None], len(gripper.joints), axis=2)

    def _joint_states(self, source: JointTopic) -> Stream:
        driver = self.driver
        rows = self._rows(source.rate_hz) if source.arm else self._fresh_rows
        if source.only_while_moving:
            travel = np.abs(np.gradient(self.trace.finger_command))
            rows = rows[uniform_filter1d(travel, 301, origin=150)[rows] > 1e-9]
        names = driver.joints * source.arm + driver.gripper.joints * source.gripper
        parts = [self._arm[rows]] * source.arm + [self._gripper[rows]] * source.gripper
        order = np.argsort(names) if driver.sorted_names else np.arange(len(names))
        values = np.concatenate(parts, axis=2)[:, :, order]
        if driver.effort == "empty":
            values = values[:, :2]
        return self._joint_stream(source.topic, [names[i] for i in order], rows, values)

    def _joint_stream(self, topic: str, names: list[str], rows: Stamps, values: Array) -> Stream:
        def fields(stamp: int, row: Array) -> list[Any]:
            arrays = [*row.reshape(-1, len(names)), np.empty(0), np.empty(0)]
            return [header(stamp, ""), names, *arrays[:3]]

        flat = values.reshape(len(rows), values.shape[1] * len(names))
        return self._stream(topic, "sensor_msgs/JointState", rows, flat, fields)

    def _commands(self) -> Iterator[Stream]:
        driver, rows = self.driver, self._rows(100)
        gripper = self._gripper_position(self.trace.finger_command[rows])[:, None]
        stroke = driver.gripper.open - driver.gripper.closed
        gripper += driver.gripper.command_offset_m / driver.gripper.stroke * stroke
        ahead = np.minimum(rows + round(driver.leader_lead_s / STEP), len(self.trace) - 1)
        joints = np.hstack([self._arm[ahead, 0], gripper])
        if topic := driver.gripper_command:
            yield self._stream(topic, "std_msgs/Float64", rows, gripper, lambda _, row: list(row))
        if topic := driver.leader:
            names = [*driver.joints, driver.gripper.joints[0]]
            yield self._joint_stream(topic, names, rows, joints[:, None])
        if topic := driver.joint_command:
            msgtype = "std_msgs/Float64MultiArray"
            yield self._stream(topic, msgtype, rows, joints, lambda _, row: [_layout(), row])

    def _action_status(self, action: str) -> Stream:
        """One goal for each run of the finger command: executing, then succeeded."""
        rows, payloads = [], []
        for start, end in runs(np.diff(self.trace.finger_command) != 0, bridge=50):
            goal_id = np.frombuffer(self.rng.bytes(16), np.uint8)
            goal = message(
                "action_msgs/GoalInfo",
                message("unique_identifier_msgs/UUID", goal_id),
                header(stamp_ns(start), "").stamp,
            )
            for row, code in ((start, _EXECUTING), (end + _SERVO_LAG, _SUCCEEDED)):
                status = message("action_msgs/GoalStatus", goal, code)
                payloads.append(serialize(message("action_msgs/GoalStatusArray", [status])))
                rows.append(row)
        arrivals = self._arrivals(np.array(rows, np.int64))
        topic = f"{action}/_action/status"
        return Stream(topic, "action_msgs/GoalStatusArray", arrivals, payloads, latched=True)

    def _tactile(self, topic: str) -> Stream:
        """Newtons on each taxel of both pads: a pattern that travels with the object."""
        rows = self._rows(100)
        grid = (np.arange(4) - 1.5) * _TAXEL_PITCH
        across, along = self.trace["in_hand_position"][rows, ::2].T[:, :, None, None]
        # The object's face is uneven.
        relief = 1 + 0.6 * np.sin((grid[:, None] - along) * 400) * np.cos((grid - across) * 250)
        share = relief / relief.sum(axis=(1, 2), keepdims=True)
        pads = np.repeat((self.truth.grip[rows, None, None] * share)[:, None], 2, axis=1)
        pads = np.maximum(pads + self.rng.normal(0, 0.01, pads.shape), 0).astype(np.float32)
        layout = _layout(("pad", 2, 32), ("row", 4, 16), ("column", 4, 4))
        msgtype = "std_msgs/Float32MultiArray"
        payloads = [serialize(message(msgtype, layout, pad.ravel())) for pad in pads]
        return Stream(topic, msgtype, self._arrivals(rows), payloads)


def _layout(*dimensions: tuple[str, int, int]) -> Any:
    described = [message("std_msgs/MultiArrayDimension", *entry) for entry in dimensions]
    return message("std_msgs/MultiArrayLayout", described, 0)


def _quantise(values: Array, step: float) -> Array:
    return np.round(values / step) * step


def _report(values: Array, field: Field) -> Array:
    """`values` as a driver gives them that may not measure them."""
    if field == "measured":
        return values
    return np.full_like(values, np.nan if field == "nan" else 0.0)
