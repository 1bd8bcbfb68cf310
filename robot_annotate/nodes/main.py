"""The executables of `ros2 run`: each reads its ROS parameters and runs one node."""

from __future__ import annotations

import logging
import sys
import threading
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor

from robot_annotate.core.errors import AnnotateError, printable
from robot_annotate.nodes.logs import log_to_ros
from robot_annotate.nodes.runtime import interrupted, ros_node, spinning, stop_with_launcher

logger = logging.getLogger(__name__)


def _executable(run: Callable[[Any, threading.Event], bool]) -> Callable[[], int]:
    @wraps(run)
    def main() -> int:
        stop = interrupted()
        try:
            with ros_node("robot_annotate" if run.__name__ == "suite" else run.__name__) as node:
                log_to_ros(node)
                if pid := _parameter(node, "launcher_pid", 0, "Stop when this process ends"):
                    stop_with_launcher(pid, stop)
                return 0 if run(node, stop) else 1
        except AnnotateError as error:
            print("error:", *map(printable, str(error).splitlines()), sep="\n", file=sys.stderr)
            return 1

    return main


def _parameter(node: Any, name: str, default: Any, description: str) -> Any:
    """A parameter's value, converted to the type of its default."""
    described = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
    value = node.declare_parameter(name, default, described).value
    if isinstance(default, bool) and not isinstance(value, bool):
        raise AnnotateError(f"the parameter {name} must be true or false, not {value!r}")
    try:
        return type(default)(value)
    except (TypeError, ValueError):
        raise AnnotateError(f"the parameter {name} must be a number, not {value!r}") from None


def _config(node: Any) -> str | None:
    path = _parameter(node, "config", "", "The config file; with none, everything is found")
    return str(Path(path).expanduser()) if path else None


def _run(node: Any, stop: threading.Event, annotate: bool, record: bool) -> bool:
    from robot_annotate.nodes.suite import Options, run_suite

    options = Options(_config(node))
    if record:
        output = _parameter(node, "output", "episodes", "The folder for episodes")
        start = _parameter(node, "start", False, "Open an episode as soon as data flows")
        host = _parameter(node, "host", "127.0.0.1", "The live page's address")
        port = _parameter(node, "port", 8765, "The live page's port; 0 for no page")
        page = (host, port) if port else None
        options = Options(options.config, Path(output).expanduser(), annotate, start, page)
    return run_suite(node, options, stop)


@_executable
def suite(node: Any, stop: threading.Event) -> bool:
    """The annotator and the recorder, sharing one subscription a topic."""
    return _run(node, stop, annotate=True, record=True)


@_executable
def annotator(node: Any, stop: threading.Event) -> bool:
    """Frames and events, with no recording."""
    return _run(node, stop, annotate=True, record=False)


@_executable
def recorder(node: Any, stop: threading.Event) -> bool:
    """Episodes, with the annotations of an annotator elsewhere if there is one."""
    return _run(node, stop, annotate=False, record=True)


@_executable
def player(node: Any, stop: threading.Event) -> bool:
    """A bag, onto the graph."""
    from robot_annotate.bags.bag import Bag
    from robot_annotate.nodes.player import Player
    from robot_annotate.robot.profiles import load_config

    config = load_config(_config(node))
    bag = _parameter(node, "bag", "", "The bag to play")
    rate = _parameter(node, "rate", 1.0, "Times real time")
    loop = _parameter(node, "loop", False, "Begin again at the end")
    include = _parameter(node, "include", "", "Patterns of further topics to publish, by spaces")
    wait = _parameter(node, "wait", 10.0, "Seconds to wait for a subscriber")
    if not bag or not rate > 0:
        raise AnnotateError("the player needs the parameter bag, and a rate above 0")
    with spinning(node):
        playing = Player(node, Bag(Path(bag).expanduser()), config, include.split())
        playing.play(rate, loop, wait, stop)
    return True


@_executable
def joystick(node: Any, stop: threading.Event) -> bool:
    """sensor_msgs/Joy buttons, as commands."""
    from robot_annotate.nodes.joystick import Joystick
    from robot_annotate.nodes.station import Station
    from robot_annotate.robot.profiles import load_config

    station = Station(node, load_config(_config(node)), logger.log)
    if _parameter(node, "voice", False, "Load the speech model now, not at the first talk"):
        station.prepare_voice()
    buttons = Joystick(node, station)
    with spinning(node):
        buttons.run(stop)
    return True
