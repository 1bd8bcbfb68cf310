"""robot-annotate find"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from robot_annotate.cli.common import json_option, print_json, print_table
from robot_annotate.cli.filters import leave, with_query, with_workers

if TYPE_CHECKING:
    from robot_annotate.dataset.jobs import Workers
    from robot_annotate.dataset.query import Query


@click.command()
@with_query
@with_workers
@json_option
@click.option("--paths", is_flag=True, help="Print only each episode's path.")
def command(folder: Path, query: Query, workers: Workers, as_json: bool, paths: bool) -> None:
    """List the episodes that fit the filters. Every dataset command takes the same ones."""
    from msgspec.structs import asdict

    from robot_annotate.dataset.index import Index
    from robot_annotate.dataset.query import select

    index = Index(folder, workers)
    found = select(index, query)
    if as_json:
        hidden = ("text", "features", "layout", "findings", "fingerprint", "family")
        for summary, why in found:
            facts = {key: value for key, value in asdict(summary).items() if key not in hidden}
            print_json(facts | {"path": f"{index.root}/{summary.episode}", "why": why})
    elif paths:
        print_table([[index.path(summary)] for summary, _ in found])
    else:
        print_table(
            [
                (
                    s.episode,
                    f"{s.duration_s:.1f} s",
                    s.task or "-",
                    s.outcome or "-",
                    why or s.instruction,
                )
                for s, why in found
            ]
        )
        click.echo(f"{len(found)} of {len(index.summaries)} episodes", err=True)
    leave(index.errors, warnings=index.warnings)
