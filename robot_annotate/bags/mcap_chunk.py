"""Reads the records of one MCAP chunk, as far as they are whole."""

from __future__ import annotations

import os
import struct
import zlib
from typing import Any, NamedTuple

import lz4.frame
import numpy as np
import numpy.typing as npt
import zstandard
from mcap.opcode import Opcode

from robot_annotate.bags.mcap_layout import MESSAGE, RECORD
from robot_annotate.core.messages import Payload
from robot_annotate.core.samples import Times

_LENGTH = struct.Struct("<xQ").unpack_from
_MOST_BYTES = 2**31 - 4096
"""One read gives no more."""


class Chunk(NamedTuple):
    """Where some records are."""

    start_ns: int
    end_ns: int
    """Of its last message."""
    offset: int
    size: int
    full_size: int
    compression: str
    indexes: dict[int, int]
    """Where each channel's message index is; empty if the channels are unknown."""
    framed: bool
    """False for a run of messages outside any chunk record."""


def read_chunk(fd: int, chunk: Chunk) -> tuple[bytes, bool]:
    """The chunk's records, and whether they are all there. None are given if its checksum fails."""
    data = os.pread(fd, min(max(chunk.size, 0), _MOST_BYTES), chunk.offset)
    try:
        if chunk.compression == "zstd":
            reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
            data = reader.read(min(chunk.full_size or _MOST_BYTES, _MOST_BYTES))
        elif chunk.compression == "lz4":
            limit = min(chunk.full_size or _MOST_BYTES, 256 * len(data), _MOST_BYTES)
            data = lz4.frame.LZ4FrameDecompressor().decompress(data, limit)
        elif chunk.compression:
            return b"", False
    except (zstandard.ZstdError, RuntimeError):
        return b"", False
    if len(data) != chunk.full_size:
        return data, False
    crc = _checksum(fd, chunk)
    return (b"", False) if crc and zlib.crc32(data) != crc else (data, True)


def is_plain(fd: int, chunk: Chunk, file_size: int) -> bool:
    """Whether a chunk's records are whole on the disk, with nothing to undo or verify."""
    whole = chunk.size == chunk.full_size and chunk.offset + chunk.size <= file_size
    return whole and not chunk.compression and not _checksum(fd, chunk)


def _checksum(fd: int, chunk: Chunk) -> int:
    at = chunk.offset - 16 - len(chunk.compression)
    return int.from_bytes(os.pread(fd, 4, at), "little") if chunk.framed else 0


def split_records(data: Payload) -> tuple[npt.NDArray[Any], Times, list[tuple[int, bytes]]]:
    """The heads of the whole messages in `data`, their offsets, and the other records."""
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
    places = max(len(data) - MESSAGE.itemsize + 1, 0)
    everywhere = np.ndarray(places, f"V{MESSAGE.itemsize}", data, strides=(1,))
    return everywhere[offsets].view(MESSAGE), offsets, others
