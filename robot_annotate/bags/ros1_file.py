"""Reads a ROS 1 bag, converting its messages to CDR."""

from __future__ import annotations

import struct
from collections.abc import Container, Iterator
from pathlib import Path

from rosbags.interfaces import Connection
from rosbags.rosbag1 import Reader, ReaderError
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from robot_annotate.bags.bag_file import BagFile, Run, in_runs
from robot_annotate.codec.typestore import LATCHED_QOS, describe, typestore
from robot_annotate.core import topics
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.messages import Payload, Topic

_HEADER = "std_msgs/msg/Header"


class Ros1File(BagFile):
    """Types keep the bag's own definitions, except for the header, which loses its `seq`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._topics: dict[tuple[str, str], tuple[Topic, Typestore]] = {}
        try:
            with Reader(path) as reader:
                for connection in reader.connections:
                    key = connection.topic, connection.msgtype
                    if key not in self._topics:
                        self._topics[key] = _converted(connection)
                    self.counts[self._topics[key][0]] += connection.msgcount
                if reader.message_count:
                    self.start_ns, self.end_ns = reader.start_time, reader.end_time - 1
        except (ReaderError, TypesysError) as error:
            raise AnnotateError(f"{path} is a ROS 1 bag that cannot be read: {error}") from None

    def runs(self, wanted: Container[str]) -> Iterator[Run]:
        return in_runs(self._messages(wanted))

    def _messages(self, wanted: Container[str]) -> Iterator[tuple[Topic, int, Payload]]:
        if not any(name in wanted for name, _ in self._topics):
            return
        try:
            with Reader(self.path) as reader:
                chosen = [
                    connection
                    for connection in reader.connections
                    if self._topics[connection.topic, connection.msgtype][0].name in wanted
                ]
                for connection, time, data in reader.messages(chosen):
                    topic, store = self._topics[connection.topic, connection.msgtype]
                    try:
                        yield topic, time, bytes(store.ros1_to_cdr(data, topic.type))
                    except (SerdeError, AssertionError, struct.error):
                        self.warn(
                            f"messages on {topic.name} do not fit their type and are left out"
                        )
        except (ReaderError, OSError, RuntimeError, ValueError) as error:
            self.warn(f"{error}; read up to the damage")


def _converted(connection: Connection) -> tuple[Topic, Typestore]:
    kind = topics.TF if connection.msgtype == "tf/msg/tfMessage" else connection.msgtype
    name = "/" + connection.topic.lstrip("/")
    qos = LATCHED_QOS if getattr(connection.ext, "latching", None) else ""
    if kind in topics.SENSOR_TYPES:  # the same on the wire, but CameraInfo's fields were renamed
        return describe(name, kind, qos), typestore()
    store = get_typestore(Stores.EMPTY)
    types = get_types_from_msg(connection.msgdef.data, kind)
    store.register(types | {_HEADER: typestore().fielddefs[_HEADER]})
    return Topic(name, kind, store.generate_msgdef(kind, ros_version=2)[0], qos=qos), store
