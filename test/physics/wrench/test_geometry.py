"""What the wrench model learns about the robot."""

import numpy as np
import pytest

from constructed_forces import BARE, T, between, both, contact, feel, loaded, pose, stroke, wrench
from robot_annotate.physics.contact.sense import ContactSense

CALM = stroke(T, 0, 1) - stroke(T, 7, 8)
WAVING = pose(
    T,
    *(0.05 * np.sin(rate * T) * CALM for rate in (4, 5, 6)),
    turn=[0.6 * np.sin(rate * T) * CALM for rate in (1.1, 1.7, 2.3)],
)
PUSH = np.outer(between(T, 8.5, 9.5), [4, 0, 0])


@pytest.mark.parametrize("mounted", [True, False])
@pytest.mark.parametrize("up", [(0, 0, 1), (0.6, 0, 0.8), (0, -1, 0), (0, 0, -1)])
def test_gravity_is_found_on_any_base(up, mounted):
    result = feel(wrench=loaded(T, WAVING, 1.5, up, push=PUSH), pose=WAVING, mounted=mounted)
    assert both(result) == contact(8.5, 9.5)
    assert result.sense.up == pytest.approx(up, abs=0.05)


def test_a_lagging_wrench_is_dated_on_the_clock_of_the_pose():
    result = feel(wrench=loaded(T, WAVING, 1.5, lag=0.04, push=PUSH), pose=WAVING)
    assert both(result) == contact(8.5, 9.5, within=0.015)


def test_a_model_of_format_1_is_still_read():
    weights = np.zeros((22, 6))
    weights[0, 2], weights[1:4, :3] = 3.0, -10 * np.eye(3)  # a bias, and a tool that weighs 10 N
    model = {"weights": weights.ravel(), "doubt": (0.01 * np.eye(22))[np.tril_indices(22)]}
    noise = {"deviation": [0.05] * 90, "seconds": [2.0] * 5}
    situation = [{"start_ns": 0}, None, None, False, -1.0]
    sense = ContactSense(BARE)
    sense.resume(
        {"wrench": {"model": model, "empty": None, "noise": noise, "situation": situation}}
    )
    result = feel(sense=sense, wrench=wrench(T, 3 - 10 + 5 * (T < 2)), pose=pose(T))
    assert both(result) == contact(0, 2)[1:]
