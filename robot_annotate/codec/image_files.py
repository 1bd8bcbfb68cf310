"""Finds the size of a JPEG or PNG file, and whether all of it is there, without decoding it."""

from __future__ import annotations

import struct
import zlib

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_START_OF_FRAME = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_START_OF_SCAN = 0xDA
_END_OF_IMAGE = b"\xff\xd9"


def is_jpeg(data: memoryview) -> bool:
    """Whether it begins as a JPEG file does."""
    return bytes(data[:2]) == b"\xff\xd8"


def is_png(data: memoryview) -> bool:
    """Whether it begins as a PNG file does."""
    return bytes(data[: len(_PNG_SIGNATURE)]) == _PNG_SIGNATURE


def checked_size(data: memoryview) -> tuple[int, int] | None:
    """Width and height; None for any other format. Raises ValueError if the file is torn."""
    try:
        if is_jpeg(data):
            return _jpeg_size(data)
        return _png_size(data) if is_png(data) else None
    except struct.error:
        raise ValueError("the image is cut short") from None


def _jpeg_size(data: memoryview) -> tuple[int, int]:
    at, size = 2, None
    while True:
        lead, marker, length = struct.unpack_from(">BBH", data, at)
        if lead != 0xFF or marker in (0, 0xFF):  # padding between segments
            at += 1
            continue
        if marker == _START_OF_SCAN:
            break
        if marker in _START_OF_FRAME:
            height, width = struct.unpack_from(">HH", data, at + 5)
            size = width, height
        at += 2 + length
    # Cameras often pad a file after its end marker.
    if size is None or bytes(data[at:]).rfind(_END_OF_IMAGE) < 0:
        raise ValueError("the image is cut short")
    return size


def _png_size(data: memoryview) -> tuple[int, int]:
    at, name = len(_PNG_SIGNATURE), b""
    width, height = struct.unpack_from(">II", data, at + 8)
    while name != b"IEND":
        length, name = struct.unpack_from(">I4s", data, at)
        end = at + 8 + length
        if struct.unpack_from(">I", data, end)[0] != zlib.crc32(data[at + 4 : end]):
            raise ValueError("the image fails its checksum")
        at = end + 4
    return width, height
