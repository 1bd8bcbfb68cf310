"""Decodes H.264, H.265 and AV1 through PyAV, which is imported only once video is decoded."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from robot_annotate.codec.bitstream import Codec, read_packet
from robot_annotate.codec.camera_header import read_camera_header
from robot_annotate.codec.frame_numbers import FrameNumbers
from robot_annotate.codec.images import Pixels, decode_image
from robot_annotate.core.messages import Payload

if TYPE_CHECKING:
    from av import VideoCodecContext, VideoFrame
    from av.video.reformatter import VideoReformatter

logger = logging.getLogger(__name__)

_BT709 = 1
"""FFmpeg's AVCOL_SPC_BT709."""


class Decoder:
    """Decodes packets in the order in which they were sent, from a keyframe on.

    Pictures come out in the order in which they are shown, up to 16 packets late. Each has the
    `pts` that its packet was given.
    """

    def __init__(self, codec: Codec, parameter_sets: dict[int, bytes], open_gop: bool) -> None:
        """`open_gop` says that the first packet is a keyframe of that kind."""
        import av

        name = "libdav1d" if codec == "av1" else codec
        self._context = cast("VideoCodecContext", av.CodecContext.create(name, "r"))
        # By default FFmpeg paints over damage. But if told to stop at it, the H.264 decoder also
        # stops at an open GOP's mention of earlier pictures; there it only marks what is damaged.
        if not (codec == "h264" and open_gop):
            self._context.options["err_detect"] = "explode"
        # With pictures decoded in parallel, damage would be reported at a later packet.
        if codec == "av1":
            self._context.options["max_frame_delay"] = "1"
        self._context.thread_type = "SLICE"
        self._parameter_sets = b""
        self.announce(parameter_sets)

    def announce(self, parameter_sets: dict[int, bytes]) -> None:
        """Give parameter sets that the next packet does not carry itself."""
        self._parameter_sets += b"".join(data for _, data in sorted(parameter_sets.items()))

    @property
    def reorders(self) -> bool:
        """Whether the stream has B-frames."""
        return bool(self._context.has_b_frames)

    def decode(self, data: memoryview, pts: int) -> list[VideoFrame]:
        """The pictures that are now ready. Raises ValueError if the packet cannot be decoded."""
        import av

        packet = av.Packet(self._parameter_sets + data)
        packet.pts, self._parameter_sets = pts, b""
        try:
            return self._context.decode(packet)
        except av.FFmpegError as error:
            raise ValueError("a video packet is damaged, or needs one that was lost") from error

    def flush(self) -> list[VideoFrame]:
        """The pictures that were held back. The decoder cannot be used afterwards."""
        import av

        try:
            return self._context.decode(None)
        except av.FFmpegError:
            logger.debug("the last pictures of a video are damaged", exc_info=True)
            return []


def losses_show(codec: Codec) -> bool:
    """Whether a lost packet is noticed with no help from the stamps.

    H.264 has `FrameNumbers`. The H.265 decoder reports a missing reference from FFmpeg 8 on.
    """
    import av

    return codec == "h264" or (codec == "hevc" and av.library_versions["libavcodec"] >= (62,))


class RgbConverter:
    """Turns one stream's pictures into RGB bytes. Reusing it halves the time that takes."""

    @cached_property
    def _reformatter(self) -> VideoReformatter:
        from av.video.reformatter import VideoReformatter

        return VideoReformatter()

    def pixels(self, frame: VideoFrame, at_least: int | None = None) -> Pixels:
        """With `at_least`, the picture may be shrunk to about that width."""
        every = max(frame.width // at_least, 1) if at_least else 1
        width, height = frame.width // every, max(frame.height // every, 1)
        # PyAV 15 takes every stream for BT.601, unless it is asked to convert from another.
        spaces = ("ITU709", "ITU601") if frame.colorspace == _BT709 else (None, None)
        return self._reformatter.reformat(frame, width, height, "rgb24", *spaces).to_ndarray()


class StreamDecoder:
    """Decodes a camera's messages as they arrive, whether they are whole images or video.

    Video gives nothing until its first keyframe, nor from a loss until the next one.
    """

    def __init__(self, message_type: str, at_least: int | None = None) -> None:
        self._type, self._at_least = message_type, at_least
        self._parameter_sets: dict[int, bytes] = {}
        self._numbers = FrameNumbers()
        self._converter = RgbConverter()
        self._decoder: Decoder | None = None

    def feed(self, payload: Payload) -> list[tuple[int, Pixels]]:
        """The stamp and pixels of each picture that is now ready; none if the message is bad."""
        return [(stamp_ns, self._pixels(picture)) for stamp_ns, picture in self._decode(payload)]

    def latest(self, payloads: Iterable[Payload]) -> Pixels | None:
        """Take several messages, and give only the last picture that they make ready."""
        last = None
        for payload in payloads:
            for _, picture in self._decode(payload):
                last = picture
        return None if last is None else self._pixels(last)

    def _pixels(self, picture: VideoFrame | Pixels) -> Pixels:
        if isinstance(picture, np.ndarray):
            return picture
        return self._converter.pixels(picture, self._at_least)

    def _decode(self, payload: Payload) -> list[tuple[int, VideoFrame | Pixels]]:
        try:
            header = read_camera_header(self._type, payload)
            if header.codec is None:
                return [(header.stamp_ns, decode_image(header, self._at_least))]
            frames = self._decode_packet(header.codec, header.data, header.stamp_ns)
        except ValueError:
            logger.debug("a camera's message cannot be decoded", exc_info=True)
            self._decoder = None
            return []
        return [(frame.pts or 0, frame) for frame in frames if not frame.is_corrupt]

    def _decode_packet(self, codec: Codec, data: memoryview, stamp_ns: int) -> list[VideoFrame]:
        packet = read_packet(codec, data)
        self._parameter_sets |= packet.parameter_sets
        if codec == "h264" and not self._numbers.follows(data):
            self._decoder = None
        if self._decoder is None and packet.keyframe:
            self._decoder = Decoder(codec, self._parameter_sets, packet.open_gop)
        if self._decoder is None:
            return []
        if not packet.has_picture:
            self._decoder.announce(packet.parameter_sets)
            return []
        return self._decoder.decode(data, stamp_ns)
