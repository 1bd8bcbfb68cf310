"""The newest picture of each camera. Nothing is decoded until a browser asks for one."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable

from robot_annotate.codec import images
from robot_annotate.codec.camera_header import read_camera_header
from robot_annotate.codec.lead_in import LeadIn
from robot_annotate.codec.video import StreamDecoder
from robot_annotate.core import topics
from robot_annotate.core.messages import Batch, Payload
from robot_annotate.core.time import NEVER

_WIDTH = 320
_REUSED_FOR_S = 0.1


class Previews:
    """The recorder's thread calls `update`, and never waits for a picture to be decoded."""

    def __init__(self) -> None:
        self._cameras: dict[str, _Preview] = {}

    @property
    def topics(self) -> list[str]:
        """The cameras that have sent something."""
        return sorted(self._cameras.copy())

    def update(self, batches: Iterable[Batch]) -> None:
        """Take the next messages."""
        for batch in batches:
            if batch.topic.type in topics.CAMERA_TYPES:
                if batch.topic.name not in self._cameras:
                    self._cameras[batch.topic.name] = _Preview(batch.topic.type)
                self._cameras[batch.topic.name].update(batch)

    def jpeg(self, topic: str) -> bytes:
        """Raises ValueError, saying why, if the camera has no picture to show."""
        return self._cameras[topic].jpeg()


class _Preview:
    def __init__(self, message_type: str) -> None:
        self._type = message_type
        self._messages_lock, self._decoding_lock = threading.Lock(), threading.Lock()
        self._newest: Payload = b""
        self._lead_in = LeadIn()
        self._decoder = StreamDecoder(message_type, _WIDTH)
        self._decoded_until_ns = -NEVER
        self._picture, self._made_at = b"", -_REUSED_FOR_S

    def update(self, batch: Batch) -> None:
        if batch.topic.type == self._type:
            with self._messages_lock:
                self._newest = batch.payloads[-1]
                self._lead_in.update([batch])

    def jpeg(self) -> bytes:
        with self._decoding_lock:
            if time.monotonic() - self._made_at >= _REUSED_FOR_S:
                header = read_camera_header(self._type, self._newest)
                self._picture = self._from_video() if header.codec else images.jpeg(header, _WIDTH)
                self._made_at = time.monotonic()
            return self._picture

    def _from_video(self) -> bytes:
        """Decode what has come since the last time, or since the last keyframe if that is less."""
        with self._messages_lock:
            batches = self._lead_in.batches()
        for batch in batches:
            new = batch.between(self._decoded_until_ns, NEVER)
            self._decoded_until_ns = int(batch.received_ns[-1]) + 1
            if (picture := self._decoder.latest(new.payloads)) is not None:
                return images.encode_jpeg(picture)
        if not self._picture:
            raise ValueError("waiting for a keyframe")
        return self._picture
