"""Reads a ROS 1 bag a chunk at a time, so that a damaged chunk costs only its own messages."""

from __future__ import annotations

import logging
import struct
from collections import defaultdict
from collections.abc import Container, Iterator
from pathlib import Path

import numpy as np
from rosbags.rosbag1 import Reader, ReaderError
from rosbags.rosbag1.reader import Chunk, ChunkInfo, IndexData

from robot_annotate.bags.bag_file import BagFile, Row, Run, in_batches
from robot_annotate.bags.ros1_messages import Ros1Topic
from robot_annotate.bags.stray_times import Span, spans_of, without_strays
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.messages import merged
from robot_annotate.core.samples import Times

_log = logging.getLogger(__name__)
_MALFORMED = (
    *(ReaderError, AssertionError, LookupError, ValueError, struct.error),
    *(OSError, RuntimeError, EOFError, MemoryError),  # from decompressing, or a wrong length
)


class _ChunkReader(Reader):
    """Opens a bag even if some chunks are damaged, and reads one chunk at a time."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.entries: dict[int, dict[int, list[IndexData]]] = defaultdict(lambda: defaultdict(list))
        """The index of each chunk's position, by connection."""

    def read_chunk(self) -> Chunk:
        try:
            return super().read_chunk()
        except _MALFORMED:
            _log.debug("the head of a chunk is damaged", exc_info=True)
            return Chunk(0, 0, bytes)

    def read_index_data(self, pos: int, indexes: dict[int, list[IndexData]]) -> None:
        try:
            super().read_index_data(pos, self.entries[pos])
        except _MALFORMED:
            _log.debug("the index of the chunk at byte %d is damaged", pos, exc_info=True)

    def chunk_messages(self, pos: int, wanted: Container[int]) -> list[tuple[int, int, bytes]]:
        """Each message's connection, time and data, in the order of writing, up to any damage."""
        own = (entries for number, entries in self.entries[pos].items() if number in wanted)
        ordered = sorted((entry for entries in own for entry in entries), key=lambda e: e.offset)
        # The reader follows whatever index it has, so give it one that lists only these messages.
        first = self.connections[0]
        self.indexes = {first.id: ordered}
        found = []
        try:
            for connection, time_ns, data in self.messages([first]):
                found.append((connection.id, time_ns, data))
        except _MALFORMED:
            _log.debug("the chunk at byte %d is damaged", pos, exc_info=True)
            del found[-1:]  # the damage may well begin inside the last message
        return found


class Ros1File(BagFile):
    """Its messages are converted to CDR."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        try:
            with _ChunkReader(path) as reader:
                connections = list(reader.connections)
                self._chunks = [info for info in reader.chunk_infos if info.connection_counts]
                self._times = {info.pos: _times(reader.entries[info.pos]) for info in self._chunks}
        except _MALFORMED as error:
            raise AnnotateError(
                f"{path} is a ROS 1 bag that cannot be read: {error} "
                "If it was cut short, `rosbag reindex` rebuilds its index."
            ) from error
        converters: dict[tuple[str, str], Ros1Topic] = {}
        self._topics: dict[int, Ros1Topic] = {}
        for connection in connections:
            key = connection.topic, connection.msgtype
            if key not in converters:
                latched = bool(getattr(connection.ext, "latching", None))
                converters[key] = Ros1Topic(path, *key, connection.msgdef.data, latched)
            self._topics[connection.id] = converters[key]
            counts = (info.connection_counts.get(connection.id, 0) for info in self._chunks)
            self.counts[converters[key].topic] += sum(counts)
        self._converters = {converter.topic: converter for converter in converters.values()}
        for info in self._chunks:
            listed = sum(n for key, n in info.connection_counts.items() if key in self._topics)
            if listed != len(self._times[info.pos]):
                self._report_chunk(info)
        self.confine(0, 2**63 - 1)

    def spans(self) -> list[Span]:
        return [span for times in self._times.values() for span in spans_of(times)]

    def confine(self, first_ns: int, last_ns: int) -> None:
        self._range = first_ns, last_ns
        kept = {pos: without_strays(t, *self._range) for pos, t in self._times.items() if len(t)}
        self._floors = {pos: int(times.min()) for pos, times in kept.items()}
        self.start_ns = min(self._floors.values(), default=0)
        self.end_ns = max((int(times.max()) for times in kept.values()), default=0)

    def runs(self, wanted: Container[str]) -> Iterator[Run]:
        numbers = {number for number, own in self._topics.items() if own.topic.name in wanted}
        topics = {number: own.topic for number, own in self._topics.items()}
        chunks = [
            info
            for info in self._chunks
            if info.pos in self._floors and not numbers.isdisjoint(info.connection_counts)
        ]
        if not chunks:
            return
        with _ChunkReader(self.path) as reader:
            for info in sorted(chunks, key=lambda info: self._floors[info.pos]):
                found = [m for m in reader.chunk_messages(info.pos, numbers) if m[0] in numbers]
                if len(found) != sum(info.connection_counts.get(number, 0) for number in numbers):
                    self._report_chunk(info)
                batches = in_batches(self._in_time_order(found, self._floors[info.pos]), topics)
                # Several connections may share a topic.
                converted = (self._converters[b.topic].to_cdr(b, self) for b in merged(batches))
                yield self._floors[info.pos], [batch for some in converted for batch in some]

    def _in_time_order(self, found: list[tuple[int, int, bytes]], floor_ns: int) -> list[Row]:
        stored = np.array([time_ns for _, time_ns, _ in found], np.int64)
        times = without_strays(stored, floor_ns, self._range[1])
        if stray := np.flatnonzero(times != stored).tolist():
            names = (self._topics[found[row][0]].topic.name for row in stray)
            self.report_stray(names, stored.item(stray[0]), times.item(stray[0]), len(stray))
        rows = enumerate(zip(times.tolist(), found, strict=True))
        return sorted((at_ns, place, number, data) for place, (at_ns, (number, _, data)) in rows)

    def _report_chunk(self, info: ChunkInfo) -> None:
        detail = f"the chunk at byte {info.pos} is damaged, and its messages are left out"
        names = (self._topics[n].topic.name for n in info.connection_counts if n in self._topics)
        self.report("hole", detail, names, (info.start_time, info.end_time))


def _times(entries: dict[int, list[IndexData]]) -> Times:
    return np.array([entry.time for own in entries.values() for entry in own], np.int64)
