"""Checks of boxes and cuboids: against the points, along their tracks and across sensors."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from itertools import pairwise
from statistics import median

import numpy as np

from robot_annotate.core.findings import Finding
from robot_annotate.core.labels import Label
from robot_annotate.core.nearest import Nearest
from robot_annotate.core.time import SECOND
from robot_annotate.dataset.scene import Scene
from robot_annotate.spatial import shapes
from robot_annotate.spatial.tracks import extent

logger = logging.getLogger(__name__)

_LOOKS = 8
_JUMP_SIZES, _SIZES_A_SECOND = 1.5, 10.0
_LEAST_OVERLAP = 0.3
_LEAST_RAYS = 5
_FIX = "correct or delete it in `robot-annotate review`"


def check(scene: Scene) -> Iterator[Finding]:
    """Findings about labelled objects. An episode with none has no findings."""
    labels = [label for label in scene.stored if label.track and label.source != "detector"]
    tracks: dict[tuple[str, str, str, str], list[Label]] = {}
    for label in sorted(labels, key=lambda label: label.stamp_ns):
        if label.shape != "points":
            tracks.setdefault((label.track, label.topic, label.shape, label.frame_id), []).append(
                label
            )
    for track in tracks.values():
        yield from _continuity(track)
    if any(label.shape == "cuboid" for label in labels):
        yield from _emptiness(scene, [t for t in tracks.values() if t[0].shape == "cuboid"])
        for topic in scene.cameras:
            yield from _agreement(scene, topic, [x for x in labels if x.topic == topic])


def _continuity(track: list[Label]) -> Iterator[Finding]:
    for before, after in pairwise(track):
        (there, size), (here, _) = extent(before), extent(after)
        allowed = size * (
            _JUMP_SIZES + _SIZES_A_SECOND * (after.stamp_ns - before.stamp_ns) / SECOND
        )
        what = "jumps" if math.dist(there, here) > allowed else ""
        if before.category != after.category:
            what = f"changes from {before.category!r} to {after.category!r}"
        if what:
            message = f"the track {after.track!r} {what}"
            yield Finding("warn", "tracks", message, _FIX, before.stamp_ns, after.stamp_ns + 1)
            return


def _emptiness(scene: Scene, tracks: list[list[Label]]) -> Iterator[Finding]:
    """A cuboid is empty if rays pass right through it. One that is hidden tells nothing."""
    sensors = [*scene.lidars, *scene.depth_cameras]
    if not sensors:
        yield Finding("not assessed", "empty box", "there is no LiDAR or depth camera")
    for track in tracks if sensors else ():
        empty = [c for c in track[:: max(len(track) // _LOOKS, 1)] if _is_empty(scene, sensors, c)]
        if len(empty) > min(len(track), _LOOKS) // 4:
            message = f"the cuboid {track[0].track!r} has no points in it"
            yield Finding(
                "warn", "empty box", message, _FIX, empty[0].stamp_ns, empty[-1].stamp_ns + 1
            )


def _is_empty(scene: Scene, sensors: list[str], cuboid: Label) -> bool:
    through = 0
    for topic in sensors:
        row = Nearest(scene.times(topic)).row(cuboid.stamp_ns)
        time_ns = scene.times(topic).item(row)
        try:
            cloud, frame = scene.cloud(topic, row)
        except ValueError:
            logger.debug("message %d of %s has no points", row, topic, exc_info=True)
            continue
        placed = scene.transform(cuboid.frame_id, frame, time_ns)
        if placed is None or abs(time_ns - cuboid.stamp_ns) > SECOND // 4:
            continue
        cloud, eye = shapes.moved(placed, cloud), placed[:3, 3]
        if shapes.inside(cuboid.values, cloud, margin=0.01).any():
            return False
        share = math.dist(cuboid.values[:3], eye) / np.linalg.norm(cloud - eye, axis=1)
        beside = eye + (cloud - eye) * share[:, None]
        through += int((shapes.inside(cuboid.values, beside, margin=0) & (share < 1)).sum())
    return through >= _LEAST_RAYS


def _agreement(scene: Scene, topic: str, labels: list[Label]) -> Iterator[Finding]:
    """Boxes found in an image, against the projections of cuboids of the same class."""
    boxed = np.flatnonzero(np.isin(scene.messages(topic).stamp_ns, [x.stamp_ns for x in labels]))
    overlaps = []
    for frame in scene.in_image(topic, boxed[:: max(len(boxed) // _LOOKS, 1)].tolist()):
        boxes = [label for label in frame if label.shape == "box"]
        for projected in (box for box in boxes if "cuboid" in box.attributes):
            peers = (
                b
                for b in boxes
                if "cuboid" not in b.attributes and b.category == projected.category
            )
            if scores := [shapes.overlap(peer.values, projected.values) for peer in peers]:
                overlaps.append(max(scores))
    if overlaps and median(overlaps) < _LEAST_OVERLAP:
        message = f"in {topic}, cuboids project beside their boxes (overlap {median(overlaps):.2f})"
        yield Finding("warn", "calibration", message, "calibrate that camera's pose again")
