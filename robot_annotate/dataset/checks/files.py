"""Checks of an episode's files: their checksums, their indexes, and that they are all there."""

from __future__ import annotations

from collections.abc import Iterator

from robot_annotate.core.damage import Damage
from robot_annotate.core.findings import Finding, Level
from robot_annotate.episode import journal
from robot_annotate.episode.reader import Episode
from robot_annotate.episode.recover import recovery_helps

_TRIM = "trim that part in `robot-annotate review`, or reject the episode"
_REJECT = "reject the episode, or look at its labels and export it with --allow-damaged"
_ADVICE = {
    "recording": "check it again when the take has ended",
    "journal": f"mend or delete those lines of {journal.NAME}; each may have been a correction",
    "missing file": "copy the file back from where the episode was recorded",
    "stray time": "check the clock of the machine that recorded it",
    "foreign": "keep the original bag if you need those channels",
}


def check(episode: Episode) -> Iterator[Finding]:
    """Every kind of damage, but for losses that lie wholly in a part that was trimmed away."""
    losses = {d for c in episode.clips for d in episode.damage_between(c.start_ns, c.end_ns)}
    for damage in episode.verify():
        if damage.is_loss and damage not in losses:
            continue
        # Other tools cannot read a file whose index is damaged.
        level: Level = "fail" if damage.is_loss or damage.kind == "index" else "warn"
        start_ns = max(damage.start_ns or 0, episode.start_ns)
        end_ns = max(min(damage.end_ns or episode.end_ns, episode.end_ns), start_ns)
        yield Finding(level, "files", str(damage), _advice(episode, damage), start_ns, end_ns)


def _advice(episode: Episode, damage: Damage) -> str:
    inherited = damage in episode.ending.damage
    if damage.kind in _ADVICE and not (inherited and damage.is_loss):
        return _ADVICE[damage.kind]
    if damage.kind in ("index", "truncated") and not inherited and recovery_helps(episode):
        return "run `robot-annotate recover`"
    remedy = "replay a whole copy of the bag" if inherited else "restore the file from a copy"
    return f"{remedy}; or {_REJECT if damage.affects_all else _TRIM}"
