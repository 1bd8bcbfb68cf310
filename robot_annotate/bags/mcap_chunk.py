"""Reads the records of one MCAP chunk, and says whether they are all there."""

from __future__ import annotations

import logging
import os
import struct
from typing import Any, NamedTuple

import lz4.frame
import numpy as np
import numpy.typing as npt
import zstandard
from mcap.opcode import Opcode
from zlib_ng.zlib_ng import crc32

from robot_annotate.bags.mcap_layout import MESSAGE, MESSAGE_INDEX, RECORD
from robot_annotate.core.messages import Payload
from robot_annotate.core.samples import Times

_log = logging.getLogger(__name__)
_LENGTH = struct.Struct("<xQ").unpack_from
_MOST_BYTES = 2**31 - 4096
"""The most that one read from the operating system gives."""
_PIECE_BYTES = 16 << 20
"""Decompressing in pieces keeps a damaged size field from claiming gigabytes."""


class Chunk(NamedTuple):
    """Where some records are, and what should be in them."""

    start_ns: int
    end_ns: int
    """The log time of its last message."""
    offset: int
    size: int
    full_size: int
    compression: str
    indexes: dict[int, int]
    """Where each channel's message index is; empty if the channels are unknown."""
    messages: int
    """How many it should hold; 0 if that is unknown."""
    framed: bool = True
    """False for a run of messages outside any chunk record."""


class Records(NamedTuple):
    """The whole records at the start of a chunk."""

    heads: npt.NDArray[Any]
    """Each message's fields, as `MESSAGE`."""
    offsets: Times
    """Where each message begins in the chunk."""
    others: list[tuple[int, bytes]]
    """The opcode and body of each record that is not a message."""
    size: int
    """The bytes that they take up."""


def stored_bytes(fd: int, chunk: Chunk, file_size: int) -> bytes:
    """The chunk's records, decompressed, or as many of them as can be."""
    if chunk.offset >= file_size:
        return b""
    data = os.pread(fd, min(chunk.size, file_size - chunk.offset, _MOST_BYTES), chunk.offset)
    limit = min(chunk.full_size or _MOST_BYTES, _MOST_BYTES)
    try:
        if chunk.compression == "zstd":
            reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
            pieces = []
            while limit and (piece := reader.read(min(limit, _PIECE_BYTES))):
                pieces.append(piece)
                limit -= len(piece)
            return b"".join(pieces)
        if chunk.compression == "lz4":
            decompressor = lz4.frame.LZ4FrameDecompressor()
            return bytes(decompressor.decompress(data, min(limit, 256 * len(data))))
    except (zstandard.ZstdError, RuntimeError):
        _log.debug("the chunk at byte %d does not decompress", chunk.offset, exc_info=True)
        return b""
    return b"" if chunk.compression else data


def checksum_holds(fd: int, chunk: Chunk, data: Payload) -> bool | None:
    """Whether the records match their checksum; None if the writer gave them none."""
    if not chunk.framed:
        return None
    # The field comes before the compression's name, its length, and the size of the records.
    field = os.pread(fd, 4, chunk.offset - 8 - len(chunk.compression) - 4 - 4)
    expected = int.from_bytes(field, "little")
    return crc32(data) == expected if expected else None


def read_message_index(fd: int, at: int, file_size: int) -> tuple[int, Times] | None:
    """A message index's channel and its (log time, offset) rows; None if there is none at `at`."""
    if at + MESSAGE_INDEX.size > file_size:
        return None
    opcode, length, channel, size = MESSAGE_INDEX.unpack(os.pread(fd, MESSAGE_INDEX.size, at))
    consistent = opcode == Opcode.MESSAGE_INDEX and length == size + 6 and size % 16 == 0
    if not consistent or at + MESSAGE_INDEX.size + size > file_size:
        return None
    return channel, np.frombuffer(os.pread(fd, size, at + MESSAGE_INDEX.size), "<i8").reshape(-1, 2)


def split_records(data: Payload) -> Records:
    """The records in `data`, up to the first that is cut short or has been zeroed."""
    starts, at, last = [], 0, len(data) - RECORD.size
    while at <= last and data[at]:
        starts.append(at)
        at += _LENGTH(data, at)[0] + 9
    if at > len(data):
        at = starts.pop()
    edges = np.array([*starts, at], np.int64)
    offsets = edges[:-1]
    opcodes = np.frombuffer(data, np.uint8)[offsets]
    is_message = (opcodes == Opcode.MESSAGE) & (np.diff(edges) >= MESSAGE.itemsize)
    others = [
        (data[edges[row]], bytes(data[edges[row] + RECORD.size : edges[row + 1]]))
        for row in np.flatnonzero(~is_message).tolist()
    ]
    offsets = offsets[is_message]
    # This view has a message head at every byte, so one indexing operation copies the real ones.
    places = max(len(data) - MESSAGE.itemsize + 1, 0)
    head_at = np.ndarray(places, f"V{MESSAGE.itemsize}", data, strides=(1,))
    return Records(head_at[offsets].view(MESSAGE), offsets, others, at)
