"""Reads all of a camera's message but its pixels. It needs no message definition and no decoder."""

from __future__ import annotations

import re
import struct
from functools import lru_cache
from typing import Literal, NamedTuple

from robot_annotate.codec.bitstream import Codec, Packet, codec_named, read_packet
from robot_annotate.core import topics
from robot_annotate.core.messages import Payload
from robot_annotate.core.time import SECOND

Kind = Literal["colour", "depth", "labels"]
"""`colour` is any picture, grey ones too. `labels` is one signed integer a pixel: a mask."""

_ENCAPSULATION = 4
_DEPTH_ENCODINGS = re.compile(r"(16U|32F|64F)(C1)?")
_LABEL_ENCODINGS = re.compile(r"(8|16|32)S(C1)?")
_ZSTD_FIELDS = struct.Struct("<IIBII")
_PNG = b"\x89PNG"
_PNG_DEPTH_AND_COLOUR_TYPE = slice(24, 26)


class Raster(NamedTuple):
    """How the pixels of an uncompressed image lie in its bytes."""

    width: int
    height: int
    step: int
    big_endian: bool


class CameraHeader(NamedTuple):
    """One message of any of `topics.CAMERA_TYPES`."""

    stamp_ns: int
    frame_id: str
    encoding: str
    """The `sensor_msgs` encoding of the pixels, such as `rgb8`; empty if the message has none."""
    format: str
    """How it is compressed, in the message's own words; empty for a raw image."""
    data: memoryview
    """The pixels, compressed or not. It is a view of the message."""
    raster: Raster | None = None
    """For a raw image, and for one of the zstd transport."""
    pts: int | None = None
    """An FFMPEGPacket's presentation time, in its encoder's own unit."""

    @property
    def codec(self) -> Codec | None:
        """The video codec; None if the message is a whole image."""
        return _codec(self.format)

    @property
    def kind(self) -> Kind:
        """What the pixels mean, judged by their encoding."""
        if "compressedDepth" in self.format or _DEPTH_ENCODINGS.fullmatch(self.encoding):
            return "depth"
        return "labels" if _LABEL_ENCODINGS.fullmatch(self.encoding) else "colour"

    @property
    def packet(self) -> Packet | None:
        """For video, whether this is a keyframe, and its parameter sets."""
        codec = self.codec
        return read_packet(codec, self.data) if codec else None


def read_camera_header(message_type: str, payload: Payload) -> CameraHeader:
    """Raises ValueError if the payload is not a whole message of the type."""
    try:
        return _read(message_type, _Fields(payload))
    except struct.error:
        raise ValueError(f"the message is not a whole {message_type}") from None


def _read(message_type: str, fields: _Fields) -> CameraHeader:
    stamp_ns = fields.number("i") * SECOND + fields.number("I")
    frame_id = fields.string()
    if message_type == topics.IMAGE:
        height, width, encoding = fields.number("I"), fields.number("I"), fields.string()
        big_endian, step = bool(fields.number("B")), fields.number("I")
        raster = Raster(width, height, step, big_endian)
        return CameraHeader(stamp_ns, frame_id, encoding, "", fields.sequence(), raster)
    if message_type == topics.COMPRESSED_VIDEO:
        data = fields.sequence()
        return CameraHeader(stamp_ns, frame_id, "", fields.string(), data)
    if message_type == topics.FFMPEG_PACKET:
        _width, _height, format = fields.number("i"), fields.number("i"), fields.string()
        pts, _flags, _big_endian = fields.number("Q"), fields.number("B"), fields.number("B")
        return CameraHeader(stamp_ns, frame_id, "", format, fields.sequence(), pts=pts)
    format, data = fields.string(), fields.sequence()
    if format == "zstd":  # that transport puts the fields of an Image in front of the pixels
        height, width, order, step, length = _ZSTD_FIELDS.unpack_from(data)
        rest = data[_ZSTD_FIELDS.size :]
        encoding = str(rest[:length], "utf-8", "replace")
        raster = Raster(width, height, step, bool(order))
        return CameraHeader(stamp_ns, frame_id, encoding, format, rest[length:], raster)
    return CameraHeader(stamp_ns, frame_id, _original_encoding(format, data), format, data)


def _original_encoding(format: str, data: memoryview) -> str:
    """image_transport writes it before a semicolon. A bare 16-bit grey PNG is taken for depth."""
    if _codec(format):
        return ""
    if ";" in format:
        return format.partition(";")[0].strip()
    return (
        "16UC1"
        if bytes(data[:4]) == _PNG and tuple(data[_PNG_DEPTH_AND_COLOUR_TYPE]) == (16, 0)
        else ""
    )


_codec = lru_cache(maxsize=64)(codec_named)


class _Fields:
    """Reads a CDR message's fields in turn. Raises struct.error past its end."""

    def __init__(self, payload: Payload) -> None:
        self._view = memoryview(payload)
        self._order = "<" if bytes(payload[1:2]) == b"\x01" else ">"
        self._at = _ENCAPSULATION

    def number(self, code: str) -> int:
        size = struct.calcsize(code)
        self._at += -(self._at - _ENCAPSULATION) % size
        value: int = struct.unpack_from(self._order + code, self._view, self._at)[0]
        self._at += size
        return value

    def sequence(self) -> memoryview:
        length = self.number("I")
        begin, self._at = self._at, self._at + length
        if self._at > len(self._view):
            raise struct.error("a length runs past the end")
        return self._view[begin : self._at]

    def string(self) -> str:
        return str(self.sequence()[:-1], "utf-8", "replace")
