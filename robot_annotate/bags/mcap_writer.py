"""Writes an indexed MCAP file a chunk at a time, with no Python object built per message."""

from __future__ import annotations

import os
import struct
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

import lz4.frame
import numpy as np
import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from zlib_ng.zlib_ng import crc32

from robot_annotate.bags.bag_metadata import FileSummary
from robot_annotate.bags.mcap_layout import (
    CHECKSUM_KEY,
    CHUNK,
    HASH_KEY,
    MAGIC,
    MESSAGE,
    MESSAGE_INDEX,
    QOS_KEY,
    RECORD,
    definition_checksum,
)
from robot_annotate.bags.qos import qos_to_yaml
from robot_annotate.core.messages import Batch, Payload, Topic
from robot_annotate.core.samples import Times

_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "lz4": lz4.frame.compress,
    "zstd": lambda data: zstandard.compress(data, level=1),
}
_MOST_BUFFERS = 1000
"""One call of writev takes at most 1024."""
_JOINED_BELOW = 4096
"""Messages of a smaller mean size are cheaper to copy into one buffer than to pass singly."""


class McapWriter:
    """Each call writes whole records or, having failed, leaves the file as it was."""

    def __init__(self, path: Path, compression: str = "none") -> None:
        self.path = path
        self.size = 0
        self.topics: dict[int, Topic] = {}
        self.counts: Counter[int] = Counter()
        self.first_ns: int | None = None
        self.last_ns = 0
        self._compression = "" if compression == "none" else compression
        self._channels: dict[tuple[str, str], int] = {}
        self._schemas: dict[tuple[str, str], records.Schema] = {}
        self._summary: dict[Opcode, list[bytes]] = {
            opcode: []
            for opcode in (Opcode.SCHEMA, Opcode.CHANNEL, Opcode.CHUNK_INDEX, Opcode.METADATA_INDEX)
        }
        self.file = path.open("xb", buffering=0)
        try:
            self._append([MAGIC, _packed(records.Header("ros2", "robot_annotate"))])
        except OSError:
            self.file.close()
            raise

    def metadata(self, name: str, values: dict[str, str]) -> None:
        """Add a metadata record."""
        offset = self.size
        self._append([_packed(records.Metadata(name, values))])
        index = records.MetadataIndex(offset, self.size - offset, name)
        self._summary[Opcode.METADATA_INDEX].append(_packed(index))

    def channel(self, topic: Topic) -> int:
        """The topic's channel. It is defined outside the chunks, so a scan need not open them."""
        if (topic.name, topic.type) not in self._channels:
            schema = self._schema(topic)
            number = len(self._channels) + 1
            details = {QOS_KEY: qos_to_yaml(topic.offered_qos), HASH_KEY: topic.type_hash}
            channel = records.Channel(number, topic.name, "cdr", details, schema.id)
            details[CHECKSUM_KEY] = definition_checksum(channel, schema)
            self._define(Opcode.CHANNEL, channel)
            self._channels[topic.name, topic.type] = number
            self.topics[number] = topic
        return self._channels[topic.name, topic.type]

    def chunk(self, batches: Sequence[Batch]) -> None:
        """Add one chunk, in receive order, from non-empty batches of different topics."""
        channels = [self.channel(batch.topic) for batch in batches]
        counts = [len(batch.payloads) for batch in batches]
        body, index = _message_records(batches, np.repeat(channels, counts))
        full_size = sum(map(len, body))
        crc = 0
        for buffer in body:
            crc = crc32(buffer, crc)
        if self._compression:
            body = [_COMPRESSORS[self._compression](b"".join(body))]
        stored_size = sum(map(len, body))

        first_ns, last_ns = int(index[:, 0].min()), int(index[:, 0].max())
        name = self._compression.encode()
        head = CHUNK.pack(first_ns, last_ns, full_size, crc, len(name)) + name
        head += struct.pack("<Q", stored_size)
        head = RECORD.pack(Opcode.CHUNK, len(head) + stored_size) + head
        start, length = self.size, len(head) + stored_size
        indexes, offsets, row = bytearray(), {}, 0
        for channel, count in zip(channels, counts, strict=True):
            offsets[channel] = start + length + len(indexes)
            indexes += MESSAGE_INDEX.pack(Opcode.MESSAGE_INDEX, 6 + 16 * count, channel, 16 * count)
            indexes += index[row : row + count].tobytes()
            row += count
        self._append([head, *body, bytes(indexes)])

        entry = records.ChunkIndex(
            chunk_length=length,
            chunk_start_offset=start,
            compression=self._compression,
            compressed_size=stored_size,
            message_end_time=last_ns,
            message_index_length=len(indexes),
            message_index_offsets=offsets,
            message_start_time=first_ns,
            uncompressed_size=full_size,
        )
        self._summary[Opcode.CHUNK_INDEX].append(_packed(entry))
        self.counts.update(dict(zip(channels, counts, strict=True)))
        self.first_ns = first_ns if self.first_ns is None else min(self.first_ns, first_ns)
        self.last_ns = max(self.last_ns, last_ns)

    def finish(self) -> None:
        """Add the summary and the footer. The caller syncs and closes `file`."""
        statistics = records.Statistics(
            attachment_count=0,
            channel_count=len(self._channels),
            channel_message_counts={number: self.counts[number] for number in self.topics},
            chunk_count=len(self._summary[Opcode.CHUNK_INDEX]),
            message_count=self.counts.total(),
            message_end_time=self.last_ns,
            message_start_time=self.first_ns or 0,
            metadata_count=len(self._summary[Opcode.METADATA_INDEX]),
            schema_count=len(self._schemas),
        )
        data_end = _packed(records.DataEnd(0))
        start = self.size + len(data_end)
        summary, offsets = b"", b""
        for opcode, group in {**self._summary, Opcode.STATISTICS: [_packed(statistics)]}.items():
            if joined := b"".join(group):
                offsets += _packed(records.SummaryOffset(opcode, start + len(summary), len(joined)))
                summary += joined
        tail = summary + offsets + _packed(records.Footer(start, start + len(summary), 0))[:-4]
        self._append([data_end, tail, struct.pack("<I", crc32(tail)), MAGIC])

    def summary(self) -> FileSummary:
        """What metadata.yaml says about this file."""
        counts = {topic: self.counts[number] for number, topic in self.topics.items()}
        return FileSummary(self.path.name, self.first_ns or 0, self.last_ns, counts)

    def _schema(self, topic: Topic) -> records.Schema:
        if (topic.type, topic.schema) not in self._schemas:
            encoding = topic.schema_encoding if topic.schema else ""
            number = len(self._schemas) + 1
            schema = records.Schema(number, topic.schema.encode(), encoding, topic.type)
            self._define(Opcode.SCHEMA, schema)
            self._schemas[topic.type, topic.schema] = schema
        return self._schemas[topic.type, topic.schema]

    def _define(self, opcode: Opcode, record: records.McapRecord) -> None:
        packed = _packed(record)
        self._append([packed])
        self._summary[opcode].append(packed)

    def _append(self, buffers: list[Payload]) -> None:
        size = sum(map(len, buffers))
        try:
            written = os.pwritev(self.file.fileno(), buffers, self.size)
            while written < size:  # after a short write, the next one raises the reason
                rest = memoryview(b"".join(buffers))[written:]
                written += os.pwrite(self.file.fileno(), rest, self.size + written)
        except OSError:
            self.file.truncate(self.size)
            raise
        self.size += size


def _message_records(batches: Sequence[Batch], channels: Times) -> tuple[list[Payload], Times]:
    """Buffers that hold the messages in receive order, and each message's (log time, offset).

    `channels` and the returned rows are in the order of the batches.
    """
    times = np.concatenate([batch.received_ns for batch in batches])
    order = times.argsort(kind="stable")
    unordered = list(chain.from_iterable(batch.payloads for batch in batches))
    payloads = [unordered[row] for row in order.tolist()]
    sizes = np.fromiter(map(len, payloads), np.int64, len(payloads)) + MESSAGE.itemsize
    heads = np.zeros(len(payloads), MESSAGE)
    heads["opcode"] = Opcode.MESSAGE
    heads["length"] = sizes - RECORD.size
    heads["channel"] = channels[order]
    heads["log_time"] = heads["publish_time"] = times[order]
    index = np.empty((len(payloads), 2), "<i8")
    index[:, 0] = times
    index[order, 1] = sizes.cumsum() - sizes
    buffers: list[Payload] = [b""] * (2 * len(payloads))
    buffers[::2] = heads.view(f"V{MESSAGE.itemsize}").tolist()
    buffers[1::2] = payloads
    if len(buffers) > _MOST_BUFFERS or sizes.mean() < _JOINED_BELOW:
        buffers = [b"".join(buffers)]
    return buffers, index


def _packed(record: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    record.write(builder)
    return bytes(builder.end())
