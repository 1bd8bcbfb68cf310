"""The effective config and the arms' models, as the JSON documents that episodes store."""

from __future__ import annotations

from typing import Any, TypeVar

import msgspec

from robot_annotate.codec.own_messages import Document, decode, encode_batch
from robot_annotate.core import topics
from robot_annotate.core.annotations import ArmModel
from robot_annotate.core.config import Config
from robot_annotate.core.messages import Batch

T = TypeVar("T")


class Setup(msgspec.Struct, frozen=True):
    """The effective config, and what is wrong or unclear about it."""

    config: Config
    problems: list[str] = []


def encode_document(topic: str, value: Any, received_ns: int) -> list[Batch]:
    """One message with `value` as JSON."""
    text = msgspec.json.encode(value).decode()
    return encode_batch(topic, [Document(json=text, stamp_ns=received_ns, received_ns=received_ns)])


def read_document(batch: Batch, kind: type[T], row: int = -1) -> T:
    """One document of a batch. Raises ValueError if it is damaged."""
    text = decode(topics.OWN_TYPES[topics.SETUP], batch.payloads[row], Document).json
    return msgspec.json.decode(text, type=kind)


def read_models(batch: Batch, row: int = -1) -> dict[str, ArmModel]:
    """The models in one document of the model topic, by arm."""
    return read_document(batch, dict[str, ArmModel], row)
