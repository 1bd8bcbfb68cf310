"""Record robot demonstrations on ROS 2, and have them labelled by the time they end."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robot_annotate.bags.messages import Messages as Messages
    from robot_annotate.core.annotations import Event as Event
    from robot_annotate.core.annotations import Outcome as Outcome
    from robot_annotate.core.annotations import Segment as Segment
    from robot_annotate.core.annotations import Settled as Settled
    from robot_annotate.core.annotations import Tag as Tag
    from robot_annotate.core.config import ArmConfig as ArmConfig
    from robot_annotate.core.config import Config as Config
    from robot_annotate.core.damage import Damage as Damage
    from robot_annotate.core.episode import Change as Change
    from robot_annotate.core.episode import Clip as Clip
    from robot_annotate.core.episode import Edit as Edit
    from robot_annotate.core.episode import Target as Target
    from robot_annotate.core.errors import AnnotateError as AnnotateError
    from robot_annotate.core.findings import Finding as Finding
    from robot_annotate.core.frames import ArmFrames as ArmFrames
    from robot_annotate.core.frames import Frames as Frames
    from robot_annotate.core.frames import Match as Match
    from robot_annotate.core.labels import Label as Label
    from robot_annotate.core.ontology import Ontology as Ontology
    from robot_annotate.core.samples import Samples as Samples
    from robot_annotate.core.status import Incident as Incident
    from robot_annotate.core.status import StreamHealth as StreamHealth
    from robot_annotate.dataset.checks import check_episode as check_episode
    from robot_annotate.dataset.export import export as export
    from robot_annotate.dataset.export.manifest import Manifest as Manifest
    from robot_annotate.dataset.jobs import Workers as Workers
    from robot_annotate.dataset.query import Query as Query
    from robot_annotate.dataset.query import find as find
    from robot_annotate.dataset.scene import Scene as Scene
    from robot_annotate.episode.folders import find_episodes as find_episodes
    from robot_annotate.episode.reader import Episode as Episode
    from robot_annotate.episode.reader import open_episode as open_episode
    from robot_annotate.physics.detector import Detector as Detector
    from robot_annotate.physics.detector import Step as Step
    from robot_annotate.physics.effectors.effector import Effector as Effector
    from robot_annotate.physics.effectors.effector import EffectorReport as EffectorReport
    from robot_annotate.physics.effectors.effector import Ending as Ending
    from robot_annotate.physics.effectors.effector import Stop as Stop
    from robot_annotate.physics.evidence import GripChange as GripChange
    from robot_annotate.physics.evidence import GripPhase as GripPhase
    from robot_annotate.physics.motion import Motion as Motion
    from robot_annotate.record.replay import replay as replay
    from robot_annotate.robot.camera import Camera as Camera
    from robot_annotate.signals.arm_signals import ArmSignals as ArmSignals
    from robot_annotate.signals.arm_signals import GoalState as GoalState

__version__ = "0.1.0"

# The module of each public name. It is imported on first use, so that commands start quickly.
_MODULES = {
    "Messages": "bags.messages",
    "Event": "core.annotations",
    "Outcome": "core.annotations",
    "Segment": "core.annotations",
    "Settled": "core.annotations",
    "Tag": "core.annotations",
    "ArmConfig": "core.config",
    "Config": "core.config",
    "Damage": "core.damage",
    "Change": "core.episode",
    "Clip": "core.episode",
    "Edit": "core.episode",
    "Target": "core.episode",
    "AnnotateError": "core.errors",
    "Finding": "core.findings",
    "ArmFrames": "core.frames",
    "Frames": "core.frames",
    "Match": "core.frames",
    "Label": "core.labels",
    "Ontology": "core.ontology",
    "Samples": "core.samples",
    "Incident": "core.status",
    "StreamHealth": "core.status",
    "check_episode": "dataset.checks",
    "export": "dataset.export",
    "Manifest": "dataset.export.manifest",
    "Workers": "dataset.jobs",
    "Query": "dataset.query",
    "find": "dataset.query",
    "Scene": "dataset.scene",
    "find_episodes": "episode.folders",
    "Episode": "episode.reader",
    "open_episode": "episode.reader",
    "Detector": "physics.detector",
    "Step": "physics.detector",
    "Effector": "physics.effectors.effector",
    "EffectorReport": "physics.effectors.effector",
    "Ending": "physics.effectors.effector",
    "Stop": "physics.effectors.effector",
    "GripChange": "physics.evidence",
    "GripPhase": "physics.evidence",
    "Motion": "physics.motion",
    "replay": "record.replay",
    "Camera": "robot.camera",
    "ArmSignals": "signals.arm_signals",
    "GoalState": "signals.arm_signals",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_MODULES]
