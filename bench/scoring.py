"""Scores of detected events, segments and outcomes. Nothing here reads a file."""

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
CONFIDENT = 0.9
OPENING_MS = 500
"""So early in a bag, a detector may report the start of a contact or hold that was under way."""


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


@dataclass(frozen=True)
class Share:
    """`count` out of `total`."""

    count: int = 0
    total: int = 0

    def __add__(self, other: Share) -> Share:
        return Share(self.count + other.count, self.total + other.total)

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.count} of {self.total})" if self.total else "-"

    @property
    def value(self) -> float:
        """The share from 0 to 1, or NaN if there was nothing to count."""
        return self.count / self.total if self.total else float("nan")


@dataclass
class Outcomes:
    """How often an outcome is proposed, and how often it is wrong."""

    wrong: Share = Share()
    """Of the proposals for takes whose true outcome is known."""
    coverage: Share = Share()
    """The takes that get a proposal, of those with a gripper."""

    def __add__(self, other: Outcomes) -> Outcomes:
        return Outcomes(self.wrong + other.wrong, self.coverage + other.coverage)

    def add(self, true: str | None, proposed: str | None, has_gripper: bool) -> list[str]:
        """Count one take. Returns a line if its proposal is wrong or missing."""
        if true and proposed:
            self.wrong += Share(int(proposed != true), 1)
        if has_gripper:
            self.coverage += Share(int(proposed is not None), 1)
        if proposed is None:
            return ["no outcome was proposed"] if has_gripper else []
        return [f"{proposed} was proposed for a {true}"] if true and true != proposed else []


@dataclass
class Score:
    """Totals over simulated episodes."""

    events: dict[str, Counts] = field(default_factory=lambda: defaultdict(Counts))
    segments: Counts = field(default_factory=Counts)
    error_ms: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """The found stamp minus the true one, for matched events."""
    delay_ms: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """`decided_ns` minus the true stamp, for matched events."""
    point_error_mm: list[float] = field(default_factory=list)
    """For matched ends of contacts that give a point, its distance from the true one."""
    confident: Share = Share()
    """The matched events, of those found with a confidence of CONFIDENT or more."""
    false_contacts: int = 0
    free_motion_s: float = 0.0

    def add(
        self, truth: Record, events: Sequence[Record], segments: Sequence[Record] = ()
    ) -> list[str]:
        """Score a one-arm episode against its truth.json. Returns a line for each mistake."""
        (arm,) = truth["arms"].values()
        unobservable = arm.get("unobservable", {})
        mistakes = []
        for kind in TOLERANCE_MS:
            if kind not in unobservable:
                mistakes += self._add_events(kind, truth, arm, events)
        if "contact_start" not in unobservable:
            self.free_motion_s += arm["free_motion_s"]
        if not unobservable.keys() & {"contact_start", "grasp"}:
            matched = len(match_segments(truth["segments"], segments))
            self.segments.add(matched, len(truth["segments"]), len(segments))
        return [
            f"{what} at {(at - truth['start_ns']) / 1e9:.3f} s" for at, what in sorted(mistakes)
        ]

    def _add_events(
        self, kind: str, truth: Record, arm: Record, events: Sequence[Record]
    ) -> list[tuple[int, str]]:
        true = [event for event in truth["events"] if event["type"] == kind]
        found = [event for event in events if event["type"] == kind]
        under_way = kind in arm.get("under_way", ())
        if under_way and found and found[0]["stamp_ns"] < truth["start_ns"] + OPENING_MS * 10**6:
            found = found[1:]
        tolerance_ms = TOLERANCE_MS[kind] + arm.get("undated_ms", {}).get(kind, 0)
        pairs = dict(match_events(_stamps(true), _stamps(found), tolerance_ms))
        self.events[kind].add(len(pairs), len(true), len(found))
        for i, j in pairs.items():
            self._add_match(true[i], found[j])
        sure = {j for j, event in enumerate(found) if event.get("confidence", 0) >= CONFIDENT}
        self.confident += Share(len(sure.intersection(pairs.values())), len(sure))
        missed = [at for i, at in enumerate(_stamps(true)) if i not in pairs]
        false = [at for j, at in enumerate(_stamps(found)) if j not in pairs.values()]
        if kind == "contact_start":
            self.false_contacts += sum(not _in_contact(truth, at, under_way) for at in false)
        return [(at, f"missed {kind}") for at in missed] + [(at, f"false {kind}") for at in false]

    def _add_match(self, true: Record, found: Record) -> None:
        kind, evidence = true["type"], found.get("evidence", {})
        self.error_ms[kind].append((found["stamp_ns"] - true["stamp_ns"]) / 1e6)
        self.delay_ms[kind].append((found["decided_ns"] - true["stamp_ns"]) / 1e6)
        if kind == "contact_end" and "point_m" in evidence and "mean_point_m" in true:
            error = np.subtract(evidence["point_m"], true["mean_point_m"][evidence["point_frame"]])
            self.point_error_mm.append(1000 * float(np.linalg.norm(error)))

    @property
    def macro_f1(self) -> float:
        """The mean F1 of the types that occurred or were found."""
        scores = [counts.f1 for counts in self.events.values() if counts.true or counts.found]
        return float(np.mean(scores)) if scores else float("nan")

    @property
    def false_contacts_per_30_min(self) -> float:
        """Contacts begun while nothing was touched. A late or repeated one lowers F1 instead."""
        return 1800 * self.false_contacts / (self.free_motion_s or float("nan"))


def _stamps(events: Sequence[Record]) -> list[int]:
    return [event["stamp_ns"] for event in events]


def _in_contact(truth: Record, stamp_ns: int, at_first: bool) -> bool:
    edges = [e for e in truth["events"] if e["type"] in ("contact_start", "contact_end")]
    before = [edge["type"] for edge in edges if edge["stamp_ns"] <= stamp_ns]
    return before[-1] == "contact_start" if before else at_first


@dataclass
class WindowScore:
    """Totals over real recordings, each with the windows of its expected.json."""

    met: int = 0
    missed: int = 0
    forbidden: int = 0
    """Events that lie in a forbidden window."""
    confident: Share = Share()
    """Of the confident events that lie in any window, those that lie in no forbidden one."""

    def add(self, expected: Record, events: Sequence[Record]) -> list[str]:
        """Score one recording. Returns a line for each mistake."""
        expect, forbid = expected.get("expect", ()), expected.get("forbid", ())
        missed = [w for w in expect if not any(_inside(event, w) for event in events)]
        self.met += len(expect) - len(missed)
        self.missed += len(missed)
        first_ns = min((window["from_ns"] for window in (*expect, *forbid)), default=0)

        def seconds(time_ns: int) -> str:
            return f"{(time_ns - first_ns) / 1e9:.2f} s"

        mistakes = [
            f"no {' or '.join(w['types'])} from {seconds(w['from_ns'])} to {seconds(w['to_ns'])}"
            + (f" on {w['arm']}" if "arm" in w else "")
            for w in missed
        ]
        for event in events:
            wrong, confidence = any(_inside(event, w) for w in forbid), event.get("confidence", 0)
            if wrong:
                self.forbidden += 1
                where = f"at {seconds(event['stamp_ns'])} on {event.get('arm', 'the arm')}"
                mistakes.append(f"forbidden {event['type']} {where}, confidence {confidence:.2f}")
            if confidence >= CONFIDENT and (wrong or any(_inside(event, w) for w in expect)):
                self.confident += Share(int(not wrong), 1)
        return mistakes

    @property
    def f1(self) -> float:
        """Windows met are true positives, and forbidden events are false positives.

        It is 1 where nothing was expected and nothing forbidden was found.
        """
        mistakes = self.missed + self.forbidden
        return 2 * self.met / (2 * self.met + mistakes) if mistakes else 1.0


def _inside(event: Record, window: Record) -> bool:
    return (
        event["type"] in window["types"]
        and window["from_ns"] <= event["stamp_ns"] <= window["to_ns"]
        and ("arm" not in window or window["arm"] == event["arm"])
    )


def failed_windows(expected: Record, events: Sequence[Record]) -> list[str]:
    """A line for each way in which `events` fail a real recording's expected.json."""
    return WindowScore().add(expected, events)
