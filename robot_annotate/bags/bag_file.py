"""What the readers of one storage file have in common."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from robot_annotate.codec.typestore import describe
from robot_annotate.core.messages import Batch, Payload, Topic

Run = tuple[int, list[Batch]]
"""A time before which no later run has a message, and some messages."""

_RUN_BYTES = 4 << 20
_RUN_MESSAGES = 20_000
_QOS_NUMBERS = {
    "history": ("system_default", "keep_last", "keep_all", "unknown"),
    "reliability": ("system_default", "reliable", "best_effort", "unknown", "best_available"),
    "durability": ("system_default", "transient_local", "volatile", "unknown", "best_available"),
    "liveliness": ("system_default", "automatic", "", "manual_by_topic", "unknown"),
}


class BagFile:
    """One file of a bag. It holds nothing open between reads."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.counts: Counter[Topic] = Counter()
        """Every topic, even those with no messages."""
        self.start_ns = 0
        self.end_ns = 0
        """Of the last message."""
        self.warnings: list[str] = []
        """Reading may add to these."""

    def runs(self, wanted: Container[str]) -> Iterator[Run]:
        """The messages of the wanted topics."""
        raise NotImplementedError

    def during(self, begin_ns: int, end_ns: int) -> BagFile:
        """The same file, but its `runs` may leave out what was received outside this time."""
        return self

    def warn(self, problem: str) -> None:
        """Note a problem with this file, once."""
        if (warning := f"{self.path.name}: {problem}") not in self.warnings:
            self.warnings.append(warning)


def in_runs(messages: Iterable[tuple[Topic, int, Payload]]) -> Iterator[Run]:
    """Messages in time order, gathered into runs."""
    source = iter(messages)
    while True:
        by_topic: dict[int, tuple[Topic, list[int], list[Payload]]] = {}
        size = 0
        for count, (topic, time, payload) in enumerate(source):
            _, times, payloads = by_topic.get(id(topic)) or by_topic.setdefault(
                id(topic), (topic, [], [])
            )
            times.append(time)
            payloads.append(payload)
            size += len(payload)
            if size > _RUN_BYTES or count > _RUN_MESSAGES:
                break
        if not by_topic:
            return
        batches = [Batch(t, np.array(at, np.int64), data) for t, at, data in by_topic.values()]
        yield min(int(batch.received_ns[0]) for batch in batches), batches


def modernised(topic: Topic) -> Topic:
    """`topic` with today's type name, one spelling of QoS, and a definition if it had none."""
    kind = topic.type.replace("/", "/msg/") if topic.type.count("/") == 1 else topic.type
    topic = replace(topic, type=kind, qos=re.sub(r"(\w+): ([a-z_]+)", _numbered, topic.qos))
    if topic.schema:
        return topic
    return replace(topic, schema=describe(topic.name, kind).schema, schema_encoding="ros2msg")


def _numbered(match: re.Match[str]) -> str:
    """Jazzy spells policies out; every distro reads their numbers."""
    names = _QOS_NUMBERS.get(match[1], ())
    return f"{match[1]}: {names.index(match[2])}" if match[2] in names else match[0]
