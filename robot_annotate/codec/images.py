"""Image messages as arrays and pictures. Only what looks at pixels uses this."""

from __future__ import annotations

import io
import re
import struct
from typing import Any

import numpy as np
import numpy.typing as npt
from PIL import Image

from robot_annotate.codec.cdr import Layout
from robot_annotate.core import topics
from robot_annotate.core.messages import Payload

Pixels = npt.NDArray[Any]
_PLAIN = {"mono8": "8UC1", "mono16": "16UC1", "rgb8": "8UC3", "bgr8": "8UC3"}
_PLAIN |= {"rgba8": "8UC4", "bgra8": "8UC4", "rgb16": "16UC3", "bgr16": "16UC3"}
_YUV = {"yuv422": (1, 0, 2), "uyvy": (1, 0, 2), "yuv422_yuy2": (0, 1, 3), "yuyv": (0, 1, 3)}
"""Where the first Y, the U and the V of two pixels are."""
_DEPTH_HEADER = struct.Struct("<iff")
_DEPTH_RAMP = np.array([(253, 231, 37), (94, 201, 98), (33, 145, 140), (59, 82, 139), (68, 1, 84)])


def pixels(message_type: str, payload: Payload, at_least: int | None = None) -> Pixels:
    """RGB bytes of shape (h, w, 3), or one channel as it was sent, of shape (h, w).

    With `at_least`, the picture may be thinned to about that width, which is faster.
    Raises ValueError if it is damaged, or in an encoding that is not known.
    """
    layout = Layout(message_type, payload)
    offset, _, length = layout.fields["data"]
    data = memoryview(payload)[offset : offset + (length or 0)]
    if message_type == topics.COMPRESSED_IMAGE:
        return _decompressed(layout.strings["format"], data, at_least)
    sizes = np.frombuffer(payload, layout.record, 1)[0]
    height, width, step = (int(sizes[name]) for name in ("height", "width", "step"))
    encoding = layout.strings["encoding"]
    bayer = re.fullmatch(r"bayer_([rgb]{4})(8|16)", encoding)
    plain = f"{bayer[2]}UC1" if bayer else "8UC2" if encoding in _YUV else _PLAIN.get(encoding)
    match = re.fullmatch(r"(8|16|32|64)([USF])C([1-4])", plain or encoding)
    if match is None or not height * width:
        raise ValueError(f"cannot decode {width}x{height} images in the encoding {encoding!r}")
    kind = {"U": "u", "S": "i", "F": "f"}[match[2]] + str(int(match[1]) // 8)
    dtype, channels = np.dtype((">" if sizes["is_bigendian"] else "<") + kind), int(match[3])
    strides = (step, channels * dtype.itemsize, dtype.itemsize)
    try:
        image: Pixels = np.ndarray((height, width, channels), dtype, data, strides=strides)
    except TypeError:
        raise ValueError("the image has fewer bytes than its size needs") from None
    if bayer:
        image = _demosaiced(image[..., 0], bayer[1])
    elif encoding in _YUV:
        image = _from_yuv(image, *_YUV[encoding])
    every = max(width // at_least, 1) if at_least else 1
    image = image[::every, ::every]
    if image.shape[2] < 3:
        return image[..., 0]
    image = image[..., 2::-1] if encoding.startswith(("bgr", "8UC")) else image[..., :3]
    return (image >> 8).astype(np.uint8) if image.dtype.str[1:] == "u2" else image


def metres(depth: Pixels) -> Pixels:
    """A depth image in metres, NaN where nothing was measured. Integers are millimetres."""
    scaled = depth / np.float32(1000) if depth.dtype.kind != "f" else depth.astype(np.float32)
    return np.where((scaled > 0) & np.isfinite(scaled), scaled, np.nan)


def rgb(image: Pixels) -> Pixels:
    """Any image as RGB bytes; depth runs from yellow, near, to violet, at four metres."""
    if image.ndim == 3:
        return image.astype(np.uint8, copy=False)
    if image.dtype == np.uint8:
        return np.repeat(image[..., None], 3, axis=2)
    ramp = np.linspace(0, len(_DEPTH_RAMP) - 1, 255)
    table = np.zeros((256, 3), np.uint8)
    table[1:] = np.transpose([np.interp(ramp, range(len(c)), c) for c in _DEPTH_RAMP.T])
    levels = np.nan_to_num(1 + 254 * np.sqrt(np.minimum(metres(image) / 4, 1)))
    return np.asarray(table[levels.astype(np.uint8)])


def jpeg(message_type: str, payload: Payload, at_least: int | None = None) -> bytes:
    """A picture for a browser. One that already is a JPEG is passed on as it is."""
    if message_type == topics.COMPRESSED_IMAGE:
        offset, _, length = Layout(message_type, payload).fields["data"]
        if payload[offset : offset + 2] == b"\xff\xd8":
            return bytes(payload[offset : offset + (length or 0)])
    out = io.BytesIO()
    Image.fromarray(rgb(pixels(message_type, payload, at_least))).save(out, "JPEG", quality=85)
    return out.getvalue()


def image_size(message_type: str, payload: Payload) -> tuple[int, int]:
    """Width and height."""
    height, width = pixels(message_type, payload).shape[:2]
    return width, height


def _decompressed(format: str, data: memoryview, at_least: int | None) -> Pixels:
    depth = "compressedDepth" in format
    try:
        picture: Image.Image = Image.open(io.BytesIO(data[_DEPTH_HEADER.size * depth :]))
        if at_least:
            picture.draft("RGB", (at_least, 1))
        if picture.mode not in ("RGB", "L", "I", "I;16"):
            picture = picture.convert("RGB")
        image = np.asarray(picture)
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise ValueError(f"cannot decode an image in the format {format!r}") from None
    if depth and format.startswith("32F"):  # stored as quantised inverse depth
        _, scale, shift = _DEPTH_HEADER.unpack_from(data)
        image = np.where(image > 0, scale / np.maximum(image - shift, 1e-9), 0).astype(np.float32)
    return image


def _demosaiced(mosaic: Pixels, pattern: str) -> Pixels:
    height, width = mosaic.shape
    cells = mosaic[: height // 2 * 2, : width // 2 * 2]
    planes = [cells[at // 2 :: 2, at % 2 :: 2] for at in map(pattern.index, "rgb")]
    return np.asarray(np.stack(planes, axis=2).repeat(2, axis=0).repeat(2, axis=1))


def _from_yuv(image: Pixels, y: int, u: int, v: int) -> Pixels:
    pairs = image.reshape(len(image), -1, 4)
    planes = (image[..., y], pairs[..., u].repeat(2, axis=1), pairs[..., v].repeat(2, axis=1))
    return np.asarray(Image.merge("YCbCr", [Image.fromarray(p) for p in planes]).convert("RGB"))
