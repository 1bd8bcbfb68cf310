"""One arm's signals, picked out of the signal store."""

from __future__ import annotations

import numpy as np

from robot_annotate.core.config import ArmConfig
from robot_annotate.core.frames import ArmFrames, no_arm
from robot_annotate.core.geometry import to_poses
from robot_annotate.core.samples import NO_SAMPLES, Samples, Times
from robot_annotate.core.time import NEVER
from robot_annotate.signals.arm_signals import ArmSignals
from robot_annotate.signals.effector_source import EffectorSignals, EffectorSource
from robot_annotate.signals.joint_source import JointSource
from robot_annotate.signals.series import Series
from robot_annotate.signals.store import SignalStore
from robot_annotate.signals.tool_pose import ArmGeometry, joints_at


class ArmSource:
    """Reads an arm from a store. Make a new one when a topic, joint or frame has appeared."""

    def __init__(
        self,
        config: ArmConfig,
        store: SignalStore,
        geometry: ArmGeometry | None = None,
        previous: ArmSource | None = None,
    ) -> None:
        """With no `geometry`, TF gives it. `previous` is the source that this one replaces."""
        self.config = config
        self._wrench = store.series.get(config.wrench or "")
        if config.tactile:
            store.request(config.tactile)
        self._tactile = store.series.get(config.tactile or "")
        gripper = config.gripper
        self.joint_names = config.joints + (gripper.joint_names if gripper else ())
        """The arm's joints, then the end effector's."""
        self._joints = JointSource(config.joint_states, store)
        self.effector = EffectorSource(gripper, self._joints, store) if gripper else None
        self.geometry = geometry or ArmGeometry.from_tf(store, config)
        self._newest_pose_ns: int = previous._newest_pose_ns if previous else -NEVER
        self._poses_after_ns = self._newest_pose_ns

    def signals(self, begin_ns: int, end_ns: int, with_held: bool = False) -> ArmSignals:
        """Everything received in [begin_ns, end_ns).

        `with_held` adds the command that was in force before, for detectors that are starting.
        """
        effector = EffectorSignals()
        if self.effector:
            effector = self.effector.signals(begin_ns, end_ns, with_held)
        return ArmSignals(
            until_ns=end_ns,
            wrench=_received(self._wrench, begin_ns, end_ns),
            sensor_in_tool=self.geometry.sensor_in_tool,
            pose=self._poses(begin_ns, end_ns),
            joints=self._joints.received_between(self.config.joints, begin_ns, end_ns),
            joint_names=self.config.joints,
            tactile=_received(self._tactile, begin_ns, end_ns),
            **effector._asdict(),
        )

    def series(self) -> list[Series]:
        """The series that a frame waits for."""
        joints = [part.series for part in self._joints.locate(self.joint_names)]
        links = self.geometry.pose.series() if self.geometry.pose else []
        effector = self.effector.series() if self.effector else []
        return [*joints, *links, *effector, *([self._wrench] if self._wrench else [])]

    def complete(self) -> bool:
        """Whether every configured signal has been seen."""
        config = self.config
        return (
            all(joint in self._joints.topic_of for joint in self.joint_names)
            and (self.effector is None or self.effector.complete())
            and (self._wrench is not None or config.wrench is None)
            and (self.geometry.pose is not None or config.tool_frame is None)
        )

    def at(self, times: Times, known_by: Times | int, max_gap_ns: int) -> ArmFrames:
        """The arm at `times`, from the samples received no later than `known_by`."""
        arm = no_arm(len(times), self.joint_names)
        for part in self._joints.locate(self.joint_names):
            values = joints_at(part, times, known_by, max_gap_ns)
            arm.position[:, part.places] = values[..., 0]
            arm.velocity[:, part.places] = values[..., 1]
            arm.effort[:, part.places] = values[..., 2]
        arm.joint_valid[:] = np.isfinite(arm.position)
        if self.effector:
            positions = arm.position[:, len(self.config.joints) :]
            arm.gripper[:] = self.effector.opening_at(positions, times, known_by, max_gap_ns)
            arm.gripper_valid[:] = np.isfinite(arm.gripper)
        if self._wrench:
            bracket = self._wrench.bracket(times, known_by, max_gap_ns)
            arm.wrench[:], arm.wrench_valid[:] = bracket.linear(), bracket.valid
        if self.geometry.pose:
            matrices, valid = self.geometry.pose.at(times, known_by, max_gap_ns)
            arm.tool_pose[valid], arm.pose_valid[:] = to_poses(matrices[valid]), valid
        return arm

    def _poses(self, begin_ns: int, end_ns: int) -> Samples:
        poses = self.geometry.pose.received(begin_ns, end_ns) if self.geometry.pose else NO_SAMPLES
        if not poses.size:
            return NO_SAMPLES
        self._newest_pose_ns = max(self._newest_pose_ns, poses.stamp_ns.item(-1))
        # TF lags the joints, so a change from one to the other could repeat stamps.
        if poses.stamp_ns[0] <= self._poses_after_ns:
            return poses.select(poses.stamp_ns > self._poses_after_ns)
        return poses


def _received(series: Series | None, begin_ns: int, end_ns: int) -> Samples:
    return series.received_between(begin_ns, end_ns) if series else NO_SAMPLES
