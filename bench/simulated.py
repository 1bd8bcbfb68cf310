"""Scores on simulated episodes, against the simulator's truth."""

from __future__ import annotations

import hashlib
import json
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from tqdm import tqdm

from bench import threshold_baseline
from bench.annotated import annotate
from bench.scoring import Outcomes, Record, Score
from bench.threshold_baseline import Signals, Thresholds
from robot_annotate.bags.bag import Bag
from robot_annotate.pipeline import Pipeline
from robot_annotate.robot.profiles import load_config
from sim.episode import Options, write_episode

TUNING_SEEDS = range(60)
_MINUTE_SEED = 10000


class Episodes:
    """A folder that holds a simulated episode for each seed. Those that it lacks are simulated."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @classmethod
    def cached(cls, cache: Path) -> Episodes:
        """The folder in `cache` that belongs to the simulator's code as it is now."""
        simulator = Path(__file__).resolve().parents[1] / "sim"
        sources = [*sorted(simulator.glob("*.*")), Path(threshold_baseline.__file__)]
        digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
        return cls(cache / digest.hexdigest()[:12])

    def episode(self, seed: int) -> Path:
        """The folder of a seed, with its scenario, habits and effector drawn at random."""
        return self._simulated(str(seed), seed, Options(varied=True))

    def minute(self) -> Path:
        """The folder of a take that picks and places for a minute."""
        habits = {"stock_rates": True, "urdf": True, "lagging_follower": True}
        return self._simulated("minute", _MINUTE_SEED, Options("pick_for_a_minute", habits=habits))

    def thresholds(self) -> Thresholds:
        """The baseline's thresholds, tuned on development seeds."""
        path = self.root / "thresholds.json"
        if not path.exists():
            seeds = tqdm(TUNING_SEEDS, "tuning the baseline", disable=None, leave=False)
            pairs = [(Signals.read(f), read_truth(f)) for f in map(self.episode, seeds)]
            path.write_bytes(msgspec.json.encode(threshold_baseline.tune(pairs)))
        return msgspec.json.decode(path.read_bytes(), type=Thresholds)

    def _simulated(self, name: str, seed: int, options: Options) -> Path:
        folder = self.root / name
        if not (folder / "truth.json").exists():  # It is written last.
            shutil.rmtree(folder / "bag", ignore_errors=True)
            write_episode(folder, seed, options)
        return folder


def read_truth(folder: Path) -> Record:
    """An episode's truth.json."""
    return json.loads((folder / "truth.json").read_text())


@dataclass
class SimulatedScore:
    """The totals over some episodes, and a line for each mistake."""

    settled: Score = field(default_factory=Score)
    live: Score = field(default_factory=Score)
    baseline: Score = field(default_factory=Score)
    stock: Score = field(default_factory=Score)
    """The live events of episodes with TF at 20 Hz and a URDF."""
    stock_without_lag: Score = field(default_factory=Score)
    """The same, for those whose wrench is stamped on time."""
    outcomes: Outcomes = field(default_factory=Outcomes)
    mistakes: list[str] = field(default_factory=list)


def score_episodes(folders: Iterable[Path], thresholds: Thresholds | None = None) -> SimulatedScore:
    """Replay and score one-arm episodes. With `thresholds`, score the baseline too."""
    score = SimulatedScore()
    for folder in folders:
        truth, found = read_truth(folder), annotate(folder)
        (arm,) = truth["arms"].values()
        settled = score.settled.add(truth, found.settled, found.primitives)
        mistakes = [
            *(f"settled: {line}" for line in settled),
            *(f"live: {line}" for line in score.live.add(truth, found.live)),
        ]
        if arm["object"] and "grasp" not in arm["unobservable"]:
            mistakes += score.outcomes.add(arm["outcome"], found.outcome, has_gripper=True)
        if arm["driver"]["tf_hz"] == 20 and "urdf" in arm["habits"]:
            score.stock.add(truth, found.live)
            if "wrench_lag" not in arm["habits"]:
                score.stock_without_lag.add(truth, found.live)
        if thresholds:
            score.baseline.add(truth, threshold_baseline.detect(Signals.read(folder), thresholds))
        if mistakes:
            setup = [arm["effector"], arm["command"], *arm["habits"]]
            score.mistakes.append(f"seed {truth['seed']}, {truth['scenario']} ({' '.join(setup)})")
            score.mistakes += [f"  {line}" for line in mistakes]
    return score


def settling_seconds(folder: Path) -> float:
    """The CPU time that it takes to settle the whole of `folder`/bag as one take."""
    bag, pipeline = Bag(folder / "bag"), Pipeline(load_config(folder / "config.yaml"))
    for step in bag.steps():
        pipeline.step(step)
    started = time.process_time()
    pipeline.hindsight(bag.start_ns, bag.end_ns)()
    return time.process_time() - started
