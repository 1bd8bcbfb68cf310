"""robot-annotate report"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from robot_annotate.cli.common import say
from robot_annotate.cli.filters import leave, with_query, with_workers
from robot_annotate.core.errors import AnnotateError

if TYPE_CHECKING:
    from robot_annotate.dataset.jobs import Workers
    from robot_annotate.dataset.query import Query


@click.command()
@with_query
@with_workers
@click.option("-o", "--output", type=Path, metavar="FILE", help="By default, DIR/report.html.")
def command(folder: Path, query: Query, workers: Workers, output: Path | None) -> None:
    """Write one self-contained HTML page: yield, failures, coverage, forces and agreement."""
    from msgspec.structs import replace

    from robot_annotate.dataset.index import Index
    from robot_annotate.dataset.query import chosen
    from robot_annotate.dataset.report import report

    index = Index(folder, workers)
    page = report(index, chosen(index, replace(query, include_discarded=True)))
    output = output or index.root / "report.html"
    if output.exists() and not output.read_bytes().startswith(
        page.partition("<title>")[0].encode()
    ):
        raise AnnotateError(f"{output} exists and is not a report, so it is not overwritten")
    output.write_text(page, encoding="utf-8", errors="replace")
    say(f"wrote {output}")
    leave(index.errors, warnings=index.warnings)
