"""A calibrated camera: from points to pixels, through the lens's distortion, and back."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np

from robot_annotate.codec.readers import frame_name
from robot_annotate.core.samples import Floats, Mask

NEAR_M = 0.01
_FISHEYE = ("equidistant", "fisheye")
_RADIAL_TANGENTIAL = ("", "plumb_bob", "rational_polynomial")


def info_topic(image_topic: str, known: Container[str]) -> str | None:
    """The CameraInfo beside an image topic, or beside the topic that it is a transport of."""
    folder = image_topic
    for _ in range(2):
        folder = folder.rpartition("/")[0]
        if f"{folder}/camera_info" in known:
            return f"{folder}/camera_info"
        if not image_topic.endswith(("/compressed", "/compressedDepth")):
            break
    return None


@dataclass(frozen=True, slots=True, eq=False)
class Camera:
    """Points are in its optical frame: x right, y down, z forward."""

    frame_id: str
    width: int
    height: int
    matrix: Floats
    distortion: Floats
    """Eight coefficients, in OpenCV's order."""
    fisheye: bool
    rectification: Floats
    """3x4, applied to points first; for a stereo pair's rectified images."""
    widest: float
    """The tangent of the angle beyond which the distortion folds back into the image."""

    @classmethod
    def from_info(cls, info: Any, image_topic: str) -> Camera:
        """From a deserialised CameraInfo. Raises ValueError, saying why, if it cannot be right."""
        matrix, projection = np.reshape(info.k, (3, 3)).copy(), np.reshape(info.p, (3, 4))
        distortion = np.zeros(8)
        rectification = np.eye(4)[:3]
        if "rect" in image_topic.lower().replace("direct", "") and projection[0, 0] > 0:
            matrix = projection[:, :3].copy()
            if np.any(info.r):
                rectification = np.column_stack((np.reshape(info.r, (3, 3)), np.zeros(3)))
        elif np.any(info.d):
            if info.distortion_model not in (*_FISHEYE, *_RADIAL_TANGENTIAL) or any(info.d[8:]):
                raise ValueError(f"its distortion model {info.distortion_model!r} is not supported")
            distortion[: len(info.d)] = info.d[:8]
        fisheye = info.distortion_model in _FISHEYE and bool(distortion.any())
        width, height = info.width, info.height
        (fx, _, cx), (_, fy, cy), _ = matrix.tolist()
        if not (fx > 0 and fy > 0 and width and height and np.isfinite(distortion).all()):
            raise ValueError("it is not calibrated: its focal length or size is zero")
        if not (0 < cx < width and 0 < cy < height and 0.5 < fx / fy < 2 and fx > width / 20):
            raise ValueError(
                f"its calibration is not plausible for {width}x{height}: "
                f"focal length {fx:g}, {fy:g}, centre {cx:g}, {cy:g}"
            )
        if info.roi.width and info.roi.height:
            matrix[:2, 2] -= info.roi.x_offset, info.roi.y_offset
            width, height = info.roi.width, info.roi.height
        across, down = max(info.binning_x, 1), max(info.binning_y, 1)
        matrix /= [[across], [down], [1]]
        radii = np.tan(np.linspace(0, 1.5, 300))
        bent = _distorted(np.column_stack((radii, radii * 0)), distortion, fisheye)[:, 0]
        widest = radii[np.append(np.diff(bent) > 0, False).argmin()]
        frame = frame_name(info.header.frame_id)
        size = width // across, height // down
        return cls(frame, *size, matrix, distortion, fisheye, rectification, float(widest))

    def project(self, points: Floats) -> tuple[Floats, Mask]:
        """Pixels of points of shape (..., 3), and which are in view. NaN where there is none."""
        points = points @ self.rectification[:, :3].T
        depth = np.where(points[..., 2:] > NEAR_M, points[..., 2:], np.nan)
        rays = points[..., :2] / depth
        rays[~((rays * rays).sum(axis=-1) < self.widest**2)] = np.nan
        bent = _distorted(rays, self.distortion, self.fisheye)
        pixels = bent @ self.matrix[:2, :2].T + self.matrix[:2, 2]
        inside = (pixels >= -0.5) & (pixels < (self.width - 0.5, self.height - 0.5))
        return pixels, inside.all(axis=-1)

    def rays(self, pixels: Floats) -> Floats:
        """For pixels of shape (n, 2), the points at a depth of one metre."""
        wanted = (pixels - self.matrix[:2, 2]) @ np.linalg.inv(self.matrix[:2, :2]).T
        rays = wanted.copy()
        for _ in range(20 if self.distortion.any() else 0):
            rays += wanted - _distorted(rays, self.distortion, self.fisheye)
        points: Floats = np.column_stack((rays, np.ones(len(rays)))) @ self.rectification[:, :3]
        return points


def _distorted(rays: Floats, coefficients: Floats, fisheye: bool) -> Floats:
    if not coefficients.any():
        return rays
    x, y = rays[..., :1], rays[..., 1:]
    r2 = x * x + y * y
    if fisheye:
        radius = np.sqrt(r2) + 1e-12
        angle = np.arctan(radius)
        bent = rays * angle * np.polyval([*coefficients[3::-1], 1], angle * angle) / radius
        return np.asarray(bent)
    k1, k2, p1, p2, k3, k4, k5, k6 = coefficients.tolist()
    radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
    bent = rays * (radial + 2 * (p1 * y + p2 * x)) + r2 * (p2, p1)
    return np.asarray(bent)
