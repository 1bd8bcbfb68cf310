import re

import pytest

import constructed_streams as streams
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
