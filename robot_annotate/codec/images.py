"""Decodes whole images, as cv_bridge and image_transport do. Video is in `video.py`.

Every function raises ValueError, saying why, for an image that is damaged or of an unknown kind.
"""

from __future__ import annotations

import re
import struct
import zlib
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import zstandard

from robot_annotate.codec import image_files
from robot_annotate.codec.camera_header import CameraHeader, Kind, Raster, read_camera_header
from robot_annotate.codec.rvl import decode_rvl
from robot_annotate.core.messages import Payload

# OpenCV takes a tenth of a second and 30 MB to import, so each function that needs it imports it.

Pixels = npt.NDArray[Any]
Size = tuple[int, int]
"""Width and height."""

MOST_PIXELS = 1 << 27
_NAMED = re.compile(r"(mono|rgba?|bgra?|bayer_(?:rggb|bggr|gbrg|grbg))(8|16)")
_GENERIC = re.compile(r"(8U|8S|16U|16S|32S|32F|64F)(?:C([1-4]))?")
_PACKED_YUV = {"yuv422": "UYVY", "uyvy": "UYVY", "yuv422_yuy2": "YUY2", "yuyv": "YUY2"}
_PLANAR_HALF_HEIGHTS = {"nv12": 3, "nv21": 3, "nv24": 6}
"""The size of the luma and chroma planes together, in halves of the luma plane."""
_OPENCV_BAYER = {"rggb": "BG", "bggr": "RG", "gbrg": "GR", "grbg": "GB"}
"""OpenCV names a pattern by its second row, from its second column."""
_DEPTH_HEADER = struct.Struct("<iff")
_RVL_SIZE = struct.Struct("<II")
_DEPTH_RANGE_M = 4.0
_LARGEST_UNIT_FLOAT = 16
"""Float colours run from 0 to 1 or to 255. Highlights may exceed 1, but not by this much."""


class _Layout(NamedTuple):
    """The array that an encoding's bytes form."""

    dtype: np.dtype[Any]
    rows: int
    columns: int
    channels: int

    @property
    def row_bytes(self) -> int:
        return self.columns * self.channels * self.dtype.itemsize


def pixels(message_type: str, payload: Payload, at_least: int | None = None) -> Pixels:
    """`decode_image` of a message."""
    return decode_image(read_camera_header(message_type, payload), at_least)


def decode_image(header: CameraHeader, at_least: int | None = None) -> Pixels:
    """RGB bytes of shape (h, w, 3), or one channel as it was sent, of shape (h, w).

    With `at_least`, the picture may be thinned to about that width, which is faster.
    """
    if header.codec:
        raise ValueError("a packet of video cannot be decoded without the packets before it")
    if header.raster:
        image = _from_raster(header, header.raster)
    elif "compressedDepth" in header.format:
        image = _from_compressed_depth(header)
    else:
        image = _from_file(header, at_least)
    every = max(image.shape[1] // at_least, 1) if at_least else 1
    return image[::every, ::every]


def checked_size(header: CameraHeader) -> Size:
    """An image's size. Raw, JPEG and PNG images are found to be whole without being decoded."""
    if header.raster and not header.format:
        _stride(_layout(header.encoding, header.raster), header.raster, len(header.data))
        return header.raster.width, header.raster.height
    if not header.raster and (size := image_files.checked_size(_file_in(header))):
        return size
    height, width = decode_image(header).shape[:2]
    return width, height


def metres(depth: Pixels) -> Pixels:
    """A depth image in metres, NaN where nothing was measured. Integers are millimetres."""
    scaled = depth / np.float32(1000) if depth.dtype.kind != "f" else depth.astype(np.float32)
    return np.where((scaled > 0) & np.isfinite(scaled), scaled, np.nan)


def rgb(image: Pixels, kind: Kind = "colour") -> Pixels:
    """A decoded image as RGB bytes. Depth runs from yellow, near, to violet, at four metres."""
    if image.ndim == 3:
        return image
    import cv2

    if kind == "colour":
        return cv2.cvtColor(np.ascontiguousarray(_to_bytes(image)), cv2.COLOR_GRAY2RGB)
    if kind == "depth":
        levels = 255 * (1 - np.sqrt(np.minimum(metres(image) / _DEPTH_RANGE_M, 1)))
    else:
        levels = np.where(image > 0, image.astype(np.int64) * 47 % 256, np.nan)
    coloured = cv2.applyColorMap(np.nan_to_num(levels).astype(np.uint8), cv2.COLORMAP_VIRIDIS)
    coloured[np.isnan(levels)] = 0
    return cv2.cvtColor(coloured, cv2.COLOR_BGR2RGB)


def encode_jpeg(picture: Pixels) -> bytes:
    """RGB bytes as a JPEG file."""
    import cv2

    bgr = cv2.cvtColor(np.ascontiguousarray(picture), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def jpeg(header: CameraHeader, at_least: int | None = None) -> bytes:
    """A picture for a browser. A JPEG that already shows the right colours is passed on."""
    if not header.raster and image_files.is_jpeg(header.data) and _is_ordinary_file(header):
        image_files.checked_size(header.data)
        return bytes(header.data)
    return encode_jpeg(rgb(decode_image(header, at_least), header.kind))


def _layout(encoding: str, raster: Raster) -> _Layout:
    width, height = raster.width, raster.height
    _require_sane_size(width, height)
    order = ">" if raster.big_endian else "<"
    if named := _NAMED.fullmatch(encoding):
        channels = len(named[1]) if named[1].startswith(("rgb", "bgr")) else 1
        return _Layout(np.dtype(f"{order}u{int(named[2]) // 8}"), height, width, channels)
    if generic := _GENERIC.fullmatch(encoding):
        code = {"U": "u", "S": "i", "F": "f"}[generic[1][-1]] + str(int(generic[1][:-1]) // 8)
        return _Layout(np.dtype(order + code), height, width, int(generic[2] or 1))
    if encoding not in _PACKED_YUV and encoding not in _PLANAR_HALF_HEIGHTS:
        raise ValueError(f"the encoding {encoding!r} is not one of sensor_msgs")
    if encoding != "nv24" and (width % 2 or (height % 2 and encoding not in _PACKED_YUV)):
        raise ValueError(f"a {encoding} image cannot have the odd size {width}x{height}")
    if encoding in _PACKED_YUV:
        return _Layout(np.dtype(np.uint8), height, width, 2)
    return _Layout(np.dtype(np.uint8), height * _PLANAR_HALF_HEIGHTS[encoding] // 2, width, 1)


def _require_sane_size(width: int, height: int) -> None:
    if not 0 < width * height <= MOST_PIXELS:
        raise ValueError(f"the image has the impossible size {width}x{height}")


def _stride(layout: _Layout, raster: Raster, length: int) -> int:
    """The bytes from one row to the next.

    Some drivers leave `step` at 0, give it in pixels, or count all of a planar image's planes in
    it. The length of the data then tells.
    """
    if raster.step >= layout.row_bytes and raster.step * layout.rows <= length:
        return raster.step
    stride, left_over = divmod(length, layout.rows)
    may_be_padded = raster.step == 0 or raster.step * raster.height == length
    if not left_over and (
        stride == layout.row_bytes or (may_be_padded and stride > layout.row_bytes)
    ):
        return stride
    needed = max(raster.step, layout.row_bytes) * layout.rows
    raise ValueError(f"the image has {length} bytes, where its size needs {needed}")


def _from_raster(header: CameraHeader, raster: Raster) -> Pixels:
    layout, data = _layout(header.encoding, raster), header.data
    if header.format:
        # Rows may be padded, but a step far beyond that must not be trusted with memory.
        data = _inflated(data, (2 * layout.row_bytes + 256) * layout.rows)
    stride, itemsize = _stride(layout, raster, len(data)), layout.dtype.itemsize
    if header.encoding == "nv24":
        return _from_nv24(np.frombuffer(data, np.uint8), raster, stride)
    shape = layout.rows, layout.columns, layout.channels
    strides = stride, layout.channels * itemsize, itemsize
    image: Pixels = np.ndarray(shape, layout.dtype, data, strides=strides)
    return _converted(image.astype(layout.dtype.newbyteorder("="), copy=False), header.encoding)


def _inflated(data: memoryview, most_bytes: int) -> memoryview:
    """Despite its name, the zstd transport has long written gzip. Both are read."""
    try:
        if bytes(data[:4]) == zstandard.FRAME_HEADER:
            return memoryview(zstandard.ZstdDecompressor().stream_reader(data).read(most_bytes))
        return memoryview(zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, most_bytes))
    except (zlib.error, zstandard.ZstdError) as error:
        raise ValueError(f"the image will not decompress: {error}") from error


def _converted(image: Pixels, encoding: str) -> Pixels:
    """From an array of shape (rows, columns, channels). Unnamed channels are in OpenCV's order."""
    import cv2

    if encoding in _PACKED_YUV:
        conversion = f"YUV2RGB_{_PACKED_YUV[encoding]}"
    elif encoding in _PLANAR_HALF_HEIGHTS:
        conversion = f"YUV2RGB_{encoding.upper()}"
    elif encoding.startswith("bayer_"):
        conversion = f"Bayer{_OPENCV_BAYER[encoding[6:10]]}2RGB"
    elif image.shape[2] < 3:
        return image[..., 0]
    elif encoding.startswith("rgb"):
        return _to_bytes(image[..., :3])
    else:
        image, conversion = _to_bytes(image), "BGR2RGB"
    try:
        code = getattr(cv2, f"COLOR_{conversion}")
        return _to_bytes(cv2.cvtColor(np.ascontiguousarray(image), code))
    except cv2.error as error:
        raise ValueError(f"the pixels are not those of a {encoding} image") from error


def _from_nv24(data: Pixels, raster: Raster, stride: int) -> Pixels:
    """OpenCV has no NV24, so each pixel is written as a pair of YUY2 pixels."""
    width, height = raster.width, raster.height
    luma = data[: stride * height].reshape(height, stride)[:, :width]
    chroma = data[stride * height : 3 * stride * height].reshape(height, -1)[:, : 2 * width]
    return _converted(np.dstack((luma.repeat(2, axis=1), chroma)), "yuyv")[:, ::2]


def _to_bytes(image: Pixels) -> Pixels:
    if image.dtype == np.uint8:
        return image
    if image.dtype.kind == "f":
        image = np.nan_to_num(image, posinf=0, neginf=0)
        scale = 255.0 if image.max() <= _LARGEST_UNIT_FLOAT else 1.0
    else:
        scale = 255 / np.iinfo(image.dtype).max
    return np.asarray((image * np.float32(scale)).round().clip(0, 255), np.uint8)


def _file_in(header: CameraHeader) -> memoryview:
    """A compressedDepth message has its quantisation in front of its PNG."""
    has_prefix = "compressedDepth" in header.format and not image_files.is_png(header.data)
    return header.data[_DEPTH_HEADER.size :] if has_prefix else header.data


def _stored_encoding(header: CameraHeader) -> str:
    """That of the array which was compressed: `bgr8` in `rgb8; jpeg compressed bgr8`."""
    target = header.format.partition(" compressed ")[2].strip()
    stored = target or header.encoding
    return stored if _NAMED.fullmatch(stored) else ""


def _is_ordinary_file(header: CameraHeader) -> bool:
    return header.kind == "colour" and not _stored_encoding(header).startswith(("rgb", "bayer"))


def _from_file(header: CameraHeader, at_least: int | None) -> Pixels:
    image = _read_file(header.data, at_least if _is_ordinary_file(header) else None)
    encoding = _stored_encoding(header)
    if image.ndim == 2 and header.kind == "depth" and image.dtype == np.uint8:
        return image.astype(np.uint16) << 8  # JPEG keeps only the high byte
    if image.ndim == 2:
        return _converted(image[..., None], encoding) if encoding.startswith("bayer") else image
    return _converted(image, "rgb8" if encoding.startswith("rgb") else "bgr8")


def _read_file(data: memoryview, at_least: int | None = None) -> Pixels:
    import cv2

    flags = cv2.IMREAD_UNCHANGED
    # OpenCV would fill the rest of a torn JPEG with grey, and call it good.
    if size := image_files.checked_size(data):
        _require_sane_size(*size)
        if at_least and size[0] >= 4 * at_least and image_files.is_jpeg(data):
            flags = cv2.IMREAD_REDUCED_COLOR_4 | cv2.IMREAD_IGNORE_ORIENTATION
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags) if data else None
    except cv2.error as error:
        raise ValueError("the image is too large or damaged") from error
    if image is None:
        raise ValueError("the image is damaged, or not in a format that OpenCV reads")
    return image


def _from_compressed_depth(header: CameraHeader) -> Pixels:
    data = _file_in(header)
    if len(data) < _RVL_SIZE.size:
        raise ValueError("the image is cut short")
    if "rvl" in header.format:
        width, height = _RVL_SIZE.unpack_from(data)
        _require_sane_size(width, height)
        image = decode_rvl(data[_RVL_SIZE.size :], width * height).reshape(height, width)
    else:
        image = _read_file(data)
    if not header.encoding.startswith("32F"):
        return image
    _, scale, shift = _DEPTH_HEADER.unpack_from(header.data)
    with np.errstate(divide="ignore"):  # floats are stored as quantised inverse depth
        return np.asarray(np.where(image > 0, scale / (image - shift), np.nan), np.float32)
