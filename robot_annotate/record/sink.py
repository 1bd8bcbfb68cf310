"""One episode's way to the disk. Calls return at once; the work is done on the disk's thread."""

from __future__ import annotations

import logging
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
from robot_annotate.core import topics
from robot_annotate.core.annotations import Tag
from robot_annotate.core.config import RecordingConfig
from robot_annotate.core.episode import DISCARDED, Ending, Header
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.messages import Batch, memory_of
from robot_annotate.episode import journal
from robot_annotate.episode.marker import Marker
from robot_annotate.episode.writer import EpisodeWriter
from robot_annotate.record.disk import Disk

logger = logging.getLogger(__name__)

_SYNC_EVERY_S = 0.35
_NEVER_DROPPED = (topics.EVENTS, topics.SEGMENTS, topics.INCIDENTS, topics.SETUP)
_SIGNAL_TYPES = (topics.JOINT_STATE, topics.WRENCH, topics.TF, *topics.ARRAY_TYPES)
_RAW_TYPES = (topics.IMAGE, topics.POINT_CLOUD)
_HEADROOM_SHARE = 0.1
"""Other large messages may pass the queue's limit by this share, so that raw images and clouds
are dropped first. A lost video packet spoils every picture up to the next keyframe."""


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
        self._discarded = False
        self._submit(partial(self._open, names, header, options))

    def write(self, batches: Sequence[Batch]) -> None:
        """Write messages, however far behind the disk is."""
        small: list[Batch] = []
        large: list[Batch] = []
        for batch in batches:
            (large if self._disk.live and _can_wait(batch) else small).append(batch)
        if small:
            self._submit(partial(self._write, small), memory_of(small))
        # Each is a job of its own, so that signals and commands can get in between.
        for batch in large:
            self._submit(partial(self._write, [batch]), batch.size, large=True)

    def offer(self, batches: Sequence[Batch]) -> list[Batch]:
        """Write the messages that the disk has room for, and return the others.

        A queue takes all of one call's messages or none, so that cameras lose the same instants.
        """
        kept: list[Batch] = []
        dropped: list[Batch] = []
        queue = self._disk.large
        raw_bytes = sum(batch.size for batch in batches if batch.topic.type in _RAW_TYPES)
        raw_fits = raw_bytes <= queue.room or not queue.size
        others_fit = queue.room > -_HEADROOM_SHARE * queue.limit
        signals_fit = self._disk.signals.room > 0
        for batch in batches:
            if not self._disk.live or batch.topic.name in _NEVER_DROPPED:
                fits = True
            elif not _can_wait(batch):
                fits = signals_fit
            else:
                fits = raw_fits if batch.topic.type in _RAW_TYPES else others_fit
            (kept if fits else dropped).append(batch)
        self.write(kept)
        return dropped

    def flush(self) -> Future[Path]:
        """Sync the signals that are queued so far. The result is the folder that they are in."""
        written = Future[Path]()

        def report() -> None:
            if self.folder:
                written.set_result(self.folder)
            else:
                written.set_exception(AnnotateError(self.error))

        self._submit(self._sync_files)
        self._submit(report)
        return written

    def keep(self, tags: Sequence[Tag]) -> None:
        """Make the tags of a live take survive a crash, ahead of the next sync."""
        self._submit(lambda: self._marker.keep(tags) if self._marker else None)

    def amend(self, tags: Sequence[Tag], discarded: bool) -> None:
        """Add tags that came after the take's end, and set the folder aside or bring it back."""
        self._discarded = discarded
        self._submit(partial(self._amend, tags))

    def close(self, ending: Ending, discarded: bool) -> None:
        """Finish the episode, once the last of its images is written."""
        self._discarded = discarded
        self._submit(partial(self._close, ending), large=True)

    def _submit(self, job: Callable[[], object], size: int = 0, large: bool = False) -> None:
        def guarded() -> None:
            try:
                job()
            except Exception as error:
                self._fail(error)

        self._disk.submit(guarded, size, large)

    def _fail(self, error: Exception) -> None:
        # The status tells of a failing disk. Anything else is a fault of the program.
        expected = isinstance(error, OSError | AnnotateError)
        level = logging.DEBUG if expected else logging.ERROR
        logger.log(level, "cannot write the episode", exc_info=error)
        reason = error.strerror if isinstance(error, OSError) else None
        folder = self.folder or self._disk.folder
        self.error = self.error or f"cannot write to {folder}: {reason or error}"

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
        if time.monotonic() - self._synced > _SYNC_EVERY_S:
            self._sync_files()

    def _sync_files(self) -> None:
        """Begin to sync a live episode, unless that is already under way."""
        if self._writer is None or self._marker is None or self.error:
            return
        self.error = self._disk.probe()
        self._writer.folder.stat()  # Writes to a folder that has gone still succeed.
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

    def _close(self, ending: Ending) -> None:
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
        self._amend(())

    def _amend(self, tags: Sequence[Tag]) -> None:
        if self.folder is None:
            return
        if tags:
            journal.append_edit(self.folder, "operator", [journal.added(tag) for tag in tags])
        home = self._disk.folder / DISCARDED if self._discarded else self._disk.folder
        if self._writer is None and self.folder.parent != home:
            home.mkdir(exist_ok=True)
            self.folder = self.folder.rename(home / self.folder.name)


def _can_wait(batch: Batch) -> bool:
    """Whether it goes behind the signals and the annotations on its way to the disk."""
    name, kind = batch.topic.name, batch.topic.type
    return batch.large and kind not in _SIGNAL_TYPES and not topics.is_own(name, kind)


def timestamp(time_ns: int) -> str:
    """A time in UTC, as the name of an episode's folder begins."""
    return datetime.fromtimestamp(time_ns // 10**9, timezone.utc).strftime("%Y-%m-%dT%H-%M-%S")


def numbered_names(folder: Path, time_ns: int) -> Iterator[str]:
    """Names for a new episode, numbered on from those in the folder, discarded or not."""
    homes = (home for home in (folder, folder / DISCARDED) if home.is_dir())
    matches = (re.search(r"T[\d-]{8}_(\d+)$", e.name) for home in homes for e in os.scandir(home))
    for number in count(max((int(match[1]) for match in matches if match), default=0) + 1):
        yield f"{timestamp(time_ns)}_{number:04d}"
