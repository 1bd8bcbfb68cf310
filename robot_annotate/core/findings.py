"""What `doctor` and `check` report."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

Level = Literal["pass", "not assessed", "warn", "fail"]
LEVELS: tuple[Level, ...] = ("pass", "not assessed", "warn", "fail")
"""From best to worst."""


class Finding(Struct):
    """One result of one check."""

    level: Level
    check: str
    message: str
    advice: str = ""
    """What to do about it."""
    start_ns: int | None = None
    end_ns: int | None = None
