"""Labels in space: in an image, in a point cloud or in a TF frame."""

from __future__ import annotations

import math
from typing import Literal

from msgspec import Struct

from robot_annotate.core.annotations import Source
from robot_annotate.core.errors import AnnotateError

Shape = Literal["box", "polygon", "polyline", "mask", "keypoints", "cuboid", "pose", "points"]


class Label(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A spatial label of one object at one instant. Pixel centres are at whole numbers.

    By shape, `values` holds:

    - box: left, top, right, bottom
    - polygon, polyline: x, y of each vertex
    - keypoints: x, y, visibility of each (0 out of view, 1 hidden, 2 visible)
    - mask: height, width, then run lengths down the columns, background first, as in COCO
    - pose: x, y, z and the quaternion x, y, z, w in `frame_id`
    - cuboid: the pose of its centre, then its size along x, y, z
    - points: indices into the cloud
    """

    shape: Shape
    category: str
    stamp_ns: int
    """The header stamp of its image or cloud."""
    values: list[float]
    topic: str = ""
    """Its camera or LiDAR; empty for a cuboid or pose."""
    frame_id: str = ""
    track: str = ""
    """Identifies the object across time and sensors. A region that is no one object has none."""
    source: Source = "detector"
    confidence: float = 1.0
    attributes: dict[str, str | float | list[float]] = {}
    keyframe: bool = False
    """Whether the track is interpolated from here to its next keyframe."""
    id: str = ""


def refuse_malformed(label: Label, origin: str) -> None:
    """Raise AnnotateError, naming `origin`, if a label's values do not fit its shape."""
    values, count = label.values, len(label.values)
    is_valid = {
        "box": count == 4,
        "polygon": count >= 6 and count % 2 == 0,
        "polyline": count >= 4 and count % 2 == 0,
        "keypoints": count >= 3 and count % 3 == 0,
        "mask": count > 2 and min(values) >= 0 and sum(values[2:]) == values[0] * values[1] <= 1e8,
        "pose": count == 7 and math.hypot(*values[3:7]) > 0.5,
        "cuboid": count == 10 and math.hypot(*values[3:7]) > 0.5 and min(values[7:]) > 0,
        "points": True,
    }
    if not is_valid[label.shape] or not all(map(math.isfinite, values)):
        raise AnnotateError(f"{origin}: these {count} numbers are not a valid {label.shape}")
