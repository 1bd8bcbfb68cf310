"""Gamepads, VR controllers and leader-arm buttons, as commands."""

from __future__ import annotations

import threading
import time
from typing import Any

from rclpy.qos import qos_profile_sensor_data

from robot_annotate.nodes.interfaces import message_class
from robot_annotate.nodes.station import Station
from robot_annotate.tagging.gestures import Buttons

_PULLED, _LET_GO = 0.6, 0.4
"""An axis goes down above the first, and up again below the second."""
_TICK_S = 0.02


class Joystick:
    """An input fires only after it was seen released, since a trigger at rest reads as pulled."""

    def __init__(self, node: Any, station: Station) -> None:
        self._station = station
        self._buttons = Buttons(station.bindings.buttons)
        self._down: dict[str, bool] = {}
        self._armed: set[str] = set()
        self._lock = threading.Lock()
        joy = message_class("sensor_msgs/msg/Joy")
        node.create_subscription(
            joy, station.bindings.joy_topic, self._hear, qos_profile_sensor_data
        )

    def run(self, stop: threading.Event) -> None:
        """Send commands until `stop` is set. The node must be spinning."""
        while not stop.wait(_TICK_S):
            with self._lock:
                self._station.send(self._buttons.tick(time.time_ns()))

    def _hear(self, joy: Any) -> None:
        levels = {str(number): float(value) for number, value in enumerate(joy.buttons)}
        for number, value in enumerate(joy.axes):
            levels |= {f"axis{number}+": value, f"axis{number}-": -value}
        with self._lock:
            for name in self._buttons.bindings:
                down = self._down[name] = levels.get(name, 0) > (
                    _LET_GO if self._down.get(name) else _PULLED
                )
                if not down:
                    self._armed.add(name)
                if name in self._armed:
                    fired = self._buttons.change(
                        name, down, time.time_ns(), self._station.recording
                    )
                    self._station.send(fired)
