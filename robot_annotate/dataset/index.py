"""A cache of every episode's summary. It can always be deleted, and is rebuilt as needed."""

from __future__ import annotations

import logging
import os
import time
import uuid
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec

from robot_annotate.bags import bag_metadata
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.release import code_digest
from robot_annotate.dataset.jobs import Workers
from robot_annotate.dataset.summary import Summary, summarise
from robot_annotate.episode import marker
from robot_annotate.episode.folders import find_episodes

_log = logging.getLogger(__name__)
NAME = ".robot_annotate_index"
_SAVE_EVERY_S = 5.0
_CHECKSUM_BYTES = 4
_FINGERPRINTED = (".mcap", ".jsonl", bag_metadata.NAME)
T = TypeVar("T")
R = TypeVar("R")


class Index:
    """The episodes at or below a path. A read-only folder is read anew each time."""

    def __init__(self, path: str | Path, workers: Workers | None = None) -> None:
        self._path = path = Path(path).absolute()
        self.workers = workers or Workers()
        self._folders = find_episodes(path, discarded=True)
        self._alone = self._folders == [path]
        self.root = path.parent if self._alone else path
        self.errors: list[str] = []
        """One for each episode that could not be read."""
        self._known = {} if self._alone else _load(self.root / NAME)
        self._update(self._folders)

    @property
    def summaries(self) -> list[Summary]:
        """By path."""
        return list(self._known.values())

    @property
    def warnings(self) -> list[str]:
        """The damage that summarising has met. It may have changed what the filters choose."""
        return [f"{s.episode}: {warning}" for s in self.summaries for warning in s.warnings]

    def path(self, summary: Summary) -> Path:
        """Where an episode is."""
        return self.root / summary.episode

    def refresh(self) -> None:
        """Take in the episodes that have come, gone or been edited."""
        self.errors = []
        self._update(find_episodes(self._path, discarded=True))

    def check(self, summaries: Sequence[Summary]) -> None:
        """Check those of these that have changed since they were last checked."""
        from robot_annotate.dataset.checks import check_episode, verdict

        due = [summary for summary in summaries if summary.check is None]
        for summary, found in self._each(check_episode, due, self.path, "checking"):
            summary.findings, summary.check = found, verdict(found)

    def _update(self, folders: list[Path]) -> None:
        skip = len(str(self.root).rstrip("/")) + 1
        prints = {name[skip:]: _fingerprint(name) for name in map(str, folders)}
        before = len(self._known)
        self._known = {k: s for k, s in self._known.items() if prints.get(k) == s.fingerprint}
        stale = [name for name in prints if name not in self._known]
        for name, summary in self._each(summarise, stale, self.root.joinpath, "indexing"):
            summary.episode, summary.fingerprint = name, prints[name]
            self._known[name] = summary
        if stale or before != len(self._known):
            self._known = {name: self._known[name] for name in prints if name in self._known}
            self._save()

    def _each(
        self, work: Callable[[Path], R], items: Sequence[T], path: Callable[[T], Path], title: str
    ) -> Iterator[tuple[T, R]]:
        """Each item with its result. The index is saved often, so an interruption loses little."""
        saved = time.monotonic()
        try:
            results = self.workers.map(work, list(map(path, items)), title) if items else ()
            for item, result in zip(items, results, strict=True):
                if isinstance(result, AnnotateError):
                    self.errors.append(str(result))
                    continue
                yield item, result
                if time.monotonic() - saved > _SAVE_EVERY_S:
                    self._save()
                    saved = time.monotonic()
        finally:
            if items:
                self._save()

    def _save(self) -> None:
        if self._alone or not self._known:
            return
        partial = self.root / f"{NAME}.{uuid.uuid4().hex}"
        # A name that is not UTF-8 cannot be stored, so that episode is read anew each time.
        storable = [s for s in self.summaries if s.episode.isprintable()]
        data = msgspec.msgpack.encode((code_digest(), storable))
        try:
            try:
                partial.write_bytes(_checksum(data) + data)
                partial.replace(self.root / NAME)
            finally:
                partial.unlink(missing_ok=True)
        except OSError:
            _log.debug("the index cannot be saved in %s", self.root, exc_info=True)


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES, "little")


def _load(path: Path) -> dict[str, Summary]:
    """The cached summaries; none if the cache is absent, damaged, or made by other code."""
    try:
        stored = path.read_bytes()
        checksum, data = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != _checksum(data):
            raise ValueError("its checksum fails")
        digest, summaries = msgspec.msgpack.decode(data, type=tuple[str, list[Summary]])
    except (OSError, ValueError):
        _log.debug("%s is not usable, and is rebuilt", path, exc_info=True)
        return {}
    return {summary.episode: summary for summary in summaries} if digest == code_digest() else {}


def _fingerprint(folder: str) -> tuple[int, ...]:
    """The size of an episode's files, and when one of them last changed."""
    try:
        entries = {entry.name: entry for entry in os.scandir(folder)}
        stats = [entry.stat() for name, entry in entries.items() if name.endswith(_FINGERPRINTED)]
    except OSError:
        _log.debug("%s cannot be listed, so it is read anew", folder, exc_info=True)
        return (time.time_ns(),)
    if marker.NAME in entries:  # its recorder may die, and that changes no file
        return (time.time_ns(),)
    # Unlike the time of modification, the time of change cannot be set back.
    return sum(s.st_size for s in stats), max((s.st_ctime_ns for s in stats), default=0)
