"""robot-annotate import"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from robot_annotate.cli.common import say
from robot_annotate.cli.filters import author_option, leave

if TYPE_CHECKING:
    pass


@click.command()
@click.argument("file", type=Path)
@click.argument("folder", type=Path, metavar="DIR")
@author_option
def command(file: Path, folder: Path, author: str) -> None:
    """Return COCO labels, made on the images of `export --format coco`, to their frames."""
    from robot_annotate.dataset.coco_import import import_coco
    from robot_annotate.dataset.index import Index

    index = Index(folder)
    count, strangers = import_coco(file, index, author)
    say(f"added {count} labels")
    if strangers:
        index.errors.append(
            f"{len(strangers)} images are of no episode in {folder}, such as {strangers[0]}"
        )
    leave(index.errors)
