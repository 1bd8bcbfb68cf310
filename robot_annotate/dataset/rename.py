"""Carries a change of the ontology into episodes, through their journals."""

from __future__ import annotations

from robot_annotate.core.episode import Change
from robot_annotate.episode.journal import target_of
from robot_annotate.episode.reader import Episode


def rename(episode: Episode, kind: str, old: str, new: str, author: str) -> int:
    """Rename a task, subtask, action, flag or object class. Returns how many were renamed."""
    from robot_annotate.dataset.scene import Scene

    if kind == "object":
        labels = (label for label in Scene(episode).stored if label.category == old)
        changes = [Change("update", "label", target_of(x), {"category": new}) for x in labels]
    else:
        # The episode's own ontology is the old one, so the label says for itself that it is known.
        value = {"label": new, "known": True}
        tags = (tag for tag in episode.tags if (tag.verb, tag.label) == (kind, old))
        segments = (s for s in episode.segments if (s.tier, s.label) == (kind, old))
        changes = [Change("update", "segment", target_of(segment), value) for segment in segments]
        changes += (
            Change("update", "tag", target_of(tag), value) for tag in tags if kind == "flag"
        )
    if changes:
        episode.edit(author, changes)
    return len(changes)
