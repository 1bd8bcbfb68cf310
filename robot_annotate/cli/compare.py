"""robot-annotate compare"""

from __future__ import annotations

import sys
from pathlib import Path

import click

from robot_annotate.cli.common import say


@click.command()
@click.argument("old", type=Path)
@click.argument("new", type=Path)
def command(old: Path, new: Path) -> None:
    """Say how two exports differ, from their manifests. Exits with 1 if they do."""
    from robot_annotate.dataset.export.manifest import differences, read_manifest

    lines = list(differences(read_manifest(old), read_manifest(new)))
    for line in lines or ["no differences"]:
        say(line)
    sys.exit(1 if lines else 0)
