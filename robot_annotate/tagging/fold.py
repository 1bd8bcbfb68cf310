"""Turns a take's tags into its facts and segments, alike for the recorder and for readers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from msgspec.structs import replace

from robot_annotate.core.annotations import TIERS, Event, Outcome, Segment, Tag, between
from robot_annotate.core.ontology import Ontology
from robot_annotate.core.time import to_ns

OUTCOME_VERBS = ("stop", "outcome", "confirm")


@dataclass(slots=True)
class Facts:
    """What the tags say about the episode as a whole."""

    instruction: str = ""
    paraphrases: list[str] = field(default_factory=list)
    outcome: Outcome | None = None
    context: dict[str, str] = field(default_factory=dict)
    review: str = ""
    """`accepted`, `rejected`, or empty."""
    discarded: bool = False


def standing(tags: Sequence[Tag]) -> list[Tag]:
    """The tags that were not undone."""
    undone = {tag.label for tag in tags if tag.verb == "undo"}
    return [tag for tag in tags if tag.verb != "undo" and tag.id not in undone]


def facts(tags: Iterable[Tag]) -> Facts:
    """The facts that some tags give. A later tag overrides an earlier one."""
    found = Facts()
    for tag in tags:
        if tag.verb == "instruction" or (tag.verb == "start" and tag.text):
            found.instruction = tag.text
        elif tag.verb == "paraphrase" and tag.text not in found.paraphrases:
            found.paraphrases.append(tag.text)
        elif tag.verb in OUTCOME_VERBS and tag.label in ("success", "failure"):
            result = "success" if tag.label == "success" else "failure"
            found.outcome = Outcome(result, tag.text, tag.source)  # type: ignore[arg-type]
        elif tag.verb == "set":
            found.context[tag.label] = tag.text
        elif tag.verb == "review":
            found.review = tag.label
        elif tag.verb == "discard":
            found.discarded = True
    return found


def operator_segments(
    tags: Iterable[Tag], events: Sequence[Event], ontology: Ontology, end_ns: int | None
) -> list[Segment]:
    """The segments that standing tags open and close; the last ones end at `end_ns`.

    A tag closes the segment before it on its own tier and arm. `end` also closes the tiers
    inside the one it names, and without an arm it does so for every arm.
    """
    segments: list[Segment] = []
    open_at: dict[tuple[str, str], int] = {}
    earliest_starts: dict[tuple[str, str], int] = {}
    ordered, used = sorted(events, key=attrgetter("stamp_ns")), set[int]()

    def close(track: tuple[str, str], at_ns: int) -> None:
        index = open_at.pop(track)
        earliest_starts[track] = max(at_ns, segments[index].start_ns)
        segments[index] = replace(segments[index], end_ns=earliest_starts[track])

    for tag in sorted(tags, key=lambda tag: tag.stamp_ns):
        if tag.verb == "end":
            opened = (TIERS.index(tier) for tier, arm in open_at if tag.arm in ("", arm))
            depth = TIERS.index(tag.label) if tag.label in TIERS else max(opened, default=0)
            for tier, arm in list(open_at):
                if TIERS.index(tier) >= depth and tag.arm in ("", arm):
                    close((tier, arm), tag.stamp_ns)
        elif tag.verb in TIERS:
            track = tag.verb, tag.arm
            earliest_ns = earliest_starts.get(track, -1)
            event = _nearest_event(tag, ordered, used, ontology, earliest_ns)
            start_ns = max(event.stamp_ns if event else tag.stamp_ns, earliest_ns)
            if event:
                used.add(id(event))
            if track in open_at:
                close(track, start_ns)
            open_at[track], earliest_starts[track] = len(segments), start_ns
            segments.append(
                Segment(
                    tier=tag.verb,
                    label=tag.label,
                    start_ns=start_ns,
                    arm=tag.arm,
                    source=tag.source,
                    id=tag.id,
                    received_ns=tag.received_ns,
                    pressed_ns=tag.stamp_ns,
                    snapped_to=event.id if event else "",
                    known=tag.known,
                )
            )
    if end_ns is not None:
        for track in list(open_at):
            close(track, end_ns)
    return segments


def _nearest_event(
    tag: Tag, events: Sequence[Event], used: set[int], ontology: Ontology, after_ns: int
) -> Event | None:
    """The nearest unused event of the type that the tag's label names, within the snap window."""
    entry = ontology.entries(tag.verb).get(tag.label)
    if entry is None or entry.event is None:
        return None
    window_ns = to_ns(ontology.snap_window)
    candidates = (
        event
        for event in between(events, tag.stamp_ns - window_ns, tag.stamp_ns + window_ns + 1)
        if event.type == entry.event
        and tag.arm in ("", event.arm)
        and event.stamp_ns > after_ns
        and id(event) not in used
    )
    return min(candidates, key=lambda event: abs(event.stamp_ns - tag.stamp_ns), default=None)
