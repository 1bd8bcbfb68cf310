"""The outcome that an episode's events suggest."""

from __future__ import annotations

from collections.abc import Sequence

from robot_annotate.model.annotations import Event, Outcome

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
    """An outcome with its reason, or None when the events say nothing either way.

    Each arm's last attempt counts: a new grasp makes up for a miss, drop or jam before it.
    """
    last: dict[str, str] = {}
    for event in sorted(events, key=lambda event: event.stamp_ns):
        before = last.get(event.arm)
        put_back = event.type == "release" and before in _SPOIL_A_HOLD
        # Many operators shut the fingers once the work is done.
        parked = event.type == "grasp_miss" and before == "release"
        if event.type in _VERDICTS and not put_back and not parked:
            last[event.arm] = event.type
    verdicts = [_VERDICTS[kind] for kind in last.values()]
    if verdicts:
        return min(verdicts, key=lambda verdict: verdict.result != "failure")
    if any(event.type == "contact_end" for event in events):
        return Outcome("success", "made contact and left it, with no jam", "detector")
    return None
