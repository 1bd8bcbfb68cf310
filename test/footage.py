"""Camera messages for tests: video from real encoders, and images in any encoding."""

import os
import struct
from fractions import Fraction
from functools import cache

import av
import numpy as np

from constructed_streams import START as START_NS
from robot_annotate.core import topics
from robot_annotate.core.messages import Batch, Topic

PERIOD_NS = 100_000_000
ENCODERS = {"h264": "libx264", "h265": "libx265", "av1": "libsvtav1"}


def picture(number, width=64, height=64):
    """Moving noise, so that each picture depends on the last, over a grey that tells its number."""
    noise = np.random.default_rng(0).integers(0, 255, (height // 4, width // 4, 3), np.uint8)
    image = np.roll(noise.repeat(4, axis=0).repeat(4, axis=1), 2 * number, axis=1)
    image[height // 2 :] = 20 + 5 * (number % 45)
    return image


def number_of(image):
    return round((image[-8:].mean() - 20) / 5)


@cache
def encoded(codec, count=40, gop=10, b_frames=0, open_gop=False, sets_once=False, width=64):
    """(picture number, bytes) of each packet, in the order in which the encoder sends them."""
    encoder = av.CodecContext.create(ENCODERS[codec], "w")
    encoder.width, encoder.height, encoder.pix_fmt = width, 64, "yuv420p"
    encoder.time_base, encoder.framerate = Fraction(1, 10), 10
    encoder.thread_count = 1
    shared = f"keyint={gop}:min-keyint={gop}:scenecut=0:bframes={b_frames}:b-adapt=0"
    shared += f":open-gop={int(open_gop)}:qp=12"
    encoder.options = {
        "h264": {"x264-params": shared},
        "h265": {"x265-params": f"{shared}:log-level=none:pools=none:repeat-headers=1"},
        "av1": {
            "svtav1-params": f"keyint={gop}:lp=1:pred-struct={2 if b_frames else 1}",
            "preset": "11",
            "crf": "10",
        },
    }[codec]
    if sets_once:
        encoder.flags |= av.codec.context.Flags.global_header
        encoder.options = {
            key: value.replace("repeat-headers=1", "repeat-headers=0")
            for key, value in encoder.options.items()
        }
    encoder.open()
    # Run as root, SVT-AV1 gives its caller real-time priority, which starves every other process.
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    packets = []
    for number in range(count):
        frame = av.VideoFrame.from_ndarray(picture(number, width), "rgb24").reformat(
            format="yuv420p"
        )
        frame.pts = number
        packets += encoder.encode(frame)
    packets += encoder.encode(None)
    sent = [(packet.pts, bytes(packet)) for packet in packets]
    if sets_once:
        sent[0] = sent[0][0], bytes(encoder.extradata) + sent[0][1]
    return sent


def cdr(*fields):
    """A message from (struct code, number) pairs, strings and byte sequences."""
    out = b""
    for field in fields:
        if isinstance(field, tuple):
            out += bytes(-len(out) % struct.calcsize(field[0])) + struct.pack(
                "<" + field[0], field[1]
            )
        else:
            data = field.encode() + b"\0" if isinstance(field, str) else bytes(field)
            out += bytes(-len(out) % 4) + struct.pack("<I", len(data)) + data
    return b"\0\1\0\0" + out


def header(stamp_ns, frame_id="camera"):
    return ("i", stamp_ns // 10**9), ("I", stamp_ns % 10**9), frame_id


def raw_image(encoding, width, height, step, data, big_endian=False, stamp_ns=START_NS):
    sizes = ("I", height), ("I", width)
    return cdr(*header(stamp_ns), *sizes, encoding, ("B", big_endian), ("I", step), data)


def compressed(format, data, stamp_ns=START_NS, message_type=topics.COMPRESSED_IMAGE, pts=0):
    if message_type == topics.COMPRESSED_VIDEO:
        return cdr(*header(stamp_ns), data, format)
    if message_type == topics.FFMPEG_PACKET:
        sizes, flags = (("i", 64), ("i", 64)), (("B", 0), ("B", 0))
        return cdr(*header(stamp_ns), *sizes, format, ("Q", pts), *flags, data)
    return cdr(*header(stamp_ns), format, data)


def video(codec, message_type=topics.COMPRESSED_VIDEO, name="/cam/video", **encoding):
    """A video topic at 10 Hz. Each message has the stamp of its own picture."""
    packets = encoded(codec, **encoding)
    format = ENCODERS[codec] if message_type == topics.FFMPEG_PACKET else codec
    payloads = [
        compressed(format, data, START_NS + number * PERIOD_NS, message_type, number)
        for number, data in packets
    ]
    received = START_NS + PERIOD_NS * np.arange(len(packets)) + 20_000_000
    return Batch(Topic(name, message_type), received, payloads)
