"""Labels as Foxglove's image annotations."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from rosbags.typesys import get_types_from_msg

from robot_annotate.codec.own_messages import encode
from robot_annotate.codec.typestore import describe, typestore
from robot_annotate.core.labels import Label
from robot_annotate.core.messages import Batch, single
from robot_annotate.core.ontology import Ontology
from robot_annotate.spatial.drawing import colour, strokes

_TYPE = "foxglove_msgs/msg/ImageAnnotations"
_TIME = "builtin_interfaces/Time timestamp"
_FIELDS = {
    "Point2": "float64 x, float64 y",
    "Color": "float64 r, float64 g, float64 b, float64 a",
    "CircleAnnotation": f"{_TIME}, Point2 position, float64 diameter, float64 thickness, "
    "Color fill_color, Color outline_color",
    "PointsAnnotation": f"{_TIME}, uint8 type, Point2[] points, Color outline_color, "
    "Color[] outline_colors, Color fill_color, float64 thickness",
    "TextAnnotation": f"{_TIME}, Point2 position, string text, float64 font_size, "
    "Color text_color, Color background_color",
    "ImageAnnotations": "CircleAnnotation[] circles, PointsAnnotation[] points, "
    "TextAnnotation[] texts",
}
_POINTS, _LINE_STRIP = 1, 3


@cache
def _register() -> None:
    for name, fields in _FIELDS.items():
        typestore().register(
            get_types_from_msg(fields.replace(", ", "\n"), f"foxglove_msgs/msg/{name}")
        )


def overlay(
    camera: str, labels: Sequence[Label], ontology: Ontology, stamp_ns: int, received_ns: int
) -> Batch:
    """The labels of one image, as a message on /annotate/overlays/CAMERA."""
    _register()
    lines: list[dict[str, Any]] = []
    texts: list[dict[str, Any]] = []
    for label in labels:
        ink = dict(
            zip("rgba", (*np.divide(colour(label.category), 255).tolist(), 1.0), strict=True)
        )
        paths = [
            [{"x": x + 0.5, "y": y + 0.5} for x, y in path] for path in strokes(label, ontology)
        ]
        common = {
            "timestamp_ns": stamp_ns,
            "outline_color": ink,
            "fill_color": ink,
            "outline_colors": [],
        }
        as_line = {"type": _LINE_STRIP, "thickness": 2.0, "fill_color": ink | {"a": 0.0}}
        as_dot = {"type": _POINTS, "thickness": 6.0}
        for path in paths:
            lines.append(common | {"points": path} | (as_line if len(path) > 1 else as_dot))
        if paths and label.shape != "polyline":
            shade = {"r": 0.0, "g": 0.0, "b": 0.0, "a": 0.6}
            words = {"text": label.category, "font_size": 12.0, "position": paths[0][0]}
            texts.append(
                words | {"timestamp_ns": stamp_ns, "text_color": ink, "background_color": shade}
            )
    payload = encode(_TYPE, {"circles": [], "points": lines, "texts": texts})
    return single(describe(f"/annotate/overlays/{camera}", _TYPE), received_ns, payload)
