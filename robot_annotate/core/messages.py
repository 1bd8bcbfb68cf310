"""Raw messages, as they come from the graph or a bag."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
from msgspec import Struct

from robot_annotate.core import topics

Payload = bytes | memoryview
_LARGE_MESSAGE_BYTES = 16 << 10
_OVERHEAD_BYTES = 64


class Qos(NamedTuple):
    """The QoS policies of one publisher that decide how to subscribe to it and replay it."""

    reliable: bool = True
    latched: bool = False
    """Whether its durability is transient local."""


class Topic(Struct, frozen=True):
    """A topic, with what a bag stores about it."""

    name: str
    type: str
    schema: str = ""
    """The definition, with its dependencies; empty where it is unknown."""
    schema_encoding: str = "ros2msg"
    type_hash: str = ""
    offered_qos: tuple[Qos, ...] = ()
    """One entry for each publisher; empty where they are unknown."""

    @property
    def latched(self) -> bool:
        """Whether a message stays true until the next one replaces it."""
        return (
            self.name.endswith(("/tf_static", "/robot_description"))
            or self.type == "sensor_msgs/msg/CameraInfo"
            or any(qos.latched for qos in self.offered_qos)
        )

    @property
    def large(self) -> bool:
        """Whether its type is one of images or point clouds."""
        return self.type in topics.CAMERA_TYPES or self.type == topics.POINT_CLOUD


class Batch(NamedTuple):
    """Some CDR messages of one topic, in receive order."""

    topic: Topic
    received_ns: npt.NDArray[np.int64]
    payloads: list[Payload]

    @property
    def size(self) -> int:
        """The bytes in its messages."""
        return sum(map(len, self.payloads))

    @property
    def large(self) -> bool:
        """Whether it holds images or point clouds, or other messages that are as bulky."""
        return self.topic.large or self.size > _LARGE_MESSAGE_BYTES * len(self.payloads)

    def between(self, begin_ns: int, end_ns: int) -> Batch:
        """The messages received in [begin_ns, end_ns)."""
        first, last = self.received_ns.searchsorted((begin_ns, end_ns)).tolist()
        return Batch(self.topic, self.received_ns[first:last], self.payloads[first:last])


def memory_of(batches: Iterable[Batch]) -> int:
    """About how many bytes these messages take in memory."""
    return sum(batch.size + _OVERHEAD_BYTES * len(batch.payloads) for batch in batches)


def single(topic: Topic, received_ns: int, payload: Payload) -> Batch:
    """A batch of one message."""
    return Batch(topic, np.array([received_ns], np.int64), [payload])


def within(batches: Iterable[Batch], begin_ns: int, end_ns: int) -> list[Batch]:
    """The non-empty parts of `batches` that were received in [begin_ns, end_ns)."""
    return [part for batch in batches if (part := batch.between(begin_ns, end_ns)).payloads]


def merged(batches: Iterable[Batch]) -> list[Batch]:
    """One batch per topic, in receive order; messages received at once keep their order."""
    by_topic: dict[tuple[str, str], list[Batch]] = {}
    for batch in batches:
        by_topic.setdefault((batch.topic.name, batch.topic.type), []).append(batch)
    return [_joined(parts) for parts in by_topic.values()]


def _joined(parts: Sequence[Batch]) -> Batch:
    topic, received, payloads = parts[-1]
    if len(parts) > 1:
        received = np.concatenate([part.received_ns for part in parts])
        payloads = list(chain.from_iterable(part.payloads for part in parts))
    if (received[1:] < received[:-1]).any():
        order = received.argsort(kind="stable")
        received, payloads = received[order], [payloads[i] for i in order.tolist()]
    return Batch(topic, received, payloads)


class Arrivals(NamedTuple):
    """One step of input: every message received since the last step and before `until_ns`."""

    batches: list[Batch]
    until_ns: int

    def cut(self, times: Iterable[int]) -> Iterator[Arrivals]:
        """The same messages, in steps that also end at each of `times`."""
        begin = -1
        for end in [*sorted({time for time in times if time < self.until_ns}), self.until_ns]:
            yield Arrivals(within(self.batches, begin, end), end)
            begin = end
