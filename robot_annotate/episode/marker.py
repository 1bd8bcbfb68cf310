"""The file that marks an episode as unfinished, and holds its commands until it is finished."""

from __future__ import annotations

import fcntl
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from robot_annotate.core.annotations import Tag
from robot_annotate.core.episode import Header

_log = logging.getLogger(__name__)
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
        try:
            with self._file:
                if finished:
                    os.unlink(NAME, dir_fd=self.folder_descriptor)
        except OSError:
            _log.warning("an episode's marker stays, so the next start recovers it", exc_info=True)
        finally:
            os.close(self.folder_descriptor)


def is_recording(folder: Path) -> bool:
    """Whether a living recorder is writing this episode."""
    try:
        with (folder / NAME).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


class Marked(NamedTuple):
    """What the marker of an unfinished episode holds."""

    header: Header | None
    tags: list[Tag]
    """Those that were acknowledged."""
    damaged_lines: int


def read_marker(folder: Path) -> Marked | None:
    """None if the episode is finished."""
    try:
        # A last line with no end was never acknowledged, so nothing is lost with it.
        lines = (folder / NAME).read_bytes().split(b"\n")[:-1]
    except FileNotFoundError:
        return None
    header, tags, damaged = None, [], 0
    for number, line in enumerate(lines):
        try:
            if number:
                tags.append(msgspec.json.decode(line, type=Tag))
            else:
                header = msgspec.json.decode(line, type=Header)
        except ValueError:
            _log.debug("line %d of %s is damaged", number + 1, folder / NAME, exc_info=True)
            damaged += 1
    return Marked(header, tags, damaged)
