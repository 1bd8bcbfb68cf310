"""robot-annotate keys"""

from __future__ import annotations

import os
import sys
from pathlib import Path

import click

from robot_annotate.cli.common import config_option
from robot_annotate.core.errors import AnnotateError


@click.command(epilog="ROS arguments may follow --ros-args.")
@config_option
@click.option("--voice", is_flag=True, help="Load the speech model now, not at the first `talk`.")
def command(config: Path | None, voice: bool) -> None:
    """Tag from the keyboard or a foot pedal, on a screen that works over SSH."""
    import curses

    from robot_annotate.nodes.runtime import interrupted, ros_node, spinning
    from robot_annotate.nodes.terminal import Terminal
    from robot_annotate.robot.profiles import load_config

    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise AnnotateError("keys needs a terminal; over SSH, use `ssh -t`")
    os.environ.setdefault("ESCDELAY", "50")
    stop, loaded = interrupted(), load_config(config)
    with ros_node("robot_annotate_keys") as node:
        terminal = Terminal(node, loaded, voice)
        with spinning(node):
            try:
                curses.wrapper(terminal.run, stop)
            except curses.error as error:
                raise AnnotateError(f"cannot use this terminal: {error}; check TERM") from None
