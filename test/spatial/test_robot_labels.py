"""A contact is drawn as what is known of it."""

import numpy as np
import pytest

from robot_annotate.core.annotations import Event
from robot_annotate.core.config import ArmConfig
from robot_annotate.robot.camera import Camera
from robot_annotate.spatial.robot_labels import ArmLabels

MATRIX = np.array([[100.0, 0, 50], [0, 100, 50], [0, 0, 1]])
CAMERA = Camera("optical", 100, 100, MATRIX, np.zeros(8), False, np.zeros(3))


def all_frames_coincide(target, source, times):
    return np.tile(np.eye(4), (len(times), 1, 1)), np.ones(len(times), bool)


@pytest.mark.parametrize(
    ("evidence", "shape", "values"),
    [
        ({"point_m": [0.1, 0, 1]}, "keypoints", [60, 50, 2]),
        (
            {"line_point_m": [0, 0, 1], "line_direction": [1, 0, 0]},
            "polyline",
            [44, 50, 47, 50, 50, 50, 53, 50, 56, 50],
        ),
    ],
)
def test_a_contact_is_a_point_or_a_line(evidence, shape, values):
    evidence = evidence | {"point_frame": "tool"}
    events = [
        Event(type="contact_start", arm="arm", stamp_ns=10, decided_ns=10),
        Event(type="contact_end", arm="arm", stamp_ns=30, decided_ns=30, evidence=evidence),
    ]
    config, times = ArmConfig(base_frame="base", tool_frame="tool"), np.array([0, 20, 40])
    labels = ArmLabels("arm", config, events, all_frames_coincide).in_camera(
        "/c", CAMERA, times, times
    )
    (contact,) = (label for label in labels if label.category == "contact")
    assert (contact.stamp_ns, contact.shape, contact.values) == (20, shape, values)
