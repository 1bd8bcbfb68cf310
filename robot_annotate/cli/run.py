"""robot-annotate run"""

from __future__ import annotations

import sys
from pathlib import Path

import click

from robot_annotate.cli.common import config_option, host_option


@click.command(epilog="ROS arguments may follow --ros-args.")
@config_option
@click.option("-o", "--output", type=Path, default="episodes", metavar="DIR", show_default=True)
@click.option("--start", is_flag=True, help="Open an episode as soon as data flows.")
@click.option("--annotate/--no-annotate", default=True, help="Without, only record.")
@click.option("--use-sim-time", is_flag=True, help="Wait for /clock, and follow it.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8765,
    show_default=True,
    help="Of the live page, or the next free; 0 for no page.",
)
@host_option
def command(
    config: Path | None,
    output: Path,
    start: bool,
    annotate: bool,
    use_sim_time: bool,
    port: int,
    host: str,
) -> None:
    """Annotate and record the live graph, until Ctrl-C."""
    from robot_annotate.nodes.logs import print_progress
    from robot_annotate.nodes.runtime import interrupted, ros_node

    print_progress()
    # The next import is slow, and Ctrl-C during it should end the node cleanly too.
    stop = interrupted()
    from robot_annotate.nodes.suite import Options, run_suite

    options = Options(
        str(config) if config else None, output, annotate, start, (host, port) if port else None
    )
    with ros_node("robot_annotate", use_sim_time) as node:
        whole = run_suite(node, options, stop)
    sys.exit(0 if whole else 1)
