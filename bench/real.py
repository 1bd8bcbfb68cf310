"""Scores on real recordings, against the windows in each case's expected.json.

A case is a folder with `bag/`, `expected.json` and perhaps `config.yaml`. A window is a span of
time with event types and perhaps an arm. An `expect` window needs an event, and a `forbid` window
must have none.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from bench.annotated import annotate
from bench.scoring import Outcomes, WindowScore

_DATA = Path(__file__).resolve().parents[2] / "shared/data"
PUBLIC_FOLDERS = (_DATA / "robots", _DATA / "field")


@dataclass
class SourceScore:
    """The totals over some cases, and a line for each mistake."""

    takes: int = 0
    settled: WindowScore = field(default_factory=WindowScore)
    live: WindowScore = field(default_factory=WindowScore)
    outcomes: Outcomes = field(default_factory=Outcomes)
    mistakes: list[str] = field(default_factory=list)


def find_sources(folders: Iterable[Path] = PUBLIC_FOLDERS) -> dict[str, list[Path]]:
    """The cases in `folders`, by source.

    Cases whose names begin with the same word are one source. It is named by the words that they
    all begin with, so `piper_grape_01` and `piper_grape_02` are the source `piper_grape`.
    """
    groups = defaultdict(list)
    for folder in folders:
        for path in sorted(folder.glob("*/expected.json")):
            groups[path.parent.name.split("_")[0]].append(path.parent)
    return dict(sorted((_source_name(cases), cases) for cases in groups.values()))


def _source_name(cases: Sequence[Path]) -> str:
    columns = zip(*(case.name.split("_") for case in cases), strict=False)
    first, *others = (words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns))
    return "_".join([first, *takewhile(str.isalpha, others)])


def score_source(cases: Iterable[Path]) -> SourceScore:
    """Replay and score `cases`."""
    score = SourceScore()
    for case in cases:
        expected, found = json.loads((case / "expected.json").read_text()), annotate(case)
        score.takes += 1
        mistakes = [
            *(f"settled: {line}" for line in score.settled.add(expected, found.settled)),
            *(f"live: {line}" for line in score.live.add(expected, found.live)),
            *score.outcomes.add(expected.get("outcome"), found.outcome, found.has_gripper),
        ]
        score.mistakes += [f"{case.name}: {line}" for line in mistakes]
    return score
