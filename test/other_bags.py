"""The same messages in each kind of bag, written without the product."""

import sqlite3
from contextlib import closing

import zstandard
from mcap.writer import CompressionType
from rosbags.rosbag1 import Writer
from rosbags.typesys import Stores, get_typestore

from support import write_mcap


def in_time_order(batches):
    rows = (
        (time_ns, number, bytes(payload))
        for number, batch in enumerate(batches)
        for time_ns, payload in zip(batch.received_ns.tolist(), batch.payloads, strict=True)
    )
    return sorted(rows, key=lambda row: row[0])


def write_sqlite(path, batches):
    """As Humble writes it, with no definitions."""
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("""
            CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT NOT NULL, type TEXT NOT NULL,
                serialization_format TEXT NOT NULL, offered_qos_profiles TEXT NOT NULL);
            CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER NOT NULL,
                timestamp INTEGER NOT NULL, data BLOB NOT NULL);
            CREATE INDEX timestamp_idx ON messages (timestamp ASC);
        """)
        topics = [(n, batch.topic.name, batch.topic.type) for n, batch in enumerate(batches)]
        database.executemany("INSERT INTO topics VALUES (?, ?, ?, 'cdr', '')", topics)
        database.executemany(
            "INSERT INTO messages (timestamp, topic_id, data) VALUES (?, ?, ?)",
            in_time_order(batches),
        )
    return path


def write_ros1(path, batches):
    store = get_typestore(Stores.ROS2_JAZZY)
    with Writer(path) as writer:
        writer.chunk_threshold = 20_000
        connections = [
            writer.add_connection(batch.topic.name, batch.topic.type, typestore=store)
            for batch in batches
        ]
        for time_ns, number, payload in in_time_order(batches):
            data = store.cdr_to_ros1(payload, batches[number].topic.type)
            writer.write(connections[number], time_ns, data)
    return path


def write_zstd_file(path, batches):
    plain = write_mcap(path.with_suffix(""), batches, chunk_size=20_000)
    path.write_bytes(zstandard.ZstdCompressor(write_checksum=True).compress(plain.read_bytes()))
    plain.unlink()
    return path


def _mcap(**options):
    return lambda path, batches: write_mcap(path, batches, chunk_size=20_000, **options)


WITH_CHECKSUMS = {
    "plain.mcap": _mcap(),
    "zstd.mcap": _mcap(compression=CompressionType.ZSTD),
    "lz4.mcap": _mcap(compression=CompressionType.LZ4),
    "whole.mcap.zstd": write_zstd_file,
}
WITHOUT_CHECKSUMS = {
    "unchecked.mcap": _mcap(enable_crcs=False),
    "unchunked.mcap": _mcap(use_chunking=False),
    "sqlite.db3": write_sqlite,
    "ros1.bag": write_ros1,
}
WRITERS = WITH_CHECKSUMS | WITHOUT_CHECKSUMS
