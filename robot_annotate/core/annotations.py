"""The annotations of an episode.

`stamp_ns`, `start_ns` and `end_ns` are header time: when it happened. `received_ns` is receive
time: when the pipeline could first know, which is the `log_time` that it is stored under.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, Literal

from msgspec import Struct

Source = Literal["operator", "detector", "model", "reviewer"]
Evidence = dict[str, float | str | list[float]]
"""The numbers behind a decision. A key ends in its unit, as in `peak_force_N` or `width_m`."""

TIERS = ("task", "subtask", "action")
"""The operator's tiers, outermost first."""
PRIMITIVE = "primitive"
"""The tier of detected motion primitives."""
CLIP = "clip"
"""The tier of a reviewer's trims and splits; a label there is that part's own instruction."""
EVENT_TYPES = (
    "contact_start",
    "contact_end",
    "grasp",
    "grasp_stable",
    "grasp_miss",
    "slip",
    "drop",
    "release",
    "force_limit",
    "jam",
    "anomaly",
)


class Event(Struct, frozen=True, kw_only=True):
    """Something that happened at an instant."""

    type: str
    stamp_ns: int
    """Dated back to the onset."""
    decided_ns: int
    """Stamp of the newest sample that the decision needed."""
    arm: str = ""
    confidence: float = 1.0
    evidence: Evidence = {}
    source: Source = "detector"
    id: str = ""
    """Given by the pipeline; the same input gives the same id."""
    received_ns: int = 0

    def brief(self) -> str:
        """The evidence that matters most, for one line."""
        shown = ("kind", "force_N", "peak_force_N", "width_m", "payload_mass_kg", "weight_lost_N")
        keys = [key for key in shown if key in self.evidence] or list(self.evidence)[:3]
        return ", ".join(f"{key} {self.evidence[key]}" for key in keys)


class Segment(Struct, frozen=True, kw_only=True):
    """A labelled half-open interval on one tier of one arm, or of all arms where `arm` is empty."""

    tier: str
    label: str
    start_ns: int
    end_ns: int | None = None
    """None while it is still open; a later segment with the same id replaces it."""
    arm: str = ""
    source: Source = "detector"
    id: str = ""
    received_ns: int = 0
    pressed_ns: int | None = None
    """When the operator pressed; differs from `start_ns` if the tag snapped to an event."""
    snapped_to: str = ""
    """Id of that event."""
    known: bool = True
    """Whether the label is in the ontology."""


class Tag(Struct, frozen=True, kw_only=True):
    """One accepted command, such as `say` or `action`, with the time that it was given."""

    verb: str
    stamp_ns: int
    label: str = ""
    """A label, tier, outcome or context key; for `undo`, the id of a tag."""
    text: str = ""
    """The verb's free text: an instruction, remark, reason or context value."""
    arm: str = ""
    known: bool = True
    """Whether the label is in the ontology."""
    source: Source = "operator"
    id: str = ""
    received_ns: int = 0


class Outcome(Struct, frozen=True):
    """How an episode went, and who says so."""

    result: Literal["success", "failure"]
    reason: str = ""
    source: Source = "operator"


class ArmModel(Struct, frozen=True, kw_only=True):
    """What the detectors know about an arm at one moment: enough to resume from there."""

    arm: str
    stamp_ns: int
    state: dict[str, Any]
    """Plain JSON values, by detector."""
    unobservable: dict[str, str] = {}
    """Event types that this arm's signals cannot show, each with the reason."""
    received_ns: int = 0


class Settled(Struct, frozen=True, kw_only=True):
    """What the detectors conclude about a take once they have seen all of it."""

    events: list[Event]
    """Every detected event of the take, in time order. They replace the live ones."""
    segments: list[Segment]
    """The detectors' segments, such as the primitives, all closed. They replace the live ones."""
    unobservable: dict[str, dict[str, str]] = {}
    """For each arm, the event types that the take cannot show, each with the reason."""


def between(events: Sequence[Event], begin_ns: int, end_ns: int) -> Sequence[Event]:
    """Of events in time order, those in [begin_ns, end_ns)."""
    first, end = (bisect_left(events, at, key=attrgetter("stamp_ns")) for at in (begin_ns, end_ns))
    return events[first:end]
