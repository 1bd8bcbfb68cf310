"""Converts ROS 1 messages to CDR, whether they come from a .bag or from an MCAP file."""

from __future__ import annotations

import logging
import struct
from pathlib import Path

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.msg import normalize_msgtype

from robot_annotate.bags.bag_file import BagFile
from robot_annotate.codec.typestore import describe, typestore
from robot_annotate.core import topics
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.messages import Batch, Payload, Qos, Topic

_log = logging.getLogger(__name__)
_HEADER = "std_msgs/msg/Header"


class Ros1Topic:
    """A type keeps the bag's own definition, except for the header, which loses its `seq`."""

    def __init__(self, path: Path, name: str, kind: str, definition: str, latched: bool) -> None:
        kind = normalize_msgtype(kind)
        kind = topics.TF if kind == "tf/msg/tfMessage" else kind
        name = "/" + name.lstrip("/")
        qos = (Qos(latched=True),) if latched else ()
        if (
            kind in topics.SENSOR_TYPES
        ):  # the same on the wire, but CameraInfo's fields were renamed
            self._store = typestore()
            self.topic = describe(name, kind, qos)
            return
        self._store = get_typestore(Stores.EMPTY)
        try:
            types = get_types_from_msg(definition, kind)
            self._store.register(types | {_HEADER: typestore().fielddefs[_HEADER]})
            schema = self._store.generate_msgdef(kind, ros_version=2)[0]
        except (TypesysError, KeyError) as error:
            raise AnnotateError(
                f"{path} has a definition of {kind} on {name} that cannot be read: {error}"
            ) from error
        self.topic = Topic(name, kind, schema, offered_qos=qos)

    def to_cdr(self, batch: Batch, file: BagFile) -> list[Batch]:
        """The messages that fit their type, converted. The others are reported to `file`."""
        payloads: list[Payload] = []
        kept, unfit = [], []
        for row, payload in enumerate(batch.payloads):
            try:
                payloads.append(bytes(self._store.ros1_to_cdr(payload, self.topic.type)))
                kept.append(row)
            except (SerdeError, AssertionError, struct.error, IndexError, ValueError):
                _log.debug("a message on %s does not fit its type", self.topic.name, exc_info=True)
                unfit.append(batch.received_ns.item(row))
        if unfit:
            detail = "messages that do not fit their type are left out"
            file.report("hole", detail, [self.topic.name], (unfit[0], unfit[-1] + 1), len(unfit))
        return [Batch(self.topic, batch.received_ns[kept], payloads)] if kept else []
