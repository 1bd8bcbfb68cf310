"""Projection, held to the formulas that OpenCV and image_geometry document."""

from types import SimpleNamespace

import numpy as np
import pytest

from robot_annotate.core import topics
from robot_annotate.core.config import Config
from robot_annotate.robot.camera import Camera, info_topic
from robot_annotate.robot.cameras import choose_cameras, one_transport_each
from robot_annotate.robot.inventory import Inventory

K = np.array([[200.0, 0, 320], [0, 200, 240], [0, 0, 1]])
P = np.column_stack((K, np.zeros(3)))
BARREL = [-0.28, 0.07, 0.001, -0.002, 0.0]


def camera(topic="/cam/image_raw", model="plumb_bob", d=(), p=P):
    info = SimpleNamespace(
        header=SimpleNamespace(frame_id="optical"),
        width=640,
        height=480,
        distortion_model=model,
        d=np.array(d, float),
        k=K.ravel(),
        r=np.eye(3).ravel(),
        p=np.ravel(p),
        binning_x=0,
        binning_y=0,
        roi=SimpleNamespace(width=0, height=0),
    )
    return Camera.from_info(info, topic)


def at_angle(degrees):
    return np.array([[np.tan(np.radians(degrees)), 0, 1]])


@pytest.mark.parametrize("k1", [0, -0.02])
@pytest.mark.parametrize("degrees", [10, 55, 80])
def test_a_fisheye_is_equidistant_even_with_no_coefficients(degrees, k1):
    fisheye, angle = camera(model="equidistant", d=[k1, 0, 0, 0]), np.radians(degrees)
    pixels, seen = fisheye.project(at_angle(degrees))
    assert seen.all() and pixels[0] == pytest.approx([320 + 200 * angle * (1 + k1 * angle**2), 240])
    assert fisheye.unproject(pixels) == pytest.approx(at_angle(degrees), abs=1e-4)


def test_radial_and_tangential_distortion_there_and_back():
    (k1, k2, p1, p2, _), x, y = BARREL, 0.8, -0.5
    r2 = x * x + y * y
    radial = 1 + k1 * r2 + k2 * r2**2
    bent_x = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
    bent_y = y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
    lens, point = camera(d=BARREL), np.array([[2 * x, 2 * y, 2]])
    pixels, _ = lens.project(point)
    assert pixels[0] == pytest.approx([320 + 200 * bent_x, 240 + 200 * bent_y])
    assert lens.unproject(pixels, 2) == pytest.approx(point, abs=1e-4)


def test_a_point_that_the_distortion_folds_back_into_the_image_is_not_seen():
    pixels, seen = camera(d=[-0.3]).project(np.vstack((at_angle(60), [[0, 0, -1]])))
    assert np.isnan(pixels).all() and not seen.any()


@pytest.mark.parametrize(("topic", "d"), [("/right/image_rect", BARREL), ("/right/image", ())])
def test_a_right_stereo_image_is_shifted_by_its_baseline(topic, d):
    projection = P.copy()
    projection[0, 3] = -200 * 0.1
    right, point = camera(topic, d=d, p=projection), np.array([[0.2, 0.1, 0.5]])
    pixels, _ = right.project(point)
    assert pixels[0] == pytest.approx([(200 * 0.2 - 20) / 0.5 + 320, 280])
    assert right.unproject(pixels, 0.5) == pytest.approx(point)
    assert np.allclose(right.projection, projection)


@pytest.mark.parametrize(
    "topic", ["/color_corrected/image_raw", "/direct/image", "/rectangle/image"]
)
def test_a_name_that_only_contains_rect_is_not_rectified(topic):
    assert camera(topic, d=BARREL).distortion[:5].tolist() == BARREL


@pytest.mark.parametrize("suffix", ["", "/compressed", "/zstd", "/ffmpeg", "/foxglove"])
def test_camera_info_is_found_beside_any_transport(suffix):
    assert info_topic(f"/cam/image_raw{suffix}", ["/cam/camera_info"]) == "/cam/camera_info"


def test_the_encoding_and_not_the_name_says_which_camera_and_transport_to_follow():
    kinds = {
        "/a/image/compressed": "depth",
        "/a/image/compressedDepth": "depth",
        "/depth_cam/rgb/compressed": "colour",
    }
    offered = [*kinds, "/depth_cam/rgb/compressedDepth", "/depth_cam/rgb/theora"]
    assert one_transport_each(offered) == tuple(offered[:4])
    types = dict.fromkeys(offered, topics.COMPRESSED_IMAGE)
    config = choose_cameras(Config(), Inventory(types=types, camera_kinds=kinds))
    assert config.cameras == ("/a/image/compressedDepth", "/depth_cam/rgb/compressed")
    assert config.sync.reference == "/depth_cam/rgb/compressed"
