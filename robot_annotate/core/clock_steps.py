"""What the live recorder and the bag reader both need to know about the recorder's clock."""

from __future__ import annotations

from robot_annotate.core import topics
from robot_annotate.core.status import Incident
from robot_annotate.core.time import MILLISECOND, SECOND

STEP_NS = 50 * MILLISECOND
"""A clock that changes by more than this at once has been set, or started again."""
STAMPED_TYPES = (*topics.CAMERA_TYPES, *topics.LIDAR_TYPES, topics.JOINT_STATE, topics.WRENCH)
"""The sensors whose stamps show whether a robot runs on the wall clock or on /clock."""


def clock_was_set(step_ns: int, time_ns: int) -> Incident:
    """The incident for a step of the wall clock that was taken out of the receive times."""
    direction = "forward" if step_ns > 0 else "back"
    return Incident(
        topic="the wall clock",
        kind="clock",
        start_ns=time_ns,
        end_ns=time_ns + 1,
        detail=f"it was set {direction} by {abs(step_ns) / SECOND:.2f} s; the take's time runs on",
        id=f"wall/clock/{time_ns}",
        received_ns=time_ns,
    )
