"""The colours and lines of labels in an image, shared by review and the MCAP overlays."""

from __future__ import annotations

import colorsys
import zlib
from functools import lru_cache

import numpy as np

from robot_annotate.core.labels import Label
from robot_annotate.core.ontology import Ontology
from robot_annotate.spatial.shapes import bounds

Path = list[list[float]]
_CUBOID = ([0, 1, 3, 2, 0, 4, 5, 7, 6, 4], [1, 5], [3, 7], [2, 6])


@lru_cache(maxsize=256)
def colour(category: str) -> tuple[int, ...]:
    """A bright red, green and blue that is always the same for one class."""
    hue = zlib.crc32(category.encode()) % 360 / 360
    return tuple(round(255 * part) for part in colorsys.hls_to_rgb(hue, 0.62, 1.0))


def strokes(label: Label, ontology: Ontology) -> list[Path]:
    """The lines that draw a label. A line of one point is a dot. A mask is drawn as its box."""
    if isinstance(outline := label.attributes.get("corners"), list):
        return [np.reshape(outline, (8, 2))[order].tolist() for order in _CUBOID]
    if label.shape == "keypoints":
        entry = ontology.objects.get(label.category)
        triples = np.reshape(label.values, (-1, 3)).tolist()
        seen = {index: [x, y] for index, (x, y, visibility) in enumerate(triples) if visibility}
        bones = [
            [seen[a], seen[b]] for a, b in (entry.bones() if entry else ()) if {a, b} <= seen.keys()
        ]
        return [[point] for point in seen.values()] + bones
    if label.shape in ("polygon", "polyline"):
        path: Path = [[x, y] for x, y in zip(label.values[::2], label.values[1::2], strict=True)]
        return [path + path[:1] if label.shape == "polygon" else path]
    left, top, right, bottom = bounds(label.shape, label.values) or (0, 0, 0, 0)
    return [[[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]]
