"""How far two sources of action labels agree."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, combinations

from robot_annotate.core.annotations import PRIMITIVE, Segment
from robot_annotate.core.time import MILLISECOND
from robot_annotate.episode import journal
from robot_annotate.episode.reader import Episode

BOUNDARY_NS = 250 * MILLISECOND
Span = tuple[int, int, str]


@dataclass(slots=True)
class Agreement:
    """Totals over episodes."""

    episodes: int = 0
    overlap_ns: Counter[tuple[str, str]] = field(default_factory=Counter)
    """For how long the first source said one label while the second said another."""
    boundaries: int = 0
    """The segments whose start has a match in the other source."""
    segments: int = 0
    """The segments that share their label, and half of their union, with one in the other."""
    total: int = 0
    """All segments. Like the two above, it counts those of both sources."""

    def compare(self, first: Sequence[Span], second: Sequence[Span]) -> None:
        """Add one arm of one episode."""
        near, alike = [], []
        second = sorted(second)
        starts = [start for start, _, _ in second]
        latest_ends = list(accumulate((end for _, end, _ in second), max))
        for i, (a_start, a_end, a) in enumerate(first):
            last = bisect_right(starts, a_end + BOUNDARY_NS)
            for j in range(bisect_left(latest_ends, a_start - BOUNDARY_NS), last):
                b_start, b_end, b = second[j]
                shared = min(a_end, b_end) - max(a_start, b_start)
                if shared > 0:
                    self.overlap_ns[a, b] += shared
                    if a == b and 2 * shared >= max(a_end, b_end) - min(a_start, b_start):
                        alike.append((-shared, i, j))
                if abs(a_start - b_start) <= BOUNDARY_NS:
                    near.append((abs(a_start - b_start), i, j))
        self.boundaries += 2 * _one_to_one(near)
        self.segments += 2 * _one_to_one(alike)
        self.total += len(first) + len(second)

    def add(self, other: Agreement) -> None:
        """Add another episode's totals."""
        self.episodes += other.episodes
        self.overlap_ns += other.overlap_ns
        self.boundaries += other.boundaries
        self.segments += other.segments
        self.total += other.total

    @property
    def observed(self) -> float:
        """The share of the time that both labelled in which they say the same."""
        same = sum(time for (a, b), time in self.overlap_ns.items() if a == b)
        return same / self.overlap_ns.total() if self.overlap_ns else 1.0

    @property
    def kappa(self) -> float:
        """Cohen's kappa, over the time that both labelled."""
        firsts, seconds = Counter[str](), Counter[str]()
        for (a, b), time in self.overlap_ns.items():
            firsts[a] += time
            seconds[b] += time
        chance = sum(firsts[a] * seconds[a] for a in firsts) / max(self.overlap_ns.total(), 1) ** 2
        return (self.observed - chance) / (1 - chance) if chance < 1 else 1.0


def agreements(episode: Episode) -> dict[tuple[str, str], Agreement]:
    """For each pair of sources: the operator, the detector, and reviewers who changed actions."""
    found = {}
    for (a, first), (b, second) in combinations(_sources(episode), 2):
        found[a, b] = agreement = Agreement(episodes=1)
        arms = {segment.arm for segment in (*first, *second) if segment.arm}
        for arm in arms or {""}:
            spans = [_spans(episode, side, arm, "detector" in (a, b)) for side in (first, second)]
            if all(spans):
                agreement.compare(*spans)
    return {pair: agreement for pair, agreement in found.items() if agreement.total}


def mismatch(episode: Episode) -> float:
    """The share of the operator's labelled time that the detector names otherwise."""
    return 1 - agreements(episode).get(("operator", "detector"), Agreement()).observed


def _sources(episode: Episode) -> Iterator[tuple[str, list[Segment]]]:
    recorded, edits = episode.recorded_segments, journal.in_force(episode.edits)
    actions = [segment for segment in recorded if segment.tier == "action"]
    yield "operator", actions
    yield "detector", [segment for segment in recorded if segment.tier == PRIMITIVE]
    for author in sorted({edit.author for edit in edits}):
        own = journal.Edited("segment", recorded, (e for e in edits if e.author == author)).items
        if (theirs := [segment for segment in own if segment.tier == "action"]) != actions:
            yield f"reviewer {author}", theirs


def _spans(episode: Episode, segments: Iterable[Segment], arm: str, coarse: bool) -> list[Span]:
    """One arm's segments. With `coarse`, an action is named by the primitive that it amounts to."""
    actions = episode.ontology.actions
    names = {label: entry.primitive for label, entry in actions.items() if coarse}
    return [
        (s.start_ns, s.end_ns or episode.end_ns, names.get(s.label) or s.label)
        for s in segments
        if s.arm in ("", arm)
    ]


def _one_to_one(candidates: list[tuple[int, int, int]]) -> int:
    """How many (cost, i, j) pairs can be made, cheapest first, using each i and j once."""
    firsts, seconds = set(), set()
    for _, i, j in sorted(candidates):
        if i not in firsts and j not in seconds:
            firsts.add(i)
            seconds.add(j)
    return len(firsts)
