"""Message definitions: the standard ones that rosbags knows, and ours from msg/."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from robot_annotate.core import topics
from robot_annotate.core.messages import Payload, Topic
from robot_annotate.core.resources import SHARE

_QOS = """- history: 1
  depth: {}
  reliability: {}
  durability: {}
  deadline: {{sec: 0, nsec: 0}}
  lifespan: {{sec: 0, nsec: 0}}
  liveliness: 1
  liveliness_lease_duration: {{sec: 0, nsec: 0}}
  avoid_ros_namespace_conventions: false"""


def qos_text(deliveries: Iterable[tuple[bool, bool]]) -> str:
    """rosbag2's QoS profiles, from whether each publisher is reliable and whether it is latched."""
    # Depth cannot be discovered. A player needs one that holds every static transform.
    return "\n".join(_QOS.format(100, 2 - sure, 2 - latched) for sure, latched in deliveries)


LATCHED_QOS = qos_text([(True, True)])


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
def describe(name: str, message_type: str, qos: str = "") -> Topic:
    """A topic with its type's definition, if the type store has it."""
    store = typestore()
    if message_type not in store.fielddefs:
        return Topic(name, message_type, qos=qos)
    schema, _ = store.generate_msgdef(message_type, ros_version=2)
    return Topic(name, message_type, schema, qos=qos, type_hash=store.hash_rihs01(message_type))


def deserialize(topic: Topic, payload: Payload) -> Any:
    """A message as rosbags gives it. Raises ValueError if it is damaged or has no definition."""
    try:
        return _store_for(topic.type, topic.schema).deserialize_cdr(payload, topic.type)
    except (SerdeError, TypesysError, KeyError) as error:
        raise ValueError(f"cannot decode a {topic.type} on {topic.name}: {error}") from None


@cache
def _store_for(message_type: str, schema: str) -> Typestore:
    if message_type in typestore().fielddefs:
        return typestore()
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(schema, message_type))
    return store


def own_topic(name: str) -> Topic:
    """One of the product's topics."""
    latched = name in (topics.SETUP, topics.MODEL)
    return describe(name, topics.OWN_TYPES[name], LATCHED_QOS if latched else "")
