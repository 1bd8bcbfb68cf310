"""One self-contained HTML page about a dataset."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from html import escape
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robot_annotate.core.annotations import PRIMITIVE
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.frames import Floats
from robot_annotate.dataset import charts
from robot_annotate.dataset.agreement import Agreement, agreements
from robot_annotate.dataset.index import Index
from robot_annotate.dataset.summary import Summary
from robot_annotate.episode.reader import Episode

_POINTS = 24
_MOST_PROFILES = 500
_MOST_VALUES = 24
_UNSET = "(not set)"


class _Details(NamedTuple):
    """What the report needs of an episode beyond its summary."""

    force_profiles: list[tuple[str, Floats]]
    """For each primitive, its label and the change in force over its length."""
    agreements: dict[tuple[str, str], Agreement]


def report(index: Index, summaries: Sequence[Summary]) -> str:
    """The page. `summaries` should include the discarded ones, which count against the yield."""
    kept = [summary for summary in summaries if not summary.discarded]
    profiles: dict[str, dict[str, list[Floats]]] = {}
    agreed: dict[tuple[str, str], Agreement] = {}
    results = index.workers.map(_details, [index.path(summary) for summary in kept], "reading")
    for summary, details in zip(kept, results, strict=True):
        if isinstance(details, AnnotateError):
            index.errors.append(str(details))
            continue
        domain = summary.context.get("domain", _UNSET)
        for primitive, profile in details.force_profiles:
            own = profiles.setdefault(primitive, {}).setdefault(domain, [])
            if len(own) < _MOST_PROFILES:
                own.append(profile)
        for pair, agreement in details.agreements.items():
            agreed.setdefault(pair, Agreement()).add(agreement)
    groups: dict[str, Callable[[Summary], str]] = {
        "task": lambda s: s.task,
        "operator": lambda s: s.context.get("operator", ""),
        "day": lambda s: s.recorded_at[:10],
    }
    failed = Counter(s.reason or "no reason given" for s in kept if s.outcome == "failure")
    durations = {name: [s.duration_s for s in own] for name, own in _grouped(kept, groups["task"])}
    sections = [
        _headline(summaries),
        *(charts.section(f"By {name}", _yields(summaries, key)) for name, key in groups.items()),
        charts.section("Durations", *(charts.histogram(n, v, "s") for n, v in durations.items())),
        charts.section("Failure modes", charts.bars(failed.most_common()) or "No failures."),
        charts.section("Coverage", *_coverage(kept), note="Episodes that were kept, by context."),
        charts.section(
            "Force by primitive, sim against real",
            *(charts.bands(name, own, "N") for name, own in sorted(profiles.items())),
            note="The change in the wrench's force since each primitive began, over its length: "
            "median and middle half, by the context key domain.",
        ),
        charts.section(
            "Agreement on actions", _agreement(agreed), note="Boundaries match within 0.25 s."
        ),
    ]
    return charts.page(index.root.name, sections)


def _details(path: Path) -> _Details:
    episode = Episode(path)
    frames, profiles = episode.frames, []
    times = np.maximum.accumulate(frames.time_ns)
    for segment in (s for s in episode.segments if s.tier == PRIMITIVE and s.arm in frames.arms):
        arm = frames.arms[segment.arm]
        rows = slice(*times.searchsorted((segment.start_ns, segment.end_ns or 0)))
        if len(force := arm.wrench[rows][arm.wrench_valid[rows], :3]) > 1:
            change = np.linalg.norm(force - force[0], axis=1)
            steps = np.linspace(0, len(change) - 1, _POINTS)
            profiles.append((segment.label, np.interp(steps, np.arange(len(change)), change)))
    return _Details(profiles, agreements(episode))


def _grouped(
    summaries: Iterable[Summary], key: Callable[[Summary], str]
) -> list[tuple[str, list[Summary]]]:
    groups: dict[str, list[Summary]] = {}
    for summary in summaries:
        groups.setdefault(key(summary) or _UNSET, []).append(summary)
    return sorted(groups.items())


def _tally(summaries: Sequence[Summary]) -> tuple[Counter[str], str, str]:
    """The count of each result, the share that can be trained on, and the share of successes."""
    results = Counter(
        "set aside" if s.discarded or s.review == "rejected" else s.outcome or "no outcome"
        for s in summaries
    )
    judged = results["success"] + results["failure"]
    kept = f"{1 - results['set aside'] / len(summaries):.0%}"
    return results, kept, f"{results['success'] / judged:.0%}" if judged else "-"


def _headline(summaries: Sequence[Summary]) -> str:
    _, kept, success = _tally(summaries)
    minutes = sum(s.duration_s for s in summaries if not s.discarded) / 60
    length = f"{minutes / 60:.1f} h" if minutes > 90 else f"{minutes:.1f} min"
    reviewed = f"{sum(bool(s.review) for s in summaries) / len(summaries):.0%}"
    figures = {"episodes": len(summaries), "recorded": length, "yield": kept, "success": success}
    return charts.figures(figures | {"reviewed": reviewed})


def _yields(summaries: Sequence[Summary], key: Callable[[Summary], str]) -> str:
    rows = []
    for name, own in _grouped(summaries, key):
        results, kept, success = _tally(own)
        rows.append([escape(name), len(own), kept, success, charts.stack(results)])
    return charts.table(["", "takes", "yield", "success", charts.legend()], rows)


def _coverage(summaries: Sequence[Summary]) -> Iterable[str]:
    contexts = [summary.context | {"task": summary.task or _UNSET} for summary in summaries]
    keys = sorted({key for context in contexts for key in context}, key=lambda k: (k != "task", k))
    values = {key: Counter(context.get(key, _UNSET) for context in contexts) for key in keys}
    if fixed := [f"{key} = {next(iter(own))}" for key, own in values.items() if len(own) == 1]:
        yield f"<p class=wide>Never varied: {escape(', '.join(fixed))}.</p>"
    varied = [key for key, own in values.items() if 1 < len(own) <= _MOST_VALUES][:6]
    if len(varied) == 1:
        yield charts.bars(sorted(values[varied[0]].items()))
    for down, across in combinations(varied, 2):
        counts = Counter((c.get(down, _UNSET), c.get(across, _UNSET)) for c in contexts)
        yield charts.grid(
            f"{down} and {across}", sorted(values[down]), sorted(values[across]), counts
        )


def _agreement(agreed: dict[tuple[str, str], Agreement]) -> str:
    rows = [
        [
            escape(" and ".join(pair)),
            own.episodes,
            *(
                f"{x:.2f}"
                for x in (own.kappa, own.boundaries / own.total, own.segments / own.total)
            ),
        ]
        for pair, own in sorted(agreed.items())
    ]
    header = ["", "episodes", "Cohen's kappa", "boundary F1", "segment F1@50"]
    return charts.table(header, rows) if rows else "No episode has action labels from two sources."
