"""Chooses the cameras and LiDARs, where the config does not name them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from robot_annotate.codec.camera_header import Kind
from robot_annotate.core import topics
from robot_annotate.core.config import Config
from robot_annotate.robot.inventory import Inventory

_TRANSPORTS = ("compressedDepth", "compressed", "zstd", "ffmpeg", "foxglove", "theora")
"""image_transport's suffixes, from the most preferred to the least."""
_TRANSPORT = re.compile(f"/({'|'.join(_TRANSPORTS)})$")
_MASK = re.compile(r"masks?(?![a-z])|segmentation|panoptic", re.IGNORECASE)


def choose_cameras(config: Config, inventory: Inventory) -> Config:
    """`config` with its cameras, its LiDARs and the camera that frames follow filled in."""
    cameras, lidars, kinds = config.cameras, config.lidars, inventory.camera_kinds
    if cameras is None:
        cameras = _best_transports(inventory.topics_of_type(*topics.CAMERA_TYPES), kinds)
    if lidars is None:
        lidars = inventory.topics_of_type(*topics.LIDAR_TYPES)

    def unfit_as_reference(topic: str) -> tuple[bool, bool]:
        return kinds.get(topic, "colour") != "colour", is_named_as_mask(topic)

    reference = config.sync.reference or min(cameras, key=unfit_as_reference, default=None)
    sync = replace(config.sync, reference=reference)
    return replace(config, cameras=cameras, lidars=lidars, sync=sync)


def camera_of(topic: str) -> str:
    """An image topic without its transport's suffix."""
    return _TRANSPORT.sub("", topic)


def is_named_as_mask(topic: str) -> bool:
    """A mask is encoded as any other image is, so its publisher says what it is by its name."""
    return _MASK.search(topic) is not None


def one_transport_each(image_topics: Iterable[str]) -> tuple[str, ...]:
    """The topics to subscribe to: a camera's raw one, which loses nothing, or its best other one.

    image_transport offers `compressed` and `compressedDepth` for every camera, and only the images
    show which of the two suits it. So where those are the best on offer, both are taken.
    """
    offered = set(image_topics)
    best = _best_transports(offered, {})
    depth = (f"{topic}Depth" for topic in best if topic.endswith("/compressed"))
    return tuple(sorted({*best, *offered.intersection(depth)}))


def _best_transports(image_topics: Iterable[str], kinds: Mapping[str, Kind]) -> tuple[str, ...]:
    """`kinds` has the topics that have sent an image."""

    def rank(topic: str) -> tuple[bool, bool, int]:
        suffix = _TRANSPORT.search(topic)
        if suffix is None:
            return False, False, 0
        unproven = suffix[1] == "compressedDepth" and topic not in kinds
        return (
            True,
            topic not in kinds,
            len(_TRANSPORTS) if unproven else _TRANSPORTS.index(suffix[1]),
        )

    chosen: dict[str, str] = {}
    for topic in sorted(image_topics, key=rank):
        chosen.setdefault(camera_of(topic), topic)
    return tuple(sorted(chosen.values()))
