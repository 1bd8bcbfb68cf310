"""robot-annotate calibrate"""

from __future__ import annotations

from pathlib import Path

import click

from robot_annotate.cli.common import config_option, say


@click.command()
@click.argument("bag", type=Path)
@config_option
def command(bag: Path, config: Path | None) -> None:
    """Fit the wrench model from a bag of free motion, and print the config that holds it.

    This is optional: the model is learned while running. With it, the first turns of a session
    are as sensitive as later ones. Tilt the empty tool every way for half a minute.
    """
    import yaml

    from robot_annotate.bags.bag import Bag
    from robot_annotate.preflight.calibrate import calibrate
    from robot_annotate.robot.profiles import load_config

    arms = calibrate(Bag(bag), load_config(config))
    for name, arm in arms.items():
        say(f"# {name}: {arm.summary}")
    settings = {"arms": {name: {"calibration": arm.state} for name, arm in arms.items()}}
    click.echo(yaml.safe_dump(settings, default_flow_style=None, width=100), nl=False)
