"""Frames to Frame messages and back, a batch at a time."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import numpy.typing as npt

from robot_annotate.codec.cdr import BatchDecoder, Layout
from robot_annotate.codec.own_messages import encode
from robot_annotate.codec.typestore import own_topic
from robot_annotate.core import topics
from robot_annotate.core.frames import ArmFrames, Frames, Match, no_arm, no_match
from robot_annotate.core.messages import Batch, merged
from robot_annotate.core.samples import Times
from robot_annotate.core.time import SECOND

_TYPE = topics.OWN_TYPES[topics.FRAMES]
_PER_JOINT = ("position", "velocity", "effort", "joint_valid")
_PER_ARM = ("wrench", "wrench_valid", "tool_pose", "pose_valid", "gripper", "gripper_valid")
_Arms = tuple[tuple[str, tuple[str, ...]], ...]


def encode_frames(frames: Frames) -> Batch:
    """One message a frame, each under its reference image's receive time."""
    arms = tuple((name, arm.joint_names) for name, arm in frames.arms.items())
    template, record = _template(frames.reference, frames.frame_id, tuple(frames.streams), arms)
    buffer = bytearray(template * len(frames.stamp_ns))
    records = np.frombuffer(buffer, record)
    _put_stamp(records, "header.stamp", frames.stamp_ns)
    records["time_ns"] = frames.time_ns
    for index, match in enumerate(frames.streams.values()):
        _put_stamp(records, f"streams.{index}.stamp", match.stamp_ns)
        for name in Match._fields[1:]:
            records[f"streams.{index}.{name}"] = getattr(match, name)
    for index, arm in enumerate(frames.arms.values()):
        for name in ArmFrames._fields[1:]:
            records[f"arms.{index}.{name}"] = getattr(arm, name)
    data, size = bytes(buffer), len(template)
    payloads: list[bytes | memoryview] = [data[at : at + size] for at in range(0, len(data), size)]
    return Batch(own_topic(topics.FRAMES), frames.received_ns, payloads)


def decode_frames(batches: Iterable[Batch]) -> Frames:
    """The intact frames in `batches`, in the order of their instants.

    A stream, arm or joint that only some frames have is invalid in the others.
    """
    whole = merged(batches)
    received = whole[0].received_ns if whole else np.empty(0, np.int64)
    groups = BatchDecoder(_TYPE).decode(whole[0].payloads) if whole else []
    intact, times = np.zeros(len(received), bool), np.zeros(len(received), np.int64)
    for group in groups:
        intact[group.rows], times[group.rows] = True, group.records()["time_ns"]
    # A video encoder may send its pictures out of order, and frames are stored as they came.
    order = np.flatnonzero(intact)[times[intact].argsort(kind="stable")]
    places = np.zeros(len(received), np.int64)
    places[order] = np.arange(len(order))
    received = received[order]
    count = len(received)
    joints: dict[str, dict[str, None]] = {}
    for layout, _, _ in groups:
        for name, joint_names in _arms(layout):
            joints.setdefault(name, {}).update(dict.fromkeys(joint_names))
    usual = max(groups, key=lambda group: len(group.words)).layout.strings if groups else {}
    frames = Frames(
        usual.get("reference", ""),
        usual.get("header.frame_id", ""),
        np.zeros(count, np.int64),
        times[order],
        received,
        {},
        {name: no_arm(count, tuple(names)) for name, names in joints.items()},
    )
    for group in groups:
        layout, rows = group.layout, places[group.rows]
        records = group.records().view(_record(layout))
        frames.stamp_ns[rows] = _get_stamp(records, "header.stamp")
        for index in range(layout.lengths["streams"]):
            topic = layout.strings[f"streams.{index}.topic"]
            match = frames.streams.setdefault(topic, no_match(count))
            match.stamp_ns[rows] = _get_stamp(records, f"streams.{index}.stamp")
            for name in Match._fields[1:]:
                getattr(match, name)[rows] = records[f"streams.{index}.{name}"]
        for index, (arm_name, joint_names) in enumerate(_arms(layout)):
            arm = frames.arms[arm_name]
            columns = np.array([arm.joint_names.index(name) for name in joint_names], np.int64)
            for name in _PER_JOINT:
                getattr(arm, name)[np.ix_(rows, columns)] = records[f"arms.{index}.{name}"]
            for name in _PER_ARM:
                getattr(arm, name)[rows] = records[f"arms.{index}.{name}"]
    return frames


def _put_stamp(records: npt.NDArray[Any], path: str, stamps: Times) -> None:
    records[f"{path}.sec"], records[f"{path}.nanosec"] = np.divmod(stamps, SECOND)


def _get_stamp(records: npt.NDArray[Any], path: str) -> Times:
    stamps: Times = records[f"{path}.sec"].astype(np.int64) * SECOND + records[f"{path}.nanosec"]
    return stamps


def _arms(layout: Layout) -> _Arms:
    def names(path: str) -> tuple[str, ...]:
        return tuple(layout.strings[f"{path}.{i}"] for i in range(layout.lengths[path]))

    paths = (f"arms.{index}" for index in range(layout.lengths["arms"]))
    return tuple((layout.strings[f"{path}.name"], names(f"{path}.joint_names")) for path in paths)


def _record(layout: Layout) -> np.dtype[Any]:
    """The layout's record, with each arm's wrench and pose as one array apiece."""
    fields: dict[str, Any] = dict(layout.record.fields or {})
    for index in range(layout.lengths["arms"]):
        for name, first, length in (("wrench", "force.x", 6), ("tool_pose", "position.x", 7)):
            path = f"arms.{index}.{name}"
            dtype, offset = fields[f"{path}.{first}"]
            fields[path] = (np.dtype((dtype, (length,))), offset)
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype(
        {"names": [*fields], "formats": formats, "offsets": offsets, "itemsize": layout.size}
    )


@lru_cache(maxsize=8)
def _template(
    reference: str, frame_id: str, streams: tuple[str, ...], arms: _Arms
) -> tuple[bytes, np.dtype[Any]]:
    vector = dict.fromkeys("xyzw", 0.0)
    blank = dict.fromkeys(("stamp_ns", "time_ns", "skew_ns", "received_ns", "valid"), 0)
    blank_arm = dict.fromkeys(_PER_ARM, 0) | {
        "wrench": {"force": vector, "torque": vector},
        "tool_pose": {"position": vector, "orientation": vector},
    }
    fields = blank | {
        "frame_id": frame_id,
        "reference": reference,
        "streams": [blank | {"topic": topic} for topic in streams],
        "arms": [
            blank_arm
            | {"name": name, "joint_names": joints}
            | dict.fromkeys(_PER_JOINT, [0] * len(joints))
            for name, joints in arms
        ],
    }
    template = encode(_TYPE, fields)
    return template, _record(Layout(_TYPE, template))
