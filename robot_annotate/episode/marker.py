"""The file that marks an episode as unfinished, and holds its commands until it is finished."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from robot_annotate.core.annotations import Tag
from robot_annotate.core.episode import Header

NAME = ".recording"


class Marker:
    """Locked for as long as its recorder lives. It follows its folder if that is moved."""

    def __init__(self, folder: Path, header: Header) -> None:
        self.folder_descriptor = os.open(folder, os.O_RDONLY)
        try:
            # Locked before it has its name, or another recorder could take it for abandoned.
            self._file = (folder / f"{NAME}.new").open("xb")
            fcntl.flock(self._file, fcntl.LOCK_EX)
            self._file.write(msgspec.json.encode(header) + b"\n")
            self._file.flush()
            (folder / f"{NAME}.new").rename(folder / NAME)
        except OSError:
            os.close(self.folder_descriptor)
            raise

    def keep(self, tags: Sequence[Tag]) -> None:
        """Put tags on the disk. Syncing this small file is quick, unlike syncing the images."""
        self._file.write(msgspec.json.Encoder().encode_lines(tags))
        self._file.flush()
        os.fdatasync(self._file.fileno())

    def release(self, finished: bool) -> None:
        """Let go. If the episode is not finished the marker stays, for a recovery to find."""
        with suppress(OSError), self._file:
            if finished:
                os.unlink(NAME, dir_fd=self.folder_descriptor)
        os.close(self.folder_descriptor)


def is_recording(folder: Path) -> bool:
    """Whether a living recorder is writing this episode."""
    try:
        with (folder / NAME).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def read_marker(folder: Path) -> tuple[Header | None, list[Tag]]:
    """The header and the acknowledged tags of an unfinished episode, as far as they are whole."""
    header, tags = None, []
    with suppress(OSError, ValueError):
        first, *rest = (folder / NAME).read_bytes().splitlines()
        header = msgspec.json.decode(first, type=Header)
        for line in rest:
            tags.append(msgspec.json.decode(line, type=Tag))
    return header, tags
