"""A recorded camera's pictures, whether it sent raw images, compressed ones or video."""

from __future__ import annotations

import logging
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from robot_annotate.bags.messages import Messages
from robot_annotate.bags.video_reader import VideoReader
from robot_annotate.codec import images
from robot_annotate.codec.camera_header import CameraHeader, Kind, read_camera_header
from robot_annotate.codec.images import Pixels, Size
from robot_annotate.codec.video import RgbConverter

logger = logging.getLogger(__name__)

_SAMPLES = 7


class BadPicture(NamedTuple):
    """A message whose picture cannot be used."""

    row: int
    reason: str


class Pictures:
    """A `row` is a message's index. Any thread may read.

    Reading a picture raises ValueError, saying why, if it is damaged or depends on a video packet
    that is missing.
    """

    def __init__(self, messages: Messages) -> None:
        self.messages = messages
        self._lock = threading.Lock()
        self._converter = RgbConverter()

    @cached_property
    def kind(self) -> Kind:
        """Colour, depth or labels, by the encoding."""
        return self._first.kind if self._first else "colour"

    @property
    def is_video(self) -> bool:
        """Whether the messages are packets of H.264, H.265 or AV1."""
        return bool(self._first and self._first.codec)

    @cached_property
    def size(self) -> Size:
        """The width and height that most pictures have. Raises ValueError if none can be read."""
        return self.usual_size(range(len(self.messages)))

    def usual_size(self, rows: Sequence[int]) -> Size:
        """The same, among these rows, judged from a few of them."""
        spread = rows[:: len(rows) // _SAMPLES + 1]
        if self.is_video:
            with self._lock:
                spread = [self._video.index.keyframe_row(row) for row in spread]
        sizes = Counter(size for _, size in self._sizes(spread) if not isinstance(size, str))
        if sizes:
            return sizes.most_common(1)[0][0]
        reason = "there are no messages"
        for _, size in self._sizes(rows):
            if not isinstance(size, str):
                return size
            reason = size
        raise ValueError(f"no picture can be decoded: {reason}")

    def pixels(self, row: int) -> Pixels:
        """RGB bytes of shape (h, w, 3), or one channel as it was sent, of shape (h, w)."""
        if not self.is_video:
            return images.decode_image(self._header(row))
        with self._lock:
            return self._converter.pixels(self._video.frame(row))

    def rgb(self, row: int) -> Pixels:
        """RGB bytes, with depth in false colour."""
        return images.rgb(self.pixels(row), self.kind)

    def jpeg(self, row: int) -> bytes:
        """As a JPEG file."""
        if self.is_video:
            return images.encode_jpeg(self.pixels(row))
        return images.jpeg(self._header(row))

    def size_at(self, row: int) -> Size:
        """One picture's width and height."""
        if not self.is_video:
            return images.checked_size(self._header(row))
        with self._lock:
            frame = self._video.frame(row)
        return frame.width, frame.height

    def bad(self, rows: Sequence[int], usual: Size) -> Iterator[BadPicture]:
        """Those of these rows that cannot be read, or that are not of the usual size."""
        for row, size in self._sizes(rows):
            if size != usual:
                yield BadPicture(row, size if isinstance(size, str) else other_size(size, usual))

    def _sizes(self, rows: Iterable[int]) -> Iterator[tuple[int, Size | str]]:
        """Each row's size, or why it has none."""
        for row in rows:
            try:
                yield row, self.size_at(row)
            except ValueError as error:
                yield row, str(error)

    def _header(self, row: int) -> CameraHeader:
        return read_camera_header(self.messages.topic.type, self.messages.raw(row))

    @cached_property
    def _first(self) -> CameraHeader | None:
        """The first message that can be read."""
        for row in range(len(self.messages)):
            try:
                return self._header(row)._replace(data=memoryview(b""))
            except ValueError:
                logger.debug("message %d of %s", row, self.messages.topic.name, exc_info=True)
        return None

    @cached_property
    def _video(self) -> VideoReader:
        assert self._first and self._first.codec
        return VideoReader(self.messages, self._first.codec)


def other_size(size: Size, usual: Size) -> str:
    """Why a picture of another size cannot be used."""
    return "it is {}x{}, and the others are {}x{}".format(*size, *usual)
