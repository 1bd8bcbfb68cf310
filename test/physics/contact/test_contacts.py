"""What is a contact, and what is not."""

import json

import numpy as np
import pytest

from constructed_forces import (
    BARE,
    T,
    at,
    between,
    both,
    contact,
    feel,
    loaded,
    near,
    pose,
    samples,
    stroke,
    timeline,
    wrench,
)
from robot_annotate.core.config import ArmConfig, Limits
from robot_annotate.core.contact_parameters import ContactParameters
from robot_annotate.physics.contact.sense import ContactSense


def test_drift_and_a_quarter_turn_are_no_contact():
    seconds = np.arange(0, 100, 0.01)
    angle = np.pi / 2 * stroke(seconds, 70, 71.5)
    felt = wrench(seconds, 4 * seconds / 300 + 20.5 * (1 - np.cos(angle)))
    felt.values[:, 1] -= 20.5 * np.sin(angle)
    assert both(feel(wrench=felt, pose=pose(seconds, turn=(angle, 0, 0)))) == []


def test_a_dead_band_does_not_make_every_flicker_a_contact():
    force = np.where(between(T, 3, 3.01), 0.5, 0) + 4 * between(T, 6, 7)
    assert both(feel(wrench=wrench(T, force, noise=0), pose=pose(T))) == contact(6, 7)


def test_shaking_from_the_first_moment_is_no_contact():
    shake = 1.4 * (np.sin(2 * np.pi * 17 * T) + np.sin(2 * np.pi * 23.3 * T + 1)) * (T > 0.1)
    moving = pose(T, x=0.2 * np.maximum(T - 0.1, 0))
    assert both(feel(wrench=wrench(T, shake, 0.7), pose=moving)) == []


@pytest.mark.parametrize("rate", [20, 100, 1000])
def test_one_wild_sample_is_no_contact_and_no_limit(rate):
    seconds = np.arange(0, 5, 1 / rate)
    felt = wrench(seconds, 3.0)
    felt.values[3 * rate, 0] = 900
    config = ArmConfig(wrench="/wrench", limits=Limits(force=20))
    assert both(feel(config, wrench=felt, pose=pose(seconds))) == []


def test_a_re_zero_is_no_contact_and_hides_none():
    felt = wrench(T, 15 * (T < 4) - 3 * between(T, 6, 7))
    assert both(feel(wrench=felt, pose=pose(T))) == contact(6, 7)


def test_an_estimate_that_reads_zero_near_a_singularity_is_no_contact():
    felt = wrench(T, 2.5)
    felt.values[between(T, 4, 6)] = 0
    assert both(feel(wrench=felt, pose=pose(T))) == []


@pytest.mark.parametrize("posed", [False, True])
@pytest.mark.parametrize("ramp", [0.01, 3, 10])
def test_a_slow_press_held_for_a_minute_is_never_learned_as_bias(ramp, posed):
    seconds = np.arange(0, 80 + ramp, 0.01)
    force = 12 + np.interp(seconds, [5, 5 + ramp, 65 + ramp, 67 + ramp], [0, 7, 7, 0])
    result = feel(wrench=wrench(seconds, force), **({"pose": pose(seconds)} if posed else {}))
    assert timeline(result.live) == contact(5, 67 + ramp, within=0.4 + ramp / 4)
    assert timeline(result.settled) == contact(5, 67 + ramp, within=0.4)


def test_with_no_pose_a_gentle_contact_lasts_and_a_slow_tilt_is_none():
    seconds = np.arange(0, 70, 0.01)
    force = 12 + 1.5 * stroke(seconds, 1, 4) + 2.5 * between(seconds, 8, 63)
    assert both(feel(wrench=wrench(seconds, force))) == contact(8, 63)


@pytest.mark.parametrize("posed", [False, True])
def test_a_contact_ends_though_the_baseline_has_moved_meanwhile(posed):
    felt = wrench(T, 15 * between(T, 3, 5))
    felt.values[:, 0] += np.interp(T, [3, 5], [0, 3])
    moving = {"pose": pose(T, z=0.1 * stroke(T, 4.95, 6))} if posed else {}
    assert both(feel(wrench=felt, **moving)) == contact(3, 5)


def test_hindsight_sees_that_a_lighter_push_was_the_same_contact():
    result = feel(wrench=wrench(T, 20 * between(T, 2, 3) + 4 * between(T, 3, 7)))
    assert [kind for kind, _ in timeline(result.live)] == ["contact_start", "contact_end"]
    assert timeline(result.settled) == contact(2, 7)


def test_a_take_that_begins_loaded_has_an_end_and_no_start():
    felt = wrench(T, 10 + 6 * (T < 3) + 4 * between(T, 8, 9))
    result = feel(wrench=felt, pose=pose(T, z=0.1 * stroke(T, 2.9, 4)))
    assert timeline(result.settled) == near(("contact_end", 3)) + contact(8, 9)


def test_friction_in_an_estimated_wrench_is_no_contact_in_hindsight():
    seconds = np.arange(0, 40, 0.02)
    x, z = 0.1 * np.sin(seconds * 0.9), 0.1 * np.sin(seconds * 0.5)
    felt = wrench(seconds, 0.7 * np.tanh(20 * np.cos(seconds * 0.5)) + 9 * between(seconds, 30, 32))
    felt.values[:, 0] += 0.7 * np.tanh(20 * np.cos(seconds * 0.9))
    result = feel(wrench=felt, pose=pose(seconds, x=x, z=z))
    assert timeline(result.settled) == contact(30, 32)


def test_a_guiding_hand_is_one_contact():
    path = 0.2 * (stroke(T, 0.2, 1.6) - stroke(T, 3, 5) + stroke(T, 5.5, 7.5))
    poses = pose(T, x=path, z=path)
    push = np.outer(between(T, 2, 8), [0, 3, 1]) + np.outer(
        50 * np.gradient(path, T) * (T > 2), [1, 0, 1]
    )
    assert both(feel(wrench=loaded(T, poses, 1.0, push=push), pose=poses)) == contact(2, 8)


def test_a_limit_is_on_the_external_force_and_a_rise_with_no_progress_is_a_jam():
    force = 80 + np.interp(T, [3, 4, 5, 5.01], [0, 60, 60, 0])
    config = ArmConfig(wrench="/wrench", limits=Limits(force=45))
    found = both(feel(config, wrench=wrench(T, force), pose=pose(T)))
    assert found == near(
        ("contact_start", 3), ("jam", 3), ("force_limit", 3.75), ("contact_end", 5)
    )


def test_a_joint_effort_limit():
    joints = samples(T, np.column_stack((0 * T, 0 * T, 1 + 9 * between(T, 2, 3))))
    config = ArmConfig(wrench="/wrench", limits=Limits(effort={"elbow": 8}))
    assert both(feel(config, joints=joints, joint_names=("elbow",))) == near(("force_limit", 2))


def test_a_force_far_beyond_the_usual_is_an_anomaly():
    seconds = np.arange(0, 14, 0.005)
    force = 5 * between(seconds, 2, 8) + 25 * between(seconds, 10, 11)
    found = both(feel(wrench=wrench(seconds, force)))
    assert [item for item in found if item[0] == "anomaly"] == near(("anomaly", 10.1), within=0.11)


def test_a_tactile_array_shows_contact_alone_and_adds_none_to_the_wrench():
    taxels = np.random.default_rng(0).normal(100, 1, (len(T), 16))
    taxels[between(T, 4, 5), 3] += 50
    assert both(feel(ArmConfig(tactile="/t"), tactile=samples(T, taxels))) == contact(4, 5)
    config, felt = ArmConfig(wrench="/w", tactile="/t"), wrench(T, 5 * between(T, 4.5, 6))
    assert both(feel(config, tactile=samples(T, taxels), wrench=felt)) == contact(4, 6)


def test_the_least_force_can_be_set():
    config = ArmConfig(wrench="/wrench", contact=ContactParameters(least_force=4))
    felt = wrench(T, 3 * between(T, 2, 3) + 8 * between(T, 6, 7))
    assert both(feel(config, wrench=felt, pose=pose(T))) == contact(6, 7)


def test_a_faint_contact_is_less_probable_than_a_plain_one():
    felt = wrench(T, 1.0 * between(T, 2, 3) + 8 * between(T, 6, 7))
    faint, _, plain, _ = feel(wrench=felt, pose=pose(T)).settled
    assert 0.5 < faint.confidence < 0.9 < plain.confidence


@pytest.mark.parametrize("turning", [False, True])
def test_the_point_is_given_only_if_the_force_turns_enough_to_fix_it(turning):
    point = np.array([0.02, 0.0, 0.15])
    force = np.column_stack((8 * np.sin(6 * T) * turning, 0 * T, 0 * T - 12))
    force *= between(T, 3, 6)[:, None]
    felt = wrench(T, 0.0)
    felt.values[:] += np.hstack((force, np.cross(point, force)))
    result = feel(wrench=felt, pose=pose(T))
    for evidence in (result.live[-1].evidence, result.settled[-1].evidence):
        if turning:
            assert evidence["point_m"] == pytest.approx(point, abs=0.005)
        else:
            assert "point_m" not in evidence
            assert evidence["line_direction"] == pytest.approx([0, 0, 1], abs=0.01)
            assert evidence["line_point_m"] == pytest.approx([0.02, 0, 0], abs=0.005)


def test_a_stored_state_carries_a_contact_on():
    felt, poses = wrench(T, 9 + 5 * between(T, 3, 7)), pose(T)
    first = feel(wrench=felt.select(T < 5), pose=poses.select(T < 5))
    sense = ContactSense(BARE)
    sense.resume(json.loads(json.dumps(first.sense.state())))
    rest = feel(sense=sense, wrench=felt.select(T >= 5), pose=poses.select(T >= 5))
    assert both(rest) == near(("contact_end", 7))


def test_hindsight_covers_only_its_take_and_outlives_the_log():
    felt = wrench(T, 5 * (between(T, 2, 3) | between(T, 7, 8)))
    sense = feel(wrench=felt, pose=pose(T)).sense
    work = sense.hindsight(at(5), at(10))
    sense.forget_before(at(20))
    assert timeline(work([]).events) == contact(7, 8)
    assert sense.hindsight(at(5), at(10))([]).events == []
