"""edits.jsonl: corrections, appended beside the recording and applied by every reader."""

from __future__ import annotations

import fcntl
import os
import time
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from robot_annotate.core.annotations import Event, Segment, Tag
from robot_annotate.core.episode import Change, Edit, Target
from robot_annotate.core.labels import Label
from robot_annotate.core.time import MILLISECOND

NAME = "edits.jsonl"
KINDS: dict[str, Any] = {"event": Event, "segment": Segment, "tag": Tag, "label": Label}
_SAME_MOMENT_NS = 150 * MILLISECOND
"""A detector that is run again finds the same thing within this."""

T = TypeVar("T", Event, Segment, Tag, Label)


def append_line(path: Path, line: bytes) -> None:
    """Add a line that is on the disk when this returns, whoever else is appending."""
    with path.open("a+b", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        size = file.seek(0, os.SEEK_END)
        torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
        data = b"\n" * bool(torn) + line + b"\n"
        while data:
            data = data[file.write(data) :]
        os.fsync(file.fileno())
    if not size:
        sync_path(path.parent)


def sync_path(path: Path) -> None:
    """Make a file, or the names in a folder, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def append_edit(folder: Path, author: str, changes: Sequence[Change], undoes: str = "") -> Edit:
    """Record an edit, made now."""
    edit = Edit(
        id=uuid.uuid4().hex,
        author=author,
        time_ns=time.time_ns(),
        changes=list(changes),
        undoes=undoes,
    )
    append_line(folder / NAME, msgspec.json.encode(edit))
    return edit


def read_edits(folder: Path) -> tuple[list[Edit], int]:
    """Every edit, and the number of lines that are not one, such as a line torn by a crash."""
    try:
        lines = (folder / NAME).read_bytes().splitlines()
    except FileNotFoundError:
        return [], 0
    edits, unreadable = [], 0
    for line in filter(bytes.strip, lines):
        try:
            edits.append(msgspec.json.decode(line, type=Edit))
        except (ValueError, RecursionError):
            unreadable += 1
    return edits, unreadable


def in_force(edits: Sequence[Edit]) -> list[Edit]:
    """The edits that were not undone, or were redone by undoing the undo."""
    undone: set[str] = set()
    kept = []
    for edit in reversed(edits):
        if edit.id not in undone:
            undone.add(edit.undoes)
            kept.append(edit)
    return [edit for edit in reversed(kept) if edit.changes]


def target_of(item: Event | Segment | Tag | Label) -> Target:
    """How a change names an annotation."""
    if isinstance(item, Segment):
        return Target(item.id, item.tier, item.arm, item.start_ns)
    if isinstance(item, Label):
        return Target(item.id, item.shape, item.topic, item.stamp_ns)
    return Target(
        item.id, item.verb if isinstance(item, Tag) else item.type, item.arm, item.stamp_ns
    )


def added(item: Event | Segment | Tag | Label) -> Change:
    """The change that adds an annotation."""
    kind = next(name for name, known in KINDS.items() if isinstance(item, known))
    return Change("add", kind, value=msgspec.to_builtins(item))  # type: ignore[arg-type]


class Edited(Generic[T]):
    """Annotations of one kind with the journal applied."""

    def __init__(self, kind: str, originals: Iterable[T], edits: Iterable[Edit]) -> None:
        self._items: dict[str, T] = {item.id: item for item in originals}
        self._known = set(self._items)
        self._renamed: dict[str, str] = {}
        # A label is of one image, and the next image's is another.
        self._slack_ns = 0 if kind == "label" else _SAME_MOMENT_NS
        self.orphans: list[Change] = []
        """Changes whose target no longer exists."""
        for change in (change for edit in edits for change in edit.changes):
            if change.kind == kind:
                try:
                    self._apply(change)
                except (LookupError, ValueError):
                    self.orphans.append(change)
        self.items: list[T] = list(self._items.values())

    def _apply(self, change: Change) -> None:
        kind = KINDS[change.kind]
        if change.op == "add":
            item = msgspec.convert(change.value, kind)
            self._items[item.id] = item
            self._known.add(item.id)
            return
        key = self._find(change.target or Target(""))
        if change.op == "delete":
            self._items.pop(key, None)
        else:
            fields = msgspec.to_builtins(self._items[key]) | change.value
            self._items[key] = msgspec.convert(fields | {"id": key}, kind)

    def _find(self, target: Target) -> str:
        """By id; or, for what a replay has found anew, by type, arm and time."""
        if target.id in self._known:
            return target.id
        if target.id not in self._renamed:
            others = (target_of(item) for item in self._items.values() if item.source == "detector")
            apart_ns, key = min(
                (abs(other.stamp_ns - target.stamp_ns), other.id)
                for other in others
                if (other.type, other.arm) == (target.type, target.arm)
            )
            if apart_ns > self._slack_ns:
                raise LookupError(target.id)
            self._renamed[target.id] = key
        return self._renamed[target.id]
