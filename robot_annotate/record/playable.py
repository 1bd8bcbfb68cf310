"""Which topics of a bag can be put on a graph with no risk of moving a robot."""

from __future__ import annotations

from robot_annotate.bags.bag import Bag
from robot_annotate.core import topics
from robot_annotate.core.config import Config
from robot_annotate.core.messages import Topic
from robot_annotate.robot.inventory import is_description
from robot_annotate.robot.names import is_measured
from robot_annotate.signals.survey import signals_of, survey
from robot_annotate.tagging.command_messages import carries_commands

_MAY_COMMAND = (topics.JOINT_STATE, topics.WRENCH)
"""Controllers take their targets in the same types that sensors report in."""


def playable(bag: Bag, config: Config) -> set[str]:
    """The arms' sensors in the resolved config, cameras, TF, the URDF and operators' commands."""
    sensors: set[str | None] = set()
    targets: set[str | None] = set()
    for arm in survey(signals_of(bag), config).robot.config.arms.values():
        sensors.update((arm.wrench, *arm.joint_states, arm.tactile))
        targets.add(arm.action)
        if arm.gripper:
            sensors.add(arm.gripper.sensor)
            targets.add(arm.gripper.command)
    # A leader arm may be configured as an arm, but its follower would obey it.
    measured = {name for name in sensors - targets if name and is_measured(name)}
    return {name for name, topic in bag.topics.items() if name in measured or _is_harmless(topic)}


def _is_harmless(topic: Topic) -> bool:
    name, kind = topic.name, topic.type
    if kind in _MAY_COMMAND:
        return False
    return kind in topics.READ_TYPES or is_description(name, kind) or carries_commands(name, kind)
