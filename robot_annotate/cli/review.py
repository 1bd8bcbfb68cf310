"""robot-annotate review"""

from __future__ import annotations

import signal
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from robot_annotate.cli.common import host_option, say, warn
from robot_annotate.cli.filters import author_option, with_query, with_workers

if TYPE_CHECKING:
    from robot_annotate.dataset.jobs import Workers
    from robot_annotate.dataset.query import Query

_PORT = 8766


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), help=f"By default {_PORT}, or the next free."
)
@host_option
@author_option
@with_query
@with_workers
def command(
    folder: Path, query: Query, workers: Workers, port: int | None, host: str, author: str
) -> None:
    """Serve the page on which episodes are watched, corrected and accepted. Needs no ROS."""
    from robot_annotate.dataset.index import Index
    from robot_annotate.dataset.query import chosen
    from robot_annotate.web.review.server import ReviewPage
    from robot_annotate.web.server import serving

    index = Index(folder, workers)
    count = len(chosen(index, query))
    for problem in (*index.errors, *index.warnings):
        warn(problem)
    page = ReviewPage(index, query, author)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with serving(page.app, host, _PORT if port is None else port, next_free=port is None) as link:
        say(f"Reviewing {count} episodes at {link} (Ctrl-C to leave)")
        with suppress(KeyboardInterrupt):
            while True:
                signal.pause()
