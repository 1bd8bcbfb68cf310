"""What an MCAP file holds and where: from its summary, or by a scan if it has none."""

from __future__ import annotations

import io
import os
import struct
import zlib
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode

from robot_annotate.bags.mcap_chunk import Chunk, read_chunk, split_records
from robot_annotate.bags.mcap_layout import CHUNK, MAGIC, MESSAGE_INDEX, RECORD

_FOOTER = struct.Struct("<BQQQI8s")
_CHUNK_INDEX = struct.Struct("<QQQQI")
_LOOSE_BYTES = 4 << 20
"""Messages outside chunks are read in runs of about this size."""
_MALFORMED = (McapError, struct.error, ValueError, OverflowError, MemoryError)


class McapIndex:
    """The definitions, metadata and chunks of one file, up to any damage."""

    def __init__(self, path: Path) -> None:
        self._clear()
        self.damage = ""
        """Why the file could not be read to its end."""
        with path.open("rb", buffering=0) as file:
            self._fd = file.fileno()
            self.size = os.fstat(self._fd).st_size
            try:
                summarised = self._read_summary()
            except _MALFORMED:
                summarised = False
            if not summarised:
                self._clear()
                self._scan()
        self.chunks.sort(key=lambda chunk: chunk.start_ns)

    def _clear(self) -> None:
        self.schemas: dict[int, records.Schema] = {}
        self.channels: dict[int, records.Channel] = {}
        self.metadata: dict[str, dict[str, str]] = {}
        self.counts: Counter[int] = Counter()
        self.chunks: list[Chunk] = []

    def _read(self, offset: int, size: int) -> bytes:
        return os.pread(self._fd, max(min(size, self.size - offset), 0), offset)

    def _read_summary(self) -> bool:
        footer = self._read(max(self.size - _FOOTER.size, 0), _FOOTER.size)
        opcode, _, start, _, crc, magic = _FOOTER.unpack(footer)
        if opcode != Opcode.FOOTER or magic != MAGIC or not start:
            return False
        data = self._read(start, self.size - start - len(MAGIC) - 4)
        if crc and zlib.crc32(data) != crc:
            return False
        at, statistics = 0, None
        while at < len(data):
            opcode, length = RECORD.unpack_from(data, at)
            at += RECORD.size
            if opcode == Opcode.CHUNK_INDEX:
                self.chunks.append(_indexed_chunk(data, at))
            elif opcode == Opcode.STATISTICS:
                statistics = _parsed(records.Statistics, data[at : at + length])
            elif opcode == Opcode.METADATA_INDEX:
                offset, size = struct.unpack_from("<QQ", data, at)
                self._note(Opcode.METADATA, self._read(offset + RECORD.size, size))
            else:
                self._note(opcode, data[at : at + length])
            at += length
        if statistics is None or not self.chunks:
            return False
        self.counts.update(statistics.channel_message_counts)
        return self.counts.total() == statistics.message_count and self._defines(self.counts)

    def _defines(self, channels: Any) -> bool:
        return all(
            number in self.channels and self.channels[number].schema_id in (0, *self.schemas)
            for number in channels
        )

    def _note(self, opcode: int, body: bytes) -> None:
        if opcode == Opcode.SCHEMA:
            schema = _parsed(records.Schema, body)
            self.schemas[schema.id] = schema
        elif opcode == Opcode.CHANNEL:
            channel = _parsed(records.Channel, body)
            self.channels[channel.id] = channel
        elif opcode == Opcode.METADATA:
            metadata = _parsed(records.Metadata, body)
            self.metadata[metadata.name] = metadata.metadata

    def _scan(self) -> None:
        at = len(MAGIC)
        try:
            while True:
                opcode, length = RECORD.unpack(self._read(at, RECORD.size))
                if opcode in (Opcode.DATA_END, Opcode.FOOTER):
                    if self._read(self.size - len(MAGIC), len(MAGIC)) != MAGIC:
                        self.damage = "its index is cut short, but every message is there"
                    return
                if opcode == Opcode.CHUNK:
                    at = self._scan_chunk(at + RECORD.size, length)
                elif not opcode or at + RECORD.size + length > self.size:
                    raise ValueError
                elif opcode == Opcode.MESSAGE:
                    at = self._scan_loose(at, RECORD.size + length)
                else:
                    if opcode in (Opcode.SCHEMA, Opcode.CHANNEL, Opcode.METADATA):
                        self._note(opcode, self._read(at + RECORD.size, length))
                    at += RECORD.size + length
        except _MALFORMED:
            self.damage = f"it is cut short or damaged after byte {min(at, self.size)}"

    def _scan_chunk(self, at: int, length: int) -> int:
        head = self._read(at, CHUNK.size + 64)
        start_ns, end_ns, full_size, _, name_length = CHUNK.unpack_from(head)
        name = head[CHUNK.size : CHUNK.size + name_length].decode()
        offset = at + CHUNK.size + name_length + 8
        # A writer that streams a chunk fills in its length when it ends.
        end = min(at + length, self.size) if at + length > offset else self.size
        chunk = Chunk(start_ns, end_ns, offset, end - offset, full_size, name, {}, framed=True)
        counts: Counter[int] = Counter()
        at = end
        while len(head := self._read(at, MESSAGE_INDEX.size)) == MESSAGE_INDEX.size:
            opcode, length, channel, size = MESSAGE_INDEX.unpack(head)
            if opcode != Opcode.MESSAGE_INDEX or at + RECORD.size + length > self.size:
                break
            if size:
                chunk.indexes[channel], counts[channel] = at, size // 16
            at += RECORD.size + length
        more_follows = len(head) == MESSAGE_INDEX.size and head[0] not in (0, Opcode.MESSAGE_INDEX)
        if more_follows and counts and self._defines(counts):
            self.counts.update(counts)
            self.chunks.append(chunk)
        else:
            self._look_inside(chunk._replace(indexes={}), read_chunk(self._fd, chunk)[0])
        return at

    def _scan_loose(self, at: int, first_size: int) -> int:
        data = self._read(at, max(first_size, _LOOSE_BYTES))
        size = 0
        while size + RECORD.size <= len(data):
            opcode, length = RECORD.unpack_from(data, size)
            inline = opcode in (Opcode.MESSAGE, Opcode.SCHEMA, Opcode.CHANNEL)
            if not inline or size + RECORD.size + length > len(data):
                break
            size += RECORD.size + length
        self._look_inside(Chunk(0, 0, at, size, size, "", {}, framed=False), data[:size])
        return at + size

    def _look_inside(self, chunk: Chunk, data: bytes) -> None:
        heads, _, others = split_records(data)
        for opcode, body in others:
            self._note(opcode, body)
        if len(heads):
            channels, counts = np.unique(heads["channel"], return_counts=True)
            self.counts.update(dict(zip(channels.tolist(), counts.tolist(), strict=True)))
            times = heads["log_time"]
            self.chunks.append(chunk._replace(start_ns=int(times.min()), end_ns=int(times.max())))


def _parsed(kind: Any, body: bytes) -> Any:
    return kind.read(ReadDataStream(io.BytesIO(body)))


def _indexed_chunk(data: bytes, at: int) -> Chunk:
    start_ns, end_ns, offset, length, map_size = _CHUNK_INDEX.unpack_from(data, at)
    at += _CHUNK_INDEX.size
    indexes = dict(struct.iter_unpack("<HQ", data[at : at + map_size]))
    at += map_size + 12
    (name_length,) = struct.unpack_from("<I", data, at - 4)
    size, full_size = struct.unpack_from("<QQ", data, at + name_length)
    name = data[at : at + name_length].decode()
    return Chunk(start_ns, end_ns, offset + length - size, size, full_size, name, indexes, True)
