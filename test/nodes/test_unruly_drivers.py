"""Drivers with bad stamps, late transforms and shared topics, through the live suite."""

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS; use scripts/test")

import constructed_streams as streams
from cell import image, is_run_of, wrench
from robot_annotate import check_episode
from robot_annotate.core.time import MILLISECOND, SECOND
from support import stored

ARM = """
arms:
  arm: {joints: [shoulder, elbow], base_frame: base_link, tool_frame: tool0,
        gripper: {joint: finger, open: 0, closed: 1}}
sync: {max_wait: 2, max_gap: 2}
"""


def joints(**positions):
    def make(stamp, count):
        names = sorted(positions, reverse=bool(count % 2))
        values, none = np.array([positions[name] for name in names]), np.empty(0)
        header = streams.header(stamp)
        return streams.message("sensor_msgs/msg/JointState", header, names, values, none, none)

    return make


def record(cell, driver, *names, config=None):
    suite = cell.run(config=config)
    cell.hears(*names)
    cell.send("force-start")
    driver.flow(200)
    cell.send("stop")
    driver.flow(100)
    suite.interrupt()
    (episode,) = cell.episodes()
    return episode


def test_stamps_that_repeat_or_run_backwards_are_all_stored(cell):
    last = [0]

    def unruly(stamp, count):
        last[0] = {3: last[0], 5: stamp - SECOND, 8: stamp - SECOND}.get(count % 10, stamp)
        return wrench(last[0], count)

    force = cell.drive("/wrench", unruly, 100)
    episode = record(cell, force, "/wrench", config="sync: {max_wait: 2, max_gap: 2}")
    assert is_run_of(stored(episode.path)["/wrench"], force.sent)
    arm = episode.frames.arms["arm"]
    assert arm.wrench_valid.mean() > 0.8 and np.abs(arm.wrench[arm.wrench_valid]).max() < 0.5
    assert not episode.events


def test_an_offset_pairs_two_cameras_and_is_stored(cell):
    now = cell.now
    front = cell.drive("/front/image_raw", lambda stamp, n: image(stamp, n), 0)
    wrist = cell.drive("/wrist/image_raw", lambda stamp, n: image(stamp + 110 * MILLISECOND, n), 0)

    def trigger(stamp, count):
        cell.now = lambda: stamp
        for camera in (front, wrist) if count % 20 == 1 else ():
            camera.send()
        cell.now = now
        return wrench(stamp, count)

    force = cell.drive("/wrench", trigger, 100)
    config = "sync: {max_wait: 2, offsets: {/wrist/image_raw: -0.11}}"
    episode = record(cell, force, "/front/image_raw", "/wrist/image_raw", config=config)
    assert episode.config.sync.offsets == {"/wrist/image_raw": -0.11}
    frames = episode.frames
    match, during = frames.streams["/wrist/image_raw"], frames.time_ns > episode.tags[0].stamp_ns
    assert during.any() and match.valid[during].all() and not match.skew_ns[during].any()


def test_shared_joint_states_a_late_transform_and_an_unknown_sensor_frame(cell):
    def late(stamp, _):
        pose = streams.transform(
            stamp - 150 * MILLISECOND, "base_link", "tool0", (0.5, *[0] * 5, 1)
        )
        return streams.message("tf2_msgs/msg/TFMessage", [pose])

    def unplaced(stamp, count):
        message = wrench(stamp, count)
        message.header.frame_id = "sensor"
        return message

    cell.drive("/joint_states", joints(shoulder=0.1, elbow=0.2), 100)
    cell.drive("/joint_states", joints(finger=0.25), 15)
    cell.drive("/joint_states", joints(), 10)
    cell.drive("/tf", late, 50)
    force = cell.drive("/wrench", unplaced, 100)
    episode = record(cell, force, "/wrench", "/tf", "/joint_states", config=ARM)
    arm = episode.frames.arms["arm"]
    whole = arm.joint_valid.all(axis=1) & arm.pose_valid & arm.wrench_valid
    assert whole.mean() > 0.5
    assert np.allclose(arm.position[whole], (0.1, 0.2, 0.25))
    assert np.allclose(arm.tool_pose[whole, 0], 0.5)
    assert "contact_start" not in episode.unobservable["arm"]
    assert "sources" not in {incident.kind for incident in episode.incidents}


def test_two_publishers_of_one_joint_are_named(cell):
    real = cell.drive("/joint_states", joints(shoulder=0.1, elbow=1.2), 100)
    cell.drive("/joint_states", joints(shoulder=0.1, elbow=0.0), 20)
    suite = cell.run("--start")
    suite.says("/joint_states: elbow leap")
    real.flow()
    suite.interrupt()
    (episode,) = cell.episodes()
    assert any("two nodes" in finding.message for finding in check_episode(episode.path))
