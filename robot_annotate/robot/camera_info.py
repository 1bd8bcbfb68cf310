"""Checks that a camera's CameraInfo is that of its images."""

from __future__ import annotations

from robot_annotate.codec.images import Size
from robot_annotate.codec.typestore import deserialize
from robot_annotate.codec.video import StreamDecoder
from robot_annotate.core.messages import Batch
from robot_annotate.robot.camera import Camera


def calibrated_camera(name: str, info: Batch | None, size: Size | None) -> Camera:
    """The camera of an image topic. Raises ValueError, saying why, if it cannot be trusted."""
    if info is None:
        raise ValueError("it has no camera_info")
    camera = Camera.from_info(deserialize(info.topic, info.payloads[-1]), name)
    if size and size != (camera.width, camera.height):
        raise ValueError(
            f"its camera_info is for {camera.width}x{camera.height}, "
            f"but its images are {size[0]}x{size[1]}"
        )
    return camera


def camera_for(name: str, info: Batch | None, images: Batch | None) -> Camera:
    """The same, from some of its messages. Video shows its size only if they hold a keyframe."""
    picture = StreamDecoder(images.topic.type).latest(images.payloads) if images else None
    size = None if picture is None else (picture.shape[1], picture.shape[0])
    return calibrated_camera(name, info, size)
