"""RVL, the lossless depth format of `compressedDepth rvl`. Neither OpenCV nor FFmpeg reads it.

See A. Wilson, "Fast Lossless Depth Image Compression", 2017. The stream is a list of numbers: a
count of zero pixels, a count of other pixels, a zigzag-coded difference for each of those, and so
on. A number is written three bits to a nibble, low bits first; a nibble's top bit says that more
follow. Nibbles fill little-endian 32-bit words from the top.
"""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

_LONGEST_NUMBER = 11


def decode_rvl(data: memoryview, count: int) -> npt.NDArray[np.uint16]:
    """`count` depths. Raises ValueError if the stream does not hold exactly that many."""
    numbers = _numbers(data)
    is_difference = np.ones(len(numbers), bool)
    runs: list[int] = []
    at = total = 0
    while total < count and at + 2 <= len(numbers):
        zeros, others = numbers[at : at + 2].tolist()
        runs += zeros, others
        is_difference[at : at + 2] = False
        at += 2 + others
        total += zeros + others
    if total != count or at > len(numbers):
        raise ValueError("the RVL image is cut short or damaged")
    zigzag = numbers[:at][is_difference[:at]]
    depths = np.zeros(count, np.uint16)
    measured = (np.arange(len(runs)) % 2 == 1).repeat(runs)
    depths[measured] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1))
    return depths


def _numbers(data: memoryview) -> npt.NDArray[np.int64]:
    in_order = np.frombuffer(data, "<u4", len(data) // 4).astype(">u4").view(np.uint8)
    nibbles = np.column_stack((in_order >> 4, in_order & 0xF)).ravel()
    ends = np.flatnonzero(nibbles < 8)
    lengths = np.diff(ends, prepend=-1)
    numbers = nibbles[ends].astype(np.int64)
    for back in range(1, min(int(lengths.max(initial=0)), _LONGEST_NUMBER)):
        longer = lengths > back
        numbers[longer] = (numbers[longer] << 3) | (nibbles[ends[longer] - back] & 7)
    return numbers
