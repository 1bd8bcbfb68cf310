"""The vocabulary that tags are checked against."""

from __future__ import annotations

import re
from itertools import pairwise
from pathlib import Path

from robot_annotate.core.config import Section, Wait
from robot_annotate.core.resources import SHARE
from robot_annotate.core.yaml_file import load_yaml


class Entry(Section, frozen=True):
    """What the ontology says about one label."""

    description: str = ""
    aliases: tuple[str, ...] = ()
    event: str | None = None
    """The event type that a tag with this label snaps to."""
    subtasks: tuple[str, ...] = ()
    """For a task, its subtasks in order."""
    primitive: str | None = None
    """For an action, the name of the matching detected primitive, if it is not the same."""
    value: int | None = None
    """For an object, its value in mask images."""
    keypoints: tuple[str, ...] = ()
    edges: tuple[tuple[str, ...], ...] = ()
    """For an object with a skeleton, its keypoints and the chains that join them."""

    def bones(self) -> list[tuple[int, int]]:
        """The skeleton's edges, as pairs of indices into `keypoints`."""
        places = {name: place for place, name in enumerate(self.keypoints)}
        pairs = (pair for chain in self.edges for pair in pairwise(chain))
        return [(places[a], places[b]) for a, b in pairs if a in places and b in places]


class Ontology(Section, frozen=True):
    """The labels of each tier, and of flags."""

    version: str = "1"
    snap_window: Wait = 1.0
    """A tag snaps to its event if that is within this many seconds of the press."""
    tasks: dict[str, Entry] = {}
    subtasks: dict[str, Entry] = {}
    actions: dict[str, Entry] = {}
    flags: dict[str, Entry] = {}
    objects: dict[str, Entry] = {}
    """The classes of spatial labels."""

    def entries(self, verb: str) -> dict[str, Entry]:
        """The labels for `task`, `subtask`, `action` or `flag`."""
        return {
            "task": self.tasks,
            "subtask": self.subtasks,
            "action": self.actions,
            "flag": self.flags,
        }[verb]

    def find(self, verb: str, label: str) -> str | None:
        """The ontology's spelling of `label`, whatever its case, spacing or alias."""
        entries = self.entries(verb)
        if label in entries:
            return label
        wanted = _normalised(label)
        for name, entry in entries.items():
            if any(_normalised(spelling) == wanted for spelling in (name, *entry.aliases)):
                return name
        return None


def _normalised(label: str) -> str:
    return re.sub(r"[\s_-]+", "_", label.casefold())


def load_ontology(path: str | Path | None = None) -> Ontology:
    """The ontology at `path`; by default, the built-in vocabulary for manipulation."""
    return load_yaml(Path(path or SHARE / "config" / "ontology.yaml"), Ontology)
