"""Names a camera's bad frames, for `check` and for exports."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from robot_annotate.bags.pictures import BadPicture
from robot_annotate.core.time import SECOND
from robot_annotate.dataset.scene import Scene

_JOINED_NS = SECOND // 2


class BadSpan(NamedTuple):
    """Bad frames that are close together."""

    start_ns: int
    end_ns: int
    text: str
    """Says which camera, when, and what is wrong with the first of them."""


def bad_spans(scene: Scene, topic: str, bad: Iterable[BadPicture]) -> Iterator[BadSpan]:
    """In time order. The text counts seconds from the episode's start, as review does."""
    times = scene.times(topic)
    groups: list[list[tuple[int, str]]] = []
    for time_ns, reason in sorted((times.item(row), reason) for row, reason in bad):
        if not groups or time_ns - groups[-1][-1][0] > _JOINED_NS:
            groups.append([])
        groups[-1].append((time_ns, reason))
    for group in groups:
        (start_ns, reason), (last_ns, _) = group[0], group[-1]
        first_s, last_s = ((ns - scene.episode.start_ns) / SECOND for ns in (start_ns, last_ns))
        when = f"{len(group)} bad frames from {first_s:.2f} to {last_s:.2f} s"
        if len(group) == 1:
            when = f"a bad frame at {first_s:.2f} s"
        yield BadSpan(start_ns, last_ns + 1, f"{topic} has {when} ({reason})")
