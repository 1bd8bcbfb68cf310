"""Holds a camera's CameraInfo to its images."""

from __future__ import annotations

from robot_annotate.codec.images import image_size
from robot_annotate.codec.typestore import deserialize
from robot_annotate.core.messages import Batch
from robot_annotate.robot.camera import Camera


def camera_for(name: str, info: Batch | None, images: Batch | None) -> Camera:
    """The camera of an image topic. Raises ValueError, saying why, if it cannot be trusted."""
    if info is None:
        raise ValueError("it has no camera_info")
    camera = Camera.from_info(deserialize(info.topic, info.payloads[-1]), name)
    try:
        size = image_size(images.topic.type, images.payloads[-1]) if images else None
    except ValueError:
        size = None  # a video codec, say
    if size not in (None, (camera.width, camera.height)):
        raise ValueError(
            f"its camera_info is for {camera.width}x{camera.height}, "
            f"but its images are {'x'.join(map(str, size or ()))}"
        )
    return camera
