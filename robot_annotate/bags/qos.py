"""Publishers' QoS profiles as the YAML text that rosbag2 stores with each topic."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from functools import lru_cache

import yaml

from robot_annotate.core.messages import Qos

logger = logging.getLogger(__name__)

# Policies are written as numbers, which every distro reads. DDS does not tell a publisher's
# depth, so the profile has one that lets a player hold every static transform.
_PROFILE = """- history: 1
  depth: 100
  reliability: {reliability}
  durability: {durability}
  deadline: {{sec: 0, nsec: 0}}
  lifespan: {{sec: 0, nsec: 0}}
  liveliness: 1
  liveliness_lease_duration: {{sec: 0, nsec: 0}}
  avoid_ros_namespace_conventions: false"""
_RELIABLE, _BEST_EFFORT = 1, 2
_TRANSIENT_LOCAL, _VOLATILE = 1, 2


def qos_to_yaml(offered: Iterable[Qos]) -> str:
    """The `offered_qos_profiles` of a topic with these publishers."""
    return "\n".join(
        _PROFILE.format(
            reliability=_RELIABLE if qos.reliable else _BEST_EFFORT,
            durability=_TRANSIENT_LOCAL if qos.latched else _VOLATILE,
        )
        for qos in offered
    )


@lru_cache(maxsize=256)
def qos_from_yaml(text: str) -> tuple[Qos, ...]:
    """The publishers in an `offered_qos_profiles`; none if the text cannot be read.

    Policies may be numbers, as up to Iron, or names, as from Jazzy on.
    """
    try:
        return tuple(
            Qos(
                reliable=profile["reliability"] not in (_BEST_EFFORT, "best_effort"),
                latched=profile["durability"] in (_TRANSIENT_LOCAL, "transient_local"),
            )
            for profile in yaml.load(text, yaml.CSafeLoader) or ()
        )
    except (yaml.YAMLError, TypeError, LookupError):
        logger.debug("cannot read the QoS profiles %r", text, exc_info=True)
        return ()
