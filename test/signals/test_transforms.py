"""Transforms, held to tf2_ros and tf_transformations where those are installed."""

from itertools import product

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from constructed_streams import START, instants
from robot_annotate.core.geometry import interpolated, inverted, to_matrices, to_poses
from robot_annotate.core.samples import Samples
from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.signals.transforms import TransformBuffer

STATIC = (("world", "base"), ("wrist", "tool"), ("world", "tripod"))
MOVING = {("base", "elbow"): 50, ("elbow", "wrist"): 20, ("tripod", "camera"): 7}
FRAMES = ("world", "base", "elbow", "wrist", "tool", "tripod", "camera")
STAMPS = np.sort(np.random.default_rng(0).integers(START - SECOND // 5, START + 12 * 10**8, 15))


def random_poses(count, seed=0):
    poses = np.random.default_rng(seed).normal(size=(count, 7))
    poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
    return poses


def moving_links():
    for edge, rate in MOVING.items():
        times = instants(rate, 0, 1)
        yield edge, Samples(times, times, random_poses(len(times), rate))


@pytest.fixture
def buffer():
    made = TransformBuffer()
    made.add_static(STATIC, random_poses(len(STATIC)))
    made.add_moving([((edge,), samples) for edge, samples in moving_links()])
    return made


def test_lookups_agree_with_tf2_ros(buffer):
    tf2_ros = pytest.importorskip("tf2_ros")
    from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
    from rclpy.time import Time
    from std_msgs.msg import Header

    def stamped(edge, stamp, pose):
        numbers = pose.tolist()
        rigid = Transform(
            translation=Vector3(**dict(zip("xyz", numbers[:3], strict=True))),
            rotation=Quaternion(**dict(zip("xyzw", numbers[3:], strict=True))),
        )
        header = Header(stamp=Time(nanoseconds=int(stamp)).to_msg(), frame_id=edge[0])
        return TransformStamped(header=header, child_frame_id=edge[1], transform=rigid)

    def looked_up(target, source, stamp):
        try:
            found = tf2.lookup_transform(target, source, Time(nanoseconds=stamp)).transform
        except tf2_ros.ExtrapolationException:
            return np.full((4, 4), np.nan)
        at, turn = found.translation, found.rotation
        return to_matrices(np.array([at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w]))

    tf2 = tf2_ros.Buffer()
    for edge, pose in zip(STATIC, random_poses(len(STATIC)), strict=True):
        tf2.set_transform_static(stamped(edge, 0, pose), "test")
    for edge, samples in moving_links():
        for stamp, pose in zip(samples.stamp_ns, samples.values, strict=True):
            tf2.set_transform(stamped(edge, stamp, pose), "test")
    for target, source in product(FRAMES, repeat=2):
        expected = np.array([looked_up(target, source, stamp) for stamp in STAMPS.tolist()])
        matrices, valid = buffer.lookup(target, source, STAMPS)
        # tf2 interpolates on seconds held in doubles, which are 0.2 microseconds coarse.
        np.testing.assert_allclose(matrices, expected, atol=1e-3, err_msg=f"{source} in {target}")
        assert valid.any()


def test_geometry_agrees_with_tf_transformations():
    tf = pytest.importorskip("tf_transformations")
    before, after = random_poses(50, 1), random_poses(50, 2)
    fractions = np.linspace(0, 1, 50)
    matrices = to_matrices(before)
    between = to_matrices(interpolated(before, after, fractions[:, None]))
    for row, pose in enumerate(before):
        matrix = tf.translation_matrix(pose[:3]) @ tf.quaternion_matrix(pose[3:])
        quaternion = tf.quaternion_from_matrix(matrix)
        arc = tf.quaternion_matrix(tf.quaternion_slerp(pose[3:], after[row, 3:], fractions[row]))
        assert matrices[row] == pytest.approx(matrix)
        assert inverted(matrices)[row] == pytest.approx(tf.inverse_matrix(matrix))
        assert abs(to_poses(matrices)[row, 3:] @ quaternion) == pytest.approx(1)
        assert between[row, :3, :3] == pytest.approx(arc[:3, :3])


def test_lookups_compose_and_invert(buffer):
    tool, valid = buffer.lookup("world", "tool", STAMPS)
    camera, seen = buffer.lookup("world", "camera", STAMPS)
    both, found = buffer.lookup("camera", "tool", STAMPS)
    assert found.any() and found.tolist() == (valid & seen).tolist()
    np.testing.assert_allclose(both[found], (inverted(camera) @ tool)[found], atol=1e-12)


def test_nothing_is_extrapolated_or_taken_from_the_future(buffer):
    outside = np.array([START - MILLISECOND, START + 2 * SECOND])
    inside = np.array([START + SECOND // 2])
    assert np.isnan(buffer.lookup("base", "tool", outside)[0]).all()
    assert buffer.lookup("world", "base", outside)[1].all()
    assert buffer.lookup("base", "tool", inside)[1].all()
    assert not buffer.lookup("base", "tool", inside, known_by=START + SECOND // 4)[1].any()
    assert not buffer.lookup("base", "tool", inside, max_gap_ns=MILLISECOND)[1].any()


def test_frames_that_are_not_connected_give_no_transform(buffer):
    buffer.add_static((("a", "b"), ("b", "a")), random_poses(2))
    for source in ("a", "nowhere"):
        assert not buffer.lookup("world", source, STAMPS)[1].any()


@pytest.mark.parametrize("bad", [0.0, np.nan, np.inf])
def test_a_pose_that_is_not_one_is_left_out(bad):
    times, poses = instants(10, 0, 0.3, jitter=0), np.tile(random_poses(1), (3, 1))
    poses[1] = bad
    buffer = TransformBuffer()
    buffer.add_moving([((("a", "b"),), Samples(times, times, poses))])
    np.testing.assert_allclose(buffer.lookup("a", "b", times)[0], to_matrices(poses[[0, 0, 0]]))


def test_poses_and_matrices_are_scipys():
    turns = np.vstack((Rotation.random(200, 0).as_quat(), np.eye(4)))
    poses = np.hstack((turns[:, :3] * 5, turns * np.copysign(1, turns[:, 3:])))
    matrices = to_matrices(poses)
    assert np.allclose(matrices[:, :3, :3], Rotation.from_quat(turns).as_matrix())
    assert np.allclose(to_poses(matrices), poses)
