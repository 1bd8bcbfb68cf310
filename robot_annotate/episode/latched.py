"""What a file must begin with in order to stand alone."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from contextlib import suppress

import numpy as np

from robot_annotate.codec.cdr import Layout
from robot_annotate.codec.own_messages import decode
from robot_annotate.core import topics
from robot_annotate.core.annotations import Segment
from robot_annotate.core.messages import Batch, Payload, Topic
from robot_annotate.core.status import Incident

_INTERVALS: dict[str, type[Segment | Incident]] = {
    topics.SEGMENTS: Segment,
    topics.INCIDENTS: Incident,
}
_MOST_KEPT = 4096


class Latched:
    """The messages that still hold: latched ones, and the segments and incidents that are open."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[Topic, dict[Hashable, Payload]]] = {}

    def update(self, batches: Iterable[Batch]) -> None:
        """Take the next messages."""
        for topic, _, payloads in batches:
            if not topic.latched and topic.name not in _INTERVALS:
                continue
            held = self._held.get(topic.name, (topic, {}))[1]
            self._held[topic.name] = topic, held
            keep = _MOST_KEPT
            if topic.name in _INTERVALS:
                _follow_intervals(held, topic, payloads)
            else:
                if topic.type != topics.TF:
                    # Which publisher sent a message is not known, so keep as many as there are.
                    keep = max(len(topic.offered_qos), 1)
                for payload in map(bytes, payloads[-keep:]):
                    key = _frames(payload) if topic.type == topics.TF else payload
                    held.pop(key, None)
                    held[key] = payload
            while len(held) > keep:
                del held[next(iter(held))]

    def drop_intervals(self) -> None:
        """Forget what is only true at the present time."""
        for name in (*_INTERVALS, topics.MODEL):
            self._held.pop(name, None)

    def at(self, received_ns: int) -> list[Batch]:
        """All of them, byte for byte, as if received at this time."""
        return [
            Batch(topic, np.full(len(held), received_ns, np.int64), list(held.values()))
            for topic, held in self._held.values()
            if held
        ]


def _follow_intervals(held: dict[Hashable, Payload], topic: Topic, new: list[Payload]) -> None:
    for payload in new:
        with suppress(ValueError):
            interval = decode(topic.type, payload, _INTERVALS[topic.name])
            held.pop(interval.id, None)
            if interval.end_ns is None:
                held[interval.id] = bytes(payload)


def _frames(payload: bytes) -> Hashable:
    """A static transform replaces only an earlier one for the same frames."""
    try:
        strings = Layout(topics.TF, payload).strings
    except ValueError:
        return payload
    return frozenset(name for path, name in strings.items() if path.endswith("child_frame_id"))
