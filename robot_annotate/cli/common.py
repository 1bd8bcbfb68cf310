"""Options and output that several verbs share."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from robot_annotate.core.errors import AnnotateError, printable

if TYPE_CHECKING:
    from robot_annotate.core.findings import Finding
    from robot_annotate.episode.reader import Episode

T = TypeVar("T")
config_option = click.option(
    "-c",
    "--config",
    type=Path,
    metavar="FILE",
    help="With none, everything is found from the data.",
)
host_option = click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The page's address; any other needs the printed token.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")


def say(line: str = "") -> None:
    """Print one line that may hold users' text."""
    click.echo(printable(line))


def warn(line: str, kind: str = "warning") -> None:
    """Print a warning or an error, which may hold users' text, on standard error."""
    click.echo(f"{kind}: " + "\n".join(map(printable, line.splitlines())), err=True)


def print_json(value: object) -> None:
    """Print one line of JSON, in ASCII, so that no text in it can steer a terminal."""
    import json

    import msgspec

    # JSON has no NaN or infinity, so the text is read back with null in their place.
    text = json.dumps(msgspec.to_builtins(value))
    click.echo(json.dumps(json.loads(text, parse_constant=lambda _: None)))


def print_table(rows: Sequence[Sequence[object]], indent: str = "") -> None:
    """Print rows in aligned columns."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        lines.append(indent + "  ".join(map(str.ljust, row, widths)).rstrip() + "\n")
    click.echo("".join(lines), nl=False)


def print_finding(finding: Finding, when: str = "", indent: str = "") -> None:
    """Print a finding, and under it what to do."""
    colour = {"pass": "green", "warn": "yellow", "fail": "red"}.get(finding.level)
    level = click.style(f"{finding.level:<12}", fg=colour)
    click.echo(f"{indent}{level}  {finding.check:<12}{when}{printable(finding.message)}")
    if finding.advice:
        click.echo(f"{indent}{'':26}-> {printable(finding.advice)}")


def each_read(read: Callable[[Path], T], paths: Iterable[Path]) -> Iterator[T]:
    """Read each path. One that cannot be read is named, and makes the exit status 1."""
    failed = False
    for path in paths:
        try:
            yield read(path)
        except AnnotateError as error:
            failed = True
            warn(str(error), "error")
    if failed:
        sys.exit(1)


def each_episode(paths: Iterable[Path]) -> Iterator[Episode]:
    """Every episode at or below some paths. Its warnings are printed once it has been used."""
    from robot_annotate.episode.folders import find_episodes
    from robot_annotate.episode.reader import Episode

    def folders() -> Iterator[Path]:
        for path in paths:
            if not (found := find_episodes(path)):
                raise AnnotateError(f"there is no episode in {path}")
            yield from found

    for episode in each_read(Episode, folders()):
        yield episode
        for warning in episode.warnings:
            warn(f"{episode.name}: {warning}")
