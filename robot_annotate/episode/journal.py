"""edits.jsonl: corrections, appended beside the recording and applied by every reader."""

from __future__ import annotations

import codecs
import fcntl
import logging
import os
import time
import uuid
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from robot_annotate.core.annotations import Event, Segment, Tag
from robot_annotate.core.episode import Change, Edit, Target
from robot_annotate.core.labels import Label
from robot_annotate.core.time import MILLISECOND

_log = logging.getLogger(__name__)
NAME = "edits.jsonl"
KINDS: dict[str, Any] = {"event": Event, "segment": Segment, "tag": Tag, "label": Label}
_SAME_MOMENT_NS = 150 * MILLISECOND
"""How far from its target's time a change looks, if the target's id is unknown."""
_CHECKSUM_KEY = b',"crc32":"'
_CHECKSUM_BYTES = len(_CHECKSUM_KEY + b'01234567"}')

T = TypeVar("T", Event, Segment, Tag, Label)


class Journal(NamedTuple):
    """What an edits.jsonl holds."""

    edits: list[Edit]
    damaged: dict[int, bytes]
    """The lines that are not an edit, such as one torn by a crash, by their number from 1."""


def encode_line(edit: Edit) -> bytes:
    """An edit as JSON, whose last key is the checksum of the bytes before it."""
    body = msgspec.json.encode(edit).removesuffix(b"}")
    return body + _checksum_of(body)


def _checksum_of(body: bytes) -> bytes:
    return b'%s%08x"}' % (_CHECKSUM_KEY, zlib.crc32(body))


def _decode_line(line: bytes) -> Edit:
    """Raises ValueError if it is damaged. A line that was written by hand needs no checksum."""
    body, tail = line[:-_CHECKSUM_BYTES], line[-_CHECKSUM_BYTES:]
    if tail.startswith(_CHECKSUM_KEY) and tail != _checksum_of(body):
        raise ValueError("its checksum fails")
    return msgspec.json.decode(line, type=Edit)


def append_line(path: Path, line: bytes) -> None:
    """Add a line that is on the disk when this returns, whoever else is appending."""
    with path.open("a+b", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        size = file.seek(0, os.SEEK_END)
        data = line + b"\n"
        if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
            data = b"\n" + data
        try:
            while data:
                data = data[file.write(data) :]
        except OSError:
            file.truncate(size)  # a full disk must not leave a torn line
            raise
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
    append_line(folder / NAME, encode_line(edit))
    return edit


def read_journal(folder: Path) -> Journal:
    """An episode's journal, as it was written or as a text editor has saved it since."""
    journal = Journal([], {})
    try:
        with (folder / NAME).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)  # a line that is being appended is not torn
            data = file.read()
    except FileNotFoundError:
        return journal
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    for number, stored in enumerate(data.splitlines(), 1):
        if line := stored.removeprefix(codecs.BOM_UTF8).strip():
            try:
                journal.edits.append(_decode_line(line))
            except (ValueError, RecursionError):
                _log.debug("line %d of %s is damaged", number, folder / NAME, exc_info=True)
                journal.damaged[number] = line
    return journal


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
    if isinstance(item, Tag):
        return Target(item.id, item.verb, item.arm, item.stamp_ns)
    return Target(item.id, item.type, item.arm, item.stamp_ns)


def added(item: Event | Segment | Tag | Label) -> Change:
    """The change that adds an annotation."""
    kind: Any = next(name for name, known in KINDS.items() if isinstance(item, known))
    return Change("add", kind, value=msgspec.to_builtins(item))


class Edited(Generic[T]):
    """Annotations of one kind with the journal applied."""

    def __init__(self, kind: str, originals: Iterable[T], edits: Iterable[Edit]) -> None:
        self._items: dict[str, T] = {item.id: item for item in originals}
        self._known = set(self._items)
        self.renamed: dict[str, str] = {}
        """For each unknown id that a change named, the id of what was found in its place."""
        # A label belongs to one image, so its time must match exactly.
        self._slack_ns = 0 if kind == "label" else _SAME_MOMENT_NS
        self.orphans: list[Change] = []
        """Changes whose target does not exist."""
        for change in (change for edit in edits for change in edit.changes):
            if change.kind == kind:
                try:
                    self._apply(change)
                except (LookupError, ValueError):
                    _log.debug("a change to a %s cannot be applied", kind, exc_info=True)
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
        """By id; or else, as format 1 needs after a replay, by type, arm and time."""
        if target.id in self._known:
            return target.id
        if target.id not in self.renamed:
            others = (target_of(item) for item in self._items.values() if item.source == "detector")
            apart_ns, key = min(
                (abs(other.stamp_ns - target.stamp_ns), other.id)
                for other in others
                if (other.type, other.arm) == (target.type, target.arm)
            )
            if apart_ns > self._slack_ns:
                raise LookupError(target.id)
            self.renamed[target.id] = key
        return self.renamed[target.id]
