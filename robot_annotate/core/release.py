"""Identifies the installed code, so that what other code derived is not taken for its own."""

from __future__ import annotations

import hashlib
from functools import cache
from pathlib import Path

from robot_annotate.core.resources import SHARE


@cache
def code_digest() -> str:
    """A digest of the package's source and robot profiles.

    A version number would not do: it stays the same from one commit to the next.
    """
    package = Path(__file__).resolve().parents[1]
    digest = hashlib.sha256()
    for file in (*sorted(package.rglob("*.py")), *sorted(SHARE.glob("config/robots/*.yaml"))):
        digest.update(file.read_bytes())
    return digest.hexdigest()
