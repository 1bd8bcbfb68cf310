"""robot-annotate doctor"""

from __future__ import annotations

import sys
from pathlib import Path

import click

from robot_annotate.cli.common import config_option, json_option, print_finding, print_json


@click.command()
@click.argument("bag", type=Path, required=False)
@config_option
@click.option(
    "-o",
    "--output",
    type=Path,
    default="episodes",
    metavar="DIR",
    help="A folder on the disk to test.",
)
@click.option(
    "--seconds",
    type=click.FloatRange(1, 600),
    help="How long to look: by default 8 live, and 60 of a bag.",
)
@json_option
def command(
    bag: Path | None, config: Path | None, output: Path, seconds: float | None, as_json: bool
) -> None:
    """Check a bag, or with no BAG the live graph, before a session.

    Move the arm and work the gripper meanwhile, so that clocks and fingers can be checked.
    """
    from robot_annotate.bags.bag import Bag
    from robot_annotate.preflight.doctor import findings
    from robot_annotate.preflight.observation import observe
    from robot_annotate.robot.profiles import load_config
    from robot_annotate.signals.survey import everything_in

    loaded = load_config(config)
    if bag:
        seen = observe(everything_in(Bag(bag)), loaded, seconds or 60)
    else:
        from robot_annotate.nodes.listen import listen

        click.echo("Listening: move the arm, and open and close the gripper.", err=True)
        seen = observe(listen(loaded, seconds or 8), loaded, float("inf"))
    found = list(findings(seen, output))
    show = print_json if as_json else print_finding
    for finding in found:
        show(finding)
    sys.exit(any(finding.level == "fail" for finding in found))
