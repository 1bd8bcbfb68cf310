"""Finds bags, and the storage files of a bag, by their names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from robot_annotate.bags import bag_metadata
from robot_annotate.core.paths import require_path

_STORAGE = re.compile(r"\.(mcap|db3)(\.zstd?)?$")


class Numbered(NamedTuple):
    """The parts of a file's name: rosbag2 numbers the files of a recording STEM_0, STEM_1, ..."""

    stem: str
    number: int
    """-1 if the name has none."""


def numbered(name: str) -> Numbered:
    """The stem and number of a storage file's name."""
    match = re.fullmatch(r"(.*)_(\d+)\..*", name, re.DOTALL)
    return Numbered(match[1], int(match[2])) if match else Numbered(name, -1)


def is_storage(name: str) -> bool:
    """Whether a file's name is that of an MCAP or SQLite file, compressed or not."""
    return bool(_STORAGE.search(name)) and not name.startswith(".")


def storage_names(names: Iterable[str]) -> list[str]:
    """The storage files among some names, in the order of their numbers."""
    return sorted(filter(is_storage, names), key=lambda name: (numbered(name), name))


def find_bags(path: str | Path) -> list[Path]:
    """The bag at `path`, or every bag below it. Hidden folders are left out."""
    path = Path(path)
    require_path(path)
    if not path.is_dir():
        return [path.parent if path.name == bag_metadata.NAME else path]
    found: list[Path] = []
    seen: set[str] = set()
    for root, folders, names in os.walk(path, followlinks=True):
        if os.path.realpath(root) in seen:
            folders.clear()
            continue
        seen.add(os.path.realpath(root))
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        storage = storage_names(names)
        described = bag_metadata.NAME in names
        if storage and (described or _is_series(storage)):
            found.append(Path(root))
        elif described and bag_metadata.read_claims(Path(root)):
            found.append(Path(root))  # opening it names the files that are missing
        else:
            found += [Path(root, name) for name in storage]
        found += [Path(root, name) for name in sorted(names) if name.endswith(".bag")]
    return found


def _is_series(names: list[str]) -> bool:
    """Whether these are all the files of one recording."""
    stem = numbered(names[0]).stem
    return all(numbered(name) == (stem, number) for number, name in enumerate(names))
