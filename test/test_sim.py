"""The simulator's bags agree with its truth."""

import ctypes.util
import json
import os
import subprocess
import sys
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from rosbags.interfaces import QosDurability
from scipy.spatial.transform import Rotation

pytest.importorskip("mujoco")

from sim.bag import START_NS, TYPES, header, message, serialize, serialize_rows
from sim.drivers import ROBOTS
from sim.episode import Options, describe, simulate, write_episode
from sim.habits import HABITS, UnsuitableChoiceError
from sim.truth import rotations, runs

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


def run(scenario, *habits, seed=0, **options):
    (arm,) = simulate(seed, Options(scenario, habits=dict.fromkeys(habits, True), **options))[1]
    assert set(habits) <= set(arm.summary()["habits"])
    return arm


def rows(arm):
    return {event.type: event.row for event in arm.events}


def types(arm):
    return [event.type for event in arm.events if event.type != "grasp_stable"]


def decoded(arm, topic):
    """The rows at which a topic's messages arrived, and the messages."""
    (stream,) = (stream for stream in arm.streams() if stream.topic == topic)
    name = stream.msgtype if "/action/" in stream.msgtype else stream.msgtype.replace("/", "/msg/")
    messages = [TYPES.deserialize_cdr(payload, name) for payload in stream.payloads]
    return (stream.received_ns - START_NS) // MS, messages


def test_aiming_steps_and_parking_move_the_fingers_and_add_no_event():
    arm = run("pick_rigid", "aim", "close_in_steps", "open_in_two_steps", "park_shut", seed=1)
    assert types(arm) == ["grasp", *PLACE]
    moves = runs(np.diff(arm.truth.trace.finger_command) != 0, bridge=100)
    assert sum(start < rows(arm)["grasp"] for start, _ in moves) >= 3
    assert sum(start > rows(arm)["contact_start"] for start, _ in moves) == 3
    assert arm.truth.width[-1] < 1e-4


def test_a_follower_trails_its_leader_and_creeps_open_while_it_holds():
    arm = run("pick_rigid", "lagging_follower", "creep_open", seed=1)
    trace, at = arm.truth.trace, rows(arm)
    told, moved = (np.argmax(width < 0.07) for width in (trace.finger_command, arm.truth.width))
    assert moved - told > 30
    arrivals, states = decoded(arm, "/joint_states")
    held = [
        msg.position[msg.name.index("finger_joint")]
        for row, msg in zip(arrivals, states, strict=True)
        if at["grasp"] < row < at["grasp"] + 3000 and "finger_joint" in msg.name
    ]
    assert held[-1] - min(held) > 0.001
    assert types(arm) in (["grasp", *PLACE], ["grasp", "release"])


def test_a_soft_object_keeps_yielding_and_is_not_dropped():
    arm = run("pick_soft", "keep_yielding")
    width, at = arm.truth.width, rows(arm)
    assert width[at["grasp"] + 500] - width[at["contact_start"]] > 0.001
    assert types(arm) == ["grasp", *PLACE]


def test_closing_to_press_is_no_miss_and_a_slow_press_is_one_contact():
    arm = run("long_contact", "close_to_press", "slow_press")
    assert types(arm) == TOUCH
    assert arm.truth.width[0] > 0.07
    tip = [0, 0, 0.16 + 0.014 - arm.driver.tool_offset_m]
    assert arm.events[-1].details["mean_point_m"]["tool"] == pytest.approx(tip, abs=0.006)
    assert 0.3 < np.linalg.norm(arm.truth.contact[rows(arm)["contact_start"] + 500, :3]) < 2.5


def test_what_began_before_the_bag_is_under_way_and_no_event():
    truth = describe([run("wipe", "begin_loaded")])
    assert [event["type"] for event in truth["events"]] == ["contact_end"]
    assert truth["arms"]["arm"]["under_way"] == ["contact_start"]


@pytest.mark.parametrize("robot", [None, "franka"])
def test_the_urdf_and_the_joints_give_the_true_tool_pose_on_a_tilted_base(robot):
    arm = run("impact", "urdf", "tilted_base", "stock_rates", robot=robot)
    driver = arm.driver
    (description,) = decoded(arm, "/robot_description")[1]
    joints = ElementTree.fromstring(description.data).findall("joint")
    by_child = {joint.find("child").get("link"): joint for joint in joints}
    state = decoded(arm, driver.joint_topics[0].topic)[1][-1]
    angles = dict(zip(state.name, state.position, strict=True))

    def numbers(joint, tag, key):
        return np.array(joint.find(tag).get(key).split(), float)

    position, link = np.zeros(3), driver.tool_frame
    while link != driver.base_frame:
        joint = by_child[link]
        turn = Rotation.from_euler("xyz", numbers(joint, "origin", "rpy"))
        if joint.get("type") != "fixed":
            turn *= Rotation.from_rotvec(numbers(joint, "axis", "xyz") * angles[joint.get("name")])
        position = turn.apply(position) + numbers(joint, "origin", "xyz")
        link = joint.find("parent").get("link")
    trace, row = arm.truth.trace, (stamp(state) - START_NS) // MS
    from_pads = rotations(trace["tcp_quaternion"][row]).apply([0, 0, driver.tool_offset_m - 0.16])
    true = driver.world_to_base().apply(trace["tcp_position"][row] + from_pads)
    assert position == pytest.approx(true, abs=1e-4)
    transforms = {"/tf": decoded(arm, "/tf")[1], "/tf_static": decoded(arm, "/tf_static")[1]}
    assert (
        stamp(transforms["/tf"][1].transforms[0]) - stamp(transforms["/tf"][0].transforms[0])
        == 50 * MS
    )
    if robot is None:
        assert pose_in_base(transforms, "tool0", stamp(state))[0] == pytest.approx(true, abs=3e-3)


def test_a_cup_presses_seals_and_loses_its_object_with_its_vacuum():
    arm = run("drop", effector="suction_pressure", command="bool")
    assert types(arm) == ["contact_start", "grasp", "contact_end", "drop"]
    arrivals, readings = decoded(arm, "/gripper/vacuum")
    pascals = np.array([msg.fluid_pressure for msg in readings])
    sealed = arrivals[pascals < pascals[0] - 15e3]
    assert sealed[[0, -1]] == pytest.approx([rows(arm)["grasp"], rows(arm)["drop"]], abs=150)
    assert [msg.data for msg in decoded(arm, "/gripper/command")[1]][:2] == [False, True]


def test_a_switch_with_no_command_cannot_show_a_miss():
    arm = run("miss", effector="suction_switch", command="none")
    arrivals, states = decoded(arm, "/gripper/vacuum")
    assert not any(msg.data for msg in states[: np.searchsorted(arrivals, arm.events[0].row + 500)])
    assert list(arm.summary()["unobservable"]) == ["grasp_miss"]


def test_an_action_reports_that_the_fingers_stalled_on_the_object():
    arm = run("pick_rigid", command="action")
    arrivals, messages = decoded(arm, "/gripper_controller/gripper_cmd/_action/feedback")
    (stalled,) = (i for i, msg in enumerate(messages) if msg.feedback.stalled)
    assert 0 < arrivals[stalled] - rows(arm)["grasp"] < 500
    width = arm.demo.operator.scene.item.size[1]
    assert messages[stalled].feedback.position == pytest.approx(width, abs=0.002)


def test_a_joint_that_echoes_its_command_shows_nothing_without_a_wrench():
    arm = run("pick_rigid", "no_wrench", effector="command_as_joint")
    states = [msg for msg in decoded(arm, "/joint_states")[1] if "finger_joint" in msg.name]
    assert min(msg.position[msg.name.index("finger_joint")] for msg in states) == 0
    assert arm.truth.width.min() > 0.015
    assert {"grasp", "grasp_miss", "contact_start"} <= arm.summary()["unobservable"].keys()


def test_habits_can_be_forbidden_and_unsuitable_choices_are_refused():
    options = Options("impact", varied=True, habits=dict.fromkeys(HABITS, False))
    assert simulate(0, options)[1][0].summary()["habits"] == []
    with pytest.raises(UnsuitableChoiceError, match="unknown habits: fidget"):
        simulate(0, Options(habits={"fidget": True}))
    with pytest.raises(UnsuitableChoiceError, match="suction cannot do the scenario wipe"):
        simulate(0, Options("wipe", effector="suction"))
