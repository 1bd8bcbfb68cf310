import re

import numpy as np
import pytest

import constructed_robots as robots
import constructed_streams as streams
from robot_annotate.bags.bag import Bag
from robot_annotate.codec.effector_types import FLUID_PRESSURE
from robot_annotate.preflight.init import config_text
from robot_annotate.signals.survey import signals_of
from support import SAMPLE, json_lines, write_mcap


def findings(tmp_path, bag=SAMPLE, config="", status=0):
    (tmp_path / "c.yaml").write_text(config)
    return json_lines("doctor", bag, "-c", tmp_path / "c.yaml", "-o", tmp_path, status=status)


def test_offsets_between_clocks_are_found_with_the_setting_that_cures_them(tmp_path):
    planted = {"/wrench": 0.06, "/scene_camera/image_raw/compressed": -0.11}
    found = findings(tmp_path, config=f"sync: {{offsets: {planted}}}")
    advice = [f["advice"] for f in found if f["check"] == "clocks" and f["level"] == "warn"]
    cures = dict(re.search(r"\{(.*): (.*)\}", line).groups() for line in advice)
    assert {topic: float(cure) for topic, cure in cures.items()} == pytest.approx(
        dict.fromkeys(planted, 0), abs=0.015
    )
    passed = {f["check"] for f in found if f["level"] == "pass"}
    assert passed >= {"rates", "tf", "gripper", "calibration", "clocks", "disk"}


def test_each_shortcoming_says_what_to_do(tmp_path):
    bag = write_mcap(tmp_path / "bag.mcap", streams.robot(pose=None))
    config = "arms: {a: {gripper: {joint: finger, open: 0.1, closed: 0}}}\nlidars: /scan"
    bad = [f for f in findings(tmp_path, bag, config, status=1) if f["level"] in ("warn", "fail")]
    assert {f["check"] for f in bad} >= {"config", "tf", "gripper", "actions", "calibration"}
    assert all(f["advice"] or "set " in f["message"] for f in bad)


def described_robot(tmp_path, *more):
    """A second of an arm with jaws that close, and with no TF."""
    times = streams.instants(200, 0, 1)
    jaws = robots.joint_states(times, ("p",), "/jaws", np.linspace(-0.04, 0, len(times))[:, None])
    text = robots.urdf(robots.arm(), robots.sliding_jaws())
    batches = [robots.description(text), robots.joint_states(times), jaws, *more]
    return write_mcap(tmp_path / "bag.mcap", batches)


def test_what_init_writes_for_a_described_robot_passes_doctor(tmp_path):
    bag = described_robot(tmp_path)
    text = config_text(signals_of(Bag(bag)))
    assert "gripper: {joint: p, open: -0.04, closed: 0.0, stroke: 0.08}" in text
    passed = [f["message"] for f in findings(tmp_path, bag, text) if f["level"] == "pass"]
    assert "arm's opening ran from 0.00 to 1.00" in passed
    assert any("comes from the joints and /robot_description" in message for message in passed)


def test_a_suction_cup_that_never_seals_is_reported(tmp_path):
    def pressure(stamp, _):
        return streams.header(stamp), 101_000.0, 0.0

    cup = streams.stream("/cup", FLUID_PRESSURE, pressure, streams.instants(50, 0, 1))
    config = "arms: {arm: {gripper: {kind: suction, sensor: /cup}}}"
    found = findings(tmp_path, described_robot(tmp_path, cup), config)
    ((level, message),) = [(f["level"], f["message"]) for f in found if f["check"] == "gripper"]
    assert level == "warn" and "suction cup ran from 0.00 to 0.00" in message
