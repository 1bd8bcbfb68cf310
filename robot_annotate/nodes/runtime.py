"""Starting and stopping a node."""

from __future__ import annotations

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.resources import DDS_PROFILE
from robot_annotate.nodes.interfaces import message_class

logger = logging.getLogger(__name__)

_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_OTHER_DDS_SETTINGS = ("FASTDDS_BUILTIN_TRANSPORTS", "ROS_DISCOVERY_SERVER", "ROS_LOCALHOST_ONLY")


@contextmanager
def ros_node(name: str, use_sim_time: bool = False) -> Iterator[Any]:
    """A node, with the command line's `--ros-args` applied."""
    if message_class("robot_annotate/msg/Event") is None:
        raise AnnotateError(
            "this copy of robot_annotate has no ROS messages: build it with colcon and source "
            "that workspace (see docs/install.md)"
        )
    _use_dds_profile()
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        overrides = [Parameter("use_sim_time", value=True)] if use_sim_time else []
        node = rclpy.create_node(name, parameter_overrides=overrides)
    except (RuntimeError, ValueError) as error:
        raise AnnotateError(f"cannot start ROS: {error}") from None
    try:
        # rclpy would take every /clock message through the executor.
        for subscription in list(node.subscriptions):
            node.destroy_subscription(subscription)
        yield node
    finally:
        node.destroy_node()
        rclpy.shutdown()


def companion_node(node: Any, number: int) -> Any:
    """A node beside `node` in a DDS participant of its own. The caller shuts down its context."""
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    return rclpy.create_node(
        f"{node.get_name()}_companion_{number}",
        namespace=node.get_namespace(),
        context=context,
        enable_rosout=False,
        start_parameter_services=False,
    )


def _use_dds_profile() -> None:
    """Use the profile that ships, unless the user has set up Fast DDS."""
    chosen = any(os.environ.get(name, "0") not in ("", "0") for name in _OTHER_DDS_SETTINGS)
    own = any(os.environ.get(name) for name in _PROFILE_VARIABLES)
    if not own and not chosen and not Path("DEFAULT_FASTRTPS_PROFILES.xml").exists():
        older = os.environ.get("ROS_DISTRO") in ("humble", "iron", "jazzy")
        os.environ[_PROFILE_VARIABLES[0 if older else 1]] = str(DDS_PROFILE)


@contextmanager
def spinning(node: Any) -> Iterator[None]:
    """Run the node's services, parameters and callbacks on another thread."""
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    done = threading.Event()

    def spin() -> None:
        while not done.is_set():
            try:
                executor.spin_once(timeout_sec=2.0)
            except Exception:  # A client that left before its answer must not end every service.
                level = logging.DEBUG if done.is_set() else logging.WARNING
                logger.log(level, "a ROS callback failed", exc_info=True)

    thread = threading.Thread(target=spin, name="executor", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        executor.shutdown()
        thread.join()


def interrupted() -> threading.Event:
    """An event that Ctrl-C, a hang-up or a termination sets, however often they come."""
    event = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda *_: threading.Thread(target=event.set).start())
    return event


def stop_with_launcher(pid: int, stop: threading.Event) -> None:
    """Set `stop` when a process has ended. `ros2 launch` passes no SIGTERM on to its nodes."""
    parent = os.getppid()

    def watch() -> None:
        # A launcher that has ended stays in /proc until it is reaped, but is no longer the parent.
        while os.getppid() == parent and Path(f"/proc/{pid}").exists():
            time.sleep(0.2)
        stop.set()

    threading.Thread(target=watch, name="launcher", daemon=True).start()
