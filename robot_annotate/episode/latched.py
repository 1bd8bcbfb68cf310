"""What a file must begin with in order to stand alone."""

from __future__ import annotations

import logging
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from robot_annotate.codec.cdr import Layout
from robot_annotate.codec.effector_types import FLUID_PRESSURE
from robot_annotate.codec.lead_in import LeadIn
from robot_annotate.codec.own_messages import decode
from robot_annotate.core import topics
from robot_annotate.core.annotations import Segment
from robot_annotate.core.messages import Batch, Payload, Topic
from robot_annotate.core.status import Incident

logger = logging.getLogger(__name__)

_Key = tuple[str, str]
"""A topic's name and type."""
_INTERVALS: dict[_Key, type[Segment | Incident]] = {
    (topics.SEGMENTS, topics.OWN_TYPES[topics.SEGMENTS]): Segment,
    (topics.INCIDENTS, topics.OWN_TYPES[topics.INCIDENTS]): Incident,
}
_STREAMED_TYPES = (topics.JOINT_STATE, FLUID_PRESSURE)
_MOST_KEPT = 4096


class Latched:
    """The messages that still hold.

    They are the latched ones, the segments and incidents that are open, and each video's packets
    since its last keyframe.
    """

    def __init__(self) -> None:
        self._held: dict[_Key, tuple[Topic, dict[Hashable, Payload]]] = {}
        self._on_change: set[str] = set()
        self._lead_in = LeadIn()

    def hold_last(self, names: Iterable[str]) -> None:
        """Also keep the last message of these topics, unless they are stamped streams."""
        self._on_change.update(names)

    def update(self, batches: Sequence[Batch]) -> None:
        """Take the next messages."""
        self._lead_in.update(batches)
        for topic, _, payloads in batches:
            key = topic.name, topic.type
            on_change = topic.name in self._on_change and topic.type not in _STREAMED_TYPES
            if not (topic.latched or on_change or key in _INTERVALS):
                continue
            held = self._held[key][1] if key in self._held else {}
            self._held[key] = topic, held
            keep = _MOST_KEPT
            if key in _INTERVALS:
                _follow_intervals(held, topic, payloads)
            else:
                if topic.type != topics.TF:
                    # Which publisher sent a message is not known, so keep as many as there are.
                    keep = max(len(topic.offered_qos), 1) if topic.latched else 1
                for payload in map(bytes, payloads[-keep:]):
                    subject = _frames(payload) if topic.type == topics.TF else payload
                    held.pop(subject, None)
                    held[subject] = payload
            while len(held) > keep:
                del held[next(iter(held))]

    def drop_intervals(self) -> None:
        """Forget what is only true at the present time."""
        for key in (*_INTERVALS, (topics.MODEL, topics.OWN_TYPES[topics.MODEL])):
            self._held.pop(key, None)
        self._lead_in = LeadIn()

    def at(self, received_ns: int) -> list[Batch]:
        """All of them, byte for byte, as if received at this time. Video keeps its own times."""
        return self._lead_in.batches() + [
            Batch(topic, np.full(len(held), received_ns, np.int64), list(held.values()))
            for topic, held in self._held.values()
            if held
        ]


def _follow_intervals(held: dict[Hashable, Payload], topic: Topic, new: list[Payload]) -> None:
    for payload in new:
        try:
            interval = decode(topic.type, payload, _INTERVALS[topic.name, topic.type])
        except ValueError:
            logger.debug("a message on %s is damaged", topic.name, exc_info=True)
            continue
        held.pop(interval.id, None)
        if interval.end_ns is None:
            held[interval.id] = bytes(payload)


def _frames(payload: bytes) -> Hashable:
    """A static transform replaces only an earlier one for the same frames."""
    try:
        strings = Layout(topics.TF, payload).strings
    except ValueError:
        logger.debug("a static transform is damaged", exc_info=True)
        return payload
    return frozenset(name for path, name in strings.items() if path.endswith("child_frame_id"))
