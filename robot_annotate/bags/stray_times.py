"""Finds the few log times that lie far from all the others, such as 0 or a year ahead.

Left alone, one such message would stretch a recording, and the work on it, over years.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from robot_annotate.core.samples import Times
from robot_annotate.core.time import SECOND

LONGEST_PAUSE_NS = 600 * SECOND
"""A silence of every topic that is no longer than this is always believed."""
LATEST_NS = 2**31 * SECOND - 1
"""A ROS time counts seconds in an int32."""
_STRAY_SHARE = 0.01
"""At most this share of the messages, at either end, is taken for stray."""


class Span(NamedTuple):
    """The first and last log time of some messages."""

    first_ns: int
    last_ns: int
    messages: int


def is_compact(first_ns: int, last_ns: int) -> bool:
    """Whether a range of log times is possible, and too short to hide a stray one."""
    return 0 <= first_ns <= last_ns <= min(first_ns + LONGEST_PAUSE_NS, LATEST_NS)


def plausible_range(spans: Iterable[Span]) -> tuple[int, int]:
    """The first and last log time that belong with the bulk of the messages."""
    possible = sorted(span for span in spans if is_compact(span.first_ns, span.last_ns))
    if not possible:
        return 0, 0
    seen = np.cumsum([span.messages for span in possible])
    total = int(seen[-1])
    outer = min(max(int(_STRAY_SHARE * total), 1), (total - 1) // 2)
    low, high = seen.searchsorted((outer + 1, total - outer)).tolist()
    # A node that waits for /clock logs at time 0, and may do so for many messages.
    while low < high and possible[low].last_ns == 0:
        low += 1
    first_ns = possible[low].first_ns
    last_ns = max(span.last_ns for span in possible[: high + 1])
    pause_ns = max(LONGEST_PAUSE_NS, last_ns - first_ns)
    for span in reversed(possible[:low]):
        if span.last_ns >= first_ns - pause_ns:
            first_ns = span.first_ns
    for span in possible[high + 1 :]:
        if span.first_ns <= last_ns + pause_ns:
            last_ns = max(last_ns, span.last_ns)
    return first_ns, last_ns


def spans_of(times: Times) -> list[Span]:
    """Exact log times, gathered by the second."""
    ordered = np.sort(times)
    _, firsts, counts = np.unique(ordered // SECOND, return_index=True, return_counts=True)
    columns = ordered[firsts].tolist(), ordered[firsts + counts - 1].tolist(), counts.tolist()
    return [Span(*row) for row in zip(*columns, strict=True)]


def without_strays(times: Times, first_ns: int, last_ns: int) -> Times:
    """Times in the order of writing, where each one outside a range becomes its predecessor's."""
    inside = (times >= first_ns) & (times <= last_ns)
    if not inside.any():
        return times.clip(first_ns, last_ns)
    rows = np.where(inside, np.arange(len(times)), inside.argmax())
    return times[np.maximum.accumulate(rows)]
