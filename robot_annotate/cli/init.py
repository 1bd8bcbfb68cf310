"""robot-annotate init"""

from __future__ import annotations

from pathlib import Path

import click

from robot_annotate.cli.common import say
from robot_annotate.core.errors import AnnotateError


@click.command()
@click.argument("bag", type=Path, required=False)
@click.option("-o", "--output", type=Path, metavar="FILE", help="By default, standard output.")
@click.option(
    "--seconds",
    type=click.FloatRange(0.5, 600),
    default=3.0,
    help="How long to listen, with no BAG.",
)
def command(bag: Path | None, output: Path | None, seconds: float) -> None:
    """Write a commented config from a bag, or with no BAG from the live graph."""
    from robot_annotate.bags.bag import Bag
    from robot_annotate.core.config import Config
    from robot_annotate.preflight.init import config_text
    from robot_annotate.signals.survey import signals_of

    if output and output.exists():
        raise AnnotateError(f"{output} exists, and is never overwritten")
    if bag:
        source = signals_of(Bag(bag))
    else:
        from robot_annotate.nodes.listen import listen

        source = listen(Config(), seconds)
    text = config_text(source)
    if output is None:
        click.echo(text, nl=False)
        return
    with output.open("x", encoding="utf-8") as file:
        file.write(text)
    say(f"wrote {output}")
