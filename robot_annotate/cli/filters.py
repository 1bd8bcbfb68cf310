"""The options with which every dataset command chooses episodes and spreads its work."""

from __future__ import annotations

import getpass
import sys
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click

from robot_annotate.cli.common import warn

_DAY = click.DateTime(["%Y-%m-%d"])


def _many(name: str, text: str, *choices: str, metavar: str | None = None) -> Any:
    kind = click.Choice(choices, case_sensitive=False) if choices else str
    return click.option(name, multiple=True, type=kind, metavar=metavar, help=text)


_FILTERS = [
    _many("--task", "With this task.", metavar="LABEL"),
    _many("--outcome", "With this outcome.", "success", "failure", "none"),
    _many("--event", "With such an event.", metavar="TYPE"),
    _many("--without-event", "With no such event.", metavar="TYPE"),
    click.option("--text", default="", metavar="WORDS", help="With these words in their tags."),
    _many("--operator", "By this operator.", metavar="NAME"),
    _many("--context", "With this context.", metavar="KEY=VALUE"),
    click.option("--since", type=_DAY, help="Recorded on or after this day, in UTC."),
    click.option("--until", type=_DAY, help="Recorded on or before this day."),
    _many("--check", "With this result of `check`.", "pass", "warn", "fail"),
    _many("--review", "With this verdict.", "accepted", "rejected", "none"),
    click.option("--include-discarded", is_flag=True, help="Discarded episodes too."),
    click.option(
        "--rank",
        type=click.Choice(["unusual", "uncertain", "disagreement", "diverse"]),
        help="Put those most worth a look first.",
    ),
    click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first N."),
]


def _user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # a container's user may have no name
        return "reviewer"


author_option = click.option("--author", default=_user, metavar="NAME", help="For the journal.")


def with_workers(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --jobs and --scheduler, and passes them on as `workers`."""

    @click.option(
        "-j", "--jobs", type=click.IntRange(1, 1024), default=1, metavar="N", help="Processes."
    )
    @click.option("--scheduler", metavar="ADDRESS", help="A Dask cluster that sees the same files.")
    @wraps(command)
    def spread(jobs: int, scheduler: str | None, **options: Any) -> None:
        from robot_annotate.dataset.jobs import Workers

        command(workers=Workers(jobs, scheduler), **options)

    return spread


def with_query(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the dataset's folder and the filters, and passes them on as `folder` and `query`."""

    @wraps(command)
    def filtered(**options: Any) -> None:
        from robot_annotate.dataset.query import Query

        for name in ("since", "until"):
            options[name] = options[name].date().isoformat() if options[name] else ""
        query = Query(**{name: options.pop(name) for name in Query.__struct_fields__})
        command(query=query, **options)

    decorated: Callable[..., None] = filtered
    for option in reversed(_FILTERS):
        decorated = option(decorated)
    return click.argument("folder", type=Path, metavar="DIR")(decorated)


def leave(errors: Sequence[str], failed: bool = False, warnings: Sequence[str] = ()) -> None:
    """Name the episodes that are damaged or could not be read, and exit."""
    for warning in warnings:
        warn(warning)
    for error in errors:
        warn(error, "error")
    sys.exit(1 if errors or failed else 0)
