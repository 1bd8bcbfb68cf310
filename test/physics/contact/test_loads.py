"""A carried object: its weight is no contact, and its slides and loss are news."""

import numpy as np
import pytest

from constructed_forces import (
    BARE,
    JAWS,
    T,
    between,
    both,
    feel,
    loaded,
    near,
    pose,
    stroke,
    timeline,
)
from robot_annotate.core.config import ArmConfig, GripperConfig

SUCTION = ArmConfig(wrench="/wrench", gripper=GripperConfig(kind="suction"))
GRIP = (1.5, 2.0, 8.0)
HEIGHT = 0.15 * (stroke(T, 2.5, 3.5) - stroke(T, 6, 7.3) + stroke(T, 8.5, 9.5))
POSES = pose(T, x=0.2 * stroke(T, 3.5, 5.5), z=HEIGHT)
CARRIED = 0.5 * np.interp(T, [2.55, 2.62, 7.15, 7.2], [0, 1, 1, 0])
PLACING = np.outer(np.interp(T, [7.2, 7.25, 8, 8.01], [0, 4, 4, 0]), [0, 0, 1])
PLACED = near(("contact_start", 7.15), ("contact_end", 8))


def kinds(found):
    return [kind for kind, _ in timeline(found)]


def test_placing_is_a_contact_that_ends_at_the_release():
    result = feel(JAWS, GRIP, wrench=loaded(T, POSES, 1 + CARRIED, push=PLACING), pose=POSES)
    assert both(result) == PLACED + near(("weighed", 2.6), ("set down", 8), within=0.1)
    assert result.settled[2].weight == pytest.approx(0.5 * 9.81, rel=0.05)


def test_a_lift_with_nothing_in_the_jaws_is_empty():
    result = feel(JAWS, GRIP, wrench=loaded(T, POSES, 1.0), pose=POSES)
    assert both(result) == near(("empty", 2.6), within=0.1)


def test_a_dip_and_a_jolt_are_a_slide_and_no_contact():
    sliding = 0.2 * between(T, 4.5, 4.58) - 0.8 * between(T, 4.58, 4.6)
    felt = loaded(T, POSES, 1 + CARRIED - sliding, push=PLACING)
    found = both(feel(JAWS, GRIP, wrench=felt, pose=POSES))
    assert found[:2] == PLACED and found[3:4] == near(("slid", 4.5)) and len(found) == 5


def test_a_wobble_of_the_carried_weight_is_no_slide():
    wobble = 0.12 * CARRIED * (np.sin(2 * np.pi * 2.3 * T) + np.sin(2 * np.pi * 5.1 * T))
    felt = loaded(T, POSES, 1 + CARRIED + wobble, push=PLACING)
    result = feel(JAWS, GRIP, wrench=felt, pose=POSES)
    assert "slid" not in kinds(result.live) + kinds(result.settled)


def test_an_object_that_slides_out_is_lost():
    mass = 1 + CARRIED * np.where(T < 4.5, 1, 0.6) * (T < 4.65)
    found = both(feel(JAWS, GRIP, wrench=loaded(T, POSES, mass), pose=POSES))
    assert found[1:] == near(("slid", 4.5), ("lost", 4.65))


@pytest.mark.parametrize("lost_s", [3.9, 4.05, 4.6])
def test_the_loss_of_a_weight_is_as_certain_as_its_weighing(lost_s):
    # The object is lost in its first move across, while its inertia is still unknown.
    poses = pose(T, x=0.2 * stroke(T, 4, 4.8), z=HEIGHT + 0.25 * (1 - stroke(T, 0.3, 1.4)))
    result = feel(JAWS, GRIP, wrench=loaded(T, poses, 1 + CARRIED * (lost_s > T)), pose=poses)
    assert kinds(result.live) == ["weighed", "lost"]
    assert all(load.probability > 0.95 for load in result.live)


@pytest.mark.parametrize("config", [SUCTION, BARE])
def test_with_no_grips_a_weight_that_comes_along_is_no_contact(config):
    press = np.outer(5 * between(T, 1.5, 2.55) + 4 * between(T, 7.2, 8.55), [0, 0, 1])
    found = both(feel(config, wrench=loaded(T, POSES, 1 + CARRIED, push=press), pose=POSES))
    assert found == near(
        *(("contact_start", 1.5), ("contact_end", 2.55)),
        *(("contact_start", 7.15), ("contact_end", 8.55)),
        *(("weighed", 2.55), ("set down", 8.55)),
        within=0.1,
    )


def test_on_a_wall_the_first_weight_shows_which_way_is_up():
    poses = pose(
        T, x=0.15 * (stroke(T, 2.5, 3.5) - stroke(T, 0.2, 1.3)), y=0.2 * stroke(T, 3.5, 5.5)
    )
    felt = loaded(T, poses, 1 + 0.5 * np.interp(T, [2.55, 2.62], [0, 1]), up=(1, 0, 0))
    result = feel(JAWS, (1.5, 2.0, None), wrench=felt, pose=poses)
    assert result.sense.up == pytest.approx([1, 0, 0], abs=0.1)
    assert kinds(result.settled) == ["weighed"]


def test_nothing_depends_on_where_the_steps_are_cut():
    sliding = 0.2 * between(T, 4.5, 4.58) - 0.8 * between(T, 4.58, 4.6)
    signals = {"wrench": loaded(T, POSES, 1 + CARRIED - sliding, push=PLACING), "pose": POSES}
    whole = feel(JAWS, GRIP, **signals)
    cut = feel(JAWS, GRIP, np.sort(np.random.default_rng(0).uniform(0, 10, 700)), **signals)
    assert cut.live == whole.live and cut.settled == whole.settled
