"""Encodes pictures as H.264, with the frequent keyframes that random access needs."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import av
import numpy as np

from robot_annotate.codec.images import Pixels

_OPTIONS = {"crf": "25", "preset": "faster", "g": "2", "bf": "0", "threads": "2"}
_SAMPLE_EVERY = 8


def encode_video(path: Path, pictures: Iterable[Pixels], fps: int) -> dict[str, Any]:
    """Write pictures of one size as an MP4.

    Returns its `shape`, and each channel's `histogram` from a sample of pixels.
    """
    histogram, shape = np.zeros((3, 256), np.int64), (0, 0, 0)
    with av.open(str(path), "w", "mp4") as container:
        for index, picture in enumerate(pictures):
            # 4:2:0 needs even sides.
            picture = picture[: len(picture) // 2 * 2, : picture.shape[1] // 2 * 2]
            if not index:
                shape = height, width, _ = picture.shape
                stream = container.add_stream("libx264", fps, _OPTIONS, width=width, height=height)
            if index % _SAMPLE_EVERY == 0:
                sample = picture[::4, ::4].reshape(-1, 3).T
                histogram += [np.bincount(channel, minlength=256) for channel in sample]
            frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(picture), "rgb24")
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return {"shape": shape, "histogram": histogram.tolist()}
