"""Keys of an end effector that are missing, or make no sense together."""

import pytest

from robot_annotate.core.errors import AnnotateError
from robot_annotate.robot.profiles import load_config


@pytest.mark.parametrize(
    ("gripper", "mistake"),
    [
        ("{joint: finger}", "also needs open, closed"),
        ("{open: 1, closed: 0}", "also needs joint"),
        ("{joint: finger, open: 1, closed: 1}", "has the same open and closed value"),
        ("{sensor: /vacuum}", "has `sensor`, which needs kind: suction, not jaws"),
        ("{kind: suction, open: 0, closed: 1}", "also needs sensor"),
        ("{kind: suction, sensor: /vacuum, closed: 1}", "also needs open"),
        ("{kind: suction, joint: cup}", "has `joint`, which needs kind: jaws or command"),
        ("{kind: hand}", "also needs joints"),
        ("{kind: hand, joints: {thumb: {open: 0, closed: 0}}}", "has the same .* for thumb"),
        ("{kind: command}", "also needs command"),
        ("{kind: suction, command_open: 1, command_closed: 1}", "has the same command_open"),
    ],
)
def test_a_gripper_that_makes_no_sense_is_refused_by_name(tmp_path, gripper, mistake):
    (path := tmp_path / "robot.yaml").write_text(f"arms: {{left: {{gripper: {gripper}}}}}")
    with pytest.raises(AnnotateError, match=f"robot.yaml: arms.left.gripper {mistake}"):
        load_config(path)
