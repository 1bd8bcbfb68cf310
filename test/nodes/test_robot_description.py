"""A robot that only its URDF explains, through the live suite."""

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS; use scripts/test")

import constructed_robots as robots
import constructed_streams as streams
from robot_annotate.core import topics
from robot_annotate.core.geometry import to_matrices


def joints(stamp, _):
    positions, none = np.append(robots.positions([streams.START])[0], -0.01), np.empty(0)
    names = [*robots.JOINTS, "p"]
    return streams.message(topics.JOINT_STATE, streams.header(stamp), names, positions, none, none)


def description(*_):
    return streams.message(topics.STRING, robots.urdf(robots.arm(), robots.sliding_jaws()))


def test_an_unknown_robot_gets_a_warning_until_its_urdf_arrives(cell):
    def is_warned(status):
        return any("no profile or URDF" in problem for problem in status.problems)

    driver = cell.drive("/joint_states", joints, 100)
    suite = cell.run(config="sync: {max_wait: 2, max_gap: 2}")
    cell.status(is_warned)
    cell.drive("/cell/robot_description", description, 0, latched=True)
    cell.status(lambda status: not is_warned(status))
    cell.send("force-start")
    driver.flow(50)
    cell.send("stop")
    driver.flow(50)
    suite.interrupt()
    (episode,) = cell.episodes()
    assert episode.bag.counts["/cell/robot_description"] == 1
    arm = episode.frames.arms["arm"]
    last = np.flatnonzero(arm.pose_valid)[-1]
    between_the_fingers = robots.plate_poses([streams.START])[0] @ (0, 0, 0.1, 1)
    np.testing.assert_allclose(
        to_matrices(arm.tool_pose[last])[:, 3], between_the_fingers, atol=1e-6
    )
    assert arm.gripper[last] == pytest.approx(0.25)
