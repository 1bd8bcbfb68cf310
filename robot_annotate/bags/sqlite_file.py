"""Reads a rosbag2 .db3 file, without writing anything beside it."""

from __future__ import annotations

import shutil
import sqlite3
from collections.abc import Callable, Container, Iterator
from contextlib import closing
from pathlib import Path

from robot_annotate.bags.bag_file import BagFile, Run, in_runs, modernised
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.messages import Payload, Topic


class SqliteFile(BagFile):
    """Any schema version; `scratch` gives a place for a file of some name."""

    def __init__(self, path: Path, scratch: Callable[[str], Path]) -> None:
        super().__init__(path)
        self._uri = f"{path.absolute().as_uri()}?immutable=1"
        log = Path(f"{path}-wal")
        if log.exists() and log.stat().st_size:
            # A recorder that died left messages in its log, and reading that takes write access.
            copy = shutil.copyfile(path, scratch(path.name))
            shutil.copyfile(log, f"{copy}-wal")
            self._uri = copy.as_uri()
        try:
            with closing(sqlite3.connect(self._uri, uri=True)) as database:
                self._topics = _topics(database)
                spans = database.execute(
                    "SELECT topic_id, count(*), min(timestamp), max(timestamp) "
                    "FROM messages GROUP BY topic_id"
                ).fetchall()
        except sqlite3.Error as error:
            raise AnnotateError(f"{path} is not a readable rosbag2 database: {error}") from None
        counts = {number: count for number, count, _, _ in spans}
        for number, topic in self._topics.items():
            self.counts[topic] += counts.get(number, 0)
        self.start_ns = min((span[2] for span in spans), default=0)
        self.end_ns = max((span[3] for span in spans), default=0)

    def runs(self, wanted: Container[str]) -> Iterator[Run]:
        return in_runs(self._messages(wanted))

    def _messages(self, wanted: Container[str]) -> Iterator[tuple[Topic, int, Payload]]:
        numbers = [str(int(n)) for n, topic in self._topics.items() if topic.name in wanted]
        query = (
            "SELECT topic_id, timestamp, data FROM messages "
            f"WHERE topic_id IN ({','.join(numbers)}) ORDER BY timestamp, id"
        )
        try:
            with closing(sqlite3.connect(self._uri, uri=True)) as database:
                for number, time, data in database.execute(query) if numbers else ():
                    yield self._topics[number], time, data
        except sqlite3.Error as error:
            self.warn(f"{error}; read up to the damage")


def _topics(database: sqlite3.Connection) -> dict[int, Topic]:
    definitions = {}
    if database.execute(
        "SELECT 1 FROM sqlite_master WHERE name = 'message_definitions'"
    ).fetchone():
        query = "SELECT topic_type, encoded_message_definition, encoding FROM message_definitions"
        definitions = {kind: (text, encoding) for kind, text, encoding in database.execute(query)}
    cursor = database.execute("SELECT * FROM topics")
    columns = [column[0] for column in cursor.description]
    return {
        row["id"]: modernised(
            Topic(
                row["name"],
                row["type"],
                *definitions.get(row["type"], ("", "")),
                row.get("offered_qos_profiles", ""),
                row.get("type_description_hash", ""),
            )
        )
        for row in (dict(zip(columns, values, strict=True)) for values in cursor)
    }
