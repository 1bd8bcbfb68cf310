"""robot-annotate import"""

from __future__ import annotations

from pathlib import Path

import click

from robot_annotate.cli.common import say
from robot_annotate.cli.filters import author_option, leave


@click.command()
@click.argument("file", type=Path)
@click.argument("folder", type=Path, metavar="DIR")
@author_option
def command(file: Path, folder: Path, author: str) -> None:
    """Return COCO labels, made on the images of `export --format coco`, to their frames."""
    from robot_annotate.dataset.coco_import import import_coco
    from robot_annotate.dataset.index import Index

    index = Index(folder)
    count, unmatched = import_coco(file, index, author)
    say(f"added {count} labels")
    if unmatched:
        index.errors.append(
            f"{len(unmatched)} images belong to no episode in {folder}, such as {unmatched[0]}"
        )
    leave(index.errors)
