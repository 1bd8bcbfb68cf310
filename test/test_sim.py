"""The simulator's bags agree with its truth, and the benchmark scores as it says."""

import ctypes.util
import json
import os
import subprocess
import sys
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from rosbags.interfaces import QosDurability
from scipy.spatial.transform import Rotation

from bench.scoring import Score, failed_windows, match_events, match_segments

pytest.importorskip("mujoco")

from sim.bag import header, message, serialize, serialize_rows
from sim.drivers import ROBOTS
from sim.episode import Options, describe, simulate, write_episode

ROOT = Path(__file__).parents[1]
MS = 1_000_000
TOUCH = ["contact_start", "contact_end"]
PLACE = [*TOUCH, "release"]
EXPECTED = {
    "pick_rigid": ["grasp", *PLACE],
    "pick_soft": ["grasp", *PLACE],
    "pick_thin": ["grasp", *PLACE],
    "pick_hesitant": ["grasp", *PLACE],
    "rotate_payload": ["grasp", *PLACE],
    "insert": ["grasp", *PLACE],
    "slip": ["grasp", "slip", *PLACE],
    "drop": ["grasp", "slip", "drop"],
    "jam": ["grasp", "contact_start", "jam", "contact_end", *PLACE],
    "light_touch": TOUCH * 3,
    "long_contact": TOUCH,
    "wipe": TOUCH,
    "impact": TOUCH * 2,
    "rotate_empty": [],
    "free_motion": [],
    "pick_cloth": ["grasp", "release"],
    "guided": TOUCH,
}


def read(bag):
    topics = defaultdict(list)
    with AnyReader([bag]) as reader:
        for source, _, data in reader.messages():
            topics[source.topic].append(reader.deserialize(data, source.msgtype))
    return topics


def stamp(msg):
    return msg.header.stamp.sec * 10**9 + msg.header.stamp.nanosec


def xyz(vector):
    return np.array([vector.x, vector.y, vector.z])


def pose_in_base(topics, frame, at_ns):
    """Position and rotation of `frame`, from the transforms nearest in time."""
    nearest = min(topics["/tf"], key=lambda msg: abs(stamp(msg.transforms[0]) - at_ns))
    links = {
        t.child_frame_id: t for msg in [*topics["/tf_static"], nearest] for t in msg.transforms
    }
    position, rotation = np.zeros(3), Rotation.identity()
    while frame != "base_link":
        link = links[frame].transform
        turn = Rotation.from_quat([*xyz(link.rotation), link.rotation.w])
        position, rotation = turn.apply(position) + xyz(link.translation), turn * rotation
        frame = links[frame].header.frame_id
    return position, rotation


@pytest.fixture(scope="module")
def sample():
    return read(ROOT / "sample"), json.loads((ROOT / "sample/truth.json").read_text())


@pytest.mark.parametrize("scenario", [*EXPECTED, "miss"])
def test_a_scenario_has_its_events_and_no_others(scenario):
    truth = describe(simulate(0, Options(scenario))[1])
    types = [event["type"] for event in truth["events"] if event["type"] != "grasp_stable"]
    if scenario == "miss":
        assert types in (["grasp_miss"], ["grasp_miss", "grasp", *PLACE])
    else:
        assert types == EXPECTED[scenario]
    failed = scenario in ("drop", "jam") or types == ["grasp_miss"]
    assert truth["arms"]["arm"]["outcome"] == ("failure" if failed else "success")
    segments = truth["segments"]
    assert (segments[0]["start_ns"], segments[-1]["end_ns"]) == (truth["start_ns"], truth["end_ns"])
    assert all(a["end_ns"] == b["start_ns"] for a, b in pairwise(segments))


def test_a_seed_gives_the_same_bag_again(tmp_path):
    for name in "ab":
        write_episode(tmp_path / name, 4)
    for file in ("bag/bag.mcap", "truth.json"):
        assert (tmp_path / "a" / file).read_bytes() == (tmp_path / "b" / file).read_bytes()


def test_the_wrench_and_tf_show_the_true_contact(sample):
    topics, truth = sample
    contact = next(event for event in truth["events"] if event["type"] == "contact_start")

    def force_in_base(from_ms, to_ms):
        window = [contact["stamp_ns"] + ms * MS for ms in (from_ms, to_ms)]
        inside = [msg for msg in topics["/wrench"] if window[0] <= stamp(msg) < window[1]]
        _, rotation = pose_in_base(topics, inside[0].header.frame_id, window[0])
        return rotation.apply([xyz(msg.wrench.force) for msg in inside])

    push = force_in_base(0, 400) - force_in_base(-60, 0).mean(axis=0)
    peak = push[np.linalg.norm(push, axis=1).argmax()]
    assert peak == pytest.approx(
        np.multiply(contact["direction"], contact["peak_force_n"]), abs=1.5
    )
    tool, _ = pose_in_base(topics, "tool0", contact["stamp_ns"])
    assert np.linalg.norm(tool - contact["point_m"]) < 0.05


def test_the_sample_is_small_labelled_and_latched(sample):
    topics, truth = sample
    assert sum(path.stat().st_size for path in (ROOT / "sample").iterdir()) <= 5_000_000
    assert "source: simulated" in (ROOT / "sample/metadata.yaml").read_text()
    stops = [msg.data for msg in topics["/annotate/command"] if msg.data.startswith("stop")]
    assert stops == [f"stop {take['outcome']}" for take in truth["takes"]]
    with AnyReader([ROOT / "sample"]) as reader:
        (static,) = reader.topics["/tf_static"].connections
    assert static.ext.offered_qos_profiles[0].durability == QosDurability.TRANSIENT_LOCAL


def test_the_sample_lidar_and_depth_see_the_table_where_tf_puts_it(sample):
    topics, truth = sample
    cloud, depth = topics["/lidar/points"][0], topics["/depth_camera/image_raw"][0]
    pixels = np.indices((depth.height, depth.width))[::-1].reshape(2, -1)
    k = topics["/depth_camera/camera_info"][0].k.reshape(3, 3)
    rays = np.linalg.solve(k, np.vstack([pixels, np.ones(pixels.shape[1])]))
    seen = (
        (cloud, cloud.data.view("<f4").reshape(-1, 3).astype(float)),
        (depth, (rays * depth.data.view("<u2") / 1000).T),
    )
    for msg, points in seen:
        position, rotation = pose_in_base(topics, msg.header.frame_id, truth["start_ns"])
        assert np.mean(np.abs((rotation.apply(points) + position)[:, 2]) < 0.004) > 0.3


RENDER = """
import json
from sim import cameras
from sim.episode import Options, simulate
from sim.bag import write_bag
from dataclasses import replace
from pathlib import Path
(arm,) = simulate(0, Options("rotate_payload"))[1]
arm.driver = replace(arm.driver, tf_hz=500, tool_offset_m=0.16)
streams, frames = arm.streams(), []
for camera in cameras.CAMERAS[:2]:
    film = cameras.Film(camera, arm.demo.operator.scene, arm.truth.trace, arm.driver)
    film.rows = film.rows[20:150:40]
    streams += film.colour()
    frames += film.truth()
write_bag(Path(%r), streams)
print(json.dumps([frames, arm.demo.operator.scene.item.size]))
"""


def test_tf_and_calibration_project_onto_what_was_rendered(tmp_path):
    if not ctypes.util.find_library("OSMesa"):
        pytest.skip("libOSMesa is not installed")
    # MuJoCo picks its OpenGL when it is imported, so this needs a process of its own.
    command = [sys.executable, "-c", RENDER % str(tmp_path / "bag")]
    env = {**os.environ, "MUJOCO_GL": "osmesa"}
    frames, size = json.loads(subprocess.check_output(command, cwd=ROOT, env=env))
    topics = read(tmp_path / "bag")
    corners = (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5) * size

    def project(frame, points):
        info = topics[f"/{frame['camera']}/camera_info"][0]
        position, rotation = pose_in_base(topics, info.header.frame_id, frame["stamp_ns"])
        local = rotation.inv().apply(points - position)
        ideal = local[:, :2] / local[:, 2:]
        bent = ideal * (1 + info.d[0] * (ideal**2).sum(axis=1, keepdims=True))
        return bent * info.k[[0, 4]] + info.k[[2, 5]]

    with_tool = [frame for frame in frames if frame["tool_px"]]
    assert {frame["camera"] for frame in with_tool} == {"scene_camera", "wrist_camera"}
    for frame in with_tool:
        tool, _ = pose_in_base(topics, "tool0", frame["stamp_ns"])
        assert project(frame, tool[None])[0] == pytest.approx(frame["tool_px"], abs=0.6)
        if frame["camera"] == "scene_camera":
            turned = Rotation.from_quat(frame["object_xyzw"]).apply(corners)
            pixels = project(frame, turned + frame["object_position_m"])
            assert [*pixels.min(0), *pixels.max(0)] == pytest.approx(frame["box_px"], abs=1)


@pytest.mark.parametrize("robot", ROBOTS)
def test_a_robot_publishes_its_own_names_and_gripper_range(robot, tmp_path):
    write_episode(tmp_path / "episode", 4, Options("miss", robot))
    topics, driver = read(tmp_path / "episode/bag"), ROBOTS[robot].on_side("left", shared=False)
    states = [msg for source in driver.joint_topics for msg in topics[source.topic]]
    assert {name for msg in states for name in msg.name} == {*driver.joints, *driver.gripper.joints}
    joint = driver.gripper.joints[0]
    positions = [msg.position[msg.name.index(joint)] for msg in states if joint in msg.name]
    gripper = driver.gripper
    widths = (
        np.subtract(positions, gripper.closed) / (gripper.open - gripper.closed) * gripper.stroke
    )
    assert [widths.min(), widths.max()] == pytest.approx([0, 0.08], abs=0.002)
    if driver.gripper_action:
        statuses = topics[f"{driver.gripper_action}/_action/status"]
        assert [msg.status_list[0].status for msg in statuses[:2]] == [2, 4]
    assert any("wrench" in topic or "ftsensor" in topic for topic in topics) == bool(driver.wrench)


def test_two_arms_have_their_own_topics_events_and_taxels(tmp_path):
    options = Options("drop", "aloha", two_arms=True, tactile=True)
    truth = write_episode(tmp_path / "episode", 1, options)
    topics = read(tmp_path / "episode/bag")
    for side in ("left", "right"):
        assert topics[f"/follower_{side}/joint_states"] and topics[f"/leader_{side}/joint_states"]
        own = {event["type"]: event for event in truth["events"] if event["arm"] == side}
        totals = np.array([msg.data.sum() for msg in topics[f"/{side}/tactile"]])
        pressed = truth["start_ns"] + np.flatnonzero(totals > 2)[[0, -1]] * 10 * MS
        held = np.array([own["grasp"]["stamp_ns"], own["drop"]["stamp_ns"]])
        assert np.abs(pressed - held).max() < 40 * MS


def test_rows_serialise_as_single_messages_do():
    def build(at, row):
        return message(
            "sensor_msgs/JointState", header(at, "odd"), ["a"], row[:1], row[1:], row[:0]
        )

    stamps, rows = np.array([1, 1_790_000_000_999_999_999]), np.array([[0.5, np.nan], [-1, 1e9]])
    expected = [serialize(build(int(at), row)) for at, row in zip(stamps, rows, strict=True)]
    assert serialize_rows(build, stamps, rows) == expected


def test_events_match_one_to_one_and_as_many_as_can():
    assert match_events([0], [10 * MS, 20 * MS], 50) == [(0, 0)]
    assert match_events([0, 60 * MS], [40 * MS, 105 * MS], 50) == [(0, 0), (1, 1)]
    assert match_events([0], [51 * MS], 50) == match_events([], [0], 50) == []


def test_segments_need_the_label_and_half_the_union():
    def segment(label, start, end):
        return {"label": label, "start_ns": start, "end_ns": end}

    true = [segment("lift", 0, 100)]
    assert match_segments(true, [segment("lower", 0, 100), segment("lift", 50, 100)]) == [(0, 1)]
    assert match_segments(true, [segment("lift", 51, 100)]) == []


def test_only_a_contact_in_free_motion_counts_as_a_false_one():
    def event(kind, ms):
        return {"type": kind, "stamp_ns": ms * MS, "decided_ns": ms * MS}

    true = [event("contact_start", 1000), event("contact_end", 2000)]
    truth = {"start_ns": 0, "events": true, "segments": [], "arms": {"a": {"free_motion_s": 900}}}
    score = Score()
    found = [event("contact_start", 1500), event("contact_end", 2010), event("contact_start", 3000)]
    assert score.add(truth, found) == [
        "missed contact_start at 1.000 s",
        "false contact_start at 1.500 s",
        "false contact_start at 3.000 s",
    ]
    assert (score.false_contacts_per_30_min, score.macro_f1) == (2, 0.5)


def test_windows_expect_and_forbid():
    window = {"types": ["grasp", "drop"], "from_ns": 10, "to_ns": 20}
    inside = [{"type": "drop", "stamp_ns": 15}]
    assert not failed_windows({"expect": [window]}, inside)
    assert failed_windows({"expect": [window]}, [{"type": "drop", "stamp_ns": 21}])
    assert failed_windows({"forbid": [window]}, inside)
