"""Tells which of several like-named topics, joints or frames belongs to which arm."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

SIDES = frozenset(("left", "right"))
LEADERS = frozenset(("leader", "master", "gello"))
"""Words for an arm that a person moves, to steer another."""
BASE_FRAMES = ("base_link", "base", "world")
TOOL_FRAMES = (
    "tool0",
    "tcp",
    "tool_frame",
    "tool",
    "ee_link",
    "end_effector_link",
    "flange",
    "link_eef",  # an xArm without its maker's gripper
    "link8",  # a Franka likewise
)
"""The usual names of frames, the likeliest first."""
GRIPPER_JOINT = re.compile(r"finger|gripper|jaw|knuckle", re.IGNORECASE)
_NOT_MEASURED = re.compile(
    "leader|master|gello|command|cmd|desired|target|setpoint|goal|reference|external_joint"
    "|(?<![a-z])ref(?![a-z])"
)


@lru_cache(maxsize=4096)
def words(*names: str | None) -> frozenset[str]:
    """The lower-case words in some names."""
    return frozenset(re.findall(r"[^\W_]+", " ".join(filter(None, names)).lower()))


def is_measured(name: str) -> bool:
    """Whether a joint or its topic shows the arm itself, not what it is told."""
    return _NOT_MEASURED.search(name) is None


def prefixes_of(stem: str, names: Iterable[str]) -> dict[str, str]:
    """Each name that is `stem` behind a prefix or namespace, with that prefix."""
    stem = stem.lstrip("/")
    prefixes = {name: name.removesuffix(stem) for name in names if stem and name.endswith(stem)}
    return {name: prefix for name, prefix in prefixes.items() if not prefix[-1:].isalnum()}


class Owner(NamedTuple):
    """An arm, by the words in its namespace and prefix."""

    own: frozenset[str]
    foreign: frozenset[str]
    """Words that mark a name as another arm's."""

    @classmethod
    def among(cls, own: frozenset[str], everyone: Iterable[frozenset[str]] = ()) -> Owner:
        """The arm with the words `own`, beside arms with those of `everyone`."""
        other_side = SIDES if own & SIDES else ()
        return cls(own, LEADERS.union(other_side, *everyone) - own)

    def accepts(self, name: str) -> bool:
        """Whether nothing in `name` speaks of another arm."""
        return self.foreign.isdisjoint(words(name))

    def best(self, marks: dict[str, str]) -> str | None:
        """The name whose mark, such as its prefix, is most like this arm's words; None on a tie."""
        ranks = {
            name: (len(words(mark) & self.own), -len(words(mark)))
            for name, mark in marks.items()
            if self.accepts(mark)
        }
        top = max(ranks.values(), default=None)
        winners = [name for name, rank in ranks.items() if rank == top]
        return winners[0] if len(winners) == 1 else None

    def find(self, stem: str | None, names: Iterable[str]) -> str | None:
        """This arm's name for `stem`."""
        return self.best(prefixes_of(stem, names)) if stem else None
