"""Checks of what people said, against the ontology, the plan and itself."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from robot_annotate.core.annotations import TIERS, Segment
from robot_annotate.core.errors import nearest
from robot_annotate.core.findings import Finding
from robot_annotate.core.time import MILLISECOND, SECOND, to_ns
from robot_annotate.episode.reader import Episode

_GAP_NS = 300 * MILLISECOND
_OVERLAP_NS = 10 * MILLISECOND
_ANY_TIME = ("recover", "reset")
_REVIEW = "in `robot-annotate review`"


def check(episode: Episode) -> Iterator[Finding]:
    """Instruction, outcome, vocabulary, gaps, overlaps, nesting and order."""
    if not all(clip.instruction for clip in episode.clips):
        yield Finding("warn", "instruction", "it has no instruction", f"add one {_REVIEW}")
    if not all(clip.outcome for clip in episode.clips):
        yield Finding("warn", "outcome", "it has no outcome", f"set it {_REVIEW}")
    if episode.orphans:
        message = f"{len(episode.orphans)} edits are of annotations that no longer exist"
        yield Finding("warn", "edits", message, f"make them again {_REVIEW}")
    segments = [segment for segment in episode.segments if segment.tier in TIERS]
    if not segments:
        yield Finding("not assessed", "labels", "it has no task, subtask or action labels")
    tracks: dict[tuple[str, str], list[Segment]] = {}
    for segment in segments:
        tracks.setdefault((segment.tier, segment.arm), []).append(segment)
        known = episode.ontology.entries(segment.tier)
        if not segment.known:
            similar = nearest(segment.label, known, 1)
            guess = f" (perhaps to {similar[0]!r})" if similar else ""
            advice = f"rename it{guess} with `robot-annotate rename`"
            yield _on(segment, "ontology", "is not in the ontology", advice)
    for track in tracks.values():
        yield from _gaps_and_overlaps(track)
    yield from _nesting(episode, segments)
    yield from _order(episode, segments)


def _on(segment: Segment, name: str, what: str, advice: str) -> Finding:
    message = f"the {segment.tier} {segment.label!r} {what}"
    return Finding("warn", name, message, advice, segment.start_ns, segment.end_ns)


def _gaps_and_overlaps(track: list[Segment]) -> Iterator[Finding]:
    for before, after in pairwise(track):
        end_ns, advice = before.end_ns or 0, f"move the boundary {_REVIEW}"
        pair = f"the {before.tier}s {before.label!r} and {after.label!r}"
        if after.start_ns - end_ns > _GAP_NS:
            message = f"{(after.start_ns - end_ns) / SECOND:.1f} s between {pair} have no label"
            yield Finding("warn", "label gaps", message, advice, end_ns, after.start_ns)
        elif end_ns - after.start_ns > _OVERLAP_NS:
            yield Finding("fail", "overlaps", f"{pair} overlap", advice, after.start_ns, end_ns)


def _nesting(episode: Episode, segments: list[Segment]) -> Iterator[Finding]:
    """Each segment should lie inside one of the tier above.

    Some slack is allowed, as two tiers are never pressed at once and snapping moves only one.
    """
    slack_ns = to_ns(episode.ontology.snap_window)
    for outer_tier, inner_tier in pairwise(TIERS):
        outers = [segment for segment in segments if segment.tier == outer_tier]
        starts, ends = np.array([(o.start_ns, o.end_ns or 0) for o in outers]).reshape(-1, 2).T
        arms = np.array([outer.arm for outer in outers], str)
        for inner in (segment for segment in segments if segment.tier == inner_tier):
            spills = np.maximum(starts - inner.start_ns, (inner.end_ns or 0) - ends)
            own = spills[(arms == "") | (arms == inner.arm)] if inner.arm else spills
            if len(own) and own.min() > slack_ns:
                what = f"does not lie inside one {outer_tier}"
                yield _on(inner, "nesting", what, f"split it, or move a boundary, {_REVIEW}")


def _order(episode: Episode, segments: list[Segment]) -> Iterator[Finding]:
    """The subtasks should follow the plan, and a success should reach its last one."""
    entry = episode.ontology.tasks.get(episode.task)
    planned = episode.header.planned or (entry.subtasks if entry else ())
    done = [segment for segment in segments if segment.tier == "subtask"]
    if not planned or not done or len(episode.clips) > 1:
        return
    reached = dict.fromkeys((segment.arm for segment in done), 0)
    for segment in done:
        at = reached[segment.arm]
        # The plan may repeat. One arm must take each step, while several may share the steps.
        position = at % len(planned)
        allowed = planned[position : position + 1] if len(reached) == 1 else planned[position:]
        if segment.label in _ANY_TIME and segment.label not in planned:
            reached[segment.arm] = 0
        elif segment.label in allowed:
            reached[segment.arm] = planned.index(segment.label, position) + 1
        elif segment.label != planned[at - 1] or not at:
            yield _on(
                segment, "plan", f"breaks the order {' > '.join(planned)}", f"relabel it {_REVIEW}"
            )
            return
    if (
        episode.outcome
        and episode.outcome.result == "success"
        and max(reached.values()) < len(planned)
    ):
        missing = planned[max(reached.values())]
        if done[-1].label not in _ANY_TIME:
            message = f"it is marked a success, but never reaches the subtask {missing!r}"
            yield Finding("warn", "plan", message, f"add that subtask {_REVIEW}")
