"""Every kind of end effector is in an export's state and action."""

import json

import numpy as np
import pytest

import constructed_streams as streams
from robot_annotate import export, replay
from robot_annotate.core.time import SECOND
from support import write_mcap

pq = pytest.importorskip("pyarrow.parquet")

TIMES = streams.instants(50)
SWITCH = streams.batch(
    "/grip",
    "std_msgs/msg/Bool",
    [streams.START, streams.START + int(1.45 * SECOND)],
    [streams.message("std_msgs/msg/Bool", closed) for closed in (False, True)],
)


def target(stamp, value):
    place = streams.message("Point", value, 0.0, 0.0)
    pose = streams.message("Pose", place, streams.message("Quaternion", 0.0, 0.0, 0.0, 1.0))
    return streams.header(stamp), pose


POSES = streams.stream("/target", "geometry_msgs/msg/PoseStamped", target, TIMES)
FINGERS = "{elbow: {open: 0, closed: 5}, finger: {open: 9, closed: 2}}"


def exported(tmp_path, arm):
    """The state's and the action's columns by name, and the export's warnings."""
    (tmp_path / "c.yaml").write_text(f"arms: {{arm: {{joints: [shoulder], {arm}}}}}")
    bag = write_mcap(tmp_path / "bag.mcap", [streams.joint_states(TIMES), SWITCH, POSES])
    replay(bag, tmp_path / "episodes", tmp_path / "c.yaml")
    manifest = export(tmp_path / "episodes", tmp_path / "out", "lerobot", fps=10)
    features = json.loads((tmp_path / "out/meta/info.json").read_text())["features"]
    table = pq.read_table(tmp_path / "out/data/chunk-000/file-000.parquet").to_pydict()
    assert all(table["valid.state"]) and all(table["valid.action"])
    state, action = (
        dict(zip(features[key]["names"], np.array(table[key], ndmin=2).T, strict=False))
        for key in ("observation.state", "action")
    )
    return state, action, manifest.details["warnings"]


@pytest.mark.parametrize("action", ["", "action: /target,"])
@pytest.mark.parametrize("kind", ["suction", "command"])
def test_an_effector_with_no_joint_has_the_column_gripper(tmp_path, kind, action):
    state, told, _ = exported(tmp_path, f"{action} gripper: {{kind: {kind}, command: /grip}}")
    assert list(state) == ["shoulder", "gripper"] and list(told)[-1] == "gripper"
    for column in (state["gripper"], told["gripper"]):
        assert column[[0, 12, 16, -1]].tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("gripper", "ranges"),
    [
        ("joint: finger, open: 9, closed: 2", {"finger": [9, 2]}),
        (f"kind: hand, joints: {FINGERS}", {"elbow": [0, 5], "finger": [9, 2]}),
    ],
)
def test_a_command_is_in_the_units_of_its_joints(tmp_path, gripper, ranges):
    state, told, _ = exported(tmp_path, f"action: /target, gripper: {{{gripper}, command: /grip}}")
    assert list(state) == ["shoulder", *ranges] and list(told)[7:] == list(ranges)
    assert {name: told[name][[0, -1]].tolist() for name in ranges} == ranges


def test_with_no_command_the_next_state_follows_a_pose(tmp_path):
    state, told, _ = exported(
        tmp_path, f"action: /target, gripper: {{kind: hand, joints: {FINGERS}}}"
    )
    assert len(told) == 9 and np.allclose(told["finger"][:-1], state["finger"][1:])


def test_an_effector_with_no_signal_is_named(tmp_path):
    state, _, (warning,) = exported(tmp_path, "gripper: {kind: suction}")
    assert list(state) == ["shoulder"] and "arms.arm.gripper.command" in warning
