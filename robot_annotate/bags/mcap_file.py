"""Reads the ROS 2 messages of an MCAP file, whole or damaged."""

from __future__ import annotations

import copy
import mmap
import os
from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from robot_annotate.bags.bag_file import BagFile, Run, modernised
from robot_annotate.bags.mcap_chunk import Chunk, is_plain, read_chunk, split_records
from robot_annotate.bags.mcap_index import McapIndex
from robot_annotate.bags.mcap_layout import HASH_KEY, MESSAGE, MESSAGE_INDEX, QOS_KEY, RECORD
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.messages import Batch, Payload, Topic
from robot_annotate.core.samples import Times

_FIRST_READ = 512
_MAPPED_ABOVE = 512 << 10
_RESIDENT = 96 << 20
_POPULATE_READ = 22
"""Maps a range at once, at half the cost of a fault for every few pages."""
_SHARED_ABOVE = 4096
"""Payloads of this mean size are views of their chunk; smaller ones are cheaper as copies."""


class McapFile(BagFile):
    """Reads only the chunks that hold the topics asked for."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.index = index = McapIndex(path)
        self._topics: dict[int, Topic] = {}
        foreign = []
        for number, channel in index.channels.items():
            schema = index.schemas.get(channel.schema_id)
            if channel.message_encoding != "cdr" or schema is None:
                foreign.append(f"{channel.topic} ({channel.message_encoding})")
                continue
            text = schema.data.decode(errors="replace")
            qos, type_hash = (channel.metadata.get(key, "") for key in (QOS_KEY, HASH_KEY))
            topic = Topic(channel.topic, schema.name, text, schema.encoding, qos, type_hash)
            self._topics[number] = topic = modernised(topic)
            self.counts[topic] += index.counts[number]
        if foreign and not self._topics:
            raise AnnotateError(f"{path} is an MCAP file, but not of ROS 2: {', '.join(foreign)}")
        if foreign:
            self.warn(f"left out, as they are not ROS 2 messages: {', '.join(foreign)}")
        if index.damage:
            self.warn(f"truncated: {index.damage}; read up to the damage")
        self.start_ns = index.chunks[0].start_ns if index.chunks else 0
        self.end_ns = max((chunk.end_ns for chunk in index.chunks), default=0)
        self._numbers: Sequence[int] = range(len(index.chunks))
        self._decompressed = lru_cache(maxsize=8)(self._read_numbered)

    def runs(self, wanted: Container[str]) -> Iterator[Run]:
        channels = {number for number, topic in self._topics.items() if topic.name in wanted}
        with self.path.open("rb", buffering=0) as file:
            mapped: mmap.mmap | None = None
            for _, chunk in self._chunks_with(channels):
                data: Payload
                if chunk.size < _MAPPED_ABOVE or not is_plain(
                    file.fileno(), chunk, self.index.size
                ):
                    data = self._read(file.fileno(), chunk)
                else:
                    # Images then go from one file to the next with a single copy.
                    mapped = mapped or mmap.mmap(
                        file.fileno(), self.index.size, prot=mmap.PROT_READ
                    )
                    data = memoryview(mapped)[chunk.offset : chunk.offset + chunk.size]
                    mapped.madvise(mmap.MADV_DONTNEED, 0, max(chunk.offset - _RESIDENT, 1))
                    if channels.issuperset(chunk.indexes):
                        with suppress(OSError):  # before Linux 5.14
                            page = chunk.offset - chunk.offset % mmap.PAGESIZE
                            mapped.madvise(_POPULATE_READ, page, chunk.offset + chunk.size - page)
                yield chunk.start_ns, self._batches(data, channels)

    def during(self, begin_ns: int, end_ns: int) -> McapFile:
        part, chunks = copy.copy(self), self.index.chunks
        part._numbers = [
            n for n in self._numbers if chunks[n].start_ns < end_ns and chunks[n].end_ns >= begin_ns
        ]
        return part

    def last(self, topic: str) -> list[Batch]:
        """The messages of a topic that are in its last chunk."""
        channels = self._channels_of(topic)
        for number, _ in reversed(self._chunks_with(channels)):
            if batches := self._batches(self._read_numbered(number), channels):
                return batches
        return []

    def locate(self, topic: str) -> Times:
        """A row for each message of a topic: receive time, chunk number, offset in the chunk."""
        channels = self._channels_of(topic)
        tables = [np.empty((0, 3), np.int64)]
        with self.path.open("rb", buffering=0) as file:
            fd = file.fileno()
            for number, chunk in self._chunks_with(channels):
                if not chunk.indexes:
                    heads, offsets, _ = split_records(self._read(fd, chunk))
                    rows = np.isin(heads["channel"], list(channels))
                    pairs = np.column_stack((heads["log_time"][rows], offsets[rows]))
                    tables.append(np.insert(pairs, 1, number, axis=1))
                for at in (chunk.indexes[channel] for channel in channels & chunk.indexes.keys()):
                    size = MESSAGE_INDEX.unpack(os.pread(fd, MESSAGE_INDEX.size, at))[3]
                    pairs = np.frombuffer(os.pread(fd, size, at + MESSAGE_INDEX.size), "<i8")
                    table = np.full((size // 16, 3), number, np.int64)
                    table[:, 0], table[:, 2] = pairs[::2], pairs[1::2]
                    tables.append(table)
        return np.concatenate(tables)

    def payloads(self, places: Iterable[Sequence[int]], limit: int) -> Iterator[bytes]:
        """Up to `limit` bytes of the messages that `locate` gave; empty if a chunk is damaged."""
        with self.path.open("rb", buffering=0) as file:
            for number, offset in places:
                chunk, begin = self.index.chunks[number], offset + MESSAGE.itemsize
                if chunk.compression:
                    head = (data := self._decompressed(number))[offset : offset + _FIRST_READ]
                else:
                    head = os.pread(file.fileno(), _FIRST_READ, chunk.offset + offset)
                length = RECORD.unpack_from(head)[1] if len(head) >= RECORD.size else 0
                end = min(
                    offset + RECORD.size + length, chunk.full_size or chunk.size, begin + limit
                )
                if end - offset <= _FIRST_READ:
                    yield head[MESSAGE.itemsize : end - offset]
                elif chunk.compression:
                    yield data[begin:end]
                else:
                    yield os.pread(file.fileno(), end - begin, chunk.offset + begin)

    def _channels_of(self, topic: str) -> set[int]:
        return {number for number, known in self._topics.items() if known.name == topic}

    def _chunks_with(self, channels: set[int]) -> list[tuple[int, Chunk]]:
        chunks = self.index.chunks
        return [
            (number, chunks[number])
            for number in (self._numbers if channels else ())
            if not chunks[number].indexes or not channels.isdisjoint(chunks[number].indexes)
        ]

    def _read_numbered(self, number: int) -> bytes:
        with self.path.open("rb", buffering=0) as file:
            return self._read(file.fileno(), self.index.chunks[number])

    def _read(self, fd: int, chunk: Chunk) -> bytes:
        data, whole = read_chunk(fd, chunk)
        if not whole and chunk.offset + chunk.size < self.index.size:
            self.warn(f"the chunk at byte {chunk.offset} is damaged; its messages are left out")
        return data

    def _batches(self, data: Payload, channels: set[int]) -> list[Batch]:
        heads, offsets, _ = split_records(data)
        source: Payload = (
            memoryview(data) if len(data) > _SHARED_ABOVE * len(heads) else bytes(data)
        )
        batches = []
        order = np.lexsort((heads["log_time"], heads["channel"]))
        owners, times = heads["channel"][order].tolist(), heads["log_time"][order]
        begins = (offsets + MESSAGE.itemsize)[order].tolist()
        ends = (offsets + heads["length"].astype(np.int64) + RECORD.size)[order].tolist()
        for channel in sorted(channels.intersection(owners)):
            rows = slice(bisect_left(owners, channel), bisect_right(owners, channel))
            spans = zip(begins[rows], ends[rows], strict=True)
            payloads: list[Payload] = [source[begin:end] for begin, end in spans]
            batches.append(Batch(self._topics[channel], times[rows], payloads))
        return batches
