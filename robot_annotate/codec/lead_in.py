"""Keeps the video packets that a decoder needs before it can show the next one."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from robot_annotate.codec.bitstream import Packet
from robot_annotate.codec.camera_header import read_camera_header
from robot_annotate.core import topics
from robot_annotate.core.messages import Batch, Topic

logger = logging.getLogger(__name__)

MOST_BYTES = 64 << 20
"""For each camera. At 16 Mbit/s it holds half a minute between keyframes."""


class _Message(NamedTuple):
    received_ns: int
    payload: bytes


class LeadIn:
    """For each video topic, the packets since its last keyframe, and its parameter sets."""

    def __init__(self) -> None:
        self._streams: dict[tuple[str, str], _Stream] = {}

    @property
    def size(self) -> int:
        """The bytes held."""
        return sum(stream.size for stream in self._streams.values())

    def update(self, batches: Iterable[Batch]) -> None:
        """Take the next messages. Those that are not video are ignored."""
        for topic, received_ns, payloads in batches:
            if topic.type not in topics.VIDEO_TYPES:
                continue
            key = topic.name, topic.type
            for time_ns, payload in zip(received_ns.tolist(), payloads, strict=True):
                try:
                    packet = read_camera_header(topic.type, payload).packet
                except ValueError:
                    logger.debug("a message on %s is damaged", topic.name, exc_info=True)
                    continue
                if packet is None:
                    self._streams.pop(key, None)
                    break
                if key not in self._streams:
                    self._streams[key] = _Stream(topic)
                self._streams[key].add(_Message(time_ns, bytes(payload)), packet)

    def batches(self) -> list[Batch]:
        """What a file must begin with, byte for byte and with the original receive times.

        A message that is needed only for its parameter sets may be hours old, so it is dated just
        before the keyframe.
        """
        return [batch for stream in self._streams.values() if (batch := stream.batch())]


class _Stream:
    def __init__(self, topic: Topic) -> None:
        self.size = 0
        self._topic = topic
        self._latest_ns = 0
        self._messages: list[_Message] = []
        self._keyframe_at = 0
        self._latest_sets: dict[int, _Message] = {}
        """By type, the last message that carried that parameter set."""
        self._keyframe_sets: list[_Message] = []
        self._first_sets: list[_Message] = []
        """The messages whose parameter sets held at the first of `_messages`."""

    def add(self, message: _Message, packet: Packet) -> None:
        self._latest_ns = message.received_ns
        self._latest_sets.update(dict.fromkeys(packet.parameter_sets, message))
        if packet.keyframe:
            sets = sorted(set(self._latest_sets.values()))
            if packet.open_gop and self._messages:
                del self._messages[: self._keyframe_at]
                self._first_sets = self._keyframe_sets
            else:
                self._messages, self._first_sets = [], sets
            self._keyframe_at, self._keyframe_sets = len(self._messages), sets
            self.size = sum(len(kept.payload) for kept in self._messages)
        elif not self._messages:
            return
        self._messages.append(message)
        self.size += len(message.payload)
        if self.size > MOST_BYTES:
            logger.warning(
                "%s has sent %d MB with no keyframe. An episode that begins before its next one "
                "has no picture until then: shorten the encoder's keyframe interval",
                self._topic.name,
                MOST_BYTES >> 20,
            )
            self._messages, self.size = [], 0

    def batch(self) -> Batch | None:
        if self._messages:
            first = self._messages[0]
            sets = [message for message in self._first_sets if message is not first]
            times = [first.received_ns - 1] * len(sets)
        else:
            sets = sorted(set(self._latest_sets.values()))
            times = [self._latest_ns] * len(sets)
        times += [message.received_ns for message in self._messages]
        if not times:
            return None
        payloads = [message.payload for message in sets + self._messages]
        return Batch(self._topic, np.array(times, np.int64), list(payloads))
