"""Finds the detectors and end effectors that other packages have installed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from typing import Any, NamedTuple

from robot_annotate.core.config import Config
from robot_annotate.core.errors import AnnotateError, unknown
from robot_annotate.physics.detector import Detector
from robot_annotate.physics.effectors.effector import Effector

GROUP = "robot_annotate.detectors"
EFFECTOR_GROUP = "robot_annotate.effectors"


class Plugins(NamedTuple):
    """What makes each plug-in, by name. Nothing is imported until one is made."""

    detectors: Mapping[str, Callable[[], Detector]] = {}
    effectors: Mapping[str, Callable[[], Effector]] = {}


def load_plugins(config: Config) -> Plugins:
    """The plug-ins that a config asks for. A name that is not installed is an error."""
    effector_names = {a.gripper.plugin for a in config.arms.values() if a.gripper} - {None}
    if config.detectors == () and not effector_names and not config.plugin_parameters:
        return Plugins()
    installed = entry_points()
    detectors = {point.name: point for point in installed.select(group=GROUP)}
    effectors = {point.name: point for point in installed.select(group=EFFECTOR_GROUP)}
    for name in config.plugin_parameters:
        if name not in detectors and name not in effectors:
            raise AnnotateError(unknown("plug-in", name, [*detectors, *effectors]))

    def maker(kind: str, name: str, points: Mapping[str, EntryPoint]) -> Callable[[], Any]:
        if name not in points:
            raise AnnotateError(unknown(f"{kind} plug-in", name, points))
        return partial(_make, points[name], config.plugin_parameters.get(name, {}))

    chosen = sorted(detectors) if config.detectors is None else config.detectors
    return Plugins(
        {name: maker("detector", name, detectors) for name in chosen},
        {name: maker("effector", name, effectors) for name in effector_names if name},
    )


def _make(point: EntryPoint, parameters: Mapping[str, Any]) -> Any:
    return point.load()(**parameters)
