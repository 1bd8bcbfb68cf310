"""robot-annotate export"""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from robot_annotate.cli.common import say, warn
from robot_annotate.cli.filters import with_query, with_workers
from robot_annotate.core.episode import EXPORT_FORMATS

if TYPE_CHECKING:
    from robot_annotate.dataset.jobs import Workers
    from robot_annotate.dataset.query import Query


@click.command()
@click.option("--format", type=click.Choice(list(EXPORT_FORMATS)), required=True)
@click.option("-o", "--output", type=Path, required=True, metavar="OUT", help="A new folder.")
@click.option("--fps", type=click.IntRange(1, 1000), help="By default, the reference camera's.")
@click.option(
    "--validation",
    type=click.FloatRange(0, 1),
    default=0.1,
    show_default=True,
    help="The share of episodes.",
)
@click.option("--include-rejected", is_flag=True, help="Episodes that a reviewer rejected too.")
@click.option("--allow-damaged", is_flag=True, help="Episodes that have lost data too, marked so.")
@with_query
@with_workers
def command(
    folder: Path,
    query: Query,
    workers: Workers,
    format: str,
    output: Path,
    fps: int | None,
    validation: float,
    include_rejected: bool,
    allow_damaged: bool,
) -> None:
    """Write a training set, with edits applied. If it is interrupted, run it again."""
    from msgspec.structs import replace

    from robot_annotate.dataset.export import export

    if not query.review and not include_rejected:
        query = replace(query, review=("accepted", "none"))
    manifest = export(
        folder,
        output,
        format,
        query=query,
        fps=fps,
        validation=validation,
        allow_damaged=allow_damaged,
        workers=workers,
    )
    for warning in manifest.details.get("warnings", ()):
        warn(warning)
    for arm, source in manifest.details.get("action_source", {}).items():
        say(f"{arm}'s action, at {manifest.details['fps']} fps: {source}")
    splits = Counter(entry.split for entry in manifest.episodes)
    say(f"{output}: {splits['train']} training and {splits['validation']} validation episodes")
