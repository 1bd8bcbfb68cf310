"""Carries an episode's journal over to its replay, whose detected annotations may differ.

All the old annotations are paired with the new ones, one to one, so that a change cannot slide
to a neighbour of its target. Changes are then pointed at the new annotations. Whatever a person
changed that has no partner is added again, in an edit of its own, so the change still holds.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Generic, Literal, TypeVar

from msgspec.structs import replace

from robot_annotate.core.annotations import Event, Segment
from robot_annotate.core.episode import Change, Edit, Target
from robot_annotate.core.time import SECOND
from robot_annotate.episode import journal
from robot_annotate.episode.journal import Edited, added, in_force, target_of
from robot_annotate.episode.reader import Episode

A = TypeVar("A", bound=Event | Segment)
_REPLAY = "replay"
"""The author, and the id, of the edit that a replay adds."""
_FURTHEST_NS = SECOND
"""An annotation that has moved further than this is taken for another one."""
_HOLDING = ("grasp", "grasp_miss", "release", "drop")
_CONTACT = ("contact_start", "contact_end")
_BOUNDED_BY = {
    **dict.fromkeys((*_HOLDING, "grasp_stable", "slip"), _HOLDING),
    **dict.fromkeys(_CONTACT, _CONTACT),
}
"""An event cannot move past one of these, for it would then belong to another hold or contact."""


def carry_edits(parent: Episode, replayed: Episode) -> None:
    """Give a new replay of `parent` the journal that makes the same corrections."""
    edits, damaged = journal.read_journal(parent.path)
    if not edits and not damaged:
        return
    prepared = [edit for edit in edits if edit.id == _REPLAY]
    edits = [edit for edit in edits if edit.id != _REPLAY]
    events = _Carried("event", parent.recorded_events, replayed.recorded_events, prepared, edits)
    segments = _Carried(
        "segment", parent.recorded_segments, replayed.recorded_segments, prepared, edits
    )
    carried = [
        replace(edit, changes=[segments.pointed(events.pointed(c)) for c in edit.changes])
        for edit in edits
    ]
    if changes := events.preparations() + segments.preparations():
        carried.insert(0, Edit(id=_REPLAY, author=_REPLAY, time_ns=0, changes=changes))
    # A damaged line may have been a rejection, so it must stay in view.
    lines = [*map(journal.encode_line, carried), *damaged.values()]
    (replayed.path / journal.NAME).write_bytes(b"".join(line + b"\n" for line in lines))


class _Carried(Generic[A]):
    """The changes to one kind of annotation."""

    def __init__(
        self,
        kind: Literal["event", "segment"],
        old: Sequence[A],
        new: Sequence[A],
        prepared: Sequence[Edit],
        edits: Sequence[Edit],
    ) -> None:
        self._kind: Literal["event", "segment"] = kind
        # An earlier replay's preparations count as what its detectors found.
        before = Edited[Any](kind, old, prepared).items
        self._old: dict[str, A] = {item.id: item for item in before}
        self._new: list[A] = list(new)
        self._edited: Edited[Any] = Edited[Any](kind, self._old.values(), in_force(edits))
        self._partners: dict[str, A] = _pair(list(self._old.values()), self._new)
        targets = (c.target for edit in in_force(edits) for c in edit.changes if c.kind == kind)
        self._changed = {self._old_id(target) for target in targets if target}

    def pointed(self, change: Change) -> Change:
        """The change, naming the new annotation in place of the old."""
        if change.kind != self._kind or change.target is None:
            return change
        key = self._old_id(change.target)
        if key in self._partners:
            return replace(change, target=target_of(self._partners[key]))
        if key in self._old:
            # With its id alone, it cannot be taken to mean whatever is now near that time.
            return replace(change, target=Target(key))
        return change

    def preparations(self) -> list[Change]:
        """Add what people changed that was not found again; delete what only repeats their work."""
        kept = [
            item
            for key, item in self._old.items()
            if key in self._changed and key not in self._partners
        ]
        kept_ids = {item.id for item in kept}
        by_people = [
            item for item in self._edited.items if item.id in kept_ids or item.id not in self._old
        ]
        paired = {item.id for item in self._partners.values()}
        unpaired = [item for item in self._new if item.id not in paired]
        repeats = _pair(by_people, unpaired).items()
        deletions = [
            Change("delete", self._kind, target_of(item)) for key, item in repeats if item.id != key
        ]
        return [*deletions, *map(added, kept)]

    def _old_id(self, target: Target) -> str:
        return self._edited.renamed.get(target.id, target.id)


def _pair(old: Sequence[A], new: Sequence[A]) -> dict[str, A]:
    """The new annotation that is each old one found again, by the old one's id. Nearest first."""
    new_by_id = {item.id: item for item in new}
    partners = {
        item.id: new_by_id[item.id]
        for item in old
        if item.id in new_by_id and _sort(item) == _sort(new_by_id[item.id])
    }
    old_times = _timelines(old)
    new_times = _timelines(item for item in new if item.source == "detector")
    candidates = [
        (abs(time_ns - target_of(item).stamp_ns), item.id, key)
        for item in old
        for time_ns, key in _near(item, new_times)
        if not _crosses_a_bound(item, time_ns, old_times)
    ]
    taken = set(partners)
    for _, old_id, new_id in sorted(candidates):
        if old_id not in partners and new_id not in taken:
            partners[old_id] = new_by_id[new_id]
            taken.add(new_id)
    return partners


_Timelines = dict[tuple[str, ...], list[tuple[int, str]]]
"""For each sort of annotation, their times and ids in order."""


def _sort(item: Event | Segment) -> tuple[str, ...]:
    """What two annotations must share in order to be the same one."""
    return (item.arm, item.type) if isinstance(item, Event) else (item.arm, item.tier, item.label)


def _timelines(items: Iterable[Any]) -> _Timelines:
    timelines: _Timelines = defaultdict(list)
    for item in sorted(items, key=lambda item: target_of(item).stamp_ns):
        timelines[_sort(item)].append((target_of(item).stamp_ns, item.id))
    return timelines


def _between(timeline: list[tuple[int, str]], low_ns: int, high_ns: int) -> list[tuple[int, str]]:
    """The entries strictly between two times."""
    first = bisect_right(timeline, low_ns, key=lambda entry: entry[0])
    return timeline[first : bisect_left(timeline, high_ns, key=lambda entry: entry[0])]


def _near(item: Event | Segment, timelines: _Timelines) -> list[tuple[int, str]]:
    time_ns = target_of(item).stamp_ns
    return _between(timelines[_sort(item)], time_ns - _FURTHEST_NS - 1, time_ns + _FURTHEST_NS + 1)


def _crosses_a_bound(item: Event | Segment, new_ns: int, old: _Timelines) -> bool:
    if not isinstance(item, Event):
        return False
    low_ns, high_ns = sorted((item.stamp_ns, new_ns))
    bounds = _BOUNDED_BY.get(item.type, ())
    return any(_between(old[item.arm, kind], low_ns, high_ns) for kind in bounds)
