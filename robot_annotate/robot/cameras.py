"""Chooses the cameras and LiDARs, where the config does not name them."""

from __future__ import annotations

import re
from collections.abc import Iterable

from msgspec.structs import replace

from robot_annotate.core import topics
from robot_annotate.core.config import Config
from robot_annotate.robot.inventory import Inventory

_TRANSPORT = re.compile(r"/(compressed|compressedDepth|theora|zstd|ffmpeg)$")


def choose_cameras(config: Config, inventory: Inventory) -> Config:
    """`config` with its cameras, its LiDARs and the camera that frames follow filled in."""
    cameras, lidars = config.cameras, config.lidars
    if cameras is None:
        cameras = one_transport_each(inventory.topics_of_type(*topics.CAMERA_TYPES))
    if lidars is None:
        lidars = inventory.topics_of_type(*topics.LIDAR_TYPES)
    reference = config.sync.reference or min(cameras, key=is_depth, default=None)
    sync = replace(config.sync, reference=reference)
    return replace(config, cameras=cameras, lidars=lidars, sync=sync)


def camera_of(topic: str) -> str:
    """An image topic without its transport's suffix."""
    return _TRANSPORT.sub("", topic)


def one_transport_each(image_topics: Iterable[str]) -> tuple[str, ...]:
    """One topic a camera: the raw one, which loses nothing, or else the best compressed one."""
    chosen: dict[str, str] = {}
    for topic in sorted(image_topics, key=lambda t: (t != camera_of(t), _is_poor_transport(t), t)):
        chosen.setdefault(camera_of(topic), topic)
    return tuple(sorted(chosen.values()))


def _is_poor_transport(topic: str) -> bool:
    return not topic.endswith("/compressedDepth" if is_depth(camera_of(topic)) else "/compressed")


def is_depth(topic: str) -> bool:
    """Whether an image topic holds depths or a mask, and not a picture."""
    return any(word in topic.lower() for word in ("depth", "mask", "segmentation", "panoptic"))
