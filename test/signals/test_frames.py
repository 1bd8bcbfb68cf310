"""Frames from streams with known timing."""

import numpy as np
import pytest

from constructed_streams import (
    FRAME_TIMES,
    JOINTS,
    START,
    TOOL_LENGTH,
    assert_on_time,
    batch,
    config,
    flange_poses,
    frames_of,
    header,
    images,
    instants,
    joined,
    joint_states,
    message,
    robot,
    scans,
    signal,
    steps,
    time_error,
    wrenches,
)
from robot_annotate.core import topics
from robot_annotate.core.config import Config
from robot_annotate.core.messages import Arrivals
from robot_annotate.core.time import MILLISECOND, SECOND, to_ns
from robot_annotate.pipeline import Pipeline

EVERY_5_MS = range(START, START + 4 * SECOND, 5 * MILLISECOND)


def delays(batches):
    """How long after its image each frame came out of a pipeline that is stepped every 5 ms."""
    pipeline = Pipeline(config())
    for each in batches:
        pipeline.announce(each.topic)
    outputs = [(step.until_ns, pipeline.step(step).frames) for step in steps(batches, EVERY_5_MS)]
    return np.concatenate([now - frames.received_ns for now, runs in outputs for frames in runs])


@pytest.mark.parametrize("latency_ms", [0, 30, 150])
def test_every_image_has_a_frame_with_the_arm_within_a_tenth_of_a_millisecond(latency_ms):
    frames = frames_of(robot(camera=images(FRAME_TIMES, latency_ms=latency_ms)))
    arm = frames.arms["arm"]
    assert frames.stamp_ns.tolist() == frames.time_ns.tolist() == FRAME_TIMES.tolist()
    assert (frames.reference, frames.frame_id) == ("/camera/image", "optical")
    assert arm.joint_names == JOINTS
    assert (arm.wrench_valid & arm.pose_valid & arm.gripper_valid & arm.joint_valid.T).all()
    assert_on_time(frames)
    for values in (arm.velocity, arm.effort):
        assert time_error(values - np.arange(3), FRAME_TIMES) < 1e-4
    np.testing.assert_allclose(arm.tool_pose[:, 2], TOOL_LENGTH)
    np.testing.assert_allclose(arm.gripper, 1 - (signal(FRAME_TIMES) + 2) / 20, atol=1e-5)


def test_no_config_is_needed():
    frames = frames_of(robot(), Config())
    assert frames.stamp_ns.tolist() == FRAME_TIMES.tolist()
    assert_on_time(frames)


def test_other_cameras_and_lidars_give_their_nearest_message_and_its_skew():
    times = {"/side/image": instants(25), "/scan": instants(12)}
    side, scan = images(times["/side/image"], "/side/image", 70), scans(times["/scan"])
    frames = frames_of(robot(side=side, scan=scan))
    for topic, stamps in times.items():
        nearest = stamps[np.abs(stamps - FRAME_TIMES[:, None]).argmin(axis=1)]
        match = frames.streams[topic]
        assert match.valid.all()
        assert match.stamp_ns.tolist() == nearest.tolist()
        assert match.skew_ns.tolist() == (nearest - FRAME_TIMES).tolist()
    assert set(frames.streams["/scan"].received_ns) <= set(scan.received_ns)


def test_a_frame_that_matches_nothing_is_published_and_marked():
    stamps = instants(2)
    frames = frames_of(robot(scan=scans(stamps)))
    near = np.abs(stamps - FRAME_TIMES[:, None]).min(axis=1) <= 60 * MILLISECOND
    assert 0 < near.sum() < len(near)
    assert frames.streams["/scan"].valid.tolist() == near.tolist()
    assert_on_time(frames)


def test_a_frame_does_not_wait_once_every_stream_has_passed_it():
    assert delays(robot()).max() <= 5 * MILLISECOND


@pytest.mark.parametrize(
    ("name", "make", "validity"),
    [
        ("wrench", wrenches, lambda frames: frames.arms["arm"].wrench_valid),
        ("joints", joint_states, lambda frames: frames.arms["arm"].joint_valid.all(axis=1)),
        ("pose", flange_poses, lambda frames: frames.arms["arm"].pose_valid),
        ("scan", scans, lambda frames: frames.streams["/scan"].valid),
    ],
)
def test_a_stream_that_falls_silent_is_marked_and_stalls_nothing(name, make, validity):
    batches = robot(**{name: make(np.concatenate((instants(100, 0, 1), instants(100, 2, 3))))})
    frames = frames_of(batches)
    seconds = (frames.stamp_ns - START) / SECOND
    assert frames.stamp_ns.tolist() == FRAME_TIMES.tolist()
    assert validity(frames)[(seconds < 0.98) | (seconds > 2.01)].all()
    assert not validity(frames)[(seconds > 1.06) & (seconds < 1.93)].any()
    assert delays(batches).max() <= 256 * MILLISECOND


def test_what_never_arrives_is_missing_and_not_zero():
    frames = frames_of(robot(wrench=None, pose=None))
    arm = frames.arms["arm"]
    assert frames.stamp_ns.tolist() == FRAME_TIMES.tolist()
    assert not (arm.wrench_valid | arm.pose_valid).any()
    assert np.isnan(arm.wrench).all() and np.isnan(arm.tool_pose).all()
    assert arm.joint_valid.all()


@pytest.mark.parametrize("rate", [30.0, 100.0])
def test_with_no_camera_frames_come_at_a_fixed_rate(rate):
    frames = frames_of(robot(camera=None, scan=scans(instants(12))), config(rate=rate))
    assert frames.reference == ""
    assert set(np.diff(frames.stamp_ns)) == {to_ns(1 / rate)}
    assert abs(len(frames.stamp_ns) - 3 * rate) <= 1
    assert_on_time(frames, slice(2, -2))
    assert frames.streams["/scan"].valid[:-3].all()


def test_fixed_rate_frames_cover_a_step_of_minutes():
    times = instants(10, 0, 150)
    frames = frames_of([wrenches(times)], config(rate=5.0), cuts=[])
    assert abs(len(frames.stamp_ns) - 750) <= 1
    assert frames.arms["arm"].wrench_valid.all()


def test_fixed_rate_frames_are_not_made_up_for_a_jump_of_years():
    pipeline = Pipeline(config())
    runs = pipeline.step(Arrivals([wrenches(instants(100))], START + 10**8 * SECOND)).frames
    assert joined(runs).stamp_ns[-1] < START + 120 * SECOND


def test_a_joint_that_wraps_at_pi_goes_the_short_way_round():
    times = instants(20)
    wrapped = (signal(times) + 2 + np.pi) % (2 * np.pi) - np.pi
    states = [
        message(topics.JOINT_STATE, header(time), ["elbow"], np.array([angle]), *np.empty((2, 0)))
        for time, angle in zip(times, wrapped, strict=True)
    ]
    frames = frames_of(robot(joints=batch("/joint_states", topics.JOINT_STATE, times, states)))
    assert time_error(np.unwrap(frames.arms["arm"].position[:, 1]) - 2, FRAME_TIMES) < 1e-3
