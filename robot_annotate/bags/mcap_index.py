"""What an MCAP file holds and where, and how to read that from the file's summary."""

from __future__ import annotations

import io
import logging
import os
import struct
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from zlib_ng.zlib_ng import crc32

from robot_annotate.bags.mcap_chunk import Chunk
from robot_annotate.bags.mcap_layout import MAGIC, MESSAGE_INDEX, RECORD

_log = logging.getLogger(__name__)
_FOOTER = struct.Struct("<BQQQI8s")
_CHUNK_INDEX = struct.Struct("<QQQQI")
MALFORMED = (McapError, struct.error, ValueError, OverflowError)
"""What parsing a damaged record raises."""


class Hole(NamedTuple):
    """Bytes that cannot be read, and the receive times that their messages may have had."""

    offset: int
    start_ns: int | None
    end_ns: int | None


@dataclass(slots=True)
class McapIndex:
    """The definitions, metadata and chunks of one file."""

    size: int
    schemas: dict[int, records.Schema] = field(default_factory=dict)
    channels: dict[int, records.Channel] = field(default_factory=dict)
    metadata: dict[str, dict[str, str]] = field(default_factory=dict)
    counts: Counter[int] = field(default_factory=Counter)
    chunks: list[Chunk] = field(default_factory=list)
    holes: list[Hole] = field(default_factory=list)
    cut: Hole | None = None
    """Where the file ends, if that is before the end of its messages."""
    summary_lost: bool = False
    """Whether the summary is cut off or damaged. A file that was written without one is whole."""
    claimed_messages: int | None = None
    """What the summary counts, if it can be read."""

    def defines(self, channels: Iterable[int]) -> bool:
        """Whether these channels and their schemas are known."""
        return all(
            number in self.channels and self.channels[number].schema_id in (0, *self.schemas)
            for number in channels
        )

    def note(self, opcode: int, body: bytes) -> None:
        """Take in a schema, channel or metadata record. Raises `MALFORMED` if it is damaged."""
        if opcode == Opcode.SCHEMA:
            schema = _parsed(records.Schema, body)
            self.schemas.setdefault(schema.id, schema)
        elif opcode == Opcode.CHANNEL:
            channel = _parsed(records.Channel, body)
            self.channels.setdefault(channel.id, channel)
        elif opcode == Opcode.METADATA:
            metadata = _parsed(records.Metadata, body)
            self.metadata[metadata.name] = metadata.metadata


def read_summary(fd: int) -> tuple[McapIndex, bool]:
    """What the summary says, and whether that is complete. If not, the file must be scanned."""
    size = os.fstat(fd).st_size
    index = McapIndex(size)
    try:
        return index, _read_summary(fd, index)
    except MALFORMED:
        _log.debug("the summary of an MCAP file is damaged", exc_info=True)
        return McapIndex(size, summary_lost=True), False


def _read_summary(fd: int, index: McapIndex) -> bool:
    footer = os.pread(fd, _FOOTER.size, max(index.size - _FOOTER.size, 0))
    opcode, _, start, _, crc, magic = _FOOTER.unpack(footer)
    if opcode != Opcode.FOOTER or magic != MAGIC or start > index.size - _FOOTER.size:
        raise ValueError("there is no footer")
    if not start:
        return False
    if os.pread(fd, 1, start)[0] not in _SUMMARY_OPCODES:  # before reading what may be gigabytes
        raise ValueError("the footer does not point at a summary")
    data = os.pread(fd, index.size - start - len(MAGIC) - 4, start)
    if crc and crc32(data) != crc:
        raise ValueError("its checksum fails")
    at, statistics, metadata_whole = 0, None, True
    while at < len(data):
        opcode, length = RECORD.unpack_from(data, at)
        at += RECORD.size
        if not opcode:
            raise ValueError("part of it is zeroed")
        if opcode == Opcode.CHUNK_INDEX:
            index.chunks.append(_indexed_chunk(data, at, index.size))
        elif opcode == Opcode.STATISTICS:
            statistics = _parsed(records.Statistics, data[at : at + length])
        elif opcode == Opcode.METADATA_INDEX:
            metadata_whole &= _read_metadata(fd, index, data[at : at + length])
        else:
            index.note(opcode, data[at : at + length])
        at += length
    if statistics is None:
        return False
    index.counts.update(statistics.channel_message_counts)
    index.claimed_messages = statistics.message_count
    chunked = sum(chunk.messages for chunk in index.chunks)
    uncounted = not all(chunk.indexes for chunk in index.chunks)
    return (
        metadata_whole
        and 0 < len(index.chunks) == statistics.chunk_count
        and index.counts.total() == statistics.message_count
        and (uncounted or chunked == statistics.message_count)
        and index.defines(index.counts)
    )


_SUMMARY_OPCODES = {
    *(Opcode.SCHEMA, Opcode.CHANNEL, Opcode.STATISTICS, Opcode.SUMMARY_OFFSET, Opcode.FOOTER),
    *(Opcode.CHUNK_INDEX, Opcode.ATTACHMENT_INDEX, Opcode.METADATA_INDEX),
}


def _read_metadata(fd: int, index: McapIndex, entry: bytes) -> bool:
    """Read the record that a metadata index points at; False if it is damaged."""
    place = _parsed(records.MetadataIndex, entry)
    try:
        body = os.pread(fd, min(place.length, index.size), place.offset + RECORD.size)
        index.note(Opcode.METADATA, body)
    except (*MALFORMED, OSError):
        _log.debug("the metadata record %r is damaged", place.name, exc_info=True)
    return place.name in index.metadata


def _parsed(kind: Any, body: bytes) -> Any:
    return kind.read(ReadDataStream(io.BytesIO(body)))


def _indexed_chunk(data: bytes, at: int, file_size: int) -> Chunk:
    """Parse a chunk index. An hour has tens of thousands, for which the library is too slow."""
    start_ns, end_ns, offset, length, map_size = _CHUNK_INDEX.unpack_from(data, at)
    at += _CHUNK_INDEX.size
    indexes = dict(struct.iter_unpack("<HQ", data[at : at + map_size]))
    at += map_size
    indexes_size, name_length = struct.unpack_from("<QI", data, at)
    at += 12
    size, full_size = struct.unpack_from("<QQ", data, at + name_length)
    name = data[at : at + name_length].decode()
    if size + RECORD.size + 40 + name_length > length or offset + length > file_size:
        raise ValueError("a chunk lies outside the file")
    messages = (indexes_size - len(indexes) * MESSAGE_INDEX.size) // 16 if indexes else 0
    return Chunk(start_ns, end_ns, offset + length - size, size, full_size, name, indexes, messages)
