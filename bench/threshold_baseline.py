"""The detector that most teams write: tare, threshold, and watch the fingers stall."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import yaml
from rosbags.highlevel import AnyReader
from scipy.signal import lfilter

from bench.scoring import Record, Score

MS = 1_000_000


@dataclass(frozen=True)
class Signals:
    """Force in newtons and finger opening from 0 to 1, each held onto one 1 kHz grid."""

    start_ns: int
    force: np.ndarray
    opening: np.ndarray

    @classmethod
    def read(cls, folder: Path) -> Signals:
        """Decode `folder`/bag, as its config.yaml describes it.

        A hand is read from its first joint. A signal that the robot lacks is constant.
        """
        (arm,) = yaml.safe_load((folder / "config.yaml").read_text())["arms"].values()
        gripper, forces, openings = arm["gripper"], [], []
        joints = {gripper["joint"]: gripper} if "joint" in gripper else gripper.get("joints", {})
        joint = next(iter(joints), None)
        topics = [arm.get("wrench"), *arm["joint_states"]]
        with AnyReader([folder / "bag"]) as bag:
            grid = np.arange(bag.start_time // MS, bag.end_time // MS)
            for source, _, data in bag.messages([c for c in bag.connections if c.topic in topics]):
                msg = bag.deserialize(data, source.msgtype)
                ms = msg.header.stamp.sec * 1000 + msg.header.stamp.nanosec // MS
                if source.topic == arm.get("wrench"):
                    forces.append((ms, msg.wrench.force.x, msg.wrench.force.y, msg.wrench.force.z))
                elif joint in msg.name:
                    ends = joints[joint]
                    travel = msg.position[msg.name.index(joint)] - ends["closed"]
                    openings.append((ms, travel / (ends["open"] - ends["closed"])))
        force, opening = (
            table[np.maximum(np.searchsorted(table[:, 0], grid, "right") - 1, 0), 1:]
            for table in (np.array(forces or [(0, 0, 0, 0)]), np.array(openings or [(0, 1)]))
        )
        return cls(int(grid[0]) * MS, force, opening[:, 0])


@dataclass(frozen=True)
class Thresholds:
    """Everything that there is to tune."""

    contact_n: float = 5.0
    release_ratio: float = 0.7
    smoothing_ms: int = 10
    debounce_ms: int = 20
    tare_after_grasp_ms: int = 0  # when to tare again for the length of a hold; 0 for never
    stall_ms: int = 150
    empty: float = 0.01
    moved: float = 0.01
    slip_n: float = 3.0


CANDIDATES = {
    "contact_n": (1.5, 2, 3, 4, 5, 6, 8, 10, 14, 20),
    "release_ratio": (0.4, 0.55, 0.7, 0.85, 1.0),
    "smoothing_ms": (1, 5, 10, 20, 40),
    "debounce_ms": (1, 20, 50, 100, 200),
    "tare_after_grasp_ms": (0, 800, 1200, 2000),
    "stall_ms": (110, 150, 250),
    "empty": (0.003, 0.01, 0.02),
    "moved": (0.005, 0.01, 0.03),
    "slip_n": (1, 2, 3, 4, 6, 9),
}


def detect(signals: Signals, limits: Thresholds) -> list[Record]:
    """The events in `signals`."""
    decay = 1 - 1 / limits.smoothing_ms
    force = signals.force - signals.force[:100].mean(axis=0)
    force = lfilter([1 - decay], [1, -decay], force, axis=0)
    found = list(_gripper_events(signals.opening, limits))
    ends = [row for kind, row, _ in found if kind in ("release", "drop")] + [len(force)]
    for start in [row for kind, row, _ in found if kind == "grasp"]:
        end = min(row for row in ends if row > start)
        held = force[start + 800 : end]
        jolts = np.flatnonzero(np.linalg.norm(held[30:] - held[:-30], axis=1) > limits.slip_n)
        found += [("slip", start + 830 + row, 0) for row in jolts[:1].tolist()]
        if limits.tare_after_grasp_ms and (row := start + limits.tare_after_grasp_ms) < end:
            force[row:end] -= force[row].copy()
    found += _contact_events(np.linalg.norm(force, axis=1), limits)
    return [
        {
            "type": kind,
            "stamp_ns": signals.start_ns + row * MS,
            "decided_ns": signals.start_ns + (row + wait_ms) * MS,
        }
        for kind, row, wait_ms in found
    ]


def tune(episodes: Sequence[tuple[Signals, Record]]) -> Thresholds:
    """Coordinate descent on the macro F1 of (signals, truth) pairs."""

    def macro_f1(limits: Thresholds) -> float:
        score = Score()
        for signals, truth in episodes:
            score.add(truth, detect(signals, limits))
        return score.macro_f1

    best = Thresholds()
    for _ in range(2):
        for name, values in CANDIDATES.items():
            best = max((replace(best, **{name: value}) for value in values), key=macro_f1)
    return best


def _first(mask: np.ndarray, start: int) -> int:
    """The first true row from `start` on, or the length."""
    rest = mask[start:]
    return start + int(rest.argmax()) if rest.any() else len(mask)


def _contact_events(force: np.ndarray, limits: Thresholds) -> Iterator[tuple[str, int, int]]:
    above, below = force > limits.contact_n, force <= limits.contact_n * limits.release_ratio
    end = 0
    while (start := _first(above, end)) < len(force):
        end = _first(below, start)
        if end - start >= limits.debounce_ms:
            yield "contact_start", start, limits.debounce_ms
            if end < len(force):
                yield "contact_end", end, 0


def _gripper_events(opening: np.ndarray, limits: Thresholds) -> Iterator[tuple[str, int, int]]:
    wait = limits.stall_ms
    stalled = np.abs(opening[wait:] - opening[:-wait]) < limits.moved
    closing = opening[wait:] < opening[:-wait] - limits.moved
    row = 0
    while (row := _first(closing, row)) < len(closing):
        row = _first(stalled, row)
        if opening[row] < limits.empty:
            yield "grasp_miss", row, wait
            continue
        yield "grasp", row, wait
        change = opening - opening[min(row + wait, len(opening) - 1)]
        row = _first(np.abs(change) > limits.moved, row + wait)
        if row == len(opening):
            return
        if change[row] > 0:
            yield "release", row, 0
        elif opening[row : row + 250].min() < limits.empty:
            yield "drop", row, 250
            row = _first(stalled, row)
        else:
            row -= wait  # it was only a pause, and the closing goes on
