"""Record robot demonstrations on ROS 2, and have them labelled by the time they end."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robot_annotate.core.annotations import Event as Event
    from robot_annotate.core.annotations import Outcome as Outcome
    from robot_annotate.core.annotations import Segment as Segment
    from robot_annotate.core.annotations import Tag as Tag
    from robot_annotate.core.errors import AnnotateError as AnnotateError
    from robot_annotate.core.labels import Label as Label
    from robot_annotate.dataset.checks import check_episode as check_episode
    from robot_annotate.dataset.export import export as export
    from robot_annotate.dataset.query import find as find
    from robot_annotate.dataset.scene import Scene as Scene
    from robot_annotate.episode.folders import find_episodes as find_episodes
    from robot_annotate.episode.reader import Episode as Episode
    from robot_annotate.episode.reader import open_episode as open_episode
    from robot_annotate.physics.detector import Detector as Detector
    from robot_annotate.record.replay import replay as replay

__version__ = "0.1.0"
# Each is imported when first used, which keeps `robot-annotate --help` instant.
_HOMES = {
    "AnnotateError": "core.errors",
    "Detector": "physics.detector",
    "Episode": "episode.reader",
    "Event": "core.annotations",
    "Label": "core.labels",
    "Outcome": "core.annotations",
    "Segment": "core.annotations",
    "Tag": "core.annotations",
    "find_episodes": "episode.folders",
    "find": "dataset.query",
    "check_episode": "dataset.checks",
    "export": "dataset.export",
    "Scene": "dataset.scene",
    "open_episode": "episode.reader",
    "replay": "record.replay",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
