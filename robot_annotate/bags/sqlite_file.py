"""Reads a rosbag2 .db3 file, without writing anything beside it."""

from __future__ import annotations

import copy
import logging
import shutil
import sqlite3
from bisect import bisect_right
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from robot_annotate.bags.bag_file import BagFile, Row, Run, in_batches, stored_topic
from robot_annotate.bags.sqlite_salvage import MALFORMED, salvage
from robot_annotate.bags.stray_times import Span
from robot_annotate.codec.typestore import definition_that_fits
from robot_annotate.core import topics
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.samples import Times
from robot_annotate.core.time import SECOND

_log = logging.getLogger(__name__)
_RUN_BYTES = 4 << 20
_RUN_MESSAGES = 20_000
_SMALLEST_ROW_BYTES = 8


class _TopicRow(NamedTuple):
    name: str
    type: str
    schema: str
    schema_encoding: str
    qos: str
    type_hash: str


class _TopicSummary(NamedTuple):
    topic_id: int
    messages: int
    first_ns: int
    last_ns: int
    first_row: int
    all_have_data: int


class SqliteFile(BagFile):
    """Any schema version. `scratch` gives a temporary path for a file of some name."""

    def __init__(self, path: Path, scratch: Callable[[str], Path]) -> None:
        super().__init__(path)
        self._scratch = scratch
        self._salvaged = False
        self._uri = f"{path.absolute().as_uri()}?immutable=1"
        log = Path(f"{path}-wal")
        if log.exists() and log.stat().st_size:
            # A recorder that died left messages in its log, and reading that takes write access.
            scratch_copy = shutil.copyfile(path, scratch(path.name))
            shutil.copyfile(log, f"{scratch_copy}-wal")
            self._uri = scratch_copy.as_uri()
        try:
            with self._connect() as database:
                stored = _topics(database)
        except (*MALFORMED, LookupError, TypeError) as error:
            raise AnnotateError(f"{path} is not a readable rosbag2 database: {error}") from error
        self._topics = {number: stored_topic(*row) for number, row in stored.items()}
        try:
            summary = self._summarise()
        except MALFORMED:
            self._salvage()
            summary = self._summarise()
        self._counts = {row.topic_id: row.messages for row in summary}
        undefined = (row for row in summary if not stored[row.topic_id].schema)
        self._define_by_example({row.topic_id: row.first_row for row in undefined})
        for number, topic in self._topics.items():
            self.counts[topic] += self._counts.get(number, 0)
        self.start_ns = min((row.first_ns for row in summary), default=0)
        self.end_ns = max((row.last_ns for row in summary), default=0)
        self._strays: list[Row] = []
        self._new_times: Times | None = None

    def runs(self, wanted: Container[str]) -> Iterator[Run]:
        numbers = [number for number, topic in self._topics.items() if topic.name in wanted]
        strays = [row for row in self._strays if row[2] in numbers]
        missing = sum(self._counts.get(number, 0) for number in numbers)
        read = self._rows if self._new_times is None else self._retimed_rows
        for rows in read(numbers) if numbers else ():
            due = bisect_right(strays, rows[-1][:2])
            run, strays = sorted(rows + strays[:due]), strays[due:]
            missing -= len(run)
            yield run[0][0], in_batches(run, self._topics)
        if strays:
            yield strays[0][0], in_batches(strays, self._topics)
        if missing != len(strays) and not any(damage.is_loss for damage in self.damage):
            self.report("count", "its index and its table disagree about which messages there are")

    def written_times(self) -> tuple[Times, Times]:
        if self._strays:
            return super().written_times()
        try:
            _, channels, times = self._written().T
        except (*MALFORMED, TypeError, ValueError):
            _log.debug("%s is damaged, which reading it will report", self.path, exc_info=True)
            return super().written_times()
        return channels, times

    def retimed(self, times: Times) -> SqliteFile:
        twin = copy.copy(self)
        twin._new_times, twin.start_ns, twin.end_ns = times, times.min().item(), times.max().item()
        return twin

    def spans(self) -> list[Span]:
        query = (
            "SELECT min(timestamp), max(timestamp), count(*) FROM messages NOT INDEXED "
            f"GROUP BY timestamp / {SECOND}"
        )
        with self._connect() as database:
            return [Span(*row) for row in database.execute(query)]

    def confine(self, first_ns: int, last_ns: int) -> None:
        # Each stray message takes the time of the last plausible one that was written before it.
        query = """
            SELECT timestamp, id, topic_id, data, coalesce((
                SELECT timestamp FROM messages AS earlier NOT INDEXED
                WHERE earlier.id < stray.id AND timestamp BETWEEN :first AND :last
                ORDER BY id DESC LIMIT 1
            ), :first)
            FROM messages AS stray NOT INDEXED WHERE timestamp NOT BETWEEN :first AND :last
        """
        self.start_ns = min(max(self.start_ns, first_ns), last_ns)
        self.end_ns = min(max(self.end_ns, first_ns), last_ns)
        with self._connect() as database:
            rows = database.execute(query, {"first": self.start_ns, "last": self.end_ns}).fetchall()
        self._strays = sorted((moved_ns, row, key, data) for _, row, key, data, moved_ns in rows)
        if rows:
            names = (self._topics[row[2]].name for row in rows)
            self.report_stray(names, rows[0][0], rows[0][4], len(rows))

    def _connect(self) -> closing[sqlite3.Connection]:
        database = sqlite3.connect(self._uri, uri=True)
        # With this, SQLite opens a file that is shorter than its header says. Nothing is written.
        database.execute("PRAGMA writable_schema = ON")
        return closing(database)

    def _summarise(self) -> list[_TopicSummary]:
        query = (
            "SELECT topic_id, count(*), min(timestamp), max(timestamp), min(id), "
            "min(typeof(data) = 'blob') FROM messages GROUP BY topic_id"
        )
        with self._connect() as database:
            summary = [_TopicSummary(*row) for row in database.execute(query)]
        for row in summary:
            numbers = all(isinstance(value, int) for value in row)
            if row.topic_id not in self._topics or not numbers or not row.all_have_data:
                raise sqlite3.DatabaseError("a message has no topic, time or data")
        return summary

    def _define_by_example(self, first_rows: dict[int, int]) -> None:
        """Bags from before Iron hold no definitions, and some types have changed since."""
        query = "SELECT data FROM messages WHERE id = ?"
        with self._connect() as database:
            for number, row in first_rows.items():
                topic = self._topics[number]
                if topic.type in topics.SENSOR_TYPES:
                    continue
                try:
                    (example,) = database.execute(query, (row,)).fetchone()
                    schema = definition_that_fits(topic.type, bytes(example))
                except (*MALFORMED, TypeError):
                    _log.debug("the first message of %s is damaged", topic.name, exc_info=True)
                else:
                    self._topics[number] = replace(topic, schema=schema or topic.schema)

    def _written(self) -> Times:
        """The row number, topic and log time of each message, in the order of writing."""
        with self._connect() as database:
            rows = database.execute("SELECT id, topic_id, timestamp FROM messages ORDER BY id")
            return np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, 3)

    def _retimed_rows(self, numbers: list[int]) -> Iterator[list[Row]]:
        assert self._new_times is not None
        table = np.column_stack((self._new_times, self._written()[:, :2]))
        table = table[np.isin(table[:, 2], numbers)]
        query = "SELECT ?, id, topic_id, data FROM messages WHERE id = ?"
        try:
            with self._connect() as database:
                places = map(np.ndarray.tolist, table[table[:, 0].argsort(kind="stable"), :2])
                yield from _in_runs(database.execute(query, place).fetchone() for place in places)
        except (*MALFORMED, TypeError) as error:
            raise AnnotateError(f"cannot read {self.path}: {error}") from error

    def _rows(self, numbers: list[int]) -> Iterator[list[Row]]:
        """Runs of rows in time order. After damage, this goes on in a copy of what is readable."""
        last = self.start_ns, -1
        while True:
            try:
                for rows in self._rows_after(numbers, last):
                    if rows[0][:2] <= last or rows != sorted(rows):
                        raise sqlite3.DatabaseError("its index is out of order")
                    last = rows[-1][:2]
                    yield rows
                return
            except (*MALFORMED, TypeError) as error:
                if self._salvaged:
                    raise AnnotateError(f"cannot read {self.path}: {error}") from error
                self._salvage()

    def _rows_after(self, numbers: list[int], place: tuple[int, int]) -> Iterator[list[Row]]:
        query = (
            "SELECT timestamp, id, topic_id, data FROM messages "
            f"WHERE topic_id IN ({','.join(map(str, numbers))}) "
            "AND (timestamp, id) > (?, ?) AND timestamp <= ? ORDER BY timestamp, id"
        )
        with self._connect() as database:
            yield from _in_runs(database.execute(query, (*place, self.end_ns)))

    def _salvage(self) -> None:
        _log.debug("%s is damaged, so its readable rows are copied", self.path, exc_info=True)
        salvaged = self._scratch(self.path.name)
        most_rows = self.path.stat().st_size // _SMALLEST_ROW_BYTES
        with self._connect() as database:
            gaps = salvage(database, self._topics, most_rows, salvaged)
        self._uri, self._salvaged = salvaged.as_uri(), True
        for after_ns, before_ns, rows in gaps:
            if before_ns is None:
                detail = "truncated: the database is cut short, or damaged to its end"
                self.report("truncated", detail, span=(after_ns, None))
            else:
                detail = "the database is damaged, and the rows that cannot be read are left out"
                self.report("hole", detail, span=(after_ns, before_ns + 1), count=rows)
        if not gaps:
            self.report("index", "the database is damaged, but no row is missing")


def _in_runs(rows: Iterable[Row]) -> Iterator[list[Row]]:
    run: list[Row] = []
    size = 0
    for row in rows:
        run.append(row)
        size += len(row[3])
        if size > _RUN_BYTES or len(run) > _RUN_MESSAGES:
            yield run
            run, size = [], 0
    if run:
        yield run


def _topics(database: sqlite3.Connection) -> dict[int, _TopicRow]:
    definitions = {}
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    if "message_definitions" in tables:
        query = "SELECT topic_type, encoded_message_definition, encoding FROM message_definitions"
        definitions = {kind: (text, encoding) for kind, text, encoding in database.execute(query)}
    cursor = database.execute("SELECT * FROM topics")
    columns = [column[0] for column in cursor.description]
    found = {}
    for values in cursor:
        row = dict(zip(columns, values, strict=True))
        schema, encoding = definitions.get(row["type"], ("", ""))
        qos, type_hash = row.get("offered_qos_profiles", ""), row.get("type_description_hash", "")
        fields = row["name"], row["type"], schema, encoding, qos, type_hash
        if not all(isinstance(field, str) for field in fields):
            raise sqlite3.DatabaseError("its table of topics is damaged")
        found[int(row["id"])] = _TopicRow(*fields)
    return found
