"""What the sources of contact share: the wrench, the joint efforts and a tactile array."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from robot_annotate.core.annotations import Event
from robot_annotate.physics.evidence import GripChange


class GripQueue:
    """Holds the effector's changes until a sample that was received after them."""

    def __init__(self) -> None:
        self._waiting: deque[GripChange] = deque(maxlen=32)

    def extend(self, grips: Iterable[GripChange]) -> None:
        """Add changes, in the order of their receipt."""
        self._waiting.extend(grips)

    def received_by(self, received_ns: int) -> Iterator[GripChange]:
        """Take out the changes received up to this time."""
        while self._waiting and self._waiting[0].received_ns <= received_ns:
            yield self._waiting.popleft()


class Merger:
    """Makes one contact of those of several sources: it lasts until none of them feels it."""

    def __init__(self, touching: int = 0) -> None:
        self._touching = touching
        self._fullest: Event | None = None

    def merge(self, events: Iterable[Event]) -> Iterator[Event]:
        """The events without the starts and ends that fall inside another source's contact."""
        for event in events:
            if event.type == "contact_start":
                self._touching += 1
                if self._touching == 1:
                    yield event
            elif event.type == "contact_end":
                self._touching = max(self._touching - 1, 0)
                if not self._fullest or len(event.evidence) > len(self._fullest.evidence):
                    self._fullest = event
                if not self._touching:
                    yield replace(event, evidence=self._fullest.evidence)
                    self._fullest = None
            else:
                yield event
