"""Fills in what the config leaves out, from the topics, joints, frames and URDFs seen so far."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from robot_annotate.core import topics
from robot_annotate.core.config import ArmConfig, Config
from robot_annotate.core.problems import Problem
from robot_annotate.robot.arm_search import ArmSearch
from robot_annotate.robot.cameras import choose_cameras
from robot_annotate.robot.inventory import Inventory
from robot_annotate.robot.known_arms import KnownArm, known_arms
from robot_annotate.robot.names import Owner, words


class Robot(NamedTuple):
    """The effective config, and what could not be worked out."""

    config: Config
    problems: list[Problem]


def discover(config: Config, inventory: Inventory) -> Robot:
    """Complete `config`. The result depends on what has been seen, and not in what order."""
    known = known_arms(inventory, config.profile)
    given = config.arms or dict.fromkeys(known, ArmConfig())
    if not given and inventory.topics_of_type(topics.WRENCH, topics.JOINT_STATE):
        given = {"arm": ArmConfig()}
    alone = len(given) == 1 and len(known) <= 1
    arms, matches, problems = {}, [], []
    for name, arm in given.items():
        match = next(iter(known.values()), None) if alone else _match(name, arm, known)
        if match:
            matches.append(match)
            owner = match.owner
        else:
            owner = (
                Owner.among(frozenset()) if alone else Owner.among(words(name), map(words, given))
            )
        search = ArmSearch(name, arm, match, owner, inventory, alone)
        arms[name] = search.complete()
        problems += search.problems
    if not arms and inventory.types:
        message = "there is no JointState or WrenchStamped topic, so no events are detected"
        problems.append(Problem(message, "publish the robot's joint states"))
    profile = next((match.profile for match in matches if match.profile), None)
    if not any(match.unfit_profile for match in matches):
        profile = config.profile or profile
    return Robot(choose_cameras(replace(config, profile=profile, arms=arms), inventory), problems)


def _match(name: str, arm: ArmConfig, known: Mapping[str, KnownArm]) -> KnownArm | None:
    """The recognised arm that a configured one means, where there are several of either."""
    if not arm.joint_states and not arm.joints and name in known:
        return known[name]
    fits = [
        other
        for other in known.values()
        if set(arm.joints).issubset(other.config.joints)
        and (not arm.joint_states or set(arm.joint_states) & set(other.config.joint_states))
    ]
    if not (arm.joints and len(fits) == 1 and fits[0].limb):
        said = words(name, arm.wrench, arm.tool_frame, *arm.joint_states, *arm.joints)
        fits = [fit for fit in fits if said & fit.owner.own and not said & fit.owner.foreign]
    return fits[0] if len(fits) == 1 else None
