"""Compares the motion that a URDF predicts from the joints with the motion that TF reports."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robot_annotate.core.samples import Floats
from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.robot.urdf_paths import UrdfPath
from robot_annotate.signals.store import SignalStore
from robot_annotate.signals.tool_pose import PoseFromJoints, PoseFromTf

_TOLERANCE_M = 0.005
_TOLERANCE_RAD = 0.02
"""A factory calibration moves a tool from its nominal pose by less than these."""
_SKEW_NS = 200 * MILLISECOND
"""A republisher between the joints and TF may stamp them anew, by up to this much later."""
_SAMPLES = 3
"""So many transforms in a row must disagree."""


class Disagreement(NamedTuple):
    """How far a URDF puts a frame from where TF has it."""

    metres: float
    radians: float


def disagreement(
    store: SignalStore, joint_topics: Sequence[str], path: UrdfPath, until_ns: int
) -> Disagreement | None:
    """How the URDF differed from TF in the second before `until_ns`.

    None if they agree, or if there is too little of either to compare them.
    """
    if store.transforms.chain(path.start, path.end) is None:
        return None
    from_tf = PoseFromTf(store.transforms, path.start, path.end)
    from_joints = PoseFromJoints(store, joint_topics, path, path.start, path.end)
    reported = from_tf.received(until_ns - SECOND, until_ns)
    predicted = from_joints.received(until_ns - SECOND - 2 * _SKEW_NS, until_ns)
    if not reported.size or not predicted.size:
        return None
    stamps = reported.stamp_ns
    covered = (stamps >= predicted.stamp_ns[0]) & (stamps <= predicted.stamp_ns[-1])
    rows = np.flatnonzero(covered)[-_SAMPLES:].tolist()
    if len(rows) < _SAMPLES:
        return None
    found = None
    for row in rows:
        first, last = predicted.stamp_ns.searchsorted(stamps[row] + np.array((-_SKEW_NS, _SKEW_NS)))
        nearby = predicted.values[max(first - 1, 0) : last + 1]
        found = _distance_beyond_tolerance(nearby, reported.values[row])
        if found is None:
            return None
    return found


def _distance_beyond_tolerance(track: Floats, pose: Floats) -> Disagreement | None:
    """How far `pose` is from the nearest pose of a track, unless it could lie on the track."""
    errors = _distances(track, pose)
    largest_step = _distances(track[1:], track[:-1]).max(axis=0, initial=0.0)
    excess = (errors / (np.array((_TOLERANCE_M, _TOLERANCE_RAD)) + largest_step)).max(axis=1)
    return Disagreement(*errors[excess.argmin()].tolist()) if excess.min() > 1 else None


def _distances(first: Floats, second: Floats) -> Floats:
    """Metres and radians between poses, each of which is the top three rows of a matrix."""
    difference = (first - second).reshape(-1, 3, 4)
    metres = np.linalg.norm(difference[:, :, 3], axis=1)
    chord = np.linalg.norm(difference[:, :, :3], axis=(1, 2)) / np.sqrt(8)
    return np.column_stack((metres, 2 * np.arcsin(np.minimum(chord, 1.0))))
