"""Finds episodes by their names alone."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from robot_annotate.core.episode import DISCARDED
from robot_annotate.core.paths import require_path


def file_name(number: int) -> str:
    """The name of one of an episode's files."""
    return f"episode_{number}.mcap"


def find_episodes(path: str | Path, discarded: bool = False) -> list[Path]:
    """The episode at `path`, or every episode below it, by name."""
    path = Path(path)
    require_path(path)
    if not path.is_dir():
        return [path]
    found = sorted(_episodes_below(str(path), discarded, set()))
    is_bag = not found and any(entry.suffix in (".mcap", ".db3") for entry in path.iterdir())
    return [path] if is_bag else list(map(Path, found))


def _episodes_below(folder: str, discarded: bool, seen: set[Path]) -> Iterator[str]:
    if os.access(f"{folder}/{file_name(0)}", os.F_OK):
        yield folder
    elif (real := Path(folder).resolve()) not in seen:
        seen.add(real)
        with suppress(PermissionError), os.scandir(folder) as entries:
            for entry in entries:
                aside = entry.name == DISCARDED and not discarded
                if entry.is_dir() and not entry.name.startswith(".") and not aside:
                    yield from _episodes_below(entry.path, discarded, seen)
