"""Score the detectors on real recordings and on simulated episodes.

Run `python -m bench.detection` from the repository's root. docs/simulator.md defines each measure.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from bench import real, simulated
from bench.scoring import CONFIDENT, TOLERANCE_MS, Outcomes, Score, Share
from sim.__main__ import seed_range

HELD_OUT_SEEDS = "10000-10239"
DEFAULT_CACHE = Path(__file__).resolve().parents[1] / "build/simulated"
SOURCE_TARGETS = {"franka_board": "≥ 0.75"}
"""The windows of these sources are less certain, so less is asked of them."""


def _row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def _heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    _row(*columns)
    print("|---" * len(columns) + "|")


def _number(value: float, digits: int = 3) -> str:
    return "-" if np.isnan(value) else f"{value:.{digits}f}"


def _percentiles(values: Sequence[float], *percents: float) -> str:
    if not values:
        return "-"
    shown = ", ".join(f"{value:.1f}" for value in np.percentile(values, percents))
    return f"{shown} (n = {len(values)})"


def print_real(scores: Mapping[str, real.SourceScore]) -> None:
    """Print the tables for the real sources."""
    columns = ("Source", "Takes", "Settled F1", "Live F1", "Wrong outcomes", "Target, settled")
    _heading("Real recordings", *columns)
    for name, score in scores.items():
        f1s = (_number(score.settled.f1), _number(score.live.f1))
        target = SOURCE_TARGETS.get(name, "≥ 0.90")
        _row(f"`{name}`", score.takes, *f1s, score.outcomes.wrong, target)
    sources = scores.values()
    outcomes = sum((score.outcomes for score in sources), Outcomes())
    _heading("All real sources", "Measure", "Settled", "Live", "Target")
    passes = ([score.settled for score in sources], [score.live for score in sources])
    means = (_number(np.mean([score.f1 for score in each])) for each in passes)
    _row("mean F1 of the sources", *means, "≥ 0.95; ≥ 0.85")
    confident = (sum((score.confident for score in each), Share()) for each in passes)
    _row(f"events at confidence {CONFIDENT} or more that are right", *confident, "≥ 90%")
    _row("wrong outcomes, of those proposed", outcomes.wrong, "", "≤ 5%")
    _row("takes with a gripper that get an outcome", outcomes.coverage, "", "≥ 85%")


def print_simulated(title: str, score: simulated.SimulatedScore, settling_s: float) -> None:
    """Print the table for the simulated episodes."""
    _heading(title, "Measure", "Settled", "Live", "Tuned threshold", "Target")
    passes = (score.settled, score.live)

    def compared(name: str, cell: Callable[[Score], str], target: str) -> None:
        baseline = cell(score.baseline) if score.baseline.events else ""
        _row(name, *map(cell, passes), baseline, target)

    compared("macro F1", lambda one: _number(one.macro_f1), "≥ 0.97; ≥ 0.90")
    for kind in TOLERANCE_MS:
        name = f"F1 of `{kind}` ({score.settled.events[kind].true} true)"
        compared(name, lambda one, kind=kind: _number(one.events[kind].f1), "≥ 0.85 settled")
    name = f"false contacts in 30 min ({score.settled.free_motion_s / 60:.0f} min of free motion)"
    compared(name, lambda one: _number(one.false_contacts_per_30_min, 1), "≤ 1")
    name = "contact onset error, median ms"
    compared(name, lambda one: _percentiles(list(map(abs, one.error_ms["contact_start"])), 50), "")
    for name, stock in (
        ("contact decided after its true onset, 20 Hz TF and a URDF: median, 95% ms", score.stock),
        ("the same, where the wrench does not lag", score.stock_without_lag),
    ):
        _row(name, "", _percentiles(stock.delay_ms["contact_start"], 50, 95), "", "≤ 20, ≤ 60")
    kinds = [kind for kind in TOLERANCE_MS if not kind.startswith("contact")]
    delays = [delay for kind in kinds for delay in score.live.delay_ms[kind]]
    _row("gripper events decided after: median, 95% ms", "", _percentiles(delays, 50, 95), "", "")
    points = (_percentiles(one.point_error_mm, 50, 95) for one in passes)
    _row("contact point error: median, 95% mm", *points, "", "≤ 10 at 95%")
    confident = (one.confident for one in passes)
    _row(f"events at confidence {CONFIDENT} or more that are right", *confident, "", "")
    _row("primitives, segment F1@50", _number(score.settled.segments.f1), "", "", "≥ 0.90")
    _row("wrong outcomes, of those proposed", score.outcomes.wrong, "", "", "≤ 5%")
    _row("takes with an object that get an outcome", score.outcomes.coverage, "", "", "≥ 85%")
    _row("CPU time to settle a minute's take, s", _number(settling_s), "", "", "≤ 1")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench.detection", description=__doc__)
    add = parser.add_argument
    add("--only", choices=("real", "simulated"), help="leave out the other kind of data")
    add("--real", type=Path, action="append", default=[], metavar="DIR", help="more real cases")
    add("--source", action="append", metavar="NAME", help="score only this real source")
    add("--seeds", type=seed_range, default=HELD_OUT_SEEDS, metavar="A-B")
    add("--cache", type=Path, default=DEFAULT_CACHE, metavar="DIR", help="where bags are kept")
    add("--episodes", type=Path, metavar="DIR", help="use DIR/SEED, not the cache")
    add("--no-baseline", action="store_true", help="do not tune or score the threshold detector")
    add("--verbose", action="store_true", help="list each mistake")
    return parser


def _run_real(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    for folder in args.real:
        if not real.find_sources([folder]):
            parser.error(f"no folder in {folder} has an expected.json")
    sources = real.find_sources([*real.PUBLIC_FOLDERS, *args.real])
    if unknown := set(args.source or ()) - set(sources):
        parser.error(f"no source is named {min(unknown)}; these exist: {', '.join(sources)}")
    if not sources:
        print("No real recordings were found. Name a folder of them with --real.")
        return
    scores = {
        name: real.score_source(tqdm(sources[name], name, disable=None, leave=False))
        for name in args.source or sources
    }
    if args.verbose:
        print(*(line for score in scores.values() for line in score.mistakes), sep="\n")
    print_real(scores)


def _run_simulated(args: argparse.Namespace) -> None:
    episodes = simulated.Episodes.cached(args.cache)
    if args.episodes:
        episodes = simulated.Episodes(args.episodes)
    thresholds = None if args.no_baseline else episodes.thresholds()
    seeds = tqdm(args.seeds, "simulated", disable=None, leave=False)
    score = simulated.score_episodes(map(episodes.episode, seeds), thresholds)
    if args.verbose:
        print(*score.mistakes, sep="\n")
    title = f"Simulated episodes, seeds {args.seeds[0]} to {args.seeds[-1]}"
    print_simulated(title, score, simulated.settling_seconds(episodes.minute()))
    if thresholds:
        print(f"\nBaseline: {thresholds}")


def main() -> None:
    """Run the benchmark."""
    parser = _parser()
    args = parser.parse_args()
    if args.only != "simulated":
        _run_real(parser, args)
    if args.only != "real" and not args.source:
        _run_simulated(args)


if __name__ == "__main__":
    main()
