"""Finds episodes by their names alone."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from robot_annotate.bags import bag_metadata
from robot_annotate.core.episode import DISCARDED
from robot_annotate.core.paths import require_path
from robot_annotate.episode import marker

_log = logging.getLogger(__name__)
_FILE_NAME = re.compile(r"episode_(\d+)\.mcap")


def file_name(number: int) -> str:
    """The name of one of an episode's files."""
    return f"episode_{number}.mcap"


def file_number(name: str) -> int | None:
    """The number in the name of an episode's file; None for any other name."""
    match = _FILE_NAME.fullmatch(name)
    return int(match[1]) if match else None


def find_episodes(path: str | Path, discarded: bool = False) -> list[Path]:
    """The episode at `path`, or every episode below it, by name. Those that lack files count."""
    path = Path(path)
    require_path(path)
    if not path.is_dir():
        return [path]
    found = sorted(_episodes_below(str(path), discarded, set()))
    is_bag = not found and any(entry.suffix in (".mcap", ".db3") for entry in path.iterdir())
    return [path] if is_bag else list(map(Path, found))


def _episodes_below(folder: str, discarded: bool, seen: set[Path]) -> Iterator[str]:
    # Paths are strings here, since Path objects would double the time for 10,000 episodes.
    if os.access(f"{folder}/{file_name(0)}", os.F_OK):
        yield folder
        return
    real = Path(folder).resolve()
    if real in seen:
        return
    seen.add(real)
    try:
        entries = list(os.scandir(folder))
    except PermissionError:
        _log.debug("%s cannot be listed", folder, exc_info=True)
        return
    inner = [entry for entry in entries if entry.is_dir() and not entry.name.startswith(".")]
    if not inner and _has_remains(real, [entry.name for entry in entries]):
        yield folder
    for entry in inner:
        if discarded or entry.name != DISCARDED:
            yield from _episodes_below(entry.path, discarded, seen)


def _has_remains(folder: Path, names: list[str]) -> bool:
    """Whether a folder holds what is left of an episode that has lost its first file."""
    if marker.NAME in names or any(file_number(name) is not None for name in names):
        return True
    claims = bag_metadata.read_claims(folder) if bag_metadata.NAME in names else None
    return claims is not None and file_name(0) in claims.files
