"""Gives any picture of a recorded video, exactly, decoding no more than it has to."""

from __future__ import annotations

import logging
from bisect import bisect_left
from collections import deque
from typing import TYPE_CHECKING

from robot_annotate.bags.messages import Messages
from robot_annotate.bags.video_index import VideoIndex
from robot_annotate.codec.bitstream import Codec
from robot_annotate.codec.camera_header import read_camera_header
from robot_annotate.codec.video import Decoder

if TYPE_CHECKING:
    from av import VideoFrame

logger = logging.getLogger(__name__)

_MOST_KEPT_PIXELS = 32_000_000
"""Sixteen pictures of 1080p, about 50 MB. They make it quick to step backwards."""
_MOST_KEPT_FRAMES = 64
_LONGEST_DELAY = 32
"""A decoder gives a picture within this many packets of its own, or never."""


class VideoReader:
    """Reading in order decodes each packet once. A seek decodes from the keyframe before."""

    def __init__(self, messages: Messages, codec: Codec) -> None:
        self.index = VideoIndex(messages, codec)
        self._messages, self._codec = messages, codec
        self._frames: dict[int, VideoFrame] = {}
        self._undecodable: dict[int, str] = {}
        self._pass: _Pass | None = None

    def frame(self, row: int) -> VideoFrame:
        """The picture of a message. Raises ValueError, saying why, if it would not be right."""
        packet = self._packet_of(row)
        while packet not in self._frames:
            if packet in self._undecodable:
                raise ValueError(self._undecodable[packet])
            self._advance_towards(packet)
        return self._frames[packet]

    def _packet_of(self, row: int) -> int:
        """A message of parameter sets alone stands for the picture that follows it."""
        packet = bisect_left(self.index.rows, row)
        if self.index.rows[packet : packet + 1] != [row]:
            header = read_camera_header(self._messages.topic.type, self._messages.raw(row))
            if packet == len(self.index.rows) or not (
                header.packet and header.packet.parameter_sets
            ):
                raise ValueError(f"the message holds no {self._codec} picture")
        return packet

    def _advance_towards(self, wanted: int) -> None:
        entry, end = self.index.entry(wanted), self.index.unbroken(wanted).stop
        current = self._pass
        if current is None or not current.leads_to(wanted, entry):
            current = self._pass = _Pass(self.index, self._codec, entry)
        packet = current.next_packet
        if packet >= min(end, wanted + _LONGEST_DELAY):
            self._keep(current.finish(), wanted)
            self._pass = None
            if wanted not in self._frames:
                self._undecodable[wanted] = "it depends on a video packet that is not there"
            return
        payload = self._messages.raw(self.index.rows[packet])
        try:
            frames = current.decode(read_camera_header(self._messages.topic.type, payload).data)
        except ValueError as error:
            logger.debug("packet %d of %s", packet, self._messages.topic.name, exc_info=True)
            self._undecodable[packet] = str(error)
            self.index.add_break(packet)
            self.index.add_break(packet + 1)
            frames = [(number, frame) for number, frame in current.finish() if number < packet]
            self._pass = None
        self._keep(frames, wanted)

    def _keep(self, frames: list[tuple[int, VideoFrame]], wanted: int) -> None:
        for packet, frame in frames:
            room = min(_MOST_KEPT_PIXELS // (frame.width * frame.height), _MOST_KEPT_FRAMES)
            self._frames.pop(packet, None)
            while len(self._frames) > max(room, 1):
                del self._frames[next(kept for kept in self._frames if kept != wanted)]
            self._frames[packet] = frame


class _Pass:
    """One decoder's run through the packets, from a keyframe on."""

    def __init__(self, index: VideoIndex, codec: Codec, keyframe: int) -> None:
        self.next_packet = self._keyframe = keyframe
        self._index = index
        self._decoder = Decoder(codec, {})
        self._shown: deque[int] = deque(maxlen=_LONGEST_DELAY)
        """The packets of the latest pictures that came out."""
        self._given: deque[int] = deque(maxlen=4 * _LONGEST_DELAY)
        """The packets that those pictures were given for."""

    def leads_to(self, wanted: int, entry: int) -> bool:
        """Whether to go on from here, and not begin again at the keyframe `entry`."""
        passed = wanted in self._given or self.next_packet > wanted + _LONGEST_DELAY
        on_the_way = self._keyframe <= entry <= self.next_packet
        return on_the_way and not passed and wanted in self._index.unbroken(self._keyframe)

    def decode(self, data: memoryview) -> list[tuple[int, VideoFrame]]:
        """Take the next packet. Raises ValueError if it cannot be decoded."""
        packet, index = self.next_packet, self._index
        self.next_packet += 1
        self._decoder.announce(index.parameter_sets.get(packet, {}))
        # Those shown before an open keyframe need packets from before it, which this never saw.
        leading = (
            packet - self._keyframe < _LONGEST_DELAY
            and index.stamp_ns[packet] < index.stamp_ns[self._keyframe]
        )
        if leading and self._keyframe in index.open_keyframes:
            return []
        return self._numbered(self._decoder.decode(data, packet))

    def finish(self) -> list[tuple[int, VideoFrame]]:
        """The pictures that the decoder still holds."""
        return self._numbered(self._decoder.flush())

    def _numbered(self, frames: list[VideoFrame]) -> list[tuple[int, VideoFrame]]:
        numbered = [(self._packet_for(frame), frame) for frame in frames]
        return [(packet, frame) for packet, frame in numbered if not frame.is_corrupt]

    def _packet_for(self, frame: VideoFrame) -> int:
        """The packet whose stamp is this picture's.

        Normally that is its own. But if stamps increase though the stream has B-frames, they were
        given as the packets were sent, and the n-th picture shown belongs to the n-th stamp.
        """
        own = packet = frame.pts or 0
        if self._index.stamps_increase and self._decoder.reorders and self._given:
            if frame.key_frame:
                packet = own + sum(shown > own for shown in self._shown)
            else:
                packet = self._given[-1] + 1
        self._shown.append(own)
        self._given.append(packet)
        return packet
