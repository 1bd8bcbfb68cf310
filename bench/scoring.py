"""Scores of detected events and segments against the truth. Pure functions and counts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

Record = Mapping[str, Any]
"""An event (`type`, `stamp_ns`, and `decided_ns` if detected) or a segment (`label`, `start_ns`,
`end_ns`), of one arm."""

TOLERANCE_MS = {
    "contact_start": 50,
    "contact_end": 50,
    "grasp": 100,
    "grasp_miss": 100,
    "release": 100,
    "slip": 150,
    "drop": 150,
}


def pair_up(cost: np.ndarray, allowed: np.ndarray) -> list[tuple[int, int]]:
    """As many allowed one-to-one (row, column) pairs as there can be, at the least total cost."""
    penalty = 1 + np.abs(cost[allowed]).sum()
    rows, columns = linear_sum_assignment(np.where(allowed, cost, penalty))
    return [(int(r), int(c)) for r, c in zip(rows, columns, strict=True) if allowed[r, c]]


def match_events(
    true_ns: Sequence[int], found_ns: Sequence[int], tolerance_ms: float
) -> list[tuple[int, int]]:
    """Indices of (true, found) stamps that match one to one."""
    apart = np.subtract.outer(np.array(true_ns, np.int64), np.array(found_ns, np.int64))
    apart_ms = np.abs(apart) / 1e6
    return pair_up(apart_ms, apart_ms <= tolerance_ms)


def match_segments(true: Sequence[Record], found: Sequence[Record]) -> list[tuple[int, int]]:
    """Indices of (true, found) segments with one label and an intersection over union of 0.5."""
    overlap = np.zeros((len(true), len(found)))
    for row, a in enumerate(true):
        for column, b in enumerate(found):
            if a["label"] == b["label"]:
                starts, ends = (a["start_ns"], b["start_ns"]), (a["end_ns"], b["end_ns"])
                overlap[row, column] = (min(ends) - max(starts)) / (max(ends) - min(starts))
    return pair_up(1 - overlap, overlap >= 0.5)


@dataclass
class Counts:
    """Matches, and how many there were to match on each side."""

    matched: int = 0
    true: int = 0
    found: int = 0

    def add(self, matched: int, true: int, found: int) -> None:
        """Count one more episode."""
        self.matched += matched
        self.true += true
        self.found += found

    @property
    def f1(self) -> float:
        """NaN where there was nothing to find and nothing was found."""
        total = self.true + self.found
        return 2 * self.matched / total if total else float("nan")


@dataclass
class Score:
    """Totals over episodes."""

    events: dict[str, Counts] = field(default_factory=lambda: defaultdict(Counts))
    segments: Counts = field(default_factory=Counts)
    error_ms: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """Found minus true stamp, of matched events."""
    delay_ms: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """`decided_ns` minus `stamp_ns`, of all found events."""
    false_contacts: int = 0
    free_motion_s: float = 0.0

    def add(
        self, truth: Record, events: Sequence[Record], segments: Sequence[Record] = ()
    ) -> list[str]:
        """Score a one-arm episode against its truth.json. Returns a line for each mistake."""
        mistakes = []
        for kind, tolerance_ms in TOLERANCE_MS.items():
            true = [event["stamp_ns"] for event in truth["events"] if event["type"] == kind]
            detected = [event for event in events if event["type"] == kind]
            found = [event["stamp_ns"] for event in detected]
            pairs = match_events(true, found, tolerance_ms)
            self.events[kind].add(len(pairs), len(true), len(found))
            self.error_ms[kind] += [(found[j] - true[i]) / 1e6 for i, j in pairs]
            self.delay_ms[kind] += [(e["decided_ns"] - e["stamp_ns"]) / 1e6 for e in detected]
            missed = np.delete(np.array(true, np.int64), [i for i, _ in pairs])
            false = np.delete(np.array(found, np.int64), [j for _, j in pairs])
            mistakes += [(stamp, f"missed {kind}") for stamp in missed]
            mistakes += [(stamp, f"false {kind}") for stamp in false]
            if kind == "contact_start":
                self.false_contacts += sum(not _in_contact(truth, stamp) for stamp in false)
        self.free_motion_s += sum(arm["free_motion_s"] for arm in truth["arms"].values())
        matched = len(match_segments(truth["segments"], segments))
        self.segments.add(matched, len(truth["segments"]), len(segments))
        return [
            f"{what} at {(at - truth['start_ns']) / 1e9:.3f} s" for at, what in sorted(mistakes)
        ]

    @property
    def macro_f1(self) -> float:
        """The mean F1 of the types that occurred or were found."""
        return float(np.nanmean([self.events[kind].f1 for kind in TOLERANCE_MS]))

    @property
    def false_contacts_per_30_min(self) -> float:
        """Contacts begun while nothing was touched. A late or repeated one lowers F1 instead."""
        return self.false_contacts * 1800 / self.free_motion_s


def _in_contact(truth: Record, stamp_ns: int) -> bool:
    edges = [e for e in truth["events"] if e["type"] in ("contact_start", "contact_end")]
    before = [edge["type"] for edge in edges if edge["stamp_ns"] <= stamp_ns]
    return before[-1:] == ["contact_start"]


def failed_windows(expected: Record, events: Sequence[Record]) -> list[str]:
    """A line for each window of a real recording's expected.json that `events` do not meet."""
    failures = []
    for rule, wanted in (("expect", True), ("forbid", False)):
        for window in expected.get(rule, ()):
            stamps = (event["stamp_ns"] for event in events if event["type"] in window["types"])
            if any(window["from_ns"] <= stamp <= window["to_ns"] for stamp in stamps) != wanted:
                types = " or ".join(window["types"])
                failures.append(f"{rule} {types} from {window['from_ns']} to {window['to_ns']}")
    return failures
