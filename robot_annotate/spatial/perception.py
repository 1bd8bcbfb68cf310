"""What the robot's own perception published, as labels."""

from __future__ import annotations

import logging
import math
from typing import Any

import numpy as np

from robot_annotate.bags.pictures import Pictures
from robot_annotate.codec.images import Pixels
from robot_annotate.codec.readers import frame_name
from robot_annotate.core.labels import Label
from robot_annotate.core.time import SECOND
from robot_annotate.robot.cameras import is_named_as_mask
from robot_annotate.spatial.shapes import encode_mask

logger = logging.getLogger(__name__)

MOST_REGIONS = 256
"""An image with more values than this is a picture, not a mask."""


def is_mask(pictures: Pictures) -> bool:
    """Whether a topic holds masks: one value for each class or object, and 0 for none.

    A signed encoding says so. Otherwise the topic's name has to, and the pixels have to agree.
    """
    if pictures.kind == "labels":
        return True
    if pictures.is_video or not is_named_as_mask(pictures.messages.topic.name):
        return False
    try:
        return len(np.unique(_values(pictures.pixels(0)))) <= MOST_REGIONS
    except ValueError:
        logger.debug("the first mask cannot be read", exc_info=True)
        return True


def _values(image: Pixels) -> Pixels:
    """One number a pixel. In a coloured mask, each colour is a value."""
    return image.astype(np.int64) @ [1, 256, 256**2] if image.ndim == 3 else image


def detections(message: Any) -> list[Label]:
    """A Detection2DArray as boxes, or a Detection3DArray as cuboids; with no topic or id yet."""
    labels = []
    for found in message.detections:
        header = (
            message.header if message.header.frame_id or not found.header.frame_id else found.header
        )
        best = max((r.hypothesis for r in found.results), key=lambda h: h.score, default=None)
        centre = found.bbox.center
        solid = hasattr(found.bbox, "size")
        if solid:
            p, q, size = centre.position, centre.orientation, found.bbox.size
            turn = [q.x, q.y, q.z, q.w] if math.hypot(q.x, q.y, q.z, q.w) > 0.5 else [0, 0, 0, 1]
            values = [p.x, p.y, p.z, *turn, size.x, size.y, size.z]
        else:
            cos, sin = abs(math.cos(centre.theta)), abs(math.sin(centre.theta))
            wide, high = found.bbox.size_x / 2, found.bbox.size_y / 2
            wide, high = wide * cos + high * sin, wide * sin + high * cos
            # vision_msgs counts from the first pixel's corner.
            x, y = centre.position.x - 0.5, centre.position.y - 0.5
            values = [x - wide, y - high, x + wide, y + high]
        if all(map(math.isfinite, values)):
            labels.append(
                Label(
                    shape="cuboid" if solid else "box",
                    category=best.class_id if best else "object",
                    stamp_ns=header.stamp.sec * SECOND + header.stamp.nanosec,
                    values=values,
                    frame_id=frame_name(header.frame_id),
                    track=found.id,
                    source="model",
                    confidence=best.score if best and math.isfinite(best.score) else 1.0,
                )
            )
    return labels


def regions(topic: str, image: Pixels, stamp_ns: int, names: dict[int, str]) -> list[Label]:
    """A mask image as one label a value. `names` gives the classes.

    On an `instance` topic a value is an object; on a `panoptic` one, class * 1000 + object.
    """
    image = _values(image)
    values = [int(value) for value in np.unique(image) if value > 0]
    labels = []
    for value in values if len(values) <= MOST_REGIONS else ():
        kind, number = value, 0
        if "panoptic" in topic.lower() and value >= 1000:
            kind, number = value // 1000, value if value % 1000 else 0
        elif "instance" in topic.lower():
            kind, number = 0, value
        labels.append(
            Label(
                shape="mask",
                category=names.get(kind, f"class {kind}" if kind else "object"),
                stamp_ns=stamp_ns,
                values=encode_mask(image == value),
                track=f"instance{number}" if number else "",
                source="model",
                id=f"{topic}/{stamp_ns}/{value}",
            )
        )
    return labels
