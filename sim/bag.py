"""Serialises messages, and writes them to a rosbag2 folder."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rosbags.interfaces import (
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from sim.scene import Array

Stamps = NDArray[np.int64]

START_NS = 1_790_000_000 * 10**9  # the header time of a trace's first row
TYPES = get_typestore(Stores.ROS2_JAZZY)
_CONTROL_MSGS = {
    "msg/GripperCommand": "float64 position\nfloat64 max_effort",
    "msg/GripperCommand_Feedback": (
        "float64 position\nfloat64 effort\nbool stalled\nbool reached_goal"
    ),
    "action/GripperCommand_FeedbackMessage": (
        "unique_identifier_msgs/UUID goal_id\ncontrol_msgs/GripperCommand_Feedback feedback"
    ),
}
for _name, _definition in _CONTROL_MSGS.items():
    TYPES.register(get_types_from_msg(_definition, f"control_msgs/{_name}"))


@dataclass(frozen=True)
class Stream:
    """One publisher's messages, with the times at which they arrived."""

    topic: str
    msgtype: str
    received_ns: Stamps
    payloads: Sequence[bytes]
    latched: bool = False
    best_effort: bool = False


def stamp_ns(row: Any) -> Any:
    """The header time of a row, or an array of rows."""
    return START_NS + row * 1_000_000


def message(msgtype: str, *fields: Any, **named: Any) -> Any:
    """A message of a type such as `std_msgs/String`."""
    return TYPES.types[_full_name(msgtype)](*fields, **named)


def header(stamp: int, frame: str) -> Any:
    """A std_msgs/Header."""
    time = message("builtin_interfaces/Time", *divmod(stamp, 10**9))
    return message("std_msgs/Header", time, frame)


def serialize(msg: Any) -> bytes:
    """A message as CDR."""
    return bytes(TYPES.serialize_cdr(msg, msg.__msgtype__))


def serialize_rows(build: Callable[[int, Array], Any], stamps: Stamps, rows: Array) -> list[bytes]:
    """`serialize(build(stamp, row))` for each row, whose values must all go into float64 fields.

    For speed, only one message is built, from marker values. The places of those markers in its
    bytes are then overwritten with each row's values.
    """
    marker_stamp = 0x5A5B5C5D * 10**9 + 0x1A1B1C1D
    markers = np.pi * np.arange(1, rows.shape[1] + 1)
    template = serialize(build(marker_stamp, markers))
    table = np.tile(np.frombuffer(template, np.uint8), (len(rows), 1))

    def fill(marker: NDArray[Any], values: NDArray[Any]) -> None:
        at = -1
        while (at := template.find(marker.tobytes(), at + 1)) >= 0:
            table[:, at : at + 8] = np.ascontiguousarray(values).view(np.uint8).reshape(-1, 8)

    seconds_and_nanoseconds = np.column_stack(np.divmod(stamps, 10**9)).astype("<u4")
    fill(np.array(divmod(marker_stamp, 10**9), "<u4"), seconds_and_nanoseconds)
    for column in range(rows.shape[1]):
        fill(markers[column : column + 1], rows[:, column])
    return [row.tobytes() for row in table]


def write_bag(folder: Path, streams: Iterable[Stream]) -> None:
    """Write `streams` in order of arrival, as MCAP with zstd chunks, labelled as simulated."""
    writer = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
    writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
    writer.set_custom_data("source", "simulated")
    with writer:
        connections, messages = {}, []
        for stream in streams:
            if stream.topic not in connections:
                connections[stream.topic] = writer.add_connection(
                    stream.topic,
                    _full_name(stream.msgtype),
                    typestore=TYPES,
                    offered_qos_profiles=[_qos(stream)],
                )
            arrivals = zip(stream.received_ns.tolist(), stream.payloads, strict=True)
            messages += [(connections[stream.topic], *arrival) for arrival in arrivals]
        for entry in sorted(messages, key=itemgetter(1)):
            writer.write(*entry)


def _full_name(msgtype: str) -> str:
    return msgtype if "/action/" in msgtype else msgtype.replace("/", "/msg/")


def _qos(stream: Stream) -> Qos:
    forever = QosTime(9223372036, 854775807)
    return Qos(
        history=QosHistory.KEEP_LAST,
        depth=1 if stream.latched else 10,
        reliability=QosReliability.BEST_EFFORT if stream.best_effort else QosReliability.RELIABLE,
        durability=QosDurability.TRANSIENT_LOCAL if stream.latched else QosDurability.VOLATILE,
        deadline=forever,
        lifespan=forever,
        liveliness=QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=forever,
        avoid_ros_namespace_conventions=False,
    )
