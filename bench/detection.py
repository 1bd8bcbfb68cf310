"""Score the detectors on simulated episodes and real recordings, beside a tuned threshold.

Run `python -m bench.detection` from the repository's root.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np
from tqdm import tqdm

import robot_annotate
from bench import threshold_baseline
from bench.scoring import TOLERANCE_MS, Record, Score, failed_windows
from robot_annotate.core.annotations import PRIMITIVE
from sim.__main__ import seed_range
from sim.episode import write_episode

ROOT = Path(__file__).resolve().parents[1]
REAL_RECORDINGS = ROOT.parent / "shared/data/robots"
DEVELOPMENT_SEEDS = range(60)
HELD_OUT_SEEDS = "10000-10199"
GRIPPER_EVENTS = ("grasp", "grasp_miss", "release", "slip", "drop")


class Cache:
    """Simulated episodes on disk, kept for as long as the code that makes them is unchanged."""

    def __init__(self, root: Path) -> None:
        sources = [*sorted((ROOT / "sim").glob("*.*")), Path(threshold_baseline.__file__)]
        digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
        self.root = root / digest.hexdigest()[:12]

    def episode(self, seed: int) -> tuple[Path, Record]:
        """The folder and truth of a seed, simulated now if need be."""
        folder = self.root / str(seed)
        if not (folder / "truth.json").exists():  # written last
            shutil.rmtree(folder, ignore_errors=True)
            write_episode(folder, seed)
        return folder, json.loads((folder / "truth.json").read_text())

    def thresholds(self) -> threshold_baseline.Thresholds:
        """The baseline's thresholds, tuned on the development seeds."""
        path = self.root / "thresholds.json"
        if not path.exists():
            seeds = tqdm(DEVELOPMENT_SEEDS, "tuning the baseline", disable=None, leave=False)
            episodes = map(self.episode, seeds)
            pairs = [(threshold_baseline.Signals.read(folder), truth) for folder, truth in episodes]
            path.write_bytes(msgspec.json.encode(threshold_baseline.tune(pairs)))
        return msgspec.json.decode(path.read_bytes(), type=threshold_baseline.Thresholds)


def annotate(folder: Path) -> tuple[list[Record], list[Record]]:
    """The events and primitives that a replay of `folder`/bag finds."""
    config = folder / "config.yaml"
    with tempfile.TemporaryDirectory() as output:
        (path,) = robot_annotate.replay(
            folder / "bag", Path(output), config=config if config.exists() else None
        )
        episode = robot_annotate.open_episode(path)
        primitives = [segment for segment in episode.segments if segment.tier == PRIMITIVE]
        return msgspec.to_builtins(list(episode.events)), msgspec.to_builtins(primitives)


def _percentile(values: list[float], percent: float) -> float:
    return float(np.percentile(values, percent)) if values else float("nan")


def print_table(product: Score, baseline: Score) -> None:
    """Every measure for both detectors, with its target."""

    def row(name: str, measure: Callable[[Score], float], target: str, digits: int = 1) -> None:
        cells = (
            f"{measure(score):.{digits}f}".replace("nan", "-") for score in (product, baseline)
        )
        print(f"| {name} | {' | '.join(cells)} | {target} |")

    def gripper_delays(score: Score) -> list[float]:
        return [delay for kind in GRIPPER_EVENTS for delay in score.delay_ms[kind]]

    def onset_errors(score: Score) -> list[float]:
        return [abs(error) for error in score.error_ms["contact_start"]]

    print("| Measure | robot_annotate | Tuned threshold | Target |\n|---|---|---|---|")
    row("macro F1", lambda s: s.macro_f1, "≥ 0.95", 3)
    for kind in TOLERANCE_MS:
        name = f"F1 of `{kind}` ({product.events[kind].true} true)"
        row(name, lambda s, kind=kind: s.events[kind].f1, "≥ 0.85", 3)
    name = f"false contacts per 30 min ({product.free_motion_s / 60:.0f} min of free motion)"
    row(name, lambda s: s.false_contacts_per_30_min, "≤ 1")
    row("contact onset error, median ms", lambda s: _percentile(onset_errors(s), 50), "≤ 5")
    for name, percent, target in (("median", 50, "≤ 20"), ("95%", 95, "≤ 60")):
        row(
            f"`contact_start` decided after, {name} ms",
            lambda s, percent=percent: _percentile(s.delay_ms["contact_start"], percent),
            target,
        )
    row(
        "gripper events decided after, 95% ms",
        lambda s: _percentile(gripper_delays(s), 95),
        "≤ 300",
    )
    row(
        "primitives, segment F1@50",
        lambda s: s.segments.f1 if s.segments.found else float("nan"),
        "≥ 0.90",
        3,
    )


def print_real_recordings(verbose: bool) -> None:
    """How many windows of each real recording are met."""
    print("\nReal recordings\n\n| Recording | Windows met |\n|---|---|")
    for path in sorted(REAL_RECORDINGS.glob("*/expected.json")):
        expected = json.loads(path.read_text())
        failures = failed_windows(expected, annotate(path.parent)[0])
        total = len(expected.get("expect", ())) + len(expected.get("forbid", ()))
        print(f"| {path.parent.name} | {total - len(failures)} of {total} |")
        for failure in failures if verbose else ():
            print(f"  not met: {failure}")


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(prog="python -m bench.detection", description=__doc__)
    parser.add_argument("--seeds", type=seed_range, default=HELD_OUT_SEEDS, metavar="A-B")
    parser.add_argument("--cache", type=Path, default=ROOT / "build/simulated", metavar="DIR")
    parser.add_argument("--verbose", action="store_true", help="list each missed and false event")
    args = parser.parse_args()

    cache = Cache(args.cache)
    thresholds = cache.thresholds()
    product, baseline = Score(), Score()
    for seed in tqdm(args.seeds, "scoring", disable=None, leave=False):
        folder, truth = cache.episode(seed)
        events, primitives = annotate(folder)
        closed = [{**s, "end_ns": s["end_ns"] or truth["end_ns"]} for s in primitives]
        mistakes = product.add(truth, events, closed)
        for mistake in mistakes if args.verbose else ():
            tqdm.write(f"seed {seed} ({truth['scenario']}): {mistake}")
        signals = threshold_baseline.Signals.read(folder)
        baseline.add(truth, threshold_baseline.detect(signals, thresholds))

    print(f"Simulated: {len(args.seeds)} episodes, seeds {args.seeds[0]} to {args.seeds[-1]}\n")
    print_table(product, baseline)
    print(f"\nBaseline: {thresholds}")
    if REAL_RECORDINGS.is_dir():
        print_real_recordings(args.verbose)


if __name__ == "__main__":
    main()
