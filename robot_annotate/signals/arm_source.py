"""One arm's signals, picked out of the signal store."""

from __future__ import annotations

import numpy as np

from robot_annotate.core.config import ArmConfig
from robot_annotate.core.frames import ArmFrames, no_arm
from robot_annotate.core.geometry import to_poses
from robot_annotate.core.samples import NO_SAMPLES, Samples, Times
from robot_annotate.signals.arm_signals import ArmSignals
from robot_annotate.signals.effector_source import EffectorSignals, EffectorSource
from robot_annotate.signals.joint_source import JointSource
from robot_annotate.signals.series import Bracket, Series
from robot_annotate.signals.store import SignalStore

_NEAR_HALF_TURN = (2.5, 3.2)


class ArmSource:
    """Reads an arm from a store. Make a new one when a topic, joint or frame has appeared."""

    def __init__(self, config: ArmConfig, store: SignalStore) -> None:
        self.config = config
        self._store = store
        self._wrench = store.series.get(config.wrench or "")
        if config.tactile:
            store.request(config.tactile)
        self._tactile = store.series.get(config.tactile or "")
        gripper = config.gripper
        self.joint_names = config.joints + (gripper.joint_names if gripper else ())
        """The arm's joints, then the end effector's."""
        self._joints = JointSource(config.joint_states, store)
        self.effector = EffectorSource(gripper, self._joints, store) if gripper else None
        base, tool = config.base_frame, config.tool_frame
        self._chain = store.transforms.chain(base, tool) if base and tool else None
        sensor = store.frame_ids.get(config.wrench or "")
        mount = store.transforms.chain(tool, sensor) if tool and sensor else None
        self._sensor_in_tool = np.asarray(mount.factors[0]) if mount and not mount.edges else None

    def signals(self, begin_ns: int, end_ns: int, with_held: bool = False) -> ArmSignals:
        """Everything received in [begin_ns, end_ns).

        `with_held` adds the command that was in force before, for detectors that are starting.
        """
        effector = EffectorSignals()
        if self.effector:
            effector = self.effector.signals(begin_ns, end_ns, with_held)
        transforms, chain = self._store.transforms, self._chain
        return ArmSignals(
            until_ns=end_ns,
            wrench=_received(self._wrench, begin_ns, end_ns),
            sensor_in_tool=self._sensor_in_tool,
            pose=transforms.poses_received(chain, begin_ns, end_ns) if chain else NO_SAMPLES,
            joints=self._joints.received_between(self.config.joints, begin_ns, end_ns),
            joint_names=self.config.joints,
            tactile=_received(self._tactile, begin_ns, end_ns),
            **effector._asdict(),
        )

    def series(self) -> list[Series]:
        """The series that a frame waits for."""
        joints = [part.series for part in self._joints.locate(self.joint_names)]
        links = self._store.transforms.series_on(self._chain) if self._chain else []
        effector = self.effector.series() if self.effector else []
        return [*joints, *links, *effector, *([self._wrench] if self._wrench else [])]

    def complete(self) -> bool:
        """Whether every configured signal has been seen."""
        config = self.config
        return (
            all(joint in self._joints.topic_of for joint in self.joint_names)
            and (self.effector is None or self.effector.complete())
            and (self._wrench is not None or config.wrench is None)
            and (self._chain is not None or config.tool_frame is None)
        )

    def at(self, times: Times, known_by: Times | int, max_gap_ns: int) -> ArmFrames:
        """The arm at `times`, from the samples received no later than `known_by`."""
        arm = no_arm(len(times), self.joint_names)
        for series, columns, places in self._joints.locate(self.joint_names):
            bracket = series.bracket(times, known_by, max_gap_ns)
            values = _across_half_turns(bracket, columns[:, 0]).linear()[:, columns]
            arm.position[:, places] = values[..., 0]
            arm.velocity[:, places] = values[..., 1]
            arm.effort[:, places] = values[..., 2]
        arm.joint_valid[:] = np.isfinite(arm.position)
        if self.effector:
            positions = arm.position[:, len(self.config.joints) :]
            arm.gripper[:] = self.effector.opening_at(positions, times, known_by, max_gap_ns)
            arm.gripper_valid[:] = np.isfinite(arm.gripper)
        if self._wrench:
            bracket = self._wrench.bracket(times, known_by, max_gap_ns)
            arm.wrench[:], arm.wrench_valid[:] = bracket.linear(), bracket.valid
        if self._chain and self.config.base_frame and self.config.tool_frame:
            matrices, valid = self._store.transforms.lookup(
                self.config.base_frame, self.config.tool_frame, times, max_gap_ns, known_by
            )
            arm.tool_pose[valid], arm.pose_valid[:] = to_poses(matrices[valid]), valid
        return arm


def _received(series: Series | None, begin_ns: int, end_ns: int) -> Samples:
    return series.received_between(begin_ns, end_ns) if series else NO_SAMPLES


def _across_half_turns(bracket: Bracket, positions: Times) -> Bracket:
    """Make a joint that wraps from +pi to -pi interpolate the short way round."""
    before, after = bracket.before[:, positions], bracket.after[:, positions]
    low, high = _NEAR_HALF_TURN
    wrapped = before * after < -low * low
    if wrapped.any():
        wrapped &= np.maximum(np.abs(before), np.abs(after)) < high
        bracket.after[:, positions] = after + wrapped * np.copysign(2 * np.pi, before)
    return bracket
