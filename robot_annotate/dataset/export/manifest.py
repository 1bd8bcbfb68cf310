"""What went into an export, and how two exports differ."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from robot_annotate.core.damage import Damage
from robot_annotate.core.episode import Clip
from robot_annotate.core.errors import AnnotateError
from robot_annotate.dataset.export.format import Item
from robot_annotate.episode import journal
from robot_annotate.episode.reader import Episode

NAME = "manifest.json"


class Entry(Struct, frozen=True):
    """One exported clip."""

    index: int
    episode: str
    uuid: str
    parent: str
    start_ns: int
    end_ns: int
    sha256: str
    """Of the episode's MCAP files, one after another."""
    edits: list[str]
    """The ids of the edits that were applied."""
    ontology_version: str
    split: str
    damage: list[Damage] = []
    """What it has lost, if it was exported all the same."""


class Manifest(Struct, frozen=True):
    """It holds no time and no path outside the dataset, so the same input gives the same file."""

    format: str
    key: str
    version: str
    details: dict[str, Any]
    episodes: list[Entry]


def entry_for(item: Item, episode: Episode, clip: Clip, sha256: str, damage: list[Damage]) -> Entry:
    """Describe a clip."""
    return Entry(
        item.number,
        item.name,
        clip.uuid,
        clip.parent or episode.header.parent,
        clip.start_ns,
        clip.end_ns,
        sha256,
        [edit.id for edit in journal.in_force(episode.edits)],
        episode.ontology.version,
        item.split,
        damage,
    )


def digest(paths: Iterable[Path]) -> str:
    """The SHA-256 of some files, one after another."""
    hashed = hashlib.sha256()
    for path in paths:
        with path.open("rb", buffering=0) as file:
            while block := file.read(1 << 20):
                hashed.update(block)
    return hashed.hexdigest()


def read_manifest(path: Path) -> Manifest:
    """Read a manifest, given the export's folder or the file itself."""
    try:
        return msgspec.json.decode(
            (path / NAME if path.is_dir() else path).read_bytes(), type=Manifest
        )
    except OSError as error:
        raise AnnotateError(f"cannot read {error.filename}: {error.strerror}") from None
    except ValueError as error:
        raise AnnotateError(f"{path} is not an export's manifest: {error}") from None


def differences(old: Manifest, new: Manifest) -> Iterator[str]:
    """A line for each way in which two exports differ."""
    for name in ("format", "version"):
        if getattr(old, name) != getattr(new, name):
            yield f"{name}: {getattr(old, name)} -> {getattr(new, name)}"
    for name in sorted(old.details.keys() | new.details.keys()):
        if old.details.get(name) != new.details.get(name):
            yield f"{name}: {old.details.get(name)} -> {new.details.get(name)}"
    before, after = ({entry.uuid: entry for entry in m.episodes} for m in (old, new))
    yield from (f"removed {entry.episode}" for key, entry in before.items() if key not in after)
    for key, entry in after.items():
        names = ("sha256", "edits", "start_ns", "end_ns", "ontology_version", "split")
        if key not in before:
            yield f"added {entry.episode}"
        elif changed := [n for n in names if getattr(entry, n) != getattr(before[key], n)]:
            yield f"changed {entry.episode}: {', '.join(changed)}"
