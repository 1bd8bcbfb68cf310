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
    What could not be read is named, and noted in the episode. Episodes that are whole,
    or still being recorded, are left alone.
    """
    from robot_annotate.episode.folders import find_episodes
    from robot_annotate.episode.reader import Episode
    from robot_annotate.episode.recover import recover

    folders = [folder for path in paths for folder in find_episodes(path, discarded=True)]
    mended = failed = 0
    for folder in folders:
        try:
            whole = folder if folder.is_dir() else folder.parent
            if moved := recover(whole):
                mended += 1
                say(f"recovered {moved}")
                for warning in Episode(moved).warnings:
                    warn(f"{moved.name}: {warning}")
        except AnnotateError as error:
            failed += 1
            warn(str(error), "error")
    say(f"{mended} of {len(folders)} episodes needed recovery")
    sys.exit(1 if failed else 0)
