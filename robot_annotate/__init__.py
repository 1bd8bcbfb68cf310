"""Record robot demonstrations on ROS 2, and have them labelled by the time they end."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robot_annotate.dataset.checks import check_episode as check_episode
    from robot_annotate.dataset.export import export as export
    from robot_annotate.dataset.query import find as find
    from robot_annotate.dataset.scene import Scene as Scene
    from robot_annotate.errors import AnnotateError as AnnotateError
    from robot_annotate.model.annotations import Event as Event
    from robot_annotate.model.annotations import Outcome as Outcome
    from robot_annotate.model.annotations import Segment as Segment
    from robot_annotate.model.annotations import Tag as Tag
    from robot_annotate.model.labels import Label as Label
    from robot_annotate.offline import replay as replay
    from robot_annotate.physics.detector import Detector as Detector
    from robot_annotate.storage.episode import Episode as Episode
    from robot_annotate.storage.episode import open_episode as open_episode
    from robot_annotate.storage.folders import find_episodes as find_episodes

__version__ = "0.1.0"
# Each is imported when first used, which keeps `robot-annotate --help` instant.
_HOMES = {
    "AnnotateError": "errors",
    "Detector": "physics.detector",
    "Episode": "storage.episode",
    "Event": "model.annotations",
    "Label": "model.labels",
    "Outcome": "model.annotations",
    "Segment": "model.annotations",
    "Tag": "model.annotations",
    "find_episodes": "storage.folders",
    "find": "dataset.query",
    "check_episode": "dataset.checks",
    "export": "dataset.export",
    "Scene": "dataset.scene",
    "open_episode": "storage.episode",
    "replay": "offline",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
