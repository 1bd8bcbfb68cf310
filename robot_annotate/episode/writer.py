"""Writes one episode's folder."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from robot_annotate.bags.bag_metadata import FileSummary, write_metadata
from robot_annotate.bags.mcap_writer import McapWriter
from robot_annotate.core import topics
from robot_annotate.core.config import RecordingConfig
from robot_annotate.core.episode import Ending, Header
from robot_annotate.core.messages import Batch, merged, within
from robot_annotate.core.time import MILLISECOND, NEVER
from robot_annotate.episode.folders import file_name
from robot_annotate.episode.latched import Latched
from robot_annotate.episode.records import write_ending, write_header

_SLICE_NS = 800 * MILLISECOND
"""No chunk spans more, so a cut through one loses less than a second."""
_CHUNK_BYTES = 4 << 20
_BULKY_NOTES = (topics.FRAMES, topics.MODEL, topics.LABELS)


class EpisodeWriter:
    """Annotations, frames, signals and each camera get chunks of their own.

    That lets a reader take what it needs without reading the images.
    """

    def __init__(self, folder: Path, header: Header, options: RecordingConfig) -> None:
        self.folder = folder
        self._header = header
        self._options = options
        self._latched = Latched()
        self._finished: list[FileSummary] = []
        self._retired: list[McapWriter] = []
        self._file = self._begin_file()

    def write(self, batches: Sequence[Batch]) -> None:
        """Write messages now. Raises OSError, leaving all that was written before valid."""
        batches = merged(batches)
        while batches:
            begin_ns = min(batch.received_ns.item(0) for batch in batches)
            if self._file.size > self._options.split_gb * 1e9:
                self._split(begin_ns)
            if max(batch.received_ns.item(-1) for batch in batches) < begin_ns + _SLICE_NS:
                self._write_slice(batches)
                return
            self._write_slice(within(batches, begin_ns, begin_ns + _SLICE_NS))
            batches = within(batches, begin_ns + _SLICE_NS, NEVER)

    def descriptors(self) -> list[int]:
        """Copies of the descriptors that have unsynced data, for the caller to sync and close."""
        copies = [os.dup(writer.file.fileno()) for writer in (*self._retired, self._file)]
        self._close_retired()
        return copies

    def finish(self, ending: Ending | None, other_files: int = 0) -> None:
        """Index the last file, and describe the folder as a rosbag2 bag.

        `other_files` counts the episode's files that this writer did not write.
        """
        if ending:
            files = other_files + len(self._finished) + 1
            write_ending(self._file, replace(ending, files=files))
        self._finish_file()
        write_metadata(self.folder, self._finished)

    def close(self) -> None:
        """Let go of the files, finished or not."""
        self._close_retired()
        self._file.file.close()

    def _close_retired(self) -> None:
        while self._retired:
            self._retired.pop().file.close()

    def _begin_file(self) -> McapWriter:
        path = self.folder / file_name(len(self._finished))
        writer = McapWriter(path, self._options.compression)
        write_header(writer, self._header)
        return writer

    def _finish_file(self) -> None:
        self._file.finish()
        self._finished.append(self._file.summary())

    def _split(self, now_ns: int) -> None:
        self._finish_file()
        self._retired.append(self._file)
        self._file = self._begin_file()
        self._write_slice(self._latched.at(now_ns))

    def _write_slice(self, batches: Sequence[Batch]) -> None:
        self._latched.update(batches)
        notes: list[Batch] = []
        bulky_notes: list[Batch] = []
        signals: list[Batch] = []
        large: list[Batch] = []
        for batch in batches:
            if batch.topic.name in _BULKY_NOTES:
                bulky_notes.append(batch)
            elif batch.topic.name in topics.OWN_TYPES:
                notes.append(batch)
            elif batch.large:
                large.append(batch)
            else:
                signals.append(batch)
        for lane in (notes, bulky_notes, signals):
            if lane:
                self._file.chunk(lane)
        for batch in large:
            for part in _chunked(batch):
                self._file.chunk([part])


def _chunked(batch: Batch) -> Iterator[Batch]:
    """Parts of about `_CHUNK_BYTES`, or of one message if that is larger."""
    count = max(_CHUNK_BYTES // max(*map(len, batch.payloads), 1), 1)
    for at in range(0, len(batch.payloads), count):
        yield Batch(
            batch.topic, batch.received_ns[at : at + count], batch.payloads[at : at + count]
        )
