"""What the readers of one storage file have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np

from robot_annotate.bags.qos import qos_from_yaml
from robot_annotate.bags.stray_times import Span
from robot_annotate.codec.typestore import describe
from robot_annotate.core.damage import Damage, DamageKind
from robot_annotate.core.errors import printable
from robot_annotate.core.messages import Batch, Topic
from robot_annotate.core.samples import Times

Run = tuple[int, list[Batch]]
"""Some messages, with a time before which neither they nor any later run have one."""

Row = tuple[int, int, int, bytes]
"""A message's log time, its place in the order of writing, its topic's number, and its data."""
_TOPIC_NUMBER = itemgetter(2)


class BagFile(ABC):
    """One file of a bag. It holds nothing open between reads."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.counts: Counter[Topic] = Counter()
        """The messages that should be there, for every topic, even those with none."""
        self.start_ns = 0
        self.end_ns = 0
        """The log time of the last message."""
        self._damage: dict[Damage, None] = {}

    @property
    def damage(self) -> list[Damage]:
        """What has been found wrong so far. Reading may find more."""
        return list(self._damage)

    @abstractmethod
    def runs(self, wanted: Container[str]) -> Iterator[Run]:
        """The messages of the wanted topics. What cannot be read is skipped and reported."""

    @abstractmethod
    def spans(self) -> list[Span]:
        """Roughly when its messages were logged. No span is longer than `LONGEST_PAUSE_NS`."""

    @abstractmethod
    def confine(self, first_ns: int, last_ns: int) -> None:
        """Treat log times outside this range as stray, and move their messages into it."""

    def during(self, begin_ns: int, end_ns: int) -> BagFile:
        """The same file, but its `runs` may leave out what was received outside this time."""
        return self

    def written_times(self) -> tuple[Times, Times]:
        """Each message's channel and log time, in the order of writing; empty if unknown."""
        return np.empty(0, np.int64), np.empty(0, np.int64)

    def retimed(self, times: Times) -> BagFile:
        """The same file, whose `runs` have these times in place of `written_times`."""
        return self

    def report(
        self,
        kind: DamageKind,
        detail: str,
        topics: Iterable[str] = (),
        span: tuple[int | None, int | None] = (None, None),
        count: int = 0,
    ) -> None:
        """Note damage to this file. Finding the same damage again adds nothing."""
        names = tuple(sorted(set(topics)))
        self._damage[Damage(kind, printable(self.path.name), detail, names, *span, count)] = None

    def report_stray(self, topics: Iterable[str], stray_ns: int, moved_ns: int, count: int) -> None:
        """Note that messages were moved from an impossible log time."""
        detail = f"the log time {stray_ns % 2**64} is far from all others, and was replaced"
        self.report("stray time", detail, topics, (moved_ns, moved_ns + 1), count)


def in_batches(rows: Iterable[Row], topics: Mapping[int, Topic]) -> list[Batch]:
    """Messages in time order, as one batch for each topic number."""
    batches = []
    for number, own in groupby(sorted(rows, key=_TOPIC_NUMBER), _TOPIC_NUMBER):
        times, _, _, payloads = zip(*own, strict=True)
        batches.append(Batch(topics[number], np.array(times, np.int64), list(payloads)))
    return batches


def stored_topic(
    name: str, kind: str, schema: str, schema_encoding: str, qos: str, type_hash: str
) -> Topic:
    """A topic as a bag describes it, with today's type name, and a definition if it had none."""
    if kind.count("/") == 1:
        kind = kind.replace("/", "/msg/")
    if not schema:
        schema, schema_encoding = describe(name, kind).schema, "ros2msg"
    offered = qos_from_yaml(qos)
    return Topic(name, kind, schema, schema_encoding, type_hash=type_hash, offered_qos=offered)
