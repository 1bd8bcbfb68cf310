"""Finds episodes by their names alone."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from robot_annotate.errors import AnnotateError, unknown
from robot_annotate.model.episode import DISCARDED


def file_name(number: int) -> str:
    """The name of one of an episode's files."""
    return f"episode_{number}.mcap"


def require_path(path: Path) -> None:
    """Raise an error that lists what does exist, if `path` does not."""
    # Path.exists raises on a name that is too long.
    if not os.path.exists(path):  # noqa: PTH110
        folder = next(filter(os.path.isdir, path.absolute().parents))
        names = [entry.name for entry in folder.iterdir() if not entry.name.startswith(".")]
        missing = path.absolute().relative_to(folder).parts[0]
        raise AnnotateError(
            f"{path} does not exist: in {folder} {unknown('entry', missing, names)}"
        )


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
