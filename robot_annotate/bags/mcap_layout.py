"""The parts of MCAP's layout that are read and written a batch at a time."""

import struct

import numpy as np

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
