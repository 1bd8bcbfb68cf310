"""robot-annotate check"""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from robot_annotate.cli.common import json_option, print_finding, print_json, say
from robot_annotate.cli.filters import leave, with_query, with_workers

if TYPE_CHECKING:
    from robot_annotate.dataset.jobs import Workers
    from robot_annotate.dataset.query import Query


@click.command()
@with_query
@with_workers
@json_option
@click.option("--strict", is_flag=True, help="Exit with 1 on warnings too.")
def command(folder: Path, query: Query, workers: Workers, as_json: bool, strict: bool) -> None:
    """Give each episode pass, warn or fail, with what to do. Exits with 1 if one fails."""
    from robot_annotate.dataset.index import Index
    from robot_annotate.dataset.query import chosen

    index = Index(folder, workers)
    summaries = chosen(index, query)
    index.check(summaries)
    unassessed: Counter[str] = Counter()
    for summary in (summary for summary in summaries if summary.check):
        if as_json:
            print_json(
                {"episode": summary.episode, "result": summary.check, "findings": summary.findings}
            )
            continue
        say(f"{summary.check}  {summary.episode}")
        for finding in summary.findings:
            if finding.level == "not assessed":
                unassessed[finding.message] += 1
            else:
                times = (finding.start_ns or 0, finding.end_ns or 0)
                start, end = ((time - summary.start_ns) / 1e9 for time in times)
                print_finding(finding, f"{start:.1f}-{end:.1f} s: ", "  ")
    results = Counter(summary.check for summary in summaries)
    if not as_json:
        for message, count in unassessed.items():
            say(f"not assessed in {count}: {message}")
        say(", ".join(f"{results[level]} {level}" for level in ("pass", "warn", "fail")))
    else:
        for error in index.errors:
            cause = {"level": "fail", "check": "files", "message": error}
            print_json({"episode": "", "result": "fail", "findings": [cause]})
    leave(index.errors, bool(results["fail"] or (strict and results["warn"])))
