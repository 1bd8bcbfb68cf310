"""robot-annotate rename"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from robot_annotate.cli.common import say
from robot_annotate.cli.filters import author_option, leave, with_query

if TYPE_CHECKING:
    from robot_annotate.dataset.query import Query


@click.command()
@with_query
@click.argument("kind", type=click.Choice(["task", "subtask", "action", "flag", "object"]))
@click.argument("old")
@click.argument("new")
@author_option
def command(folder: Path, query: Query, kind: str, old: str, new: str, author: str) -> None:
    """Rename a label in every episode, through their journals."""
    from robot_annotate.dataset.index import Index
    from robot_annotate.dataset.query import chosen
    from robot_annotate.dataset.rename import rename
    from robot_annotate.episode.reader import Episode

    index = Index(folder)
    counts = [rename(Episode(index.path(s)), kind, old, new, author) for s in chosen(index, query)]
    say(f"renamed {sum(counts)} labels in {sum(map(bool, counts))} episodes")
    leave(index.errors, not any(counts), index.warnings)
