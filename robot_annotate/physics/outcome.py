"""The outcome that an episode's events suggest."""

from __future__ import annotations

from collections.abc import Sequence

from robot_annotate.model.annotations import Event, Outcome


def propose_outcome(events: Sequence[Event]) -> Outcome | None:
    """An outcome with its reason, or None when the events say nothing either way."""
    return None
