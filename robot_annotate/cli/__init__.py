"""The `robot-annotate` command. Each verb is a module, imported when it is used."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import click

from robot_annotate import __version__
from robot_annotate.cli.logs import log_path, start_logging
from robot_annotate.core.errors import AnnotateError, printable, unknown

_VERBS = {
    "Record": {
        "init": "Write a config from a bag or the live graph.",
        "doctor": "Check the live graph, or a bag, before a session.",
        "calibrate": "Fit the wrench model from a bag of free motion.",
        "run": "Annotate and record the live graph.",
        "keys": "Tag from a terminal or a foot pedal.",
        "tag": "Send one command to the recorder.",
    },
    "Replay": {
        "replay": "Annotate bags into episodes, with no ROS.",
        "play": "Put a bag on the graph, for the live nodes.",
    },
    "Inspect": {
        "events": "List the events of episodes.",
        "info": "Describe episodes or bags.",
        "recover": "Mend episodes that a crash interrupted.",
    },
    "Curate": {
        "review": "Watch, correct and accept episodes in a browser.",
        "check": "Say which episodes can be trusted.",
        "find": "Filter and rank episodes.",
        "report": "Write an HTML page about a dataset.",
        "rename": "Rename a label in every episode.",
        "prelabel": "Have a model propose spatial labels.",
        "import": "Bring COCO labels back to their frames.",
        "export": "Write a training set.",
        "compare": "Say how two exports differ.",
    },
}
_EXTRAS = {
    "pyarrow": "export",
    "distributed": "cluster",
    "transformers": "models",
    "torch": "models",
    "sounddevice": "voice",
}
_ROS_PACKAGES = ("rclpy", "ament_index_python", "std_srvs", "rcl_interfaces")
_log = logging.getLogger(__name__)


class _Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [verb for group in _VERBS.values() for verb in group]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in self.list_commands(ctx):
            ctx.fail(unknown("command", cmd_name, self.list_commands(ctx)))
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        command.name = cmd_name
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, verbs in _VERBS.items():
            with formatter.section(title):
                formatter.write_dl([(verb.ljust(9), text) for verb, text in verbs.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (AnnotateError, OSError) as error:
            _log.debug("the command failed", exc_info=True)
            lines = str(error).splitlines()
            raise click.ClickException("\n".join(map(printable, lines))) from None
        except ModuleNotFoundError as error:
            advice = _how_to_install((error.name or "").partition(".")[0])
            if advice is None:
                raise
            raise click.ClickException(advice) from None


def _how_to_install(package: str) -> str | None:
    """None for a package that every install should have."""
    if package == "h5py":
        return (
            "--format hdf5 needs h5py: `pip install h5py`. It has no wheel for Python 3.15; "
            "there, use Python 3.14 or another format"
        )
    if package in _EXTRAS:
        install = f'pip install ".[{_EXTRAS[package]}]"'
        return f"this needs {package}: run `{install}` in a clone of robot_annotate"
    return f"this needs {package}: source a ROS 2 install" if package in _ROS_PACKAGES else None


@click.group(cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
@click.option("-v", "--verbose", is_flag=True, help="Print every log record and traceback.")
@click.pass_obj
def verbs(on_start: Callable[[bool], None] | None, verbose: bool) -> None:
    """Record robot demonstrations, and have them labelled by the time they end."""
    if on_start:  # a program that embeds the commands keeps its own logging
        on_start(verbose)


def main() -> None:
    """Run the command line. What follows `--ros-args` is left to ROS."""
    # The matrices are tiny: more threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    arguments = sys.argv[1:]
    ours = arguments[: arguments.index("--ros-args")] if "--ros-args" in arguments else arguments
    try:
        verbs(ours, prog_name="robot-annotate", obj=start_logging)
    except Exception as error:
        _log.exception(
            "unexpected %r. Please report it, with the traceback in %s", error, log_path()
        )
        sys.exit(os.EX_SOFTWARE)
