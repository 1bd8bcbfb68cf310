"""The CPU that writing a load costs: with the product's MCAP writer, and with the mcap library's.

Both get the same messages in the recorder's steps, put signals and each camera in chunks of their
own, checksum every chunk, and hand each step to the operating system. Nothing is synced.
"""

import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from mcap.writer import CompressionType, Writer
from zlib_ng.zlib_ng import crc32

from loads import BAG_START_NS, SECOND, in_order, streams_of
from robot_annotate.bags.mcap_writer import McapWriter
from robot_annotate.codec.typestore import describe
from robot_annotate.core.messages import Batch
from side_by_side import Figures

STEP_NS = SECOND // 5
SECONDS = {"signals": 20, "cell": 3}
Chunks = Sequence[list[Batch]]


def chunks_of(load: str) -> Chunks:
    streams = {each.topic: each for each in streams_of(load)}
    rows: dict[tuple[int, str], dict[str, list[tuple[int, bytes]]]] = defaultdict(dict)
    for time_ns, name, payload in in_order(list(streams.values()), BAG_START_NS, SECONDS[load]):
        lane = name if streams[name].is_large else ""
        rows[time_ns // STEP_NS, lane].setdefault(name, []).append((time_ns, payload))
    return [
        [
            Batch(
                describe(name, streams[name].msgtype),
                np.array([time_ns for time_ns, _ in messages]),
                [payload for _, payload in messages],
            )
            for name, messages in topics.items()
        ]
        for topics in rows.values()
    ]


def ours(path: Path, chunks: Chunks) -> None:
    writer = McapWriter(path)
    with closing(writer.file):
        for batches in chunks:
            writer.chunk(batches)
        writer.finish()


def library(path: Path, chunks: Chunks) -> None:
    """It is spared the sorting of each chunk into receive order, which ours does."""
    channels: dict[str, int] = {}
    with path.open("wb") as file:
        writer = Writer(file, chunk_size=4 << 20, compression=CompressionType.NONE)
        writer.start("ros2")
        for batches in chunks:
            for topic, times, payloads in batches:
                if topic.name not in channels:
                    schema = writer.register_schema(topic.type, "ros2msg", topic.schema.encode())
                    channels[topic.name] = writer.register_channel(topic.name, "cdr", schema)
                for time_ns, payload in zip(times.tolist(), payloads, strict=True):
                    writer.add_message(channels[topic.name], time_ns, payload, time_ns)
            writer.flush()
        writer.finish()


def checksums_alone(path: Path, chunks: Chunks) -> None:
    for batch in (batch for batches in chunks for batch in batches):
        for payload in batch.payloads if batch.large else [b"".join(batch.payloads)]:
            crc32(payload)


WRITERS = {"ours": ours, "mcap library": library, "our checksums alone": checksums_alone}


def cost(write: Callable[[Path, Chunks], None], chunks: Chunks, seconds: float) -> Figures:
    """The CPU, in percent of a core over the time that the messages span."""
    with tempfile.TemporaryDirectory(prefix="robot_annotate_bench_") as folder:
        began = time.process_time()
        write(Path(folder, "load.mcap"), chunks)
        return {"cpu": 100 * (time.process_time() - began) / seconds}
