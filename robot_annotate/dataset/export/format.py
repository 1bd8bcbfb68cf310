"""What an export format has to provide."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from robot_annotate.core.episode import Clip
from robot_annotate.episode.reader import Episode
from robot_annotate.robot.cameras import camera_of

Part = dict[str, Any]
"""Plain JSON values. Under `warnings` it may list what was marked invalid or left out."""


class Item(NamedTuple):
    """One clip to be exported."""

    folder: Path
    name: str
    clip: int
    number: int
    """Its place in the export."""
    split: str
    stage: Path
    """The folder to write into."""
    format: str
    fps: int | None

    def __str__(self) -> str:
        return self.name

    def file(self, relative: str) -> Path:
        """A path in the export, with its folder made."""
        path = self.stage / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def scratch(self, suffix: str) -> Path:
        """A file for `finish` to read, which is not kept."""
        return self.file(f".parts/{self.number}.{suffix}")


class Format:
    """Writes one format. After an interruption, either step may be run again over its own files."""

    uniform = False
    """Whether every episode must have the same joints and cameras, and is resampled."""

    def write(self, item: Item, episode: Episode, clip: Clip) -> Part:
        """Write one clip, perhaps on another machine. A ValueError says why it cannot be."""
        raise NotImplementedError

    def finish(self, stage: Path, items: Sequence[Item], part: Callable[[Item], Part]) -> Part:
        """Write what is common to all; return what the manifest should say about it."""
        return {}


def short_names(topics: Sequence[str]) -> dict[str, str]:
    """For each camera's topic, a distinct name that is safe in a path or a column."""
    usual = r"(/(color|rgb))?/image(_raw|_rect|_color)*$"
    names = [
        re.sub(r"\W+", "_", re.sub(usual, "", camera_of(topic)), flags=re.ASCII).strip("_")
        for topic in topics
    ]
    return {
        topic: name if name and names.count(name) == 1 else f"{name or 'camera'}_{place}"
        for place, (topic, name) in enumerate(zip(topics, names, strict=True))
    }
