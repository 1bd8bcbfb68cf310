"""An arm's tool pose: from its joints where a URDF describes them, and otherwise from TF."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from robot_annotate.core.config import ArmConfig
from robot_annotate.core.samples import NO_SAMPLES, Floats, Mask, Samples, Times
from robot_annotate.core.time import MILLISECOND
from robot_annotate.robot.kinematics import ForwardKinematics
from robot_annotate.robot.urdf_paths import UrdfPath
from robot_annotate.signals.joint_source import JointSource
from robot_annotate.signals.keyed import Slice
from robot_annotate.signals.series import Series
from robot_annotate.signals.store import SignalStore
from robot_annotate.signals.transforms import HOLD_NS, TransformBuffer

_POSE_PERIOD_NS = 4 * MILLISECOND
"""Faster joints are thinned to one pose in each such period."""
_SLOW_ENOUGH_NS = 3 * MILLISECOND
"""A sample this long after the one before is always kept, so that jitter thins nothing."""
_NEAR_HALF_TURN = (2.5, 3.2)


class ToolPose(Protocol):
    """The pose of a tool frame in a base frame."""

    def received(self, begin_ns: int, end_ns: int) -> Samples:
        """The poses that became known in [begin_ns, end_ns), as the top three rows of each."""

    def at(self, times: Times, known_by: Times | int, max_gap_ns: int) -> tuple[Floats, Mask]:
        """The 4x4 poses at `times`, from what was received by `known_by`, and which are valid."""

    def series(self) -> list[Series]:
        """The series that the pose is made from."""


class ArmGeometry(NamedTuple):
    """Where an arm's tool and wrench sensor are, as far as that is known."""

    pose: ToolPose | None
    sensor_in_tool: Floats | None
    path: UrdfPath | None = None
    """The joints that the pose is computed from; None if it comes from TF."""

    @classmethod
    def from_tf(cls, store: SignalStore, arm: ArmConfig) -> ArmGeometry:
        """What TF alone says."""
        transforms, base, tool = store.transforms, arm.base_frame or "", arm.tool_frame or ""
        pose = PoseFromTf(transforms, base, tool) if transforms.chain(base, tool) else None
        sensor = store.frame_ids.get(arm.wrench or "")
        return cls(pose, transforms.fixed(tool, sensor) if sensor else None)


class PoseFromTf:
    """The pose at the rate of TF. The two frames must be connected."""

    def __init__(self, transforms: TransformBuffer, base: str, tool: str) -> None:
        chain = transforms.chain(base, tool)
        if chain is None:
            raise ValueError(f"TF does not connect {base} to {tool}")
        self._transforms, self._base, self._tool, self._chain = transforms, base, tool, chain

    def received(self, begin_ns: int, end_ns: int) -> Samples:
        """See `ToolPose`."""
        return self._transforms.poses_received(self._chain, begin_ns, end_ns)

    def held(self, stamps: Times, known_by: Times) -> tuple[Floats, Mask]:
        """The newest 4x4 poses known at these stamps, and which of them are fresh."""
        return self._transforms.poses_held(self._chain, stamps, known_by)

    def at(self, times: Times, known_by: Times | int, max_gap_ns: int) -> tuple[Floats, Mask]:
        """See `ToolPose`."""
        return self._transforms.lookup(self._base, self._tool, times, max_gap_ns, known_by)

    def series(self) -> list[Series]:
        """See `ToolPose`."""
        return self._transforms.series_on(self._chain)


class PoseFromJoints:
    """The pose at the rate of the joints. TF supplies what lies beyond either end of the URDF."""

    def __init__(
        self, store: SignalStore, joint_topics: Sequence[str], path: UrdfPath, base: str, tool: str
    ) -> None:
        self._kinematics = ForwardKinematics(path)
        self._slices = JointSource(joint_topics, store).locate(path.joints)
        # The arm sets the pace, and not a lift or a rail that is published by itself.
        self._leading = max(self._slices, key=lambda part: len(part.places))
        transforms = store.transforms
        self._before = None if base == path.start else PoseFromTf(transforms, base, path.start)
        self._after = None if tool == path.end else PoseFromTf(transforms, path.end, tool)

    def received(self, begin_ns: int, end_ns: int) -> Samples:
        """See `ToolPose`. Joints from other publishers take their newest value known by then."""
        stamps, received, values = _thinned(self._leading.series, begin_ns, end_ns)
        if not len(stamps):
            return NO_SAMPLES
        positions = np.empty((len(stamps), len(self._kinematics.joints)))
        for series, columns, places in self._slices:
            if series is self._leading.series:
                positions[:, places] = values[:, columns[:, 0]]
            else:
                held, fresh = series.latest(stamps, received, HOLD_NS)
                positions[:, places] = np.where(fresh[:, None], held[:, columns[:, 0]], np.nan)
        matrices, valid = self._poses(positions, lambda link: link.held(stamps, received))
        poses = Samples(stamps, received, matrices[:, :3].reshape(-1, 12))
        return poses if valid.all() else poses.select(valid)

    def at(self, times: Times, known_by: Times | int, max_gap_ns: int) -> tuple[Floats, Mask]:
        """See `ToolPose`."""
        positions = np.empty((len(times), len(self._kinematics.joints)))
        for part in self._slices:
            positions[:, part.places] = joints_at(part, times, known_by, max_gap_ns)[..., 0]
        return self._poses(positions, lambda link: link.at(times, known_by, max_gap_ns))

    def series(self) -> list[Series]:
        """See `ToolPose`."""
        links = (series for end in (self._before, self._after) if end for series in end.series())
        return [*(part.series for part in self._slices), *links]

    def _poses(
        self, positions: Floats, from_tf: Callable[[PoseFromTf], tuple[Floats, Mask]]
    ) -> tuple[Floats, Mask]:
        valid = np.isfinite(positions).all(axis=1)
        positions[~valid] = 0.0
        matrices = self._kinematics.poses(positions)
        if self._before:
            before, known = from_tf(self._before)
            matrices, valid = before @ matrices, valid & known
        if self._after:
            after, known = from_tf(self._after)
            matrices, valid = matrices @ after, valid & known
        return matrices, valid


def joints_at(part: Slice, times: Times, known_by: Times | int, max_gap_ns: int) -> Floats:
    """Some joints' position, velocity and effort at `times`, in the shape (times, joints, 3).

    A joint that wraps from +pi to -pi is interpolated the short way round.
    """
    bracket = part.series.bracket(times, known_by, max_gap_ns)
    positions = part.columns[:, 0]
    before, after = bracket.before[:, positions], bracket.after[:, positions]
    low, high = _NEAR_HALF_TURN
    wrapped = before * after < -low * low
    if wrapped.any():
        wrapped &= np.maximum(np.abs(before), np.abs(after)) < high
        bracket.after[:, positions] = after + wrapped * np.copysign(2 * np.pi, before)
    return bracket.linear()[:, part.columns]


def _thinned(series: Series, begin_ns: int, end_ns: int) -> Samples:
    """The samples received in [begin_ns, end_ns), but only the first of each period.

    Whether a sample is kept depends on its stamp and the one before, and so not on the batching.
    """
    held = series.samples
    first, last = held.received_ns.searchsorted((begin_ns, end_ns)).tolist()
    if first == last:
        return NO_SAMPLES
    stamps = held.stamp_ns[first:last]
    if first:
        before = held.stamp_ns[first - 1 : last - 1]
    else:
        before = np.concatenate(([stamps[0] - _POSE_PERIOD_NS], stamps[:-1]))
    keep = (stamps // _POSE_PERIOD_NS != before // _POSE_PERIOD_NS) | (
        stamps - before >= _SLOW_ENOUGH_NS
    )
    return held.select(first + np.flatnonzero(keep))
