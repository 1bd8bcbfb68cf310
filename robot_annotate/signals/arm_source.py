"""One arm's signals, picked out of the signal store."""

from __future__ import annotations

import numpy as np

from robot_annotate.core.config import ArmConfig
from robot_annotate.core.frames import ArmFrames, no_arm
from robot_annotate.core.geometry import to_poses
from robot_annotate.core.samples import NO_SAMPLES, Floats, Samples, Times
from robot_annotate.signals.arm_signals import ArmSignals
from robot_annotate.signals.keyed import Slice
from robot_annotate.signals.series import Bracket, Series
from robot_annotate.signals.store import SignalStore

_JOINT_HOLD_NS = 250_000_000
_NEAR_HALF_TURN = (2.5, 3.2)


class ArmSource:
    """Reads an arm from a store. Make a new one when a topic, joint or frame has appeared."""

    def __init__(self, config: ArmConfig, store: SignalStore) -> None:
        self.config = config
        self._store = store
        self._wrench = store.series.get(config.wrench or "")
        self._tactile = store.series.get(config.tactile or "")
        gripper = config.gripper
        self.joint_names = config.joints + ((gripper.joint,) if gripper else ())
        """The arm's joints, then the gripper's."""
        self._topic_of = {
            joint: topic
            for topic in reversed(config.joint_states)
            if topic in store.joints
            for joint in store.joints[topic].keys()  # noqa: SIM118 (not a dict)
        }
        self._by_topic: dict[tuple[str, ...], list[tuple[str, tuple[str, ...]]]] = {}
        base, tool = config.base_frame, config.tool_frame
        self._chain = store.transforms.chain(base, tool) if base and tool else None
        sensor = store.frame_ids.get(config.wrench or "")
        mount = store.transforms.chain(tool, sensor) if tool and sensor else None
        self._sensor_in_tool = np.asarray(mount.factors[0]) if mount and not mount.edges else None

    def signals(self, begin_ns: int, end_ns: int) -> ArmSignals:
        """Everything received in [begin_ns, end_ns)."""
        transforms, chain = self._store.transforms, self._chain
        return ArmSignals(
            until_ns=end_ns,
            wrench=_received(self._wrench, begin_ns, end_ns),
            sensor_in_tool=self._sensor_in_tool,
            pose=transforms.poses_received(chain, begin_ns, end_ns) if chain else NO_SAMPLES,
            gripper=self._gripper(begin_ns, end_ns),
            gripper_command=self._gripper_command(begin_ns, end_ns),
            joints=self._joints(begin_ns, end_ns),
            joint_names=self.config.joints,
            tactile=_received(self._tactile, begin_ns, end_ns),
        )

    def series(self) -> list[Series]:
        """The series that a frame waits for."""
        joints = [part.series for part in self._locate(self.joint_names)]
        links = self._store.transforms.series_on(self._chain) if self._chain else []
        return [*joints, *links, *([self._wrench] if self._wrench else [])]

    def complete(self) -> bool:
        """Whether every configured signal has been seen."""
        config = self.config
        return (
            all(joint in self._topic_of for joint in self.joint_names)
            and (self._wrench is not None or config.wrench is None)
            and (self._chain is not None or config.tool_frame is None)
        )

    def at(self, times: Times, known_by: Times | int, max_gap_ns: int) -> ArmFrames:
        """The arm at `times`, from the samples received no later than `known_by`."""
        arm = no_arm(len(times), self.joint_names)
        for series, columns, places in self._locate(self.joint_names):
            bracket = series.bracket(times, known_by, max_gap_ns)
            values = _across_half_turns(bracket, columns[:, 0]).linear()[:, columns]
            arm.position[:, places] = values[..., 0]
            arm.velocity[:, places] = values[..., 1]
            arm.effort[:, places] = values[..., 2]
        arm.joint_valid[:] = np.isfinite(arm.position)
        if gripper := self.config.gripper:
            arm.gripper[:] = _opening(arm.position[:, -1], gripper.open, gripper.closed)
            arm.gripper_valid[:] = arm.joint_valid[:, -1]
        if self._wrench:
            bracket = self._wrench.bracket(times, known_by, max_gap_ns)
            arm.wrench[:], arm.wrench_valid[:] = bracket.linear(), bracket.valid
        if self._chain and self.config.base_frame and self.config.tool_frame:
            matrices, valid = self._store.transforms.lookup(
                self.config.base_frame, self.config.tool_frame, times, max_gap_ns, known_by
            )
            arm.tool_pose[valid], arm.pose_valid[:] = to_poses(matrices[valid]), valid
        return arm

    def _locate(self, joints: tuple[str, ...]) -> list[Slice]:
        if joints not in self._by_topic:
            # A joint that belongs to another topic is asked for under a name that none has.
            sources = dict.fromkeys(self._topic_of[j] for j in joints if j in self._topic_of)
            self._by_topic[joints] = [
                (topic, tuple(j if self._topic_of.get(j) == topic else "\0" for j in joints))
                for topic in sources
            ]
        stores = self._store.joints
        return [
            part for topic, keys in self._by_topic[joints] for part in stores[topic].locate(keys)
        ]

    def _joints(self, begin_ns: int, end_ns: int) -> Samples:
        located = self._locate(self.config.joints)
        if not located:
            return NO_SAMPLES
        stamps, received, values = located[0].series.received_between(begin_ns, end_ns)
        if not len(stamps):
            return NO_SAMPLES
        if len(located[0].places) == len(self.config.joints):
            return Samples(stamps, received, values.take(located[0].columns.ravel(), axis=1))
        table = np.full((len(stamps), len(self.config.joints), 3), np.nan)
        for series, columns, places in located:
            held, fresh = series.latest(stamps, received, _JOINT_HOLD_NS)
            table[:, places] = np.where(fresh[:, None, None], held[:, columns], np.nan)
        return Samples(stamps, received, table.reshape(len(stamps), -1))

    def _gripper(self, begin_ns: int, end_ns: int) -> Samples:
        gripper = self.config.gripper
        if gripper is None:
            return NO_SAMPLES
        for series, columns, _ in self._locate((gripper.joint,)):
            samples = series.received_between(begin_ns, end_ns)
            return _openings(samples, columns[0, ::2], gripper.open, gripper.closed)
        return NO_SAMPLES

    def _gripper_command(self, begin_ns: int, end_ns: int) -> Samples:
        gripper = self.config.gripper
        if gripper is None or gripper.command is None:
            return NO_SAMPLES
        if gripper.command in self._store.joints:
            name = gripper.command_joint or gripper.joint
            located = self._store.joints[gripper.command].locate((name,))
            if not located:
                return NO_SAMPLES
            series, column = located[0].series, int(located[0].columns[0, 0])
        else:
            array, column = self._store.series.get(gripper.command), gripper.command_index
            if array is None or not -array.columns <= column < array.columns:
                return NO_SAMPLES
            series = array
        return _openings(
            series.received_between(begin_ns, end_ns),
            np.array([column]),
            gripper.open if gripper.command_open is None else gripper.command_open,
            gripper.closed if gripper.command_closed is None else gripper.command_closed,
        )


def _received(series: Series | None, begin_ns: int, end_ns: int) -> Samples:
    return series.received_between(begin_ns, end_ns) if series else NO_SAMPLES


def _opening(position: Floats, opened: float, closed: float) -> Floats:
    return (position - closed) / (opened - closed)


def _openings(samples: Samples, columns: Times, opened: float, closed: float) -> Samples:
    """`columns` of the samples, the first as an opening; without those where it is missing."""
    if not samples.size:
        return NO_SAMPLES
    values = samples.values.take(columns, axis=1)
    values[:, 0] = _opening(values[:, 0], opened, closed)
    finite = np.isfinite(values[:, 0])
    samples = Samples(samples.stamp_ns, samples.received_ns, values)
    return samples if finite.all() else samples.select(finite)


def _across_half_turns(bracket: Bracket, positions: Times) -> Bracket:
    """Make a joint that wraps from +pi to -pi interpolate the short way round."""
    before, after = bracket.before[:, positions], bracket.after[:, positions]
    low, high = _NEAR_HALF_TURN
    wrapped = before * after < -low * low
    if wrapped.any():
        wrapped &= np.maximum(np.abs(before), np.abs(after)) < high
        bracket.after[:, positions] = after + wrapped * np.copysign(2 * np.pi, before)
    return bracket
