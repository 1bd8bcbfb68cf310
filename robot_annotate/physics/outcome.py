"""The outcome that an episode's events suggest."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter

from robot_annotate.core.annotations import Event, Outcome

_VERDICTS = {
    "release": Outcome("success", "grasped an object and released it", "detector"),
    "grasp": Outcome("success", "grasped an object and still holds it", "detector"),
    "grasp_miss": Outcome("failure", "the end effector closed on nothing", "detector"),
    "drop": Outcome("failure", "the object was dropped", "detector"),
    "jam": Outcome("failure", "the tool jammed", "detector"),
    "force_limit": Outcome("failure", "a force limit was exceeded", "detector"),
}
_SPOIL_A_HOLD = ("jam", "force_limit")
_CONVINCING = 0.7
"""An event that is less probable than this decides no outcome."""


def propose_outcome(events: Sequence[Event]) -> Outcome | None:
    """An outcome with its reason, or None when the events do not bear one out.

    Contact alone never does: the signals cannot say whether it was the contact that was wanted.
    """
    if failed := failures(events):
        return _VERDICTS[failed[0][0].type]
    attempts = _last_attempts(events)
    if any(_VERDICTS[event.type].result == "failure" for event in attempts):
        return None  # an arm may have failed
    return next((_VERDICTS[e.type] for e in attempts if e.confidence >= _CONVINCING), None)


def failures(events: Sequence[Event]) -> list[tuple[Event, str]]:
    """The events that probably went wrong and were never made up for, each with its reason."""
    return [
        (event, _VERDICTS[event.type].reason)
        for event in _last_attempts(events)
        if _VERDICTS[event.type].result == "failure" and event.confidence >= _CONVINCING
    ]


def _last_attempts(events: Sequence[Event]) -> list[Event]:
    """Each arm's last attempt counts: a new grasp makes up for a miss, drop or jam before it."""
    last: dict[str, Event] = {}
    for event in sorted((e for e in events if e.type in _VERDICTS), key=attrgetter("stamp_ns")):
        before = last[event.arm].type if event.arm in last else ""
        put_back = event.type == "release" and before in _SPOIL_A_HOLD
        # The live events of older episodes call it a miss when the gripper is parked shut.
        parked = event.type == "grasp_miss" and before == "release"
        if not put_back and not parked:
            last[event.arm] = event
    return list(last.values())
