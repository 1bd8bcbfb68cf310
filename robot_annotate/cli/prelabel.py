"""robot-annotate prelabel"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from robot_annotate.cli.common import say
from robot_annotate.cli.filters import leave, with_query

if TYPE_CHECKING:
    from robot_annotate.dataset.query import Query


@click.command()
@click.option(
    "--model", required=True, metavar="NAME", help="A Hugging Face name, a folder or a plug-in."
)
@click.option("--threshold", type=click.FloatRange(0, 1), default=0.5, show_default=True)
@click.option(
    "--every", type=click.FloatRange(0.01), metavar="SECONDS", help="By default, around events."
)
@with_query
def command(folder: Path, query: Query, model: str, threshold: float, every: float | None) -> None:
    """Have a detection or segmentation model propose labels, for review."""
    from tqdm import tqdm

    from robot_annotate.dataset.index import Index
    from robot_annotate.dataset.prelabel import load_labeller, prelabel
    from robot_annotate.dataset.query import chosen
    from robot_annotate.episode.reader import Episode

    index = Index(folder)
    summaries, labeller = chosen(index, query), load_labeller(model, threshold)
    episodes = (
        Episode(index.path(summary)) for summary in tqdm(summaries, disable=None, leave=False)
    )
    count = sum(prelabel(episode, labeller, model, threshold, every) for episode in episodes)
    say(f"added {count} model labels; review them with --rank uncertain")
    leave(index.errors, warnings=index.warnings)
