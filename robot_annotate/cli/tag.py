"""robot-annotate tag"""

from __future__ import annotations

import time

import click

from robot_annotate.cli.common import say
from robot_annotate.core.errors import AnnotateError


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("words", nargs=-1, required=True, metavar="[@ARM] VERB [ARGUMENT]...")
@click.option(
    "--wait", type=click.FloatRange(0), default=10.0, help="Seconds to look for a recorder."
)
def command(words: tuple[str, ...], wait: float) -> None:
    """Send one command to the recorder, and print its reply.

    \b
    start [INSTRUCTION]    force-start [INSTRUCTION]    stop [success|failure]
    outcome success|failure [REASON]    confirm    discard    undo
    task LABEL    subtask LABEL    action LABEL    end [TIER]    next
    say TEXT    paraphrase TEXT    note TEXT    flag LABEL    set KEY VALUE
    """
    typed_ns = time.time_ns()
    from robot_annotate.nodes.runtime import ros_node
    from robot_annotate.tagging.grammar import operands, parse

    parsed = parse(" ".join(words), stamp_ns=typed_ns)
    try:
        operands(parsed)
    except AnnotateError as error:
        raise click.UsageError(str(error)) from None
    with ros_node("robot_annotate_tag") as node:
        from robot_annotate.nodes.client import ask

        reply = ask(node, parsed, wait)
    if not reply.accepted:
        raise AnnotateError(f"refused: {reply.message}")
    say(reply.message)
