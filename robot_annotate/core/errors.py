"""The error that users see, and helpers for wording it."""

from __future__ import annotations

import difflib
from collections.abc import Iterable

_MOST_LISTED = 40


class AnnotateError(Exception):
    """A problem that the user can fix; its message names the cause."""


def nearest(name: str, known: Iterable[str], count: int = 3) -> list[str]:
    """The known names most like `name`, best first; empty when none is close."""
    return difflib.get_close_matches(name, list(known), n=count, cutoff=0.5)


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` does not exist, which one was probably meant, and what does exist."""
    names = sorted(set(known))
    guess = nearest(name, names, 1)
    listed = ", ".join(names[:_MOST_LISTED]) or "none"
    if len(names) > _MOST_LISTED:
        listed += f" and {len(names) - _MOST_LISTED} more"
    hint = f" Did you mean {guess[0]!r}?" if guess else ""
    return f"there is no {kind} {name!r}.{hint} Available: {listed}"


def printable(text: str) -> str:
    """`text` with control characters escaped, so that a terminal shows them as text."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
