"""Copies the rows that can still be read out of a damaged rosbag2 database."""

from __future__ import annotations

import logging
import sqlite3
from collections.abc import Container, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

_log = logging.getLogger(__name__)
MALFORMED = (sqlite3.Error, UnicodeDecodeError, MemoryError)
"""What reading a damaged database raises."""
_Row = tuple[int, int, int, bytes]


class Gap(NamedTuple):
    """Rows that are missing between two that are there. None is the start or end of the table."""

    after_ns: int | None
    before_ns: int | None
    rows: int


def salvage(
    source: sqlite3.Connection, topic_ids: Container[int], most_rows: int, target: Path
) -> list[Gap]:
    """Write the readable messages to a new database, and return the gaps among them.

    rosbag2 numbers its rows from 1 with no gaps, so a missing number is a lost message.
    """
    gaps, last_id, last_ns, ended = [], 0, None, False
    with closing(sqlite3.connect(target)) as copy, copy:
        copy.execute("CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data)")
        for row in _readable_rows(source, topic_ids, most_rows):
            if row is None:
                ended = True
                break
            number, _, time_ns, _ = row
            if number > last_id + 1:
                gaps.append(Gap(last_ns, time_ns, number - last_id - 1))
            copy.execute("INSERT INTO messages VALUES (?, ?, ?, ?)", row)
            last_id, last_ns = number, time_ns
        copy.execute("CREATE INDEX timestamp_idx ON messages (timestamp)")
    return gaps if ended else [*gaps, Gap(last_ns, None, 0)]


def _readable_rows(
    source: sqlite3.Connection, topic_ids: Container[int], most_rows: int
) -> Iterator[_Row | None]:
    """Rows by their number, and then None if the last of them surely ends the table."""
    query = "SELECT id, topic_id, timestamp, data FROM messages WHERE id >= ? ORDER BY id"
    last_id, skip = 0, 0
    while last_id + skip <= most_rows:
        try:
            for row in source.execute(query, (last_id + 1 + skip,)):
                typed = tuple(map(type, row)) == (int, int, int, bytes)
                if typed and last_id < row[0] <= most_rows and row[1] in topic_ids:
                    last_id, skip = row[0], 0
                    yield row
                else:
                    skip = max(skip, 1)
        except MALFORMED:
            _log.debug("the rows after number %d cannot be read", last_id + skip, exc_info=True)
            # The steps grow, so that a large hole is crossed quickly and a small one exactly.
            skip += 1 + skip // 16
        else:
            if not skip:
                yield None
            return
