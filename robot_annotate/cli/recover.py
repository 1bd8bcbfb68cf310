"""robot-annotate recover"""

from __future__ import annotations

import sys
from pathlib import Path

import click

from robot_annotate.cli.common import say, warn
from robot_annotate.core.errors import AnnotateError


@click.command()
@click.argument("paths", nargs=-1, required=True, type=Path, metavar="PATH...")
def command(paths: tuple[Path, ...]) -> None:
    """Mend episodes that a crash interrupted or cut short.

    Each becomes an indexed bag marked interrupted, and its damaged file is kept as *.damaged.
    Episodes that are whole, or still being recorded, are left alone.
    """
    from robot_annotate.episode.folders import find_episodes
    from robot_annotate.episode.recover import recover

    folders = [folder for path in paths for folder in find_episodes(path, discarded=True)]
    mended = failed = 0
    for folder in folders:
        try:
            if recover(folder if folder.is_dir() else folder.parent):
                mended += 1
                say(f"recovered {folder}")
        except AnnotateError as error:
            failed += 1
            warn(str(error), "error")
    say(f"{mended} of {len(folders)} episodes needed recovery")
    sys.exit(bool(failed))
