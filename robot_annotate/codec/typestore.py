"""Message definitions: the standard ones that rosbags knows, and ours from msg/."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from rosbags.interfaces import Nodetype
from rosbags.interfaces.typing import Typesdict
from rosbags.serde import SerdeError
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)
from rosbags.typesys.store import Typestore

from robot_annotate.core import topics
from robot_annotate.core.messages import Payload, Qos, Topic
from robot_annotate.core.resources import SHARE

_log = logging.getLogger(__name__)
_EARLIER_DISTROS = (Stores.ROS2_HUMBLE, Stores.ROS2_FOXY)
_HEADER = "std_msgs/Header header"
_RESULTS = "ObjectHypothesisWithPose[] results"
_OTHER_PACKAGES = {
    "vision_msgs/msg/Point2D": ("float64 x", "float64 y"),
    "vision_msgs/msg/Pose2D": ("Point2D position", "float64 theta"),
    "vision_msgs/msg/BoundingBox2D": ("Pose2D center", "float64 size_x", "float64 size_y"),
    "vision_msgs/msg/BoundingBox3D": ("geometry_msgs/Pose center", "geometry_msgs/Vector3 size"),
    "vision_msgs/msg/ObjectHypothesis": ("string class_id", "float64 score"),
    "vision_msgs/msg/ObjectHypothesisWithPose": (
        "ObjectHypothesis hypothesis",
        "geometry_msgs/PoseWithCovariance pose",
    ),
    "vision_msgs/msg/Detection2D": (_HEADER, _RESULTS, "BoundingBox2D bbox", "string id"),
    "vision_msgs/msg/Detection3D": (_HEADER, _RESULTS, "BoundingBox3D bbox", "string id"),
    "vision_msgs/msg/Detection2DArray": (_HEADER, "Detection2D[] detections"),
    "vision_msgs/msg/Detection3DArray": (_HEADER, "Detection3D[] detections"),
    topics.COMPRESSED_VIDEO: (
        *("builtin_interfaces/Time timestamp", "string frame_id"),
        *("uint8[] data", "string format"),
    ),
    topics.FFMPEG_PACKET: (
        *(_HEADER, "int32 width", "int32 height", "string encoding"),
        *("uint64 pts", "uint8 flags", "bool is_bigendian", "uint8[] data"),
    ),
}
"""Types that the product reads and rosbags lacks. Bags from before Iron hold no definitions."""
_CONTAINERS = (Nodetype.ARRAY, Nodetype.SEQUENCE)
_IDL_INCLUDE = re.compile(r"^\s*#include .*$", re.MULTILINE)
_IDL_SECTION = re.compile(r"^=+\nIDL: .*\n", re.MULTILINE)


@cache
def typestore() -> Typestore:
    """Every type that can be decoded with no other source of definitions."""
    store = get_typestore(Stores.ROS2_JAZZY)
    own = {}
    for file in (SHARE / "msg").glob("*.msg"):
        own.update(get_types_from_msg(file.read_text(), f"robot_annotate/msg/{file.stem}"))
    store.register(own)
    return store


@cache
def describe(name: str, message_type: str, offered_qos: tuple[Qos, ...] = ()) -> Topic:
    """A topic with its type's definition, if that is one of the known ones."""
    store = _known_store(message_type)
    if message_type not in store.fielddefs:
        return Topic(name, message_type, offered_qos=offered_qos)
    schema, _ = store.generate_msgdef(message_type, ros_version=2)
    type_hash = store.hash_rihs01(message_type)
    return Topic(name, message_type, schema, type_hash=type_hash, offered_qos=offered_qos)


def own_topic(name: str) -> Topic:
    """One of the product's topics."""
    offered_qos = (Qos(latched=True),) if name in (topics.SETUP, topics.MODEL) else ()
    return describe(name, topics.OWN_TYPES[name], offered_qos)


def definition_that_fits(message_type: str, example: Payload) -> str:
    """The newest distro's definition of a type that decodes this message; empty if none does."""
    if message_type not in typestore().fielddefs:
        return ""
    for distro in (None, *_EARLIER_DISTROS):
        store = typestore() if distro is None else _distro_store(distro)
        try:
            store.deserialize_cdr(example, message_type)
        except (SerdeError, TypesysError, KeyError):
            _log.debug("a %s is not that of %s", message_type, distro or "Jazzy", exc_info=True)
        else:
            return store.generate_msgdef(message_type, ros_version=2)[0]
    return ""


def deserialize(topic: Topic, payload: Payload) -> Any:
    """A message as rosbags gives it, by the definition that its topic was stored with.

    Raises ValueError if it is damaged or has no definition.
    """
    try:
        store = _store_for(topic.type, topic.schema, topic.schema_encoding)
        return store.deserialize_cdr(payload, topic.type)
    except (SerdeError, TypesysError, KeyError) as error:
        raise ValueError(f"cannot decode a {topic.type} on {topic.name}: {error}") from error


@cache
def _distro_store(distro: Stores) -> Typestore:
    return get_typestore(distro)


def _known_store(message_type: str) -> Typestore:
    return _other_packages() if message_type in _OTHER_PACKAGES else typestore()


@cache
def _other_packages() -> Typestore:
    """Apart from `typestore`, so that only those who need these types pay for parsing them."""
    store = get_typestore(Stores.ROS2_JAZZY)
    types = {}
    for name, fields in _OTHER_PACKAGES.items():
        types.update(get_types_from_msg("\n".join(fields), name))
    store.register(types)
    return store


@cache
def _store_for(message_type: str, schema: str, encoding: str) -> Typestore:
    # The sensor types are the same in every distro, and parsing a definition takes milliseconds.
    if not schema or (message_type in topics.SENSOR_TYPES and message_type not in _OTHER_PACKAGES):
        return _known_store(message_type)
    if encoding == "ros2idl":
        types = {}
        for section in filter(str.strip, _IDL_SECTION.split(schema)):
            types.update(get_types_from_idl(_IDL_INCLUDE.sub("", section)))
    else:
        types = get_types_from_msg(schema, message_type)
    store = get_typestore(Stores.EMPTY)
    store.register(typestore().fielddefs | types if _lacks_dependencies(types) else types)
    return store


def _lacks_dependencies(types: Typesdict) -> bool:
    """Whether a definition names types that it does not define, as some writers' do."""
    fields: Iterable[Any] = (kind for _, own in types.values() for _, kind in own)
    inner = (detail[0] if node in _CONTAINERS else (node, detail) for node, detail in fields)
    return any(node == Nodetype.NAME and name not in types for node, name in inner)
