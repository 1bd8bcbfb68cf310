"""Reads the ROS messages of an MCAP file, and compares each chunk with what the index says."""

from __future__ import annotations

import copy
import logging
import mmap
import os
from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
from mcap.opcode import Opcode

from robot_annotate.bags.bag_file import BagFile, Run, stored_topic
from robot_annotate.bags.mcap_chunk import (
    Chunk,
    checksum_holds,
    read_message_index,
    split_records,
    stored_bytes,
)
from robot_annotate.bags.mcap_index import read_summary
from robot_annotate.bags.mcap_layout import HASH_KEY, MESSAGE, QOS_KEY, RECORD
from robot_annotate.bags.mcap_scan import scan
from robot_annotate.bags.ros1_messages import Ros1Topic
from robot_annotate.bags.stray_times import LATEST_NS, Span, is_compact, spans_of, without_strays
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.messages import Batch, Payload, Topic
from robot_annotate.core.samples import Times

_log = logging.getLogger(__name__)
_FIRST_READ = 512
"""One read of this size holds the head of a message, and all of a small one."""
_MAPPED_ABOVE = 512 << 10
"""Larger chunks are mapped, so that images go from one file to the next with a single copy."""
_RESIDENT = 96 << 20
"""Mapped pages further behind than this are given back."""
_MADV_POPULATE_READ = 22
_SHARED_ABOVE = 4096
"""Payloads of this mean size are views of their chunk; smaller ones are cheaper as copies."""


class _Contents(NamedTuple):
    """The messages of a chunk that can be trusted."""

    data: Payload
    heads: npt.NDArray[Any]
    offsets: Times


class McapFile(BagFile):
    """Reads only the chunks that hold the topics asked for."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with path.open("rb", buffering=0) as file:
            summary, complete = read_summary(file.fileno())
            self.index = summary if complete else scan(file.fileno(), summary)
        self._topics: dict[int, Topic] = {}
        self._ros1: dict[int, Ros1Topic] = {}
        self._define_topics()
        self._report_index()
        self._order_chunks()
        self._sound: dict[int, bool] = {}
        """For the offset of each chunk that has been read, whether its index can be believed."""
        self._new_times: dict[int, Times] = {}
        """In a retimed file, the times of the messages of the chunk at each offset."""
        self._cached = lru_cache(maxsize=8)(self._read_numbered)

    def runs(self, wanted: Container[str]) -> Iterator[Run]:
        channels = {number for number, topic in self._topics.items() if topic.name in wanted}
        for _, chunk, contents in self._read_all(chunk for _, chunk in self._chunks_with(channels)):
            floor_ns = chunk.start_ns
            if (times := self._new_times.get(chunk.offset)) is not None:
                floor_ns = times.min().item()
                contents.heads["log_time"] = np.resize(times, len(contents.heads))
            yield floor_ns, self._batches(contents, channels)

    def written_times(self) -> tuple[Times, Times]:
        tables = [np.empty((0, 2), np.int64), *self._written().values()]
        channels, times = np.concatenate(tables).T
        return channels, times

    def retimed(self, times: Times) -> McapFile:
        written, twin, chunks = self._written(), copy.copy(self), self.index.chunks
        ends = np.cumsum([len(table) for table in written.values()])
        twin._new_times = new = dict(zip(written, np.split(times, ends[:-1]), strict=True))
        filled = (number for number in self._numbers if chunks[number].offset in new)
        twin._numbers = sorted(filled, key=lambda number: new[chunks[number].offset].min())
        twin.start_ns, twin.end_ns = times.min().item(), times.max().item()
        return twin

    def during(self, begin_ns: int, end_ns: int) -> McapFile:
        part, chunks = copy.copy(self), self.index.chunks
        part._numbers = [
            n for n in self._numbers if chunks[n].start_ns < end_ns and chunks[n].end_ns >= begin_ns
        ]
        return part

    def spans(self) -> list[Span]:
        spans = []
        for chunk in self.index.chunks:
            if is_compact(chunk.start_ns, chunk.end_ns):
                spans.append(Span(chunk.start_ns, chunk.end_ns, chunk.messages or 1))
            else:
                spans += spans_of(self._log_times(chunk))
        return spans

    def confine(self, first_ns: int, last_ns: int) -> None:
        chunks = self.index.chunks
        for number, chunk in enumerate(chunks):
            if not first_ns <= chunk.start_ns <= chunk.end_ns <= last_ns:
                times = self._log_times(chunk)
                kept = without_strays(times, first_ns, last_ns).tolist() or [first_ns, last_ns]
                chunks[number] = chunk._replace(start_ns=min(kept), end_ns=max(kept))
                self._read_alone(chunks[number])  # reports the stray messages
        self._order_chunks()

    def verify(self) -> None:
        """Read every chunk and message index, so that `damage` is complete."""
        for fd, chunk, contents in self._read_all(self.index.chunks):
            if self._sound[chunk.offset] and not self._index_agrees(fd, chunk, contents):
                self._sound[chunk.offset] = False
                self.report("index", "an index is damaged, but every message is there")

    def last(self, topic: str) -> list[Batch]:
        """The messages of a topic that are in its last chunk."""
        channels = self._channels_of(topic)
        for _, chunk in reversed(self._chunks_with(channels)):
            if batches := self._batches(self._read_alone(chunk), channels):
                return batches
        return []

    def last_times(self, types: Container[str]) -> dict[str, int]:
        """For each topic of these types, when the last chunk that lists it ends."""
        own = {number: topic.name for number, topic in self._topics.items() if topic.type in types}
        last: dict[str, int] = {}
        for chunk in self.index.chunks:
            for number in own.keys() & chunk.indexes.keys():
                last[own[number]] = max(last.get(own[number], 0), chunk.end_ns)
        return last

    def locate(self, topic: str) -> Times:
        """A row for each message of a topic: receive time, chunk number, offset in the chunk."""
        channels = self._channels_of(topic)
        numbers, tables = [], [np.empty((0, 2), np.int64)]
        with self.path.open("rb", buffering=0) as file:
            for number, chunk in self._chunks_with(channels):
                rows = self._indexed(file.fileno(), chunk, channels)
                if rows is None:
                    _, heads, offsets = self._read_alone(chunk)
                    own = np.isin(heads["channel"], list(channels))
                    rows = np.column_stack((heads["log_time"][own], offsets[own]))
                numbers.append(number)
                tables.append(rows)
        chunk_numbers = np.repeat(numbers, [len(rows) for rows in tables[1:]])
        return np.insert(np.concatenate(tables), 1, chunk_numbers, axis=1)

    def payloads(self, places: Iterable[Sequence[int]], limit: int) -> Iterator[bytes]:
        """Up to `limit` bytes of the messages that `locate` gave; empty if a chunk is damaged.

        Reading only the first few kilobytes of a message does not verify its chunk's checksum.
        """
        with self.path.open("rb", buffering=0) as file:
            fd = file.fileno()
            for number, offset in places:
                chunk = self.index.chunks[number]
                if limit > _SHARED_ABOVE and chunk.offset not in self._sound:
                    self._cached(number)
                if chunk.compression or not self._sound.get(chunk.offset, True):
                    data = self._cached(number).data
                    begin, end = _payload_span(data[offset : offset + RECORD.size], limit)
                    yield bytes(data[offset + begin : offset + end])
                    continue
                head = os.pread(fd, _FIRST_READ, chunk.offset + offset)
                begin, end = _payload_span(head, min(limit, chunk.size))
                if end <= _FIRST_READ:
                    yield head[begin:end]
                else:
                    yield os.pread(fd, end - begin, chunk.offset + offset + begin)

    def _define_topics(self) -> None:
        index, foreign = self.index, []
        for number, channel in index.channels.items():
            schema = index.schemas.get(channel.schema_id)
            if schema is None and channel.schema_id:
                continue
            if schema is None or channel.message_encoding not in ("cdr", "ros1"):
                foreign.append(f"{channel.topic} ({channel.message_encoding})")
                continue
            text = schema.data.decode(errors="replace")
            if channel.message_encoding == "ros1":
                latched = channel.metadata.get("latching") in ("1", "true")
                self._ros1[number] = Ros1Topic(self.path, channel.topic, schema.name, text, latched)
                topic = self._ros1[number].topic
            else:
                qos, type_hash = (channel.metadata.get(key, "") for key in (QOS_KEY, HASH_KEY))
                topic = stored_topic(
                    channel.topic, schema.name, text, schema.encoding, qos, type_hash
                )
            self._topics[number] = topic
            self.counts[topic] += index.counts[number]
        names = ", ".join(foreign)
        if foreign and not self._topics:
            raise AnnotateError(f"{self.path} is an MCAP file, but not of ROS 2 or ROS 1: {names}")
        if foreign:
            self.report("foreign", f"left out, as they are not ROS messages: {names}")

    def _report_index(self) -> None:
        index = self.index
        for offset, start_ns, end_ns in index.holes:
            detail = f"it is damaged at byte {offset}, and what cannot be read there is left out"
            self.report("hole", detail, span=(start_ns, end_ns))
        if index.cut:
            detail = f"truncated: it is cut short or damaged after byte {index.cut.offset}"
            self.report("truncated", detail, span=(index.cut.start_ns, None))
        elif index.summary_lost:
            self.report("index", "truncated or damaged in its index, which holds no messages")
        if undefined := [number for number in index.counts if not index.defines([number])]:
            names = (index.channels[n].topic for n in undefined if n in index.channels)
            count = sum(index.counts[number] for number in undefined)
            self.report(
                "hole", "messages whose definition is lost are left out", names, count=count
            )
        missing = (index.claimed_messages or 0) - index.counts.total()
        if missing > 0 and not index.holes and not index.cut:
            self.report("count", "it holds fewer messages than its summary counts", count=missing)

    def _order_chunks(self) -> None:
        # A chunk with no messages has no times.
        chunks = [chunk for chunk in self.index.chunks if chunk.full_size or chunk.messages]
        self.index.chunks = sorted(chunks, key=lambda chunk: chunk.start_ns)
        self.start_ns = min((chunk.start_ns for chunk in chunks), default=0)
        self.end_ns = max((chunk.end_ns for chunk in chunks), default=0)
        self._numbers: Sequence[int] = range(len(chunks))

    def _channels_of(self, topic: str) -> set[int]:
        return {number for number, known in self._topics.items() if known.name == topic}

    def _names(self, channels: Iterable[int]) -> list[str]:
        return [self._topics[number].name for number in channels if number in self._topics]

    def _chunks_with(self, channels: set[int]) -> list[tuple[int, Chunk]]:
        chunks = self.index.chunks
        return [
            (number, chunks[number])
            for number in (self._numbers if channels else ())
            if not chunks[number].indexes or not channels.isdisjoint(chunks[number].indexes)
        ]

    def _written(self) -> dict[int, Times]:
        """By chunk offset, a (channel, log time) row for each message, in the order of writing."""
        tables = {}
        with self.path.open("rb", buffering=0) as file:
            for chunk in sorted(self.index.chunks, key=lambda chunk: chunk.offset):
                parts = {c: self._indexed(file.fileno(), chunk, {c}) for c in chunk.indexes}
                indexed = [
                    np.column_stack((np.full(len(rows), channel), rows))
                    for channel, rows in parts.items()
                    if rows is not None
                ]
                if parts and len(indexed) == len(parts):
                    rows = np.concatenate(indexed)
                    table = rows[rows[:, 2].argsort(), :2]
                else:
                    heads = self._read_alone(chunk).heads
                    table = np.column_stack((heads["channel"], heads["log_time"].astype(np.int64)))
                if len(table):
                    tables[chunk.offset] = table
        return tables

    def _log_times(self, chunk: Chunk) -> Times:
        """As they are stored, stray or not."""
        with self.path.open("rb", buffering=0) as file:
            data = stored_bytes(file.fileno(), chunk, self.index.size)
            return self._trusted(file.fileno(), chunk, data)[0].heads["log_time"]

    def _read_all(self, chunks: Iterable[Chunk]) -> Iterator[tuple[int, Chunk, _Contents]]:
        """Each chunk with its checked contents, and the descriptor of the open file."""
        with self.path.open("rb", buffering=0) as file:
            fd = file.fileno()
            mapped: mmap.mmap | None = None
            for chunk in chunks:
                data: Payload
                if chunk.size < _MAPPED_ABOVE or chunk.compression:
                    data = stored_bytes(fd, chunk, self.index.size)
                else:
                    if mapped is None:
                        mapped = mmap.mmap(fd, self.index.size, prot=mmap.PROT_READ)
                    data = _mapped_records(mapped, chunk)
                yield fd, chunk, self._checked(fd, chunk, data)

    def _read_numbered(self, number: int) -> _Contents:
        return self._read_alone(self.index.chunks[number])

    def _read_alone(self, chunk: Chunk) -> _Contents:
        with self.path.open("rb", buffering=0) as file:
            fd = file.fileno()
            return self._checked(fd, chunk, stored_bytes(fd, chunk, self.index.size))

    def _checked(self, fd: int, chunk: Chunk, data: Payload) -> _Contents:
        """The messages that can be trusted, with stray times replaced. The rest is reported."""
        contents, whole = self._trusted(fd, chunk, data)
        if not whole and chunk.offset + chunk.size <= self.index.size:  # a cut is known already
            detail = f"the chunk at byte {chunk.offset} is damaged, and its messages are left out"
            span = min(chunk.start_ns, LATEST_NS), min(chunk.end_ns, LATEST_NS) + 1
            lost = max(chunk.messages - len(contents.heads), 0)
            self.report("hole", detail, self._names(chunk.indexes), span, lost)
        heads = contents.heads
        times = heads["log_time"]
        stray = np.flatnonzero((times < chunk.start_ns) | (times > min(chunk.end_ns, LATEST_NS)))
        if len(stray):
            moved = without_strays(times, chunk.start_ns, min(chunk.end_ns, LATEST_NS))
            names = self._names(set(heads["channel"][stray].tolist()))
            self.report_stray(names, times.item(stray[0]), moved.item(stray[0]), len(stray))
            heads["log_time"] = moved
        self._sound.setdefault(chunk.offset, whole and not len(stray))
        return contents

    def _trusted(self, fd: int, chunk: Chunk, data: Payload) -> tuple[_Contents, bool]:
        """The messages that can be trusted, and whether the chunk should have no others."""
        is_cut = chunk.offset + chunk.size > self.index.size
        checksum = None if is_cut else checksum_holds(fd, chunk, data)
        if checksum is False:
            data = b""
        heads, offsets, others, size = split_records(data)
        if checksum or is_cut:
            return _Contents(data, heads, offsets), not is_cut
        # With no checksum, the structure of the records is all that there is to check.
        known = np.isin(heads["channel"], list(chunk.indexes or self.index.counts))
        if size == len(data) == chunk.full_size and known.all():
            only_definitions = all(code in (Opcode.SCHEMA, Opcode.CHANNEL) for code, _ in others)
            if len(heads) == chunk.messages or (not chunk.messages and only_definitions):
                return _Contents(data, heads, offsets), True
        # The damage may well begin inside the last message that looks whole.
        count = max(int(np.append(known, False).argmin()) - 1, 0)
        end = offsets.item(count) if count else 0
        return _Contents(data[:end], heads[:count], offsets[:count]), False

    def _indexed(self, fd: int, chunk: Chunk, channels: set[int]) -> Times | None:
        """The (log time, offset) rows in a chunk's message indexes; None if they are doubtful."""
        if not chunk.indexes or not self._sound.get(chunk.offset, True):
            return None
        tables = []
        for channel in sorted(channels & chunk.indexes.keys()):
            found = read_message_index(fd, chunk.indexes[channel], self.index.size)
            if found is None or found[0] != channel:
                return None
            tables.append(found[1])
        rows = np.concatenate(tables)
        outside = (rows < (chunk.start_ns, 0)) | (rows > (chunk.end_ns, chunk.full_size))
        return None if outside.any() else rows

    def _index_agrees(self, fd: int, chunk: Chunk, contents: _Contents) -> bool:
        if not chunk.indexes:
            return True
        rows = self._indexed(fd, chunk, set(chunk.indexes))
        stored = np.column_stack((contents.heads["log_time"], contents.offsets))
        return rows is not None and np.array_equal(rows[rows[:, 1].argsort()], stored)

    def _batches(self, contents: _Contents, channels: set[int]) -> list[Batch]:
        data, heads, offsets = contents
        shared = len(data) > _SHARED_ABOVE * len(heads)
        source: Payload = memoryview(data) if shared else bytes(data)
        batches = []
        order = np.lexsort((heads["log_time"], heads["channel"]))
        owners, times = heads["channel"][order].tolist(), heads["log_time"][order]
        begins = (offsets + MESSAGE.itemsize)[order].tolist()
        ends = (offsets + heads["length"].astype(np.int64) + RECORD.size)[order].tolist()
        for channel in sorted(channels.intersection(owners)):
            rows = slice(bisect_left(owners, channel), bisect_right(owners, channel))
            spans = zip(begins[rows], ends[rows], strict=True)
            payloads: list[Payload] = [source[begin:end] for begin, end in spans]
            batch = Batch(self._topics[channel], times[rows], payloads)
            batches += self._ros1[channel].to_cdr(batch, self) if channel in self._ros1 else [batch]
        return batches


def _payload_span(head: Payload, limit: int) -> tuple[int, int]:
    """Where the first `limit` bytes of a payload lie in the message record that begins so."""
    if len(head) < RECORD.size or head[0] != Opcode.MESSAGE:
        return 0, 0
    end = RECORD.size + RECORD.unpack_from(head)[1]
    return MESSAGE.itemsize, min(end, MESSAGE.itemsize + limit)


def _mapped_records(mapped: mmap.mmap, chunk: Chunk) -> memoryview:
    end = min(chunk.offset + chunk.size, len(mapped))
    page = chunk.offset - chunk.offset % mmap.PAGESIZE
    mapped.madvise(mmap.MADV_DONTNEED, 0, max(chunk.offset - _RESIDENT, 1))
    try:
        # Mapping a range at once costs half as much as a fault for every few pages.
        mapped.madvise(_MADV_POPULATE_READ, page, end - page)
    except (OSError, ValueError):
        _log.debug("pages cannot be mapped ahead before Linux 5.14", exc_info=True)
    return memoryview(mapped)[chunk.offset : end]
