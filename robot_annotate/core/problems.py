"""Something about the setup that the user should know or change."""

from __future__ import annotations

from typing import NamedTuple


class Problem(NamedTuple):
    """What was seen, and what to do about it."""

    message: str
    advice: str = ""
    mistake: bool = False
    """Whether the config is wrong, and not merely incomplete. `doctor` fails on a mistake."""

    def __str__(self) -> str:
        """The problem as one sentence."""
        return f"{self.message}: {self.advice}" if self.advice else self.message
