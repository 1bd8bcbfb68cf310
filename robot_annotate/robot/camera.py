"""A calibrated camera: from points to pixels and back, as OpenCV and image_geometry do it."""

from __future__ import annotations

import re
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from robot_annotate.codec.readers import frame_name
from robot_annotate.core.samples import Floats, Mask
from robot_annotate.robot.cameras import camera_of

NEAR_M = 0.01
_FISHEYE = ("equidistant", "fisheye")
_RADIAL_TANGENTIAL = ("", "plumb_bob", "rational_polynomial")
_COEFFICIENT_COUNTS = (8, 12, 14)
_RECTIFIED_NAME = re.compile(r"(?<![a-z])rect(ified)?(?![a-z])", re.IGNORECASE)
_WIDEST_RAD = 1.55
_UNDISTORTED_WITHIN_PX = 0.1


def info_topic(image_topic: str, known: Container[str]) -> str | None:
    """The CameraInfo beside an image topic, or beside the topic that it is a transport of."""
    beside = (
        f"{name.rpartition('/')[0]}/camera_info" for name in (image_topic, camera_of(image_topic))
    )
    return next((name for name in beside if name in known), None)


@dataclass(frozen=True, eq=False)
class Camera:
    """Points are in its optical frame: x right, y down, z forward."""

    frame_id: str
    width: int
    height: int
    matrix: Floats
    distortion: Floats
    """In OpenCV's order: four coefficients for a fisheye, and otherwise eight or more."""
    fisheye: bool
    offset: Floats
    """Added to points first. A stereo pair's right image shares the left one's frame."""

    @classmethod
    def from_info(cls, info: Any, image_topic: str) -> Camera:
        """From a deserialised CameraInfo. Raises ValueError, saying why, if it cannot be right."""
        if _is_rectified(info, image_topic):
            projection = np.reshape(info.p, (3, 4))
            matrix, distortion, fisheye = projection[:, :3].copy(), np.zeros(8), False
            offset = np.append(projection[:2, 3] / projection.diagonal()[:2], 0)
        else:
            matrix, offset = np.reshape(info.k, (3, 3)).copy(), np.zeros(3)
            distortion, fisheye = _coefficients(info), info.distortion_model in _FISHEYE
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
        frame = frame_name(info.header.frame_id)
        return cls(frame, width // across, height // down, matrix, distortion, fisheye, offset)

    @property
    def projection(self) -> Floats:
        """The 3x4 matrix from points to pixels, without the distortion."""
        return np.column_stack((self.matrix, self.matrix @ self.offset))

    def project(self, points: Floats) -> tuple[Floats, Mask]:
        """Pixels of points of shape (..., 3), and which are in view. NaN where there is none."""
        points = points + self.offset
        depth = np.where(points[..., 2:] > NEAR_M, points[..., 2:], np.nan)
        rays = points[..., :2] / depth
        usable = (rays * rays).sum(axis=-1) < self._widest**2
        pixels = np.full(rays.shape, np.nan)
        pixels[usable] = self._pixels_of(rays[usable])
        inside = (pixels >= -0.5) & (pixels < (self.width - 0.5, self.height - 0.5))
        return pixels, inside.all(axis=-1)

    def unproject(self, pixels: Floats, depth_m: Floats | float = 1.0) -> Floats:
        """The points that pixels of shape (n, 2) show at these depths; NaN where none does."""
        rays = np.column_stack((self._rays_of(pixels), np.ones(len(pixels))))
        points: Floats = rays * np.reshape(depth_m, (-1, 1)) - self.offset
        return points

    def cloud(self, depth_m: Floats) -> Floats:
        """A depth image of this camera's size as points, row by row."""
        points: Floats = self._every_ray * depth_m.reshape(-1, 1) - self.offset
        return points

    @cached_property
    def _every_ray(self) -> Floats:
        grid = np.indices((self.height, self.width))[::-1].reshape(2, -1).T.astype(float)
        return self.unproject(grid) + self.offset

    @cached_property
    def _widest(self) -> float:
        """The tangent of the angle beyond which the distortion folds back into the image."""
        radii = np.tan(np.linspace(0, _WIDEST_RAD, 300))
        across = self._pixels_of(np.column_stack((radii, np.zeros(len(radii)))))[:, 0]
        return float(radii[np.append(np.diff(across) > 0, False).argmin()])

    def _pixels_of(self, rays: Floats) -> Floats:
        """Of points (x, y) on the plane z = 1."""
        if not len(rays) or not (self.fisheye or self.distortion.any()):
            return np.asarray(rays @ self.matrix[:2, :2].T + self.matrix[:2, 2])
        import cv2

        if self.fisheye:
            pixels = cv2.fisheye.distortPoints(rays[:, None].copy(), self.matrix, self.distortion)
        else:
            points, unmoved = np.column_stack((rays, np.ones(len(rays)))), np.zeros(3)
            pixels, _ = cv2.projectPoints(points, unmoved, unmoved, self.matrix, self.distortion)
        return np.asarray(pixels, float).reshape(-1, 2)

    def _rays_of(self, pixels: Floats) -> Floats:
        if not len(pixels) or not (self.fisheye or self.distortion.any()):
            return np.asarray((pixels - self.matrix[:2, 2]) @ np.linalg.inv(self.matrix[:2, :2]).T)
        import cv2

        # OpenCV 4 takes the criteria under another name. Its default of five steps is too few.
        pinhole: Any = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
        undistort = cv2.fisheye.undistortPoints if self.fisheye else pinhole
        criteria = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-6
        given = np.array(pixels[:, None], float, order="C")
        found = undistort(given, self.matrix, self.distortion, R=None, P=None, criteria=criteria)
        rays = np.asarray(found, float).reshape(-1, 2)
        errors = np.abs(self._pixels_of(rays) - pixels).max(axis=1)
        rays[~(errors < _UNDISTORTED_WITHIN_PX)] = np.nan
        return rays


def _is_rectified(info: Any, image_topic: str) -> bool:
    """Whether the images are described by P, and not by K and D.

    The calibration decides wherever it can. But one CameraInfo with distortion serves both the raw
    images and those that image_proc rectifies, and no field says which a topic has. Only then is
    image_proc's word for them, as in `image_rect`, looked for.
    """
    matrix, projection = np.reshape(info.k, (3, 3)), np.reshape(info.p, (3, 4))
    if not (projection.diagonal()[:2] > 0).all():
        return False
    distorts = np.any(info.d) or info.distortion_model in _FISHEYE
    turned = np.any(info.r) and not np.allclose(np.reshape(info.r, (3, 3)), np.eye(3))
    if not matrix.any() or (not distorts and not turned and np.allclose(matrix, projection[:, :3])):
        return True
    return _RECTIFIED_NAME.search(image_topic) is not None


def _coefficients(info: Any) -> Floats:
    """D, at one of the lengths that OpenCV takes."""
    given = np.trim_zeros(np.array(info.d, float), "b")
    model = info.distortion_model
    counts = (4,) if model in _FISHEYE else _COEFFICIENT_COUNTS
    if len(given) and model not in (*_FISHEYE, *_RADIAL_TANGENTIAL):
        raise ValueError(f"its distortion model {model!r} is not supported")
    if len(given) > counts[-1]:
        raise ValueError(f"its distortion model {model!r} has too many coefficients")
    return np.pad(given, (0, min(count for count in counts if count >= len(given)) - len(given)))
