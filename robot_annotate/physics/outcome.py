"""The outcome that an episode's events suggest."""

from __future__ import annotations

from collections.abc import Sequence

from robot_annotate.core.annotations import Event, Outcome

_VERDICTS = {
    "release": Outcome("success", "grasped an object and released it", "detector"),
    "grasp": Outcome("success", "grasped an object and still holds it", "detector"),
    "grasp_miss": Outcome("failure", "the fingers closed on nothing", "detector"),
    "drop": Outcome("failure", "the object was dropped", "detector"),
    "jam": Outcome("failure", "the tool jammed", "detector"),
    "force_limit": Outcome("failure", "a force limit was exceeded", "detector"),
}
_SPOIL_A_HOLD = ("jam", "force_limit")


def propose_outcome(events: Sequence[Event]) -> Outcome | None:
    """An outcome with its reason, or None when the events say nothing either way."""
    if verdicts := [_VERDICTS[event.type] for event in _last_attempts(events)]:
        return min(verdicts, key=lambda verdict: verdict.result != "failure")
    if any(event.type == "contact_end" for event in events):
        return Outcome("success", "made contact and left it, with no jam", "detector")
    return None


def failures(events: Sequence[Event]) -> list[tuple[Event, str]]:
    """The events that went wrong and were never made up for, each with its reason."""
    judged = ((event, _VERDICTS[event.type]) for event in _last_attempts(events))
    return [(event, verdict.reason) for event, verdict in judged if verdict.result == "failure"]


def _last_attempts(events: Sequence[Event]) -> list[Event]:
    """Each arm's last attempt counts: a new grasp makes up for a miss, drop or jam before it."""
    last: dict[str, Event] = {}
    for event in sorted((e for e in events if e.type in _VERDICTS), key=lambda e: e.stamp_ns):
        before = last[event.arm].type if event.arm in last else ""
        put_back = event.type == "release" and before in _SPOIL_A_HOLD
        # Many operators shut the fingers once the work is done.
        parked = event.type == "grasp_miss" and before == "release"
        if not put_back and not parked:
            last[event.arm] = event
    return list(last.values())
