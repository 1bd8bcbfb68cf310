"""The running physics: follows a tool pose, and logs every step."""

from __future__ import annotations

from dataclasses import dataclass

import mujoco
import numpy as np

from sim.scene import FINGER_STIFFNESS, Array, Scene
from sim.suction import Cup

STEP = 0.001  # s of one physics step, and of one row of a trace
STEPS_PER_TICK = 10
TICK = STEP * STEPS_PER_TICK  # s between commands
MAX_SECONDS = 90

_ELBOW_UP = np.array([0, -1, 1, -1, -1, -1]) * np.pi / 2


@dataclass(frozen=True)
class Trace:
    """One row for each physics step. Quaternions are MuJoCo's: w, x, y, z."""

    model: mujoco.MjModel
    sensors: Array
    qpos: Array
    joint_torque: Array
    finger_command: Array  # m: the width that the operator asks for
    finger_target: Array  # m: the width that the gripper's servo aims for, after any lag
    guiding_force: Array  # N: a person's hand on the tool, in the world's frame
    vacuum: Array  # the share of its full vacuum that a suction cup has

    def __len__(self) -> int:
        """The number of steps."""
        return len(self.qpos)

    def __getitem__(self, sensor: str) -> Array:
        """The columns of one of the model's sensors."""
        found = self.model.sensor(sensor)
        return self.sensors[:, found.adr[0] : found.adr[0] + found.dim[0]]


class Rig:
    """The arm under a Cartesian position controller.

    A pose is x, y, z, roll, pitch, yaw of the point between the pads. Zero angles point down.
    """

    def __init__(self, scene: Scene, pose: Array, width: float) -> None:
        """Start at rest at `pose`, with the fingers `width` metres apart."""
        self.model = scene.compile()
        self.data = mujoco.MjData(self.model)
        self.steps = 0
        rows = round(MAX_SECONDS / STEP)
        self._sensors = np.empty((rows, self.model.nsensordata))
        self._qpos = np.empty((rows, self.model.nq))
        self._torque = np.empty((rows, 6))
        self._finger_command = np.empty(rows)
        self._finger_target = np.empty(rows)
        self._guiding_force = np.empty((rows, 3))
        self._vacuum = np.zeros(rows)
        self._guiding = np.zeros(3)
        self._item = scene.item
        self.cup = Cup(self.data, scene.cup_building_s) if scene.cup_building_s else None
        self._tcp = self.model.site("tcp").id
        self._setpoint = mujoco.MjData(self.model)
        self._setpoint.qpos[:6] = _ELBOW_UP
        for _ in range(60):
            self._setpoint.qpos[:6] += 0.3 * self._joint_step(pose)
        self.data.qpos[:6] = self.data.act[:6] = self._setpoint.qpos[:6]
        if self.cup:  # The fingers stay shut behind it.
            width = 0.0
        self.data.joint("left").qpos = self.data.joint("right").qpos = width / 2
        self.data.act[6] = width
        mujoco.mj_step(self.model, self.data, 200)

    def read(self, sensor: str) -> Array:
        """The present value of one of the model's sensors."""
        return np.array(self.data.sensor(sensor).data)

    def set_pad_friction(self, friction: float) -> None:
        """Change the friction between the pads and the object."""
        for pad in ("left_pad", "right_pad"):
            self.model.geom(pad).friction[0] = friction

    def guide(self, force: Array) -> None:
        """Push on the tool with `force` newtons, as a person's hand does, until told otherwise."""
        self.data.body("hand").xfrc_applied[:3] = self._guiding = force

    def tick(
        self, pose: Array, command: float, width: float, grip_force: float, closing_speed: float
    ) -> None:
        """Run one TICK towards `pose` and `width`, within a grip force (N) and speed (m/s).

        `command` is the width that the operator asks for. It is only logged. For a suction cup, a
        command to close switches the pump on.
        """
        if self._item.creep:
            self._let_object_creep()
        model, data = self.model, self.data
        joint_step = self._joint_step(pose)
        self._setpoint.qpos[:6] += joint_step
        data.ctrl[:6] = joint_step / TICK
        finger_setpoint = max(width, data.ten_length[0] - grip_force / FINGER_STIFFNESS)
        rows = range(self.steps, self.steps + STEPS_PER_TICK)
        if self.cup:
            self.cup.step(command <= 0, TICK)
            self._vacuum[rows.start : rows.stop] = self.cup.level
        else:
            data.ctrl[6] = max((finger_setpoint - data.act[6]) / TICK, -closing_speed)
        sensors, qpos, torque = data.sensordata, data.qpos, data.qfrc_actuator[:6]
        for row in rows:
            self._qpos[row] = qpos  # a step's sensors describe the state that it started from
            mujoco.mj_step(model, data)
            self._sensors[row] = sensors
            self._torque[row] = torque
        self._finger_command[rows.start : rows.stop] = command
        self._finger_target[rows.start : rows.stop] = width
        self._guiding_force[rows.start : rows.stop] = self._guiding
        self.steps = rows.stop

    def trace(self, first_step: int = 0) -> Trace:
        """The log so far."""
        rows = slice(first_step, self.steps)
        return Trace(
            self.model,
            self._sensors[rows],
            self._qpos[rows],
            self._torque[rows],
            self._finger_command[rows],
            self._finger_target[rows],
            self._guiding_force[rows],
            self._vacuum[rows],
        )

    def _let_object_creep(self) -> None:
        """Move the rest position of a soft object's faces, as in a standard linear solid."""
        faces = slice(-2, None)  # The object's joints are the model's last.
        rest = self.model.qpos_spring[faces]
        elastic = self.data.qpos[faces] - rest
        rest += (self._item.creep * elastic - rest) * TICK / self._item.creep_s

    def _joint_step(self, pose: Array) -> Array:
        """One damped least-squares step of the setpoint towards `pose`."""
        state = self._setpoint
        mujoco.mj_kinematics(self.model, state)
        mujoco.mj_comPos(self.model, state)
        jacobian = np.empty((6, self.model.nv))
        mujoco.mj_jacSite(self.model, state, jacobian[:3], jacobian[3:], self._tcp)
        wanted, actual, error = np.empty(4), np.empty(4), np.empty(6)
        mujoco.mju_euler2Quat(wanted, np.add(pose[3:], (np.pi, 0, 0)), "XYZ")
        mujoco.mju_mat2Quat(actual, state.site_xmat[self._tcp])
        mujoco.mju_subQuat(error[3:], wanted, actual)
        error[3:] = state.site_xmat[self._tcp].reshape(3, 3) @ error[3:]
        error[:3] = pose[:3] - state.site_xpos[self._tcp]
        arm = jacobian[:, :6]
        step: Array = arm.T @ np.linalg.solve(arm @ arm.T + 1e-3 * np.eye(6), error)
        return step
