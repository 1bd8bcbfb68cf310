"""Signals built from the habits of real sensors."""

import numpy as np
import pytest

from robot_annotate import Event
from robot_annotate.core.config import ArmConfig, Limits
from robot_annotate.core.samples import Samples
from robot_annotate.core.time import SECOND
from robot_annotate.physics.arm import ArmPhysics
from robot_annotate.signals.arm_signals import ArmSignals

START = 1_800_000_000 * SECOND


def samples(seconds, values):
    stamps = START + (seconds * SECOND).astype(np.int64)
    return Samples(stamps, stamps + 10**6, np.reshape(values, (len(seconds), -1)))


def detect(config=None, **signals):
    physics = ArmPhysics("arm", config or ArmConfig(wrench="/wrench"), ())
    found = physics.update(ArmSignals(START + 1000 * SECOND, **signals))
    assert not physics.faults
    return [
        (e.type, round((e.stamp_ns - START) / SECOND, 2)) for e in found if isinstance(e, Event)
    ]


def wrench(seconds, down, noise=0.05):
    values = np.random.default_rng(0).normal(0, noise, (len(seconds), 6)) * [1, 1, 1, 0.1, 0.1, 0.1]
    values[:, 2] += down
    return samples(seconds, values)


def pose(seconds, angle=0.0, x=0.0):
    cos, sin, zero = np.broadcast_arrays(np.cos(angle), np.sin(angle), 0 * seconds)
    rows = (zero + 1, zero, zero, zero + x, zero, cos, -sin, zero, zero, sin, cos, zero)
    return samples(seconds, np.column_stack(rows))


def between(seconds, begin, end):
    return (seconds >= begin) & (seconds < end)


def near(events, *expected):
    return events == [(kind, pytest.approx(at, abs=0.051)) for kind, at in expected]


T = np.arange(0, 10, 0.002)


def test_drift_and_a_quarter_turn_are_no_contact():
    seconds = np.arange(0, 300, 0.01)
    angle = np.pi / 4 * (1 - np.cos(np.pi * np.clip((seconds - 200) / 1.5, 0, 1)))
    felt = wrench(seconds, 4 * seconds / 300 + 20.5 * (1 - np.cos(angle)))
    felt.values[:, 1] -= 20.5 * np.sin(angle)
    assert detect(wrench=felt, pose=pose(seconds, angle)) == []


def test_a_dead_band_does_not_make_every_flicker_a_contact():
    force = np.where(between(T, 3, 3.01), 0.5, 0) + 4 * between(T, 6, 7)
    events = detect(wrench=wrench(T, force, noise=0), pose=pose(T))
    assert near(events, ("contact_start", 6), ("contact_end", 7))


def test_shaking_from_the_first_moment_is_no_contact():
    shake = 1.4 * (np.sin(2 * np.pi * 17 * T) + np.sin(2 * np.pi * 23.3 * T + 1)) * (T > 0.1)
    moving = pose(T, x=0.2 * np.maximum(T - 0.1, 0))
    assert detect(wrench=wrench(T, shake, 0.7), pose=moving) == []


def test_a_long_gentle_contact_is_never_learned_as_bias():
    seconds = np.arange(0, 70, 0.005)
    events = detect(wrench=wrench(seconds, 12 + 2.5 * between(seconds, 3, 63)))
    assert near(events, ("contact_start", 3), ("contact_end", 63))


def test_a_re_zero_is_no_contact_and_hides_none():
    events = detect(wrench=wrench(T, 15 * (T < 4) - 3 * between(T, 6, 7)), pose=pose(T))
    assert near(events, ("contact_start", 6), ("contact_end", 7))


def test_a_limit_is_on_the_external_force_and_a_rise_with_no_progress_is_a_jam():
    force = 80 + np.interp(T, [3, 4, 5, 5.01], [0, 60, 60, 0])
    events = detect(
        ArmConfig(wrench="/w", limits=Limits(force=45)), wrench=wrench(T, force), pose=pose(T)
    )
    assert near(events, ("contact_start", 3), ("jam", 3), ("force_limit", 3.75), ("contact_end", 5))


def test_a_joint_effort_limit():
    joints = samples(T, np.column_stack((0 * T, 0 * T, 1 + 9 * between(T, 2, 3))))
    config = ArmConfig(wrench="/w", limits=Limits(effort={"elbow": 8}))
    assert near(detect(config, joints=joints, joint_names=("elbow",)), ("force_limit", 2))


def test_a_force_far_beyond_the_usual_is_an_anomaly():
    seconds = np.arange(0, 14, 0.005)
    force = 5 * between(seconds, 2, 8) + 25 * between(seconds, 10, 11)
    anomalies = [at for kind, at in detect(wrench=wrench(seconds, force)) if kind == "anomaly"]
    assert anomalies == [pytest.approx(10.1, abs=0.11)]


def test_a_tactile_array_alone_shows_contact():
    taxels = np.random.default_rng(0).normal(100, 1, (len(T), 16))
    taxels[between(T, 4, 5), 3] += 50
    events = detect(ArmConfig(tactile="/t"), tactile=samples(T, taxels))
    assert near(events, ("contact_start", 4), ("contact_end", 5))


def fingers(times, openings, fresh_hz, effort=np.nan):
    held = np.interp(np.floor(T * fresh_hz) / fresh_hz, times, openings)
    return samples(T, np.column_stack((np.round(held * 227) / 227, effort + 0 * T)))


def close_to(events, *expected):
    return events == [(kind, pytest.approx(at, abs=0.1)) for kind, at in expected]


@pytest.mark.parametrize("fresh_hz", [10, 15, 100, 500])
def test_from_position_alone(fresh_hz):
    def events(*path):
        return detect(gripper=fingers(*zip(*path, strict=True), fresh_hz))

    pick = events((1.03, 1), (1.53, 0.4), (4.02, 0.4), (4.52, 1))
    assert close_to(pick, ("grasp", 1.53), ("grasp_stable", 2.03), ("release", 4.02))
    assert close_to(events((1.03, 1), (1.83, 0), (4, 0), (5, 1)), ("grasp_miss", 1.83))
    assert events((3, 0), (4, 1)) == []


def test_a_pause_half_way_is_no_grasp_where_a_command_or_effort_says_so():
    times, openings = [1, 1.3, 2.5, 2.8], [1, 0.7, 0.7, 0.4]
    told = samples(T, np.interp(T, [*times, 3.2], [*openings, 0]))
    effort = np.random.default_rng(0).normal(0, 0.1, len(T)) + 20 * (T > 2.8)
    by_command = detect(gripper=fingers(times, openings, 100), gripper_command=told)
    by_effort = detect(gripper=fingers(times, openings, 100, effort))
    for events in (by_command, by_effort):
        assert close_to(events, ("grasp", 2.8), ("grasp_stable", 3.3))


def test_an_operator_who_has_paused_once_is_waited_for():
    times = [1, 1.3, 2, 2.3, 4, 4.5, 5, 5.3, 6, 6.3]
    openings = [1, 0.7, 0.7, 0.4, 0.4, 1, 1, 0.7, 0.7, 0.4]
    grasps = [at for kind, at in detect(gripper=fingers(times, openings, 100)) if kind == "grasp"]
    assert grasps == pytest.approx([1.3, 2.3, 6.3], abs=0.05)
