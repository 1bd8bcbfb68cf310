"""Times reading a recorded 720p H.264 camera: python -m bench.pictures [SECONDS]"""

from __future__ import annotations

import random
import resource
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from mcap.writer import CompressionType, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from robot_annotate.bags.mcap_file import McapFile
from robot_annotate.bags.messages import Messages
from robot_annotate.bags.pictures import Pictures
from robot_annotate.codec.lead_in import LeadIn
from robot_annotate.codec.typestore import describe
from robot_annotate.core import topics
from robot_annotate.core.time import SECOND

WIDTH, HEIGHT, RATE = 1280, 720, 30
TOPIC = describe("/camera/video", topics.COMPRESSED_VIDEO)


def one_second() -> list[bytes]:
    """A keyframe and the packets that follow it, of a textured scene that pans."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = WIDTH, HEIGHT, "yuv420p"
    encoder.time_base, encoder.bit_rate = Fraction(1, RATE), 4_000_000
    encoder.options = {"preset": "veryfast", "tune": "zerolatency"}
    blocks = np.random.default_rng(0).integers(0, 255, (HEIGHT // 8, WIDTH // 8, 3), np.uint8)
    scene = blocks.repeat(8, axis=0).repeat(8, axis=1)
    packets = []
    for number in range(RATE):
        frame = av.VideoFrame.from_ndarray(np.roll(scene, 3 * number, axis=1), "rgb24")
        frame.pts = number
        packets += map(bytes, encoder.encode(frame))
    return packets


def messages(seconds: int) -> Iterator[tuple[int, bytes]]:
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(TOPIC.schema, TOPIC.type))
    for number, data in enumerate(one_second() * seconds):
        time_ns = SECOND + number * SECOND // RATE
        stamp = store.types["builtin_interfaces/msg/Time"](*divmod(time_ns, SECOND))
        message = store.types[TOPIC.type](stamp, "camera", np.frombuffer(data, np.uint8), "h264")
        yield time_ns, bytes(store.serialize_cdr(message, TOPIC.type))


def record(path: Path, seconds: int) -> Messages:
    with path.open("wb") as file:
        writer = Writer(file, compression=CompressionType.NONE)
        writer.start("ros2")
        channel = writer.register_channel(
            TOPIC.name, "cdr", writer.register_schema(TOPIC.type, "", b"")
        )
        for time_ns, payload in messages(seconds):
            writer.add_message(channel, time_ns, payload, time_ns)
        writer.finish()
    return Messages(TOPIC, [McapFile(path)])


def report(what: str, began: float, count: int) -> None:
    print(f"{what:40}{(time.process_time() - began) / count * 1e3:8.3f} ms of CPU")


def read(what: str, pictures: Pictures, rows: Sequence[int]) -> None:
    began = time.process_time()
    for row in rows:
        pictures.rgb(row)
    report(what, began, len(rows))


def main(seconds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        recorded = record(Path(folder, "video.mcap"), seconds)
        count, pictures = len(recorded), Pictures(recorded)
        batches, lead_in = [recorded.batch(row) for row in range(4 * RATE)], LeadIn()
        began = time.process_time()
        lead_in.update(batches)
        report("keeping the lead-in, a packet", began, len(batches))
        began = time.process_time()
        pictures.size_at(0)
        report("indexing, a packet", began, count)
        read("a picture, in order", pictures, range(4 * RATE))
        read("a picture, stepping backwards", pictures, range(count - 1, count - 4 * RATE, -1))
        read("a picture, at random", pictures, random.Random(0).sample(range(count), 40))
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 60)
