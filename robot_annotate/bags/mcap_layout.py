"""The parts of MCAP's layout that are read and written a batch at a time."""

import struct

import numpy as np
from mcap.records import Channel, Schema
from zlib_ng.zlib_ng import crc32

MAGIC = b"\x89MCAP0\r\n"
RECORD = struct.Struct("<BQ")
"""Opcode, and the length of what follows."""
CHUNK = struct.Struct("<QQQII")
"""Start and end time, uncompressed size, CRC, and the length of the compression's name."""
MESSAGE = np.dtype(
    [
        ("opcode", "u1"),
        ("length", "<u8"),
        ("channel", "<u2"),
        ("sequence", "<u4"),
        ("log_time", "<i8"),
        ("publish_time", "<i8"),
    ]
)
"""A message record up to its payload."""
MESSAGE_INDEX = struct.Struct("<BQHI")
"""Opcode, length, channel, and the bytes of (log time, offset) pairs that follow."""
EPISODE_RECORD = "robot_annotate"
"""The metadata record that every file of an episode begins with."""
QOS_KEY = "offered_qos_profiles"
HASH_KEY = "topic_type_hash"
CHECKSUM_KEY = "robot_annotate_crc32"


def definition_checksum(channel: Channel, schema: Schema) -> str:
    """The checksum of a channel and its schema, which the writer puts in the channel's metadata.

    Until the summary is written, nothing else protects them.
    """
    details = (channel.metadata.get(key, "") for key in (QOS_KEY, HASH_KEY))
    names = (channel.topic, channel.message_encoding, *details, schema.name, schema.encoding)
    return f"{crc32(schema.data, crc32(' '.join(names).encode())):08x}"
