"""Finds the detectors that other packages have installed."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from functools import partial
from importlib.metadata import EntryPoint, entry_points

from robot_annotate.core.errors import AnnotateError, unknown
from robot_annotate.physics.detector import Detector

GROUP = "robot_annotate.detectors"


def find_plugins(
    names: Sequence[str] | None, taken: Container[str]
) -> dict[str, Callable[[], Detector]]:
    """What makes each of the named plug-ins, or of all of them; nothing is imported until then."""
    if names is not None and not names:
        return {}
    installed = {point.name: point for point in entry_points(group=GROUP)}
    makers: dict[str, Callable[[], Detector]] = {}
    for name in sorted(installed) if names is None else names:
        if name not in installed:
            raise AnnotateError(unknown("detector plug-in", name, installed))
        makers[f"{name} (plug-in)" if name in taken else name] = partial(_make, installed[name])
    return makers


def _make(point: EntryPoint) -> Detector:
    detector: Detector = point.load()()
    return detector
