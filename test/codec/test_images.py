"""Every sensor_msgs encoding and image_transport format, held to OpenCV as cv_bridge calls it."""

import gzip
import struct

import cv2
import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import footage
from robot_annotate.codec import images
from robot_annotate.codec.camera_header import read_camera_header
from robot_annotate.core import topics

HEIGHT, WIDTH = 16, 48
BARS = np.repeat(np.repeat([np.eye(3) * 200 + 20], HEIGHT, axis=0), 16, axis=1).astype(np.uint8)
WIDE = BARS.astype(np.uint16) * 257
GREY = BARS[..., 0]
DEPTH = np.random.default_rng(0).integers(0, 3, (HEIGHT, WIDTH)).astype(np.uint16) * 1234
RED, GREEN, BLUE = BARS.transpose(2, 0, 1) / 255
LUMA = 0.299 * RED + 0.587 * GREEN + 0.114 * BLUE
# BT.601, in limited range.
Y, U, V = (
    plane.round().astype(np.uint8)
    for plane in (
        16 + 219 * LUMA,
        128 + 224 * (BLUE - LUMA) / 1.772,
        128 + 224 * (RED - LUMA) / 1.402,
    )
)


def mosaic(pattern, picture=BARS):
    out = np.empty_like(picture[..., 0])
    for at, colour in enumerate(pattern):
        cells = np.s_[at // 2 :: 2, at % 2 :: 2]
        out[cells] = picture[..., "rgb".index(colour)][cells]
    return out


def interleaved(*planes):
    return np.dstack(planes).reshape(len(planes[0]), -1)


def with_alpha(picture):
    return np.dstack((picture, np.full_like(picture[..., 0], 9)))


YUYV = interleaved(Y[:, ::2], U[:, ::2], Y[:, 1::2], V[:, ::2])
UYVY = interleaved(U[:, ::2], Y[:, ::2], V[:, ::2], Y[:, 1::2])
COLOUR = {
    "rgb8": BARS,
    "bgr8": BARS[..., ::-1],
    "rgba8": with_alpha(BARS),
    "bgra8": with_alpha(BARS[..., ::-1]),
    "rgb16": WIDE,
    "bgr16": WIDE[..., ::-1],
    "rgba16": with_alpha(WIDE),
    "bgra16": with_alpha(WIDE[..., ::-1]),
    "8UC3": BARS[..., ::-1],
    "16UC4": with_alpha(WIDE[..., ::-1]),
    "32FC3": (BARS[..., ::-1] / 255).astype(np.float32),
    "64FC3": BARS[..., ::-1].astype(float),
    "yuv422": UYVY,
    "uyvy": UYVY,
    "yuv422_yuy2": YUYV,
    "yuyv": YUYV,
    "nv12": np.vstack((Y, interleaved(U[::2, ::2], V[::2, ::2]))),
    "nv21": np.vstack((Y, interleaved(V[::2, ::2], U[::2, ::2]))),
    "nv24": np.vstack((Y, interleaved(U, V).reshape(-1, WIDTH))),
    **{f"bayer_{p}8": mosaic(p) for p in ("rggb", "bggr", "gbrg", "grbg")},
    **{f"bayer_{p}16": mosaic(p, WIDE) for p in ("rggb", "bggr", "gbrg", "grbg")},
}


def raw(encoding, array, step=None, big_endian=False):
    data = array.astype(array.dtype.newbyteorder(">" if big_endian else "<")).tobytes()
    step = len(data) // len(array) if step is None else step
    payload = footage.raw_image(encoding, WIDTH, HEIGHT, step, data, big_endian)
    return read_camera_header(topics.IMAGE, payload)


def compressed(format, data):
    return read_camera_header(topics.COMPRESSED_IMAGE, footage.compressed(format, data))


def file_of(suffix, array):
    return cv2.imencode(suffix, np.ascontiguousarray(array))[1].tobytes()


def shown(header):
    return images.rgb(images.decode_image(header), header.kind)


def assert_bars(picture, within=2):
    assert picture.shape == BARS.shape and picture.dtype == np.uint8
    assert np.abs(picture[4:-4, 8::16].astype(int) - BARS[4:-4, 8::16]).max() <= within


@pytest.mark.parametrize("encoding", COLOUR)
def test_raw_colour(encoding):
    array = COLOUR[encoding]
    whole_step = array.nbytes // HEIGHT
    for header in (
        raw(encoding, array),
        raw(encoding, array, big_endian=True),
        *(raw(encoding, array, step) for step in (0, WIDTH, whole_step)),
    ):
        assert_bars(shown(header))
        assert images.checked_size(header) == (WIDTH, HEIGHT) and header.kind == "colour"


@pytest.mark.parametrize("encoding", ["rgb8", "yuyv", "nv12", "bayer_rggb16"])
def test_padded_rows(encoding):
    rows = COLOUR[encoding].reshape(len(COLOUR[encoding]), -1)
    assert_bars(shown(raw(encoding, np.pad(rows, ((0, 0), (0, 8))))))


def test_mono16_is_grey_and_16uc1_is_depth():
    assert np.array_equal(shown(raw("mono16", WIDE[..., 0])), np.dstack([GREY] * 3))
    assert np.array_equal(shown(raw("mono8", GREY)), np.dstack([GREY] * 3))
    depth = raw("16UC1", DEPTH)
    assert np.array_equal(images.decode_image(depth), DEPTH)
    assert np.array_equal(shown(depth).any(axis=2), DEPTH > 0)


@pytest.mark.parametrize(
    ("format", "suffix", "array"),
    [
        ("jpeg", ".jpg", BARS[..., ::-1]),
        ("png", ".png", with_alpha(BARS[..., ::-1])),
        ("webp", ".webp", BARS[..., ::-1]),
        ("rgb8; jpeg compressed bgr8", ".jpg", BARS[..., ::-1]),
        ("rgb8; jpeg compressed rgb8", ".jpg", BARS),
        ("yuv422_yuy2; jpeg compressed bgr8", ".jpg", BARS[..., ::-1]),
        ("rgb16; png compressed bgr16", ".png", WIDE[..., ::-1]),
        ("rgb8; tiff compressed ", ".tiff", BARS),
        ("bayer_grbg8; png compressed ", ".png", mosaic("grbg")),
        ("bayer_rggb16; png compressed ", ".png", mosaic("rggb", WIDE)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_compressed_colour(format, suffix, array):
    header = compressed(format, file_of(suffix, array))
    assert_bars(shown(header), within=5)
    assert_bars(shown(compressed("jpeg", images.jpeg(header))), within=8)
    assert images.checked_size(header) == (WIDTH, HEIGHT)


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_the_zstd_transport(compress):
    def message(encoding, array):
        fields = struct.pack("<IIBII", HEIGHT, WIDTH, 0, array[0].nbytes, len(encoding))
        return compressed("zstd", fields + encoding.encode() + compress(array.tobytes()))

    assert_bars(shown(message("bgr8", BARS[..., ::-1])))
    depth = message("16UC1", DEPTH)
    assert depth.kind == "depth" and np.array_equal(images.decode_image(depth), DEPTH)


def rvl(depths):
    """The paper's encoder, a pixel at a time."""
    numbers, previous, left = [], 0, depths.ravel().tolist()
    while left:
        zeros = next((n for n, depth in enumerate(left) if depth), len(left))
        left = left[zeros:]
        others = next((n for n, depth in enumerate(left) if not depth), len(left))
        numbers += zeros, others
        for depth in left[:others]:
            step, previous = depth - previous, depth
            numbers.append(2 * step if step >= 0 else -2 * step - 1)
        left = left[others:]
    digits = ""
    for number in numbers:
        *lower, highest = reversed(f"{number:o}")
        digits += "".join(f"{int(digit) + 8:x}" for digit in lower) + highest
    words = [int(digits[at : at + 8].ljust(8, "0"), 16) for at in range(0, len(digits), 8)]
    return struct.pack(f"<II{len(words)}I", *depths.shape[::-1], *words)


@given(arrays(np.uint16, st.tuples(st.integers(1, 9), st.integers(1, 9))))
def test_rvl_is_lossless(depths):
    header = compressed("16UC1; compressedDepth rvl", bytes(12) + rvl(depths))
    assert np.array_equal(images.decode_image(header), depths)


@pytest.mark.parametrize(
    "format", ["compressedDepth", "compressedDepth png", "compressedDepth rvl"]
)
def test_float_depth_is_stored_inverted(format):
    data = rvl(DEPTH) if "rvl" in format else file_of(".png", DEPTH)
    header = compressed(f"32FC1; {format}", struct.pack("<iff", 0, 10100, -1009) + data)
    expected = np.where(DEPTH > 0, 10100 / (DEPTH + 1009.0), np.nan)
    assert np.allclose(images.metres(images.decode_image(header)), expected, equal_nan=True)


@pytest.mark.parametrize(
    ("format", "data"),
    [
        ("jpeg", file_of(".jpg", footage.picture(0))),
        ("png", file_of(".png", BARS)),
        ("16UC1; compressedDepth png", bytes(12) + file_of(".png", DEPTH)),
        ("16UC1; compressedDepth rvl", bytes(12) + rvl(DEPTH)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_torn_file_is_refused(format, data):
    for length in (0, 3, 20, len(data) // 2, len(data) - 4):
        for read in (images.checked_size, images.decode_image, images.jpeg):
            with pytest.raises(ValueError, match=r"cut short|damaged"):
                read(compressed(format, data[:length]))


def test_a_short_frame_and_an_unknown_encoding_are_refused():
    with pytest.raises(ValueError, match="1152 bytes, where its size needs 2304"):
        images.checked_size(raw("rgb8", BARS[:8]))
    with pytest.raises(ValueError, match="'rgb9' is not one of sensor_msgs"):
        images.decode_image(raw("rgb9", BARS))


def test_a_jpeg_that_is_padded_is_whole():
    assert_bars(shown(compressed("jpeg", file_of(".jpg", BARS[..., ::-1]) + bytes(999))), within=5)
