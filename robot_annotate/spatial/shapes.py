"""Arithmetic on boxes, cuboids and masks."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from robot_annotate.core.geometry import inverted, to_matrices
from robot_annotate.core.samples import Floats, Mask
from robot_annotate.robot.camera import Camera

_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
_EDGES = np.array([(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit])
_ALONG = np.linspace(0, 1, 17)[:, None]


def moved(transform: Floats, points: Floats) -> Floats:
    """Points of shape (..., 3) under one 4x4 transform."""
    result: Floats = points @ transform[:3, :3].T + transform[:3, 3]
    return result


def corners(cuboid: Sequence[float]) -> Floats:
    """The eight corners; corner i is on the positive side of x, y, z where bits 4, 2, 1 are set."""
    return moved(to_matrices(np.array(cuboid[:7])), _CORNERS * cuboid[7:])


def inside(cuboid: Sequence[float], points: Floats, margin: float = 0.005) -> Mask:
    """Which points, given in the cuboid's frame, lie in it or on its faces."""
    local = moved(inverted(to_matrices(np.array(cuboid[:7]))), points)
    within: Mask = (np.abs(local) <= np.array(cuboid[7:]) / 2 + margin).all(axis=1)
    return within


def projected_box(camera: Camera, ends: Floats) -> list[float] | None:
    """The box, cut to the image, around a cuboid's corners; None if it is out of view.

    Its edges are sampled, since a lens bends them and the camera's plane may cut them.
    """
    first, second = ends[_EDGES[:, 0], None], ends[_EDGES[:, 1], None]
    pixels, seen = camera.project((first + (second - first) * _ALONG).reshape(-1, 3))
    if not seen.any():
        return None
    limits = (camera.width - 0.5, camera.height - 0.5)
    # Points of the outline that are outside the image count as lying on its edge.
    outline = np.clip(pixels[np.isfinite(pixels).all(axis=1)], -0.5, limits)
    return [*outline.min(axis=0).tolist(), *outline.max(axis=0).tolist()]


def overlap(a: Sequence[float], b: Sequence[float]) -> float:
    """The intersection over union of two boxes."""
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
    return shared / (areas - shared) if shared else 0.0


def encode_mask(mask: Mask) -> list[float]:
    """A mask label's values: height, width, then run lengths down the columns, as in COCO."""
    flat = mask.ravel(order="F")
    edges = np.flatnonzero(np.diff(flat, prepend=False, append=not flat[-1]))
    return [*mask.shape, *np.diff(edges, prepend=0).tolist()]


def decode_mask(values: Sequence[float]) -> Mask:
    """The inverse of `encode_mask`."""
    height, width, *runs = map(int, values)
    return (np.arange(len(runs)) % 2 == 1).repeat(runs).reshape(width, height).T


def bounds(shape: str, values: Sequence[float]) -> list[float] | None:
    """The box around a label in an image; None if none of it shows."""
    if shape == "box":
        return list(values)
    xs, ys, pad = values[::2], values[1::2], 0.0
    if shape == "mask":
        mask, pad = decode_mask(values), 0.5
        xs, ys = (np.flatnonzero(mask.any(axis=axis)).tolist() for axis in (0, 1))
    elif shape == "keypoints":
        seen = [at for at in range(0, len(values), 3) if values[at + 2] > 0]
        xs, ys = [values[at] for at in seen], [values[at + 1] for at in seen]
    return [min(xs) - pad, min(ys) - pad, max(xs) + pad, max(ys) + pad] if xs else None
