"""One episode's way to the disk. Calls return at once; the work is done on the disk's thread."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from datetime import datetime, timezone
from functools import partial
from itertools import count
from pathlib import Path

from robot_annotate.bags import bag_metadata
from robot_annotate.core.annotations import Tag
from robot_annotate.core.config import RecordingConfig
from robot_annotate.core.episode import DISCARDED, Ending, Header
from robot_annotate.core.messages import Batch
from robot_annotate.episode import journal
from robot_annotate.episode.marker import Marker
from robot_annotate.episode.writer import EpisodeWriter
from robot_annotate.record.disk import Disk

_SYNC_EVERY_S = 0.35


class EpisodeSink:
    """After a failure `error` says why, and messages are no longer written."""

    def __init__(
        self, disk: Disk, names: Iterable[str], header: Header, options: RecordingConfig
    ) -> None:
        self.folder: Path | None = None
        self.error = ""
        self._disk = disk
        self._writer: EpisodeWriter | None = None
        self._marker: Marker | None = None
        self._sync: Future[None] | None = None
        self._synced = 0.0
        self._submit(partial(self._open, names, header, options))

    def write(self, batches: Sequence[Batch], droppable: bool = True) -> bool:
        """Write messages; False if they were dropped because the disk is too far behind."""
        size = sum(len(b.payloads) * (len(b.payloads[0]) + 64) for b in batches) * droppable
        return self._submit(partial(self._write, batches), size)

    def keep(self, tags: Sequence[Tag]) -> None:
        """Make the tags of a live take survive a crash, ahead of the next sync."""
        self._submit(lambda: self._marker.keep(tags) if self._marker else None)

    def amend(self, tags: Sequence[Tag], discarded: bool) -> None:
        """Add tags that came after the take's end, and set the folder aside or bring it back."""
        self._submit(partial(self._amend, tags, discarded))

    def close(self, ending: Ending, discarded: bool) -> None:
        """Finish the episode."""
        self._submit(partial(self._close, ending, discarded))

    def _submit(self, job: Callable[[], object], size: int = 0) -> bool:
        def guarded() -> None:
            try:
                job()
            except Exception as error:
                self._fail(error)

        return self._disk.submit(guarded, size) is not None

    def _fail(self, error: Exception) -> None:
        reason = getattr(error, "strerror", None) or repr(error)
        self.error = self.error or f"cannot write to {self.folder or self._disk.folder}: {reason}"

    def _open(self, names: Iterable[str], header: Header, options: RecordingConfig) -> None:
        for name in names:
            with suppress(FileExistsError):
                (self._disk.folder / name).mkdir()
                self.folder = self._disk.folder / name
                break
        assert self.folder
        if self._disk.live:
            self._marker = Marker(self.folder, header)
        self._writer = EpisodeWriter(self.folder, header, options)

    def _write(self, batches: Sequence[Batch]) -> None:
        if self._writer is None or self.error:
            return
        self._writer.write(batches)
        if self._marker and time.monotonic() - self._synced > _SYNC_EVERY_S:
            self.error = self._disk.probe()
            self._writer.folder.stat()  # writes to a folder that has gone still succeed
            if self._sync is None or self._sync.done():
                descriptors = self._writer.descriptors()
                if self._sync is None:
                    descriptors.append(os.open(self._disk.folder, os.O_RDONLY))
                descriptors.append(os.dup(self._marker.folder_descriptor))
                self._synced = time.monotonic()
                self._sync = self._disk.syncer.submit(self._sync_and_close, descriptors)

    def _sync_and_close(self, descriptors: list[int]) -> None:
        try:
            with ExitStack() as closing:
                for descriptor in descriptors:
                    closing.callback(os.close, descriptor)
                for descriptor in descriptors:
                    os.fdatasync(descriptor)
                    # Reusing these pages halves the cost of writing, and spares the robot's cache.
                    with suppress(OSError):
                        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        except OSError as error:
            self._fail(error)

    def _close(self, ending: Ending, discarded: bool) -> None:
        writer, marker, descriptors = self._writer, self._marker, []
        self._writer = self._marker = None
        try:
            if writer:
                writer.finish(ending)
                if marker:
                    described = os.open(writer.folder / bag_metadata.NAME, os.O_RDONLY)
                    folder = os.dup(marker.folder_descriptor)
                    descriptors = [*writer.descriptors(), described, folder]
        finally:
            if writer:
                writer.close()
            if marker:
                self._disk.syncer.submit(self._sync_and_close, descriptors)
                self._disk.syncer.submit(marker.release, finished=bool(descriptors))
        self._amend((), discarded)

    def _amend(self, tags: Sequence[Tag], discarded: bool) -> None:
        if self.folder is None:
            return
        if tags:
            journal.append_edit(self.folder, "operator", [journal.added(tag) for tag in tags])
        home = self._disk.folder / DISCARDED if discarded else self._disk.folder
        if self._writer is None and self.folder.parent != home:
            home.mkdir(exist_ok=True)
            self.folder = self.folder.rename(home / self.folder.name)


def timestamp(time_ns: int) -> str:
    """UTC, as episode folders begin."""
    return datetime.fromtimestamp(time_ns // 10**9, timezone.utc).strftime("%Y-%m-%dT%H-%M-%S")


def numbered_names(folder: Path, time_ns: int) -> Iterator[str]:
    """Names for a new episode, numbered on from those in the folder, discarded or not."""
    homes = (home for home in (folder, folder / DISCARDED) if home.is_dir())
    matches = (re.search(r"T[\d-]{8}_(\d+)$", e.name) for home in homes for e in os.scandir(home))
    for number in count(max((int(match[1]) for match in matches if match), default=0) + 1):
        yield f"{timestamp(time_ns)}_{number:04d}"
