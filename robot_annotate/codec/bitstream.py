"""Reads what a packet of compressed video says about itself, without decoding it.

H.264 and H.265 are in the Annex B byte stream format, and AV1 is in its low-overhead format. Those
are what `foxglove_msgs` and `ffmpeg_image_transport` specify.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

Codec = Literal["h264", "hevc", "av1"]

_START_CODE = re.compile(b"\x00\x00\x01")
_CODEC_NAMES: dict[Codec, re.Pattern[str]] = {
    "h264": re.compile(r"[hx]\.?264|\bavc"),
    "hevc": re.compile(r"[hx]\.?265|hevc"),
    "av1": re.compile(r"av1"),
}

_H264_SLICES = range(1, 6)
H264_IDR, _H264_SEI, H264_SPS, _H264_PPS = 5, 6, 7, 8
_RECOVERY_POINT = 6
_HEVC_SLICES = range(32)
_HEVC_IDR = (19, 20)
_HEVC_RANDOM_ACCESS = range(16, 22)
_HEVC_PARAMETER_SETS = (32, 33, 34)
AV1_SEQUENCE_HEADER = 1
AV1_FRAME_HEADERS = (3, 6)


class Packet(NamedTuple):
    """What one message of a video stream holds."""

    has_picture: bool
    """False for a packet of parameter sets alone, and for one that is not of this codec."""
    keyframe: bool
    """Whether decoding can begin here, given the parameter sets."""
    open_gop: bool
    """Whether some pictures just after this keyframe still need the packets before it."""
    parameter_sets: dict[int, bytes]
    """By NAL or OBU type, in the form in which a decoder takes them."""


def codec_named(name: str) -> Codec | None:
    """The codec in a message's format or encoding, such as `h265`, `libx264` or `av1_nvenc`."""
    lower = name.lower()
    return next((codec for codec, pattern in _CODEC_NAMES.items() if pattern.search(lower)), None)


def read_packet(codec: Codec, data: memoryview) -> Packet:
    """Describe a packet. Only the bytes up to its first slice are looked at."""
    if codec == "av1":
        return _av1_packet(data)
    parameter_sets: dict[int, bytes] = {}
    recovery_point = False
    for unit in nal_units(codec, data):
        kind = nal_type(codec, unit)
        if codec == "hevc" and kind in _HEVC_SLICES:
            keyframe = kind in _HEVC_RANDOM_ACCESS
            return Packet(True, keyframe, keyframe and kind not in _HEVC_IDR, parameter_sets)
        if codec == "h264" and kind in _H264_SLICES:
            idr = kind == H264_IDR
            return Packet(True, idr or recovery_point, recovery_point and not idr, parameter_sets)
        if kind in (_HEVC_PARAMETER_SETS if codec == "hevc" else (H264_SPS, _H264_PPS)):
            parameter_sets[kind] = parameter_sets.get(kind, b"") + b"\x00\x00\x01" + unit
        elif codec == "h264" and kind == _H264_SEI:
            recovery_point = recovery_point or _RECOVERY_POINT in _sei_types(unit)
    return Packet(False, False, False, parameter_sets)


def nal_type(codec: Codec, unit: memoryview) -> int:
    """The type of an H.264 or H.265 NAL unit."""
    return unit[0] & 0x1F if codec == "h264" else unit[0] >> 1 & 0x3F


def nal_units(codec: Codec, data: memoryview) -> Iterator[memoryview]:
    """A packet's NAL units, up to its first slice, which is given with all that follows it."""
    slices = _H264_SLICES if codec == "h264" else _HEVC_SLICES
    start = _START_CODE.search(data)
    while start and (rest := data[start.end() :]):
        if nal_type(codec, rest) in slices:
            yield rest
            return
        following = _START_CODE.search(data, start.end() + 1)
        yield data[start.end() : following.start()] if following else rest
        start = following


def obus(data: memoryview) -> Iterator[tuple[int, memoryview, memoryview]]:
    """The type, all the bytes, and the payload of each of an AV1 packet's units."""
    begin = 0
    while begin < len(data):
        header = data[begin]
        has_extension, has_size = header >> 2 & 1, header >> 1 & 1
        at = begin + 1 + has_extension
        size = max(len(data) - at, 0)
        if has_size:
            size = 0
            for place, byte in enumerate(data[at : at + 8]):
                size |= (byte & 0x7F) << 7 * place
                at += 1
                if byte < 0x80:
                    break
        yield header >> 3 & 0xF, data[begin : at + size], data[at : at + size]
        begin = at + size


def unescaped(unit: memoryview) -> bytes:
    """A NAL unit without the bytes that were inserted to keep start codes out of it."""
    return bytes(unit).replace(b"\x00\x00\x03", b"\x00\x00")


def _av1_packet(data: memoryview) -> Packet:
    parameter_sets = {}
    for kind, whole, payload in obus(data):
        if kind == AV1_SEQUENCE_HEADER:
            parameter_sets[kind] = bytes(whole)
        elif kind in AV1_FRAME_HEADERS and payload:
            # The first four bits are show_existing_frame 0, frame_type KEY_FRAME and show_frame 1.
            return Packet(True, payload[0] >> 4 == 0b0001, False, parameter_sets)
    return Packet(False, False, False, parameter_sets)


def _sei_types(unit: memoryview) -> Iterator[int]:
    """The payload types in an H.264 SEI unit. Each type and size is a sum of bytes."""
    body, at = unescaped(unit), 1
    while at + 2 < len(body):
        numbers = []
        for _ in ("type", "size"):
            first = at
            while body[at : at + 1] == b"\xff":
                at += 1
            at += 1
            numbers.append(sum(body[first:at]))
        yield numbers[0]
        at += numbers[1]
