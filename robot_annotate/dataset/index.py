"""A cache of every episode's summary. It can always be deleted, and is rebuilt as needed."""

from __future__ import annotations

import os
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from robot_annotate import __version__
from robot_annotate.core.errors import AnnotateError
from robot_annotate.dataset.jobs import Workers
from robot_annotate.dataset.summary import Summary, summarise
from robot_annotate.episode.folders import find_episodes

NAME = ".robot_annotate_index"
_SAVE_EVERY_S = 5.0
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
        self._known: dict[str, Summary] = {}
        with suppress(OSError, ValueError):
            data = b"" if self._alone else (self.root / NAME).read_bytes()
            version, cached = msgspec.msgpack.decode(data, type=tuple[str, list[Summary]])
            self._known = {s.episode: s for s in cached} if version == __version__ else {}
        self._update(self._folders)

    @property
    def summaries(self) -> list[Summary]:
        """By path."""
        return list(self._known.values())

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
        """Saving as it goes, so that an interruption loses little."""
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
        with suppress(OSError, UnicodeError):
            try:
                partial.write_bytes(msgspec.msgpack.encode((__version__, self.summaries)))
                partial.replace(self.root / NAME)
            finally:
                partial.unlink(missing_ok=True)


def _fingerprint(folder: str) -> tuple[int, ...]:
    """The size of its files, and when one last changed."""
    try:
        stats = [
            entry.stat() for entry in os.scandir(folder) if entry.name.endswith((".mcap", ".jsonl"))
        ]
    except OSError:
        return (time.time_ns(),)
    return sum(s.st_size for s in stats), max((s.st_mtime_ns for s in stats), default=0)
