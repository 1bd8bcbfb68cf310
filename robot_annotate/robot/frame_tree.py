"""Which frames TF has and how they are linked, without the transforms themselves."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple


class Route(NamedTuple):
    """The way from one frame to another, as the child frame of each link on it."""

    up: list[str]
    """Links that are crossed from child to parent, which come first."""
    down: list[str]


@dataclass(frozen=True)
class FrameTree:
    """A forest of frames. A URDF's links form one too."""

    parents: Mapping[str, str] = field(default_factory=dict)
    moving: frozenset[str] = frozenset()
    """The frames whose link to their parent is not static."""

    @cached_property
    def frames(self) -> frozenset[str]:
        """Every frame."""
        return frozenset((*self.parents, *self.parents.values()))

    def ancestors(self, frame: str) -> list[str]:
        """`frame`, its parent, and so on up to the root of its tree."""
        line = {frame: None}
        while (frame := self.parents.get(frame, frame)) not in line:
            line[frame] = None
        return list(line)

    def route(self, start: str, end: str) -> Route | None:
        """The way from `start` to `end`; None if they are not connected."""
        up, down = self.ancestors(start), self.ancestors(end)
        above_end = set(down)
        common = next((frame for frame in up if frame in above_end), None)
        if common is None or common not in self.frames:
            return None
        return Route(up[: up.index(common)], down[: down.index(common)][::-1])

    def moving_links(self, start: str, end: str) -> int | None:
        """How many links move between two frames; None if they are not connected."""
        route = self.route(start, end)
        return None if route is None else len(self.moving.intersection(route.up + route.down))
