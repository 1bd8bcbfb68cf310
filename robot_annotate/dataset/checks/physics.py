"""Checks of what people said, against the detected events."""

from __future__ import annotations

from collections.abc import Iterator

from robot_annotate.core.annotations import between
from robot_annotate.core.findings import Finding, Level
from robot_annotate.core.time import MILLISECOND, to_ns
from robot_annotate.episode.reader import Episode
from robot_annotate.physics.outcome import failures

_SPIKES = ("contact_start", "force_limit", "jam")
_LATE_PRESS_NS = 500 * MILLISECOND
_LOOK = "look at it in `robot-annotate review`, and correct the label or the event"


def check(episode: Episode) -> Iterator[Finding]:
    """Finds a failure in a success, a grasp action with no grasp, and contact while idle."""
    unobservable = episode.unobservable
    for kind, name in (("grasp", "grasps"), ("contact_start", "contacts")):
        reasons = (
            [why[kind] for why in unobservable.values() if kind in why]
            if unobservable
            else ["no arm"]
        )
        if reasons:
            yield Finding("not assessed", "physics", f"{name} could not be observed: {reasons[0]}")
    for clip in episode.clips:
        if clip.outcome and clip.outcome.result == "success":
            for event, reason in failures(between(episode.events, clip.start_ns, clip.end_ns)):
                level: Level = "fail" if event.type in ("drop", "grasp_miss") else "warn"
                message = f"it is marked a success, but {reason}"
                yield Finding(
                    level, "success", message, _LOOK, event.stamp_ns, event.decided_ns + 1
                )
    slack_ns = to_ns(episode.ontology.snap_window)
    for segment in (segment for segment in episode.segments if segment.tier == "action"):
        start_ns, end_ns = segment.start_ns, segment.end_ns or episode.end_ns
        around = between(episode.events, start_ns - slack_ns, end_ns + slack_ns + 1)
        own = [event for event in around if segment.arm in ("", event.arm)]
        entry = episode.ontology.actions.get(segment.label)
        if entry and entry.event == "grasp":
            watched = any(
                "grasp" not in why for arm, why in unobservable.items() if segment.arm in ("", arm)
            )
            if watched and all(event.type != "grasp" for event in own):
                message = f"the action {segment.label!r} has no grasp in it"
                yield Finding("warn", "no grasp", message, _LOOK, start_ns, end_ns)
        elif segment.label == "idle":
            for event in own:
                if event.type in _SPIKES and start_ns <= event.stamp_ns < end_ns - _LATE_PRESS_NS:
                    message = f"there is a {event.type} inside 'idle'"
                    yield Finding("warn", "not idle", message, _LOOK, event.stamp_ns, end_ns)
