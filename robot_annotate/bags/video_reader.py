"""Gives any picture of a recorded video, exactly, decoding no more than it has to."""

from __future__ import annotations

import logging
from bisect import bisect_left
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
_LONGEST_DELAY = 40
"""A decoder gives a picture within this many packets of its own, or never."""
_B_FRAME = 3
"""FFmpeg's AV_PICTURE_TYPE_B."""
_MOST_B_FRAMES = 16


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
            current = self._pass = _Pass(self.index, self._messages.topic.type, self._codec, entry)
        if current.next_packet >= min(end, wanted + _LONGEST_DELAY):
            frames, self._pass = current.finish(), None
        else:
            frames = current.decode(self._messages.raw(self.index.rows[current.next_packet]))
        if (damaged := current.damaged) is not None:
            self._undecodable[damaged] = "a video packet is damaged, or needs one that was lost"
            self.index.add_break(damaged)
            self.index.add_break(damaged + 1)
            self._pass = None
        elif wanted not in frames and not (self._pass and self._pass.leads_to(wanted, entry)):
            self._undecodable[wanted] = "it depends on a video packet that is not there"
        self._keep(frames, wanted)

    def _keep(self, frames: dict[int, VideoFrame], wanted: int) -> None:
        for packet, frame in frames.items():
            room = min(_MOST_KEPT_PIXELS // (frame.width * frame.height), _MOST_KEPT_FRAMES)
            self._frames.pop(packet, None)
            while len(self._frames) > max(room, 1):
                del self._frames[next(kept for kept in self._frames if kept != wanted)]
            self._frames[packet] = frame


class _Pass:
    """One decoder's run through the packets, from a keyframe up to any damage.

    B-frames come out of a decoder before a picture that they depend on. So pictures are held, and
    given in groups, once all that they depend on has proved good.
    """

    def __init__(self, index: VideoIndex, message_type: str, codec: Codec, keyframe: int) -> None:
        self.next_packet = self._keyframe = self._given_until = keyframe
        self.damaged: int | None = None
        """The first packet that was found to be damaged, which ends the pass."""
        self._index, self._type = index, message_type
        self._decoder = Decoder(codec, {}, keyframe in index.open_keyframes)
        self._held: dict[int, VideoFrame] = {}
        """By packet, in the order in which they are shown."""

    def leads_to(self, wanted: int, entry: int) -> bool:
        """Whether to go on from here, and not begin again at the keyframe `entry`."""
        on_the_way = self._keyframe <= entry <= self.next_packet
        is_ahead = wanted >= self._given_until
        return on_the_way and is_ahead and wanted in self._index.unbroken(self._keyframe)

    def decode(self, payload: bytes) -> dict[int, VideoFrame]:
        """Take the next packet's message. Gives the good pictures that are ready, by packet."""
        packet = self.next_packet
        self.next_packet += 1
        self._decoder.announce(self._index.parameter_sets.get(packet, {}))
        try:
            ready = self._take(
                self._decoder.decode(read_camera_header(self._type, payload).data, packet)
            )
        except ValueError:
            logger.debug("video packet %d cannot be decoded", packet, exc_info=True)
            ready, self.damaged = {}, packet
        return ready if self.damaged is None else ready | self.finish()

    def finish(self) -> dict[int, VideoFrame]:
        """The good pictures that have not been given yet."""
        return self._take(self._decoder.flush()) | self._release()

    def _take(self, frames: list[VideoFrame]) -> dict[int, VideoFrame]:
        ready: dict[int, VideoFrame] = {}
        for frame in frames:
            packet = frame.pts or 0
            self._held[packet] = frame
            if frame.is_corrupt and (self.damaged is None or packet < self.damaged):
                self.damaged = packet
            none_is_missing = max(self._held) + 1 - self._given_until == len(self._held)
            if none_is_missing or frame.pict_type != _B_FRAME or len(self._held) > _MOST_B_FRAMES:
                ready |= self._release()
        return ready

    def _release(self) -> dict[int, VideoFrame]:
        held, self._held = self._held, {}
        self._given_until = max(self._given_until, max(held, default=-1) + 1)
        end = self.next_packet if self.damaged is None else self.damaged
        if not (self._index.stamps_increase and self._decoder.reorders):
            return {packet: frame for packet, frame in held.items() if packet < end}
        # Stamps that increase despite B-frames were given as the packets were sent, so the n-th
        # picture shown has the n-th stamp. That cannot be counted where pictures are absent.
        lacks_leading = self._keyframe in held and self._keyframe in self._index.open_keyframes
        if lacks_leading or any(packet >= end for packet in held):
            return {}
        return dict(zip(sorted(held), held.values(), strict=True))
