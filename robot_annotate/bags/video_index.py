"""Where a recorded video can be decoded from, and where packets are missing. Nothing is decoded."""

from __future__ import annotations

import logging
from bisect import bisect_right

import numpy as np

from robot_annotate.bags.messages import Messages
from robot_annotate.codec.bitstream import Codec, read_packet
from robot_annotate.codec.camera_header import read_camera_header
from robot_annotate.codec.frame_numbers import FrameNumbers
from robot_annotate.codec.video import losses_show
from robot_annotate.core.samples import Times

logger = logging.getLogger(__name__)

_LONGEST_PROVEN_GAP = 14
"""H.264's frame numbers may wrap round every 16 pictures, so they cannot clear a longer gap."""
_JITTER_REACH = 2


class VideoIndex:
    """Numbers a topic's packets that hold a picture, in the order in which they were sent."""

    def __init__(self, messages: Messages, codec: Codec) -> None:
        self.rows: list[int] = []
        """The message of each packet."""
        self.keyframes: list[int] = []
        self.open_keyframes: set[int] = set()
        self.parameter_sets: dict[int, dict[int, bytes]] = {}
        """All that hold at a packet: for keyframes, and after a message of nothing else."""
        self._breaks: list[int] = []
        """The packets that do not follow from the one before."""
        stamps, pts, frame_numbers = self._scan(messages, codec)
        self.stamp_ns: Times = np.array(stamps, np.int64)
        self.stamps_increase = bool((np.diff(self.stamp_ns) >= 0).all())
        if len(self.rows) > 2:
            self._break_at_gaps(codec, np.array(pts, np.uint64).astype(np.int64), frame_numbers)

    def add_break(self, packet: int) -> None:
        """Say that nothing before this packet can be relied on to decode it."""
        at = bisect_right(self._breaks, packet)
        if not at or self._breaks[at - 1] != packet:
            self._breaks.insert(at, packet)

    def unbroken(self, packet: int) -> range:
        """The packets around this one among which nothing is missing."""
        at = bisect_right(self._breaks, packet)
        end = self._breaks[at] if at < len(self._breaks) else len(self.rows)
        return range(self._breaks[at - 1] if at else 0, end)

    def entry(self, packet: int) -> int:
        """The keyframe to decode from. Raises ValueError, saying why, if there is none."""
        at, first = bisect_right(self.keyframes, packet), self.unbroken(packet).start
        if not at:
            raise ValueError("the video has no keyframe before it")
        keyframe = self.keyframes[at - 1]
        if keyframe < first:
            raise ValueError("it depends on a video packet that is lost or damaged")
        if not self.parameter_sets[keyframe]:
            raise ValueError(
                "the video's parameter sets were not recorded; "
                "have its encoder repeat them with every keyframe"
            )
        if keyframe in self.open_keyframes and at > 1 and self.keyframes[at - 2] >= first:
            return self.keyframes[at - 2]
        return keyframe

    def keyframe_row(self, row: int) -> int:
        """The message with the last keyframe up to this one, or this one if there is none."""
        at = bisect_right(self.keyframes, row, key=self.rows.__getitem__)
        return self.rows[self.keyframes[at - 1]] if at else row

    def _scan(self, messages: Messages, codec: Codec) -> tuple[list[int], list[int], list[int]]:
        """Gives each packet's stamp, its pts, and its H.264 frame number."""
        numbers, stamps, pts, frame_numbers = FrameNumbers(), [], [], []
        sets: dict[int, bytes] = {}
        announced = False
        for row, payload in enumerate(messages.each()):
            number = len(self.rows)
            try:
                header = read_camera_header(messages.topic.type, payload)
            except ValueError:
                logger.debug("message %d of %s is damaged", row, messages.topic.name, exc_info=True)
                self.add_break(number)
                continue
            packet = read_packet(codec, header.data)
            if not packet.parameter_sets.items() <= sets.items():
                sets = sets | packet.parameter_sets
            if codec == "h264" and not numbers.follows(header.data):
                self.add_break(number)
            if not packet.has_picture:
                announced = announced or bool(packet.parameter_sets)
                continue
            if packet.keyframe or announced:
                self.parameter_sets[number], announced = sets, False
            if packet.keyframe:
                self.keyframes.append(number)
            if packet.open_gop:
                self.open_keyframes.add(number)
            self.rows.append(row)
            stamps.append(header.stamp_ns)
            pts.append(header.pts or 0)
            frame_numbers.append(numbers.latest)
        return stamps, pts, frame_numbers

    def _break_at_gaps(self, codec: Codec, pts: Times, frame_numbers: list[int]) -> None:
        """A gap in time is a lost packet, or only a picture that the encoder never got.

        Where losses show in the stream itself, a gap counts as one only if it is long or may hide a
        keyframe. Elsewhere every gap does.
        """
        counts_frames = np.median(np.diff(np.sort(pts))) == 1
        missing = _missing_before(pts if counts_frames else self.stamp_ns)
        interval = np.diff(self.keyframes).min() if len(self.keyframes) > 1 else np.inf
        edges = [0, *self.keyframes, len(self.rows)]
        gaps = np.flatnonzero(missing).tolist()
        if not losses_show(codec):
            # With B-frames, the lost packet may have been sent well before the picture after it.
            moved = self.stamp_ns.argsort(kind="stable") - np.arange(len(self.rows))
            reach = 2 * int(np.ptp(moved))
            for packet in gaps:
                for earlier in range(max(packet - reach, 0), packet + 1):
                    self.add_break(earlier)
            return
        for packet in gaps:
            at = bisect_right(edges, packet)
            keyframe, following = edges[at - 1 : at + 1]
            may_hide_keyframe = packet - keyframe + missing[keyframe:following].sum() >= interval
            may_hide_keyframe |= 0 < frame_numbers[packet] <= missing[packet]
            if may_hide_keyframe or missing[packet] > _LONGEST_PROVEN_GAP:
                self.add_break(packet)


def _missing_before(times: Times) -> Times:
    """How many beats are skipped just before each time. The times may be in any order."""
    order = times.argsort(kind="stable")
    ordered = times[order]
    steps = np.diff(ordered)
    missing = np.zeros(len(times), np.int64)
    if (period := np.median(steps)) <= 0:
        return missing
    # A stamp that is only late is made up for by those around it.
    places = np.arange(len(steps))
    first = np.maximum(places - _JITTER_REACH, 0)
    last = np.minimum(places + 1 + _JITTER_REACH, len(steps))
    around = (ordered[last] - ordered[first]) / period - (last - first)
    missing[order[1:]] = np.minimum(steps / period - 1, around).round().clip(0, 1 << 30)
    return missing
