"""What the parts of a user's file are built from."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta, Struct

Positive = Annotated[float, Meta(gt=0, le=1e9)]


class Section(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Base of everything that users write in YAML."""
