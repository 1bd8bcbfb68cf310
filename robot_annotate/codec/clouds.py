"""LiDAR messages as points."""

from __future__ import annotations

from typing import Any

import numpy as np

from robot_annotate.core.samples import Floats

_FIELD_TYPES = ("", "i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8")


def points(message: Any) -> Floats:
    """A deserialised PointCloud2 or LaserScan as (n, 3), in its own order; NaN for no return."""
    if hasattr(message, "ranges"):
        ranges = np.asarray(message.ranges, float)
        inside = (ranges >= message.range_min) & (ranges <= message.range_max)
        ranges = np.where(inside, ranges, np.nan)
        angles = message.angle_min + message.angle_increment * np.arange(len(ranges))
        return np.column_stack((ranges * np.cos(angles), ranges * np.sin(angles), ranges * 0))
    fields = {field.name: field for field in message.fields}
    shape, strides = (message.height, message.width), (message.row_step, message.point_step)
    order = ">" if message.is_bigendian else "<"
    if not message.height * message.width:
        return np.empty((0, 3))
    try:
        axes: list[Floats] = [
            np.ndarray(shape, order + _FIELD_TYPES[f.datatype], message.data, f.offset, strides)
            for f in (fields[axis] for axis in "xyz")
        ]
    except (LookupError, TypeError):
        raise ValueError("the cloud has no whole x, y and z fields") from None
    cloud = np.stack(axes, axis=2).reshape(-1, 3).astype(float)
    cloud[~np.isfinite(cloud).all(axis=1)] = np.nan
    return cloud
