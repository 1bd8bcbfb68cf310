"""Rigid transforms, many at a time. A pose is x, y, z and the quaternion x, y, z, w.

scipy's Rotation would do, but it takes 0.4 s to import and is slow on a few poses at a time.
"""

from __future__ import annotations

import numpy as np

from robot_annotate.core.samples import Floats


def _products_to_rotation() -> Floats:
    """A rotation matrix times |q|^2 is linear in the products of its quaternion's parts."""
    table = np.zeros((4, 4, 4, 4))
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        table[range(4), range(4), i, i] = -1
        table[[i, 3], [i, 3], i, i] = 1
        table[i, j, i, j] = table[i, j, j, i] = table[k, 3, j, i] = 2
        table[k, 3, i, j] = -2
    table[range(4), range(4), 3, 3] = 1
    return (table + table.swapaxes(0, 1)).reshape(16, 16) / 2


_ROTATION = _products_to_rotation()
_PRODUCTS = np.linalg.pinv(_ROTATION).round(12)


def to_matrices(poses: Floats) -> Floats:
    """Finite poses of shape (..., 7) as 4x4 matrices."""
    flat = poses.reshape(-1, 7)
    products = (flat[:, 3:, None] * flat[:, None, 3:]).reshape(-1, 1, 16)
    matrices: Floats = (products @ _ROTATION).reshape(-1, 4, 4)
    matrices /= matrices[:, 3:, 3:].copy()
    matrices[:, :3, 3] = flat[:, :3]
    return matrices.reshape(*poses.shape[:-1], 4, 4)


def to_poses(matrices: Floats) -> Floats:
    """Finite matrices of shape (n, 4, 4) as poses, with w never negative."""
    poses = np.empty((len(matrices), 7))
    poses[:, :3] = matrices[:, :3, 3]
    products = (matrices.reshape(-1, 1, 16) @ _PRODUCTS).reshape(-1, 4, 4)
    # Each row is the quaternion times one of its parts; the largest part is the best known.
    rows = products[np.arange(len(poses)), products.diagonal(axis1=1, axis2=2).argmax(axis=1)]
    poses[:, 3:] = rows / np.copysign(np.linalg.norm(rows, axis=1, keepdims=True), rows[:, 3:])
    return poses


def inverted(matrices: Floats) -> Floats:
    """The inverses of rigid transforms of shape (..., 4, 4)."""
    inverse = np.zeros_like(matrices)
    rotations = matrices[..., :3, :3].swapaxes(-1, -2)
    inverse[..., :3, :3] = rotations
    inverse[..., :3, 3:] = -rotations @ matrices[..., :3, 3:]
    inverse[..., 3, 3] = 1.0
    return inverse


def interpolated(before: Floats, after: Floats, fraction: Floats) -> Floats:
    """Poses part of the way from `before` to `after`: a straight line, and the shorter arc.

    The quaternions are not normalised; `to_matrices` does that.
    """
    first, second = before[..., 3:], after[..., 3:]
    cosine = (first * second).sum(axis=-1, keepdims=True)
    # The floor makes the weights those of a linear blend when the two coincide.
    angle = np.maximum(np.arccos(np.minimum(np.abs(cosine), 1.0)), 1e-6)
    poses: Floats = before + (after - before) * fraction
    poses[..., 3:] = first * np.sin((1 - fraction) * angle) + second * np.copysign(
        np.sin(fraction * angle), cosine
    )
    return poses
