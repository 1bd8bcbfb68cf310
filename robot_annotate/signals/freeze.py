"""Finds a stream that repeats the same values under fresh stamps."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from robot_annotate.codec.camera_header import read_camera_header
from robot_annotate.codec.cdr import Layout
from robot_annotate.core import topics
from robot_annotate.core.messages import Batch, Payload
from robot_annotate.core.time import MILLISECOND, SECOND

CAN_FREEZE = (*topics.CAMERA_TYPES, *topics.LIDAR_TYPES, topics.WRENCH, topics.JOINT_STATE)
_FROZEN_NS = SECOND - 50 * MILLISECOND
_SAMPLE_EVERY_NS = 200 * MILLISECOND
AFTER_STAMP = 12
"""Where a message goes on after its header's stamp."""
_BYTES_COMPARED = 16384
_STOP_RAD = 0.06
"""A joint that moved this far between two samples cannot have come to an exact halt by the next."""


class Freeze:
    """Watches one topic, by comparing five of its messages a second."""

    def __init__(self, message_type: str) -> None:
        self.frozen = False
        self._type = message_type
        self._is_video: bool | None = None
        self._interval = -1
        self._values = b""
        self._changes: list[tuple[int, bytes]] = []
        """When the values last changed, up to three times, with the message if it is of joints."""

    def spans(self, batch: Batch) -> Iterator[tuple[int, int]]:
        """The receive times between which the values stayed the same, though they should not."""
        if self._is_video is None:
            self._is_video = _is_video(batch)
        if self._is_video:  # the packets of a still scene may well be the same
            return
        times = batch.received_ns
        while (row := int(times.searchsorted((self._interval + 1) * _SAMPLE_EVERY_NS))) < len(
            times
        ):
            time_ns, payload = times.item(row), batch.payloads[row]
            self._interval = time_ns // _SAMPLE_EVERY_NS
            # An odd stride does not fall on the same byte of every pixel or number.
            stride = (len(payload) // _BYTES_COMPARED) | 1
            values = np.frombuffer(payload, np.uint8)[AFTER_STAMP::stride].tobytes()
            if values != self._values:
                self._values, self.frozen = values, False
                joints = bytes(payload) if self._type == topics.JOINT_STATE else b""
                self._changes = [*self._changes[-2:], (time_ns, joints)]
            elif self._changes and time_ns - self._changes[-1][0] >= _FROZEN_NS:
                self.frozen = self.frozen or not self._may_rest(payload)
                if self.frozen:
                    yield self._changes[-1][0], time_ns
                else:
                    self._changes = []

    def _may_rest(self, payload: Payload) -> bool:
        """Whether a working sensor could repeat this: a wrench of zero, or joints at rest."""
        if self._type == topics.WRENCH:
            return not any(payload[-48:])
        if self._type != topics.JOINT_STATE:
            return False
        try:
            names, now = _joint_values(self._changes[-1][1])
            # Several publishers may share the topic, each with joints of its own.
            earlier = (_joint_values(joints) for _, joints in self._changes)
            before = next(values for own, values in earlier if own == names)
            leap = np.abs(now["position"] - before["position"]) > _STOP_RAD * 2
            noisy = (now["effort"] % 1 > 0) & (now["effort"] != before["effort"])
        except ValueError:
            return True
        return not (
            (np.abs(now["velocity"]) > _STOP_RAD).any() or leap.sum() > 2 or noisy.sum() > 2
        )


def _is_video(batch: Batch) -> bool | None:
    """None if the batch's first message is too damaged to tell."""
    if batch.topic.type not in topics.VIDEO_TYPES:
        return False
    try:
        return read_camera_header(batch.topic.type, batch.payloads[0]).codec is not None
    except ValueError:
        return None


def _joint_values(payload: bytes) -> tuple[bytes, np.void]:
    """The bytes that name the joints, and their values."""
    layout = Layout(topics.JOINT_STATE, payload)
    return layout.skeleton, np.frombuffer(payload, layout.record)[0]
