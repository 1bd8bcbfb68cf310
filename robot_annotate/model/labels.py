"""Labels in space: in an image, in a point cloud or in a TF frame."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from robot_annotate.model.annotations import Source

Shape = Literal["box", "polygon", "polyline", "mask", "keypoints", "cuboid", "pose", "points"]


class Label(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One thing, seen at one instant. Pixel centres are at whole numbers.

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
    """The same for one object across time and sensors; empty for a region of a class."""
    source: Source = "detector"
    confidence: float = 1.0
    attributes: dict[str, str | float | list[float]] = {}
    keyframe: bool = False
    """Whether the track is interpolated from here to its next keyframe."""
    id: str = ""
