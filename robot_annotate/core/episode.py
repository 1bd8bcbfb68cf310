"""What an episode says about itself, and the corrections made to it later."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from robot_annotate.core.annotations import Outcome, Segment
from robot_annotate.core.damage import Damage
from robot_annotate.core.status import StreamHealth

FORMAT_VERSION = 2
DISCARDED = "discarded"
"""The folder, beside the episodes, that discarded ones are moved to."""
EXPORT_FORMATS = {
    "lerobot": "lerobot:LeRobot",
    "lerobot-v2.1": "lerobot:LeRobotV21",
    "hdf5": "hdf5:Hdf5",
    "parquet": "tables:Parquet",
    "csv": "tables:Csv",
    "mcap": "baked:Baked",
    "coco": "coco:Coco",
    "openlabel": "openlabel:OpenLabel",
}
"""Each export format, with its module and class in dataset/export."""
EndReason = Literal["stop", "discard", "end of input", "shutdown", "clock", "disk", "interrupted"]


class Header(Struct, frozen=True, kw_only=True):
    """Begins every file of an episode. Its times are receive times."""

    uuid: str
    begin_ns: int
    """Where the pre-roll begins."""
    labelled_from_ns: int
    """Later than `begin_ns` if the pre-roll reaches into the take before."""
    parent: str = ""
    """The UUID of the episode that this one was replayed or cut from."""
    family: str = ""
    """Shared by all replays of one take, so that an export puts them in the same split."""
    source: str = ""
    """The name of the bag that was replayed; empty for a live recording."""
    recorded_at: str = ""
    """UTC, in ISO 8601."""
    config: dict[str, Any] = {}
    ontology: dict[str, Any] = {}
    context: dict[str, str] = {}
    planned: tuple[str, ...] = ()
    """The subtasks that the session plan expected."""
    baked: bool = False
    """Whether an export wrote it: then its segments are the stored ones, not read from its tags."""


class Ending(Struct, frozen=True, kw_only=True):
    """Ends the last file of an episode."""

    end_ns: int
    reason: EndReason
    streams: list[StreamHealth] = []
    files: int = 0
    """How many files the episode has; 0 in format 1. The writer fills it in."""
    damage: list[Damage] = []
    """What was missing from the bag that it was replayed from, or could not be recovered."""


class Target(Struct, frozen=True, omit_defaults=True):
    """The annotation that a change is about."""

    id: str
    type: str = ""
    """An event's type, a segment's tier, a tag's verb or a label's shape."""
    arm: str = ""
    stamp_ns: int = 0


class Change(Struct, frozen=True, omit_defaults=True):
    """One annotation added, updated or deleted."""

    op: Literal["add", "update", "delete"]
    kind: Literal["event", "segment", "tag", "label"]
    target: Target | None = None
    value: dict[str, Any] = {}
    """The whole annotation for `add`; the fields that change for `update`."""


class Edit(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One line of the journal. Its changes are made, and undone, together."""

    id: str
    author: str
    time_ns: int
    changes: list[Change] = []
    undoes: str = ""
    """The id of an earlier edit."""


class Clip(Struct, frozen=True, kw_only=True):
    """A span of an episode that is one demonstration: all of it, unless it was trimmed or split."""

    uuid: str
    start_ns: int
    end_ns: int
    instruction: str
    outcome: Outcome | None
    parent: str = ""

    def cut(self, segments: Iterable[Segment]) -> list[Segment]:
        """The parts of these segments that lie in it."""
        spans = (
            (s, max(s.start_ns, self.start_ns), min(s.end_ns or self.end_ns, self.end_ns))
            for s in segments
        )
        return [replace(s, start_ns=start, end_ns=end) for s, start, end in spans if start < end]
