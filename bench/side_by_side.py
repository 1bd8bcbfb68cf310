"""Measure contenders in turn within one run, so that a machine's drift falls on all alike."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

Figures = dict[str, float]
Row = tuple[str, str, str, str]


def measures_parser(
    description: str | None, measures: Mapping[str, object]
) -> argparse.ArgumentParser:
    """A command line whose `measures` are the values that were named, and which has `runs`."""

    def measure(name: str) -> object:
        if name not in measures:
            raise argparse.ArgumentTypeError(f"{name} is not one of {', '.join(measures)}")
        return measures[name]

    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measures", nargs="*", type=measure, metavar="MEASURE", help="default: all")
    parser.add_argument("--runs", type=int, default=5)
    return parser


def interleave(
    contenders: Mapping[str, Callable[[], Figures]], runs: int
) -> dict[str, list[Figures]]:
    """Call each contender `runs` times, starting each round with the next one."""
    names = list(contenders)
    results: dict[str, list[Figures]] = {name: [] for name in names}
    for run in range(runs):
        first = run % len(names)
        for name in names[first:] + names[:first]:
            figures = contenders[name]()
            results[name].append(figures)
            shown = ", ".join(f"{key} {value:.5g}" for key, value in figures.items())
            print(f"  run {run + 1}/{runs}, {name}: {shown}", file=sys.stderr)
    return results


def medians(contenders: Mapping[str, Callable[[], Figures]], runs: int) -> dict[str, Figures]:
    """The median of every figure of every contender, over interleaved runs."""
    return {
        name: {key: statistics.median(figures[key] for figures in results) for key in results[0]}
        for name, results in interleave(contenders, runs).items()
    }


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a Markdown table that also reads well in a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    print(f"\n{title}\n")
    for row in (header, ["-" * width for width in widths], *rows):
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print(f"| {' | '.join(cells)} |", flush=True)


def at_most(what: str, value: float, limit: float, unit: str = "") -> Row:
    return what, f"{value:.3g}{unit}", f"<= {limit}{unit}", "yes" if value <= limit else "NO"


def at_least(what: str, value: float, limit: float, unit: str = "") -> Row:
    return what, f"{value:.3g}{unit}", f">= {limit}{unit}", "yes" if value >= limit else "NO"


def print_targets(rows: Sequence[Row]) -> None:
    print_table("Against the targets", ["", "measured", "target", "met"], rows)


def run_in_scratch_folders(measures: Iterable[Callable], args: argparse.Namespace) -> None:
    """Give each measure an empty folder, and print its rows."""
    rows: list[Row] = []
    for measure in measures:
        with tempfile.TemporaryDirectory(prefix="robot_annotate_bench_") as folder:
            rows += measure(Path(folder), args)
    print_targets(rows)
