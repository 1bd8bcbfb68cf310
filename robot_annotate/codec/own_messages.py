"""The product's typed values to CDR and back, by the definitions in msg/.

A message field `x` of type Time is the value's `x_ns`, and a header is its `stamp_ns`.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import Any, TypeVar

import msgspec
import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError

from robot_annotate.codec.typestore import own_topic, typestore
from robot_annotate.core.messages import Batch, Payload, merged
from robot_annotate.core.time import SECOND

T = TypeVar("T")
_TIME = "builtin_interfaces/msg/Time"
_HEADER = "std_msgs/msg/Header"
_EVIDENCE = "robot_annotate/msg/Evidence"
_OPTIONAL_TIMES = ("end", "pressed", "started")


class Document(msgspec.Struct, frozen=True, kw_only=True):
    """JSON text with a stamp."""

    json: str
    stamp_ns: int
    received_ns: int = 0


def encode(message_type: str, value: object) -> bytes:
    """`value`, a struct or a dict of the message's fields, as CDR."""
    message = _to_message(message_type, msgspec.to_builtins(value))
    return bytes(typestore().serialize_cdr(message, message_type))


def decode(message_type: str, payload: Payload, kind: type[T], received_ns: int = 0) -> T:
    """One message as a `kind`. Raises ValueError if it is damaged."""
    try:
        message = typestore().deserialize_cdr(payload, message_type)
        fields = _from_message(message_type, message)
        return msgspec.convert(fields | {"received_ns": received_ns}, kind)
    except (SerdeError, msgspec.ValidationError) as error:
        raise ValueError(str(error)) from None


def encode_batch(topic_name: str, values: Iterable[Any]) -> list[Batch]:
    """Values of one of the product's topics, each under its `received_ns`; no batch for none."""
    values = list(values)
    if not values:
        return []
    topic = own_topic(topic_name)
    received = np.array([value.received_ns for value in values], np.int64)
    return merged([Batch(topic, received, [encode(topic.type, value) for value in values])])


def decode_batch(batch: Batch, kind: type[T]) -> list[T]:
    """The messages of a batch of one of the product's types."""
    pairs = zip(batch.payloads, batch.received_ns.tolist(), strict=True)
    return [decode(batch.topic.type, payload, kind, received) for payload, received in pairs]


@cache
def _fields(message_type: str) -> list[tuple[str, str, bool]]:
    """Each field's name, its type, and whether it is a sequence."""
    fields = []
    description: Any
    for name, description in typestore().fielddefs[message_type][1]:
        many = description[0] == Nodetype.SEQUENCE
        kind, detail = description[1][0] if many else description
        fields.append((name, detail if kind == Nodetype.NAME else detail[0], many))
    return fields


def _to_message(message_type: str, values: dict[str, Any]) -> Any:
    types: dict[str, Any] = typestore().types
    arguments = []
    for name, inner, many in _fields(message_type):
        value: Any
        if inner in (_TIME, _HEADER):
            nanoseconds = values["stamp_ns" if inner == _HEADER else f"{name}_ns"] or 0
            value = types[_TIME](*divmod(nanoseconds, SECOND))
            if inner == _HEADER:
                value = types[_HEADER](value, values.get("frame_id", ""))
        elif inner == _EVIDENCE:
            value = [_to_evidence(key, fact) for key, fact in values[name].items()]
        elif "/" not in inner:
            value = np.array(values[name], inner) if many and inner != "string" else values[name]
        elif many:
            value = [_to_message(inner, item) for item in values[name]]
        else:
            value = _to_message(inner, values[name])
        arguments.append(value)
    return types[message_type](*arguments)


def _to_evidence(name: str, fact: Any) -> Any:
    numbers, text = ([], fact) if isinstance(fact, str) else (fact, "")
    return typestore().types[_EVIDENCE](name, np.array(numbers, np.float64).ravel(), text)


def _from_message(message_type: str, message: Any) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, inner, many in _fields(message_type):
        value = getattr(message, name)
        if inner == _HEADER:
            values["stamp_ns"] = value.stamp.sec * SECOND + value.stamp.nanosec
            values["frame_id"] = value.frame_id
        elif inner == _TIME:
            nanoseconds = value.sec * SECOND + value.nanosec
            values[f"{name}_ns"] = nanoseconds or (None if name in _OPTIONAL_TIMES else 0)
        elif inner == _EVIDENCE:
            values[name] = {fact.name: _from_evidence(fact) for fact in value}
        elif "/" not in inner:
            values[name] = value.tolist() if isinstance(value, np.ndarray) else value
        elif many:
            values[name] = [_from_message(inner, item) for item in value]
        else:
            values[name] = _from_message(inner, value)
    return values


def _from_evidence(fact: Any) -> Any:
    numbers = fact.values.tolist()
    return numbers[0] if len(numbers) == 1 else numbers or fact.text
