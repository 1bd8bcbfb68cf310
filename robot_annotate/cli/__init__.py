"""The `robot-annotate` command. Each verb is a module, imported when it is used."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from typing import Any

import click

from robot_annotate import __version__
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
_EXTRAS = {"pyarrow": "export", "av": "export", "h5py": "export", "distributed": "cluster"}
_EXTRAS |= {"transformers": "models", "torch": "models", "sounddevice": "voice"}
_EXTRAS |= {"rclpy": "", "ament_index_python": "", "std_srvs": "", "rcl_interfaces": ""}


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
            lines = str(error).splitlines()
            raise click.ClickException("\n".join(map(printable, lines))) from None
        except ModuleNotFoundError as error:
            extra = _EXTRAS.get((error.name or "").partition(".")[0])
            if extra is None:
                raise
            need = f"pip install 'robot_annotate[{extra}]'" if extra else "source a ROS 2 install"
            raise click.ClickException(f"this needs {error.name}: {need}") from None


@click.group(cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def verbs() -> None:
    """Record robot demonstrations, and have them labelled by the time they end."""


def main() -> None:
    """Run the command line. What follows `--ros-args` is left to ROS."""
    # The matrices are tiny: more threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    arguments = sys.argv[1:]
    ours = arguments[: arguments.index("--ros-args")] if "--ros-args" in arguments else arguments
    verbs(ours, prog_name="robot-annotate")
