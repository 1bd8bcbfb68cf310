"""Which topics are recorded, and which must be alive."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from fnmatch import fnmatchcase

from robot_annotate.codec import effector_types
from robot_annotate.core import topics
from robot_annotate.core.config import Config
from robot_annotate.robot.cameras import camera_of, one_transport_each
from robot_annotate.robot.config_mistakes import named_topics
from robot_annotate.robot.inventory import is_description

_READ_TYPES = (
    *topics.READ_TYPES,
    *effector_types.COMMAND_TYPES,
    *effector_types.VACUUM_TYPES,
    *effector_types.ACTION_TYPES,
)
_NEVER_USEFUL = ("/clock", "/parameter_events")


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether a topic fits one of some shell patterns, which need no leading slash."""
    return any(fnmatchcase(name, p) or fnmatchcase(name[1:], p) for p in patterns)


def is_asked_for(config: Config, name: str) -> bool:
    """Whether the config names this topic, or includes it by a pattern."""
    named = (topic for _, topic, _ in named_topics(config))
    return name in named or matches(name, config.recording.include)


def chosen(config: Config, types: Mapping[str, str], taken: Container[str] = ()) -> set[str]:
    """The topics of a live graph to record: all but the product's own, and one transport a camera.

    If the config lists cameras or LiDARs, the others are left out. A camera keeps the transport
    that is already `taken`.
    """
    allowed = {n: kind for n, kind in types.items() if not matches(n, config.recording.exclude)}
    images = [name for name, kind in allowed.items() if kind in topics.CAMERA_TYPES]
    clouds = [name for name, kind in allowed.items() if kind in topics.LIDAR_TYPES]
    decided = {camera_of(name) for name in images if name in taken or is_asked_for(config, name)}
    undecided = (name for name in images if camera_of(name) not in decided)
    found = {
        *(one_transport_each(undecided) if config.cameras is None else ()),
        *(clouds if config.lidars is None else ()),
    }
    cameras = set(map(camera_of, images))

    def by_default(name: str) -> bool:
        if name in clouds or camera_of(name) in cameras:
            return name in found or name in taken
        return name in allowed and name not in _NEVER_USEFUL

    return {
        name
        for name, kind in types.items()
        if not topics.is_own(name, kind)
        and (kind == topics.TF or is_asked_for(config, name) or by_default(name))
    }


def annotated(config: Config, types: Mapping[str, str]) -> set[str]:
    """The topics of a live graph that the pipeline can use."""
    named = {name for _, name, _ in named_topics(config)}
    return {
        name
        for name, kind in types.items()
        if name in named or kind in _READ_TYPES or is_description(name, kind)
    }


def held_commands(config: Config) -> set[str]:
    """The topics of an effective config that may be sent only when their value changes."""
    grippers = (arm.gripper for arm in config.arms.values() if arm.gripper)
    return {name for gripper in grippers for name in (gripper.command, gripper.sensor) if name}


def required(config: Config) -> tuple[str, ...]:
    """The topics that an effective config cannot do without."""
    if config.recording.required is not None:
        return config.recording.required
    names = [*(config.cameras or ()), *(config.lidars or ())]
    for arm in config.arms.values():
        # Later joint topics are often a gripper's, which may publish only while it moves.
        names += filter(None, (arm.wrench, *arm.joint_states[:1], arm.tactile))
    return tuple(dict.fromkeys(names))
