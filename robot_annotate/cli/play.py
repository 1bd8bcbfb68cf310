"""robot-annotate play"""

from __future__ import annotations

from pathlib import Path

import click

from robot_annotate.cli.common import config_option


@click.command(epilog="ROS arguments may follow --ros-args.")
@click.argument("bag", type=Path)
@config_option
@click.option(
    "-r", "--rate", type=click.FloatRange(0.01, 1000), default=1.0, help="Times real time."
)
@click.option("--loop", is_flag=True, help="Begin again at the end.")
@click.option("--include", multiple=True, metavar="PATTERN", help="Also publish these topics.")
@click.option(
    "--wait",
    type=click.FloatRange(0),
    default=10.0,
    show_default=True,
    help="Seconds to wait for a subscriber.",
)
def command(
    bag: Path, config: Path | None, rate: float, loop: bool, include: tuple[str, ...], wait: float
) -> None:
    """Put a bag on the graph with /clock, for the live nodes.

    Only the sensors that the config names or that are found in the bag, TF, the URDF and the
    operator's commands are published, and nothing at all if those sensors already have
    publishers. A topic given to --include can move a robot.
    """
    from robot_annotate.bags.bag import Bag
    from robot_annotate.nodes.logs import print_progress
    from robot_annotate.nodes.player import Player
    from robot_annotate.nodes.runtime import interrupted, ros_node
    from robot_annotate.robot.profiles import load_config

    print_progress()
    opened, stop = Bag(bag), interrupted()
    with ros_node("player") as node:
        Player(node, opened, load_config(config), include).play(rate, loop, wait, stop)
