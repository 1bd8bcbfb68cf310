"""Indexes an MCAP file that has no usable summary, by walking its records.

Where the walk meets bytes that are no record, it searches for the next one whose lengths agree
with each other, notes a hole, and goes on from there.
"""

from __future__ import annotations

import logging
import os
import re
import struct
from collections import Counter

import numpy as np
from mcap.opcode import Opcode

from robot_annotate.bags.mcap_chunk import (
    Chunk,
    checksum_holds,
    read_message_index,
    split_records,
    stored_bytes,
)
from robot_annotate.bags.mcap_index import MALFORMED, Hole, McapIndex
from robot_annotate.bags.mcap_layout import (
    CHECKSUM_KEY,
    CHUNK,
    MAGIC,
    MESSAGE,
    MESSAGE_INDEX,
    RECORD,
    definition_checksum,
)
from robot_annotate.bags.stray_times import LATEST_NS, is_compact
from robot_annotate.core.time import SECOND

_log = logging.getLogger(__name__)
_LOOSE_BYTES = 4 << 20
"""Messages outside chunks are read in runs of about this size."""
_SEARCH_BYTES = 1 << 20
_DISORDER_NS = SECOND
"""Neighbouring chunks may overlap in time by this much, so a hole is taken to be that wider."""
_RECORD_START = re.compile(rb"[\x03-\x06\x0c\x0f](?=.{4}\0{4})", re.DOTALL)
"""The opcode of a record at which reading can resume, before a length of under 4 GB."""
_DEFINITIONS: dict[int, tuple[int, int]] = {
    Opcode.SCHEMA: (2, 3),
    Opcode.CHANNEL: (4, 3),
    Opcode.METADATA: (0, 2),
}
"""The bytes of each one's ids, and the number of length-prefixed fields that follow them."""
_UNKNOWN_LENGTHS = (0, 2**64 - 1)
"""A writer that streams a chunk leaves one of these, and fills in the length when it ends."""
_MESSAGES_TO_RESUME = 3
_FIRST_PRIVATE_OPCODE = 0x80


def scan(fd: int, summary: McapIndex) -> McapIndex:
    """Index a file. The definitions in whatever could be read of its summary are believed."""
    index = McapIndex(
        summary.size,
        summary.schemas,
        summary.channels,
        summary_lost=summary.summary_lost,
        claimed_messages=summary.claimed_messages,
    )
    _Scan(fd, index).run()
    for number, channel in list(index.channels.items()):
        schema, checksum = index.schemas.get(channel.schema_id), channel.metadata.get(CHECKSUM_KEY)
        if checksum and (schema is None or checksum != definition_checksum(channel, schema)):
            del index.channels[number]
    return index


class _Scan:
    def __init__(self, fd: int, index: McapIndex) -> None:
        self._fd = fd
        self._index = index
        self._size = index.size
        self._hole_at: int | None = None
        """Where the hole began that no message has followed yet."""

    def run(self) -> None:
        at = len(MAGIC)
        while not self._is_data_end(at):
            following = self._take_record(at) if at < self._size else None
            if following is None:
                following = self._next_record(at + 1)
                if following is None:
                    self._index.cut = self._hole(min(self._hole_at or at, self._size), None)
                    return
                self._hole_at = self._hole_at or at
            at = following
        if self._hole_at:
            self._index.holes.append(self._hole(self._hole_at, None))

    def _read(self, at: int, size: int) -> bytes:
        return os.pread(self._fd, min(size, self._size - at), at) if at < self._size else b""

    def _head(self, at: int) -> tuple[int, int]:
        """The opcode of the record at `at`, and where it ends; opcode 0 at the end of the file."""
        head = self._read(at, RECORD.size)
        opcode, length = RECORD.unpack(head) if len(head) == RECORD.size else (0, 0)
        return opcode, at + RECORD.size + length

    def _is_data_end(self, at: int) -> bool:
        opcode, end = self._head(at)
        return (opcode, end - at - RECORD.size) in ((Opcode.DATA_END, 4), (Opcode.FOOTER, 20))

    def _take_record(self, at: int) -> int | None:
        """Index the record at `at`, and return where the next begins; None if it is no record."""
        opcode, end = self._head(at)
        if opcode == Opcode.CHUNK:
            chunk = self._chunk_at(at)
            return self._take_chunk(chunk) if chunk else None
        if end > self._size:
            return None
        if opcode == Opcode.MESSAGE:
            return self._take_loose(at, end)
        if opcode in _DEFINITIONS:
            whole = self._is_definition(at) and self._note(opcode, self._body(at, end))
        elif opcode == Opcode.MESSAGE_INDEX:
            whole = read_message_index(self._fd, at, self._size) is not None
        else:
            skipped = (
                opcode in (Opcode.HEADER, Opcode.ATTACHMENT) or opcode >= _FIRST_PRIVATE_OPCODE
            )
            # It could be a chunk whose opcode is damaged, or noise that points anywhere.
            whole = skipped and self._chunk_at(at) is None and self._may_begin_record(end)
        return end if whole else None

    def _body(self, at: int, end: int) -> bytes:
        return self._read(at + RECORD.size, end - at - RECORD.size)

    def _note(self, opcode: int, body: bytes) -> bool:
        try:
            self._index.note(opcode, body)
        except MALFORMED:
            _log.debug("a record with opcode %d is damaged", opcode, exc_info=True)
            return False
        return True

    def _may_begin_record(self, at: int) -> bool:
        """Whether the bytes at `at` look like a record's head, or the file ends there."""
        opcode, end = self._head(at)
        known = 0 < opcode <= Opcode.DATA_END and (end - at < 2**40 or opcode == Opcode.CHUNK)
        private = opcode >= _FIRST_PRIVATE_OPCODE and end <= self._size
        return known or private or at <= self._size < at + RECORD.size

    def _next_record(self, at: int) -> int | None:
        """The first place from `at` on where a record surely begins."""
        for begin in range(at, self._size, _SEARCH_BYTES):
            block = self._read(begin, _SEARCH_BYTES + RECORD.size)
            for match in _RECORD_START.finditer(block):
                if self._is_record(begin + match.start(), block[match.start()]):
                    return begin + match.start()
        return None

    def _is_record(self, at: int, opcode: int) -> bool:
        if opcode == Opcode.CHUNK:
            chunk = self._chunk_at(at)
            return chunk is not None and chunk.full_size > 0
        if opcode == Opcode.MESSAGE:
            return self._begins_messages(at)
        if opcode == Opcode.DATA_END:
            return self._is_data_end(at) and self._may_begin_record(self._head(at)[1])
        return self._is_definition(at)

    def _is_definition(self, at: int) -> bool:
        """Whether the fields of a schema, channel or metadata record add up to its length."""
        opcode, end = self._head(at)
        ids_size, fields = _DEFINITIONS[opcode]
        at += RECORD.size + ids_size
        lengths = []
        for _ in range(fields):
            lengths.append(int.from_bytes(self._read(at, 4), "little"))
            at += 4 + lengths[-1]
        return at == end <= self._size and lengths[0] > 0

    def _begins_messages(self, at: int) -> bool:
        """Whether messages of known channels, logged close together, begin at `at`."""
        times = []
        for _ in range(_MESSAGES_TO_RESUME):
            head = self._read(at, MESSAGE.itemsize)
            if len(head) < MESSAGE.itemsize:
                return False
            opcode, length, channel, _, log_ns, _ = np.frombuffer(head, MESSAGE)[0].item()
            if opcode != Opcode.MESSAGE or channel not in self._index.channels:
                return False
            times.append(log_ns)
            at += RECORD.size + length
        return is_compact(min(times), max(times))

    def _chunk_at(self, at: int) -> Chunk | None:
        """The chunk at `at`, if the lengths in its head agree. The file may end inside it."""
        head = self._read(at, RECORD.size + CHUNK.size + 16)
        try:
            _, length = RECORD.unpack_from(head)
            start_ns, end_ns, full_size, _, name_length = CHUNK.unpack_from(head, RECORD.size)
            name_at = RECORD.size + CHUNK.size
            (size,) = struct.unpack_from("<Q", head, name_at + name_length)
        except struct.error:
            return None
        name = head[name_at : name_at + name_length].decode("ascii", "replace")
        offset = at + name_at + name_length + 8
        if length in _UNKNOWN_LENGTHS and name in ("lz4", "zstd"):
            return Chunk(start_ns, end_ns, offset, self._size, 0, name, {}, 0)
        if at + RECORD.size + length != offset + size or not (name or size == full_size):
            return None
        return Chunk(start_ns, end_ns, offset, size, full_size, name, {}, 0)

    def _take_chunk(self, chunk: Chunk) -> int:
        """Index a chunk by the message indexes that follow it, or failing those by reading it."""
        at = chunk.offset + chunk.size
        counts: Counter[int] = Counter()
        indexes, times = {}, []
        while found := read_message_index(self._fd, at, self._size):
            channel, rows = found
            if len(rows):
                indexes[channel], counts[channel] = at, len(rows)
                times += [int(rows[:, 0].min()), int(rows[:, 0].max())]
            at += MESSAGE_INDEX.size + rows.nbytes
        opcode = self._head(at)[0]
        all_there = opcode not in (0, Opcode.MESSAGE_INDEX) and self._may_begin_record(at)
        agree = bool(times) and (min(times), max(times)) == (chunk.start_ns, chunk.end_ns)
        if all_there and agree and self._index.defines(counts):
            self._add(chunk._replace(indexes=indexes), counts)
            return at
        data = stored_bytes(self._fd, chunk, self._size)
        is_cut = chunk.offset + chunk.size > self._size
        sound = len(data) == chunk.full_size and checksum_holds(self._fd, chunk, data) is not False
        if is_cut or sound:
            self._look_inside(chunk, data)
        else:
            self._hole_at = self._hole_at or chunk.offset
        return at

    def _take_loose(self, at: int, first_end: int) -> int | None:
        """Index a run of messages that are in no chunk."""
        data = self._read(at, max(first_end - at, _LOOSE_BYTES))
        size = last = 0
        while size + RECORD.size <= len(data):
            opcode, length = RECORD.unpack_from(data, size)
            end = size + RECORD.size + length
            if opcode != Opcode.MESSAGE or end > len(data) or end - size < MESSAGE.itemsize:
                break
            last, size = size, end
        if not self._may_begin_record(at + size):
            size = last  # the damage may well begin inside the last message
        if not size:
            return None
        self._look_inside(Chunk(0, 0, at, size, size, "", {}, 0, framed=False), data[:size])
        return at + size

    def _look_inside(self, chunk: Chunk, data: bytes) -> None:
        heads, _, others, size = split_records(data)
        noted = [self._note(opcode, body) for opcode, body in others]
        if len(heads):
            channels, counts = np.unique(heads["channel"], return_counts=True)
            times = heads["log_time"]
            chunk = chunk._replace(start_ns=int(times.min()), end_ns=int(times.max()))
            self._add(chunk, Counter(dict(zip(channels.tolist(), counts.tolist(), strict=True))))
        elif chunk.offset + chunk.size <= self._size and (size < len(data) or not all(noted)):
            self._hole_at = self._hole_at or chunk.offset

    def _add(self, chunk: Chunk, counts: Counter[int]) -> None:
        if self._hole_at:
            self._index.holes.append(self._hole(self._hole_at, chunk))
            self._hole_at = None
        self._index.counts.update(counts)
        self._index.chunks.append(chunk._replace(messages=counts.total()))

    def _hole(self, offset: int, following: Chunk | None) -> Hole:
        """A hole that lies between the last chunk found and the one following."""
        before = self._index.chunks[-1] if self._index.chunks else None
        start_ns = end_ns = None
        if before and 0 <= before.end_ns <= LATEST_NS:
            start_ns = before.end_ns - _DISORDER_NS
        if following and 0 <= following.start_ns <= LATEST_NS:
            end_ns = following.start_ns + _DISORDER_NS
        if start_ns is not None and end_ns is not None and start_ns >= end_ns:
            return Hole(offset, None, None)  # the file is not in time order here
        return Hole(offset, start_ns, end_ns)
