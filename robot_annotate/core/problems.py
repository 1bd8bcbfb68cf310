"""Something about the setup that the user should know or change."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

_MOST_LISTED = 20


class Problem(NamedTuple):
    """What was seen, and what to do about it."""

    message: str
    advice: str = ""
    mistake: bool = False
    """Whether the config is wrong, and not merely incomplete. `doctor` fails on a mistake."""

    def __str__(self) -> str:
        """The problem as one sentence."""
        return f"{self.message}: {self.advice}" if self.advice else self.message


def listing(names: Sequence[str]) -> str:
    """Names for a message, with commas between them. A long list is cut short."""
    rest = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")
