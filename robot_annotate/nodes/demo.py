"""Plays the sample through the live nodes: `python -m robot_annotate.nodes.demo SAMPLE`."""

from __future__ import annotations

import signal
import subprocess
import sys
import time
from pathlib import Path

import click

_COMMAND = (sys.executable, "-m", "robot_annotate")


@click.command()
@click.argument("sample", type=Path)
@click.option("--headless", is_flag=True, help="Serve no page, and exit when the sample ends.")
@click.option("-o", "--output", type=Path, default="episodes", metavar="DIR", show_default=True)
def demo(sample: Path, headless: bool, output: Path) -> None:
    """Play a simulated recording over DDS, and record and annotate it live."""
    click.echo("The sample is simulated: a good pick and place, then a dropped cube.")
    run = [*_COMMAND, "run", "--output", str(output), "--use-sim-time"]
    if headless:
        run += ["--port", "0"]
    with subprocess.Popen(run) as suite:
        try:
            if not headless and sys.stdin.isatty():
                time.sleep(3)
                input("Open the live page in a browser, then press Enter to play. ")
            with subprocess.Popen([*_COMMAND, "play", "--wait", "120", str(sample)]) as player:
                while player.poll() is None and suite.poll() is None:
                    time.sleep(0.1)
                player.terminate()
            if not headless and not player.returncode and suite.poll() is None:
                click.echo("The sample has ended. Press Ctrl-C to leave.")
                suite.wait()
        except KeyboardInterrupt:
            pass
        finally:
            suite.send_signal(signal.SIGINT)
    if suite.returncode or player.returncode:
        sys.exit(1)
    subprocess.run([*_COMMAND, "info", str(output)], check=False)
    click.echo(f"Next: scripts/env robot-annotate review {output}")


if __name__ == "__main__":
    demo(prog_name="scripts/demo")
