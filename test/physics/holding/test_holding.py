"""Each habit of an operator or a gripper, as constructed signals, live and settled."""

import itertools

import numpy as np
import pytest
from msgspec import json

from robot_annotate import Event
from robot_annotate.core.annotations import ArmModel
from robot_annotate.core.config import ArmConfig, FingerConfig, GripperConfig
from robot_annotate.core.samples import Samples
from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.physics.arm import ArmPhysics
from robot_annotate.physics.outcome import propose_outcome
from robot_annotate.signals.arm_signals import ArmSignals, GoalState

START = 1_800_000_000 * SECOND
T = np.arange(0, 12, 0.01)
JAWS = GripperConfig(joint="finger", open=1, closed=0)
SUCTION = GripperConfig(kind="suction", sensor="/vacuum", command="/pump")
# The tool comes down by 2 s, lifts at 3.5 s, crosses over, is down by 7 s and leaves at 9 s.
CARRY = [(0, 0, 0.2), (2, 0, 0), (3.5, 0, 0), (4.5, 0, 0.15), (6, 0.4, 0.15), (7, 0.4, 0)]
CARRY += [(9, 0.4, 0), (10, 0.4, 0.2)]
BACK_OFF = [(0, 0, 0.2), (2, 0, 0), (3.3, 0, 0), (4, 0, 0.1)]
PICK = [(2.5, 1), (3, 0.4), (7.5, 0.4), (8, 1)]
SHUT = [(2.5, 1), (3.3, 0), (7.5, 0), (8.3, 1)]


def samples(values, seconds=T):
    stamps = START + np.round(np.asarray(seconds) * SECOND).astype(np.int64)
    return Samples(stamps, stamps + MILLISECOND, np.reshape(values, (len(stamps), -1)) * 1.0)


def line(points, seconds=T):
    return np.interp(seconds, *zip(*points, strict=True))


def fingers(points, fresh_hz=100, effort=np.nan):
    opening = line(points, np.floor(T * fresh_hz + 1e-6) / fresh_hz)
    return samples(np.column_stack((np.round(opening * 227) / 227, effort + 0 * T)))


def tool(points):
    rows = np.tile(np.eye(4)[:3].ravel(), (len(T), 1))
    rows[:, 3], rows[:, 11] = (line([(p[0], p[axis]) for p in points]) for axis in (1, 2))
    return samples(rows)


def received(signals, begin_s, end_s):
    span = [START + round(seconds * SECOND) for seconds in (begin_s, end_s)]
    cut = {k: s.select(slice(*s.received_ns.searchsorted(span))) for k, s in signals.items()}
    return ArmSignals(span[1], **cut)


def detect(effector=JAWS, cuts=(0, 13), resume=None, **signals):
    """The live and the settled events."""
    physics = ArmPhysics("arm", ArmConfig(gripper=effector), resume=resume)
    steps = (received(signals, a, b) for a, b in itertools.pairwise(cuts))
    live = [found for step in steps for found in physics.update(step) if isinstance(found, Event)]
    assert not physics.faults
    return live, physics.take_between(START, START + 13 * SECOND).settle()[0]


def expect(events, *expected, within=0.1):
    found = [(e.type, (e.stamp_ns - START) / SECOND) for e in events if e.type != "grasp_stable"]
    assert found == [(kind, pytest.approx(at, abs=within)) for kind, at in expected]


@pytest.mark.parametrize("fresh_hz", [7, 15, 100])
@pytest.mark.parametrize("motion", [{}, {"pose": tool(CARRY)}], ids=["no motion", "carried"])
def test_a_pick_from_position_alone(fresh_hz, motion):
    for events in detect(gripper=fingers(PICK, fresh_hz), **motion):
        expect(events, ("grasp", 3), ("release", 7.5))
        assert [e.type for e in events] == ["grasp", "grasp_stable", "release"]
        assert propose_outcome(events).result == "success"


def test_narrowing_to_aim_is_no_grasp():
    path = [(0.8, 1), (1.1, 0.7), (2.7, 0.7), *PICK[1:]]
    for events in detect(gripper=fingers(path), pose=tool(CARRY)):
        expect(events, ("grasp", 3), ("release", 7.5))


def test_a_pause_at_the_object_is_no_grasp():
    path = [(2.05, 1), (2.2, 0.8), (2.7, 0.8), *PICK[1:]]
    for events in detect(gripper=fingers(path), pose=tool(CARRY)):
        expect(events, ("grasp", 3), ("release", 7.5))


@pytest.mark.parametrize("lag_s", [0.1, 0.5])
def test_a_follower_that_lags_its_leader_holds_nothing(lag_s):
    leader = [(1, 1), (1.4, 0.5), (4, 0.5), (4.3, 0.2), (7, 0.2), (7.5, 1)]
    follower = [(at + lag_s, opening + 0.01) for at, opening in leader]
    assert detect(gripper=fingers(follower, 15), gripper_command=samples(line(leader))) == ([], [])


def test_a_command_or_an_effort_or_a_stalled_goal_shows_a_grasp_before_the_arm_moves():
    effort = np.random.default_rng(0).normal(0, 0.1, len(T)) + 20 * ((T > 3) & (T < 7.5))
    goals = samples(
        [GoalState.EXECUTING, GoalState.STALLED, GoalState.EXECUTING], [2.5, 3.05, 7.45]
    )
    for signals in (
        {"gripper": fingers(PICK), "gripper_command": samples([1, 0, 1], [0, 2.45, 7.45])},
        {"gripper": fingers(PICK, effort=effort)},
        {"gripper": fingers(PICK), "gripper_action": goals},
    ):
        live, _ = detect(pose=tool(CARRY), **signals)
        expect(live, ("grasp", 3), ("release", 7.5))
        assert live[0].decided_ns - live[0].stamp_ns < 300 * MILLISECOND


def test_a_soft_object_that_yields_is_not_dropped():
    path = [(2.5, 1), (3, 0.4), (4, 0.4), (4.3, 0.1), (7.6, 0.08), (8.4, 1)]
    for events in detect(gripper=fingers(path), gripper_command=samples(line(SHUT))):
        expect(events, ("grasp", 3), ("release", 7.6))


@pytest.mark.parametrize(
    "command", [{}, {"gripper_command": samples(line([*SHUT[:2], (7.2, 0), (7.7, 1)]))}]
)
def test_fingers_that_creep_open_have_not_let_go(command):
    path = [(2.5, 1), (3, 0.4), (7.5, 0.48), (8, 1)]
    for events in detect(gripper=fingers(path), pose=tool(CARRY), **command):
        expect(events, ("grasp", 3), ("release", 7.5))


def test_opening_in_two_steps_is_dated_at_the_first():
    path = [*PICK[:3], (7.6, 0.5), (8.4, 0.5), (8.8, 1)]
    for events in detect(gripper=fingers(path), pose=tool(CARRY)):
        expect(events, ("grasp", 3), ("release", 7.5))


def test_parking_shut_after_the_work_is_no_miss():
    for events in detect(gripper=fingers([*PICK, (10.2, 1), (10.8, 0)]), pose=tool(CARRY)):
        expect(events, ("grasp", 3), ("release", 7.5))


def test_shut_fingers_that_are_carried_off_have_pinched_something():
    for events in detect(gripper=fingers(SHUT), pose=tool(CARRY)):
        expect(events, ("grasp", 3.3), ("release", 7.5))


def test_shut_fingers_that_back_off_and_open_have_missed():
    for events in detect(gripper=fingers([*SHUT[:2], (4.3, 0), (5, 1)]), pose=tool(BACK_OFF)):
        expect(events, ("grasp_miss", 3.3))
        assert propose_outcome(events).result == "failure"


def test_fingers_that_are_shut_from_the_start_have_neither_missed_nor_held():
    assert detect(gripper=fingers([(7.5, 0), (8.3, 1)]), pose=tool(CARRY)) == ([], [])


def test_fingers_that_run_shut_on_the_way_have_dropped_the_object():
    for events in detect(gripper=fingers([*PICK[:2], (5, 0.4), (5.3, 0)]), pose=tool(CARRY)):
        expect(events, ("grasp", 3), ("slip", 4.86), ("drop", 5))
        assert propose_outcome(events).result == "failure"


@pytest.mark.parametrize("told", [0.15, 0.3])
def test_a_gentle_grip_that_springs_to_its_command_has_dropped_the_object(told):
    command = samples(line([(2.45, 1), (2.95, 0.4), (3.1, told), (7.45, told), (7.95, 1)]))
    path = [*PICK[:2], (5, 0.4), (5.1, told), (7.5, told), (8, 1)]
    for events in detect(gripper=fingers(path), gripper_command=command, pose=tool(CARRY)):
        expect([e for e in events if e.type != "slip"], ("grasp", 3), ("drop", 5))
        assert propose_outcome(events).result == "failure"


def test_a_grip_that_settles_as_the_operator_eases_off_is_not_dropped():
    command = samples(line([*SHUT[:2], (6.6, 0), (6.8, 0.34), (7.45, 0.34), (7.95, 1)]))
    path = [*PICK[:2], (6.8, 0.4), (6.9, 0.34), (7.5, 0.34), (8, 1)]
    for events in detect(gripper=fingers(path), gripper_command=command, pose=tool(CARRY)):
        expect(events, ("grasp", 3), ("release", 7.5))


def test_an_empty_hand_that_stops_short_of_its_limits_holds_nothing():
    hand = GripperConfig(kind="hand", joints={n: FingerConfig(open=1, closed=0) for n in "abc"})

    def settled(path, journey):
        joints = np.maximum(line(path)[:, None], [0.17, 0.05, 0])
        mean = samples(np.column_stack((joints.mean(axis=1), np.nan + T)))
        events = detect(hand, pose=tool(journey), gripper=mean, fingers=samples(joints))[1]
        assert propose_outcome(events).result == "failure"
        return [event.type for event in events if event.type not in ("grasp_stable", "slip")]

    assert settled([*SHUT[:2], (4.3, 0), (5, 1)], BACK_OFF) == ["grasp_miss"]
    assert settled([*PICK[:2], (5, 0.4), (5.3, 0), *SHUT[2:]], CARRY) == ["grasp", "drop"]


@pytest.mark.parametrize("wild", [0.0, 0.45, 1.0])
def test_one_wild_sample_changes_nothing(wild):
    glitchy = fingers(PICK)
    glitchy.values[[100, 500], 0] = wild
    for events in detect(gripper=glitchy, pose=tool(CARRY)):
        expect(events, ("grasp", 3), ("release", 7.5))


def test_a_hand_holds_when_some_fingers_are_kept_from_their_command():
    hand = GripperConfig(kind="hand", joints={n: FingerConfig(open=1, closed=0) for n in "abcde"})
    told = np.tile(line(SHUT)[:, None], 5)

    def events(stopped_at):
        joints = np.maximum(told, stopped_at)
        mean = samples(np.column_stack((joints.mean(axis=1), np.nan + T)))
        return detect(
            hand,
            pose=tool(BACK_OFF),
            gripper=mean,
            fingers=samples(joints),
            finger_commands=samples(told),
        )[1]

    expect(events([0.5, 0.5, 0, 0, 0]), ("grasp", 3.1), ("release", 7.7), within=0.25)
    assert "grasp" not in [event.type for event in events([0] * 5)]


@pytest.mark.parametrize("pump", [{}, {"gripper_command": samples([1, 0, 1], [0, 1.5, 7.5])}])
def test_a_vacuum_shows_a_hold_and_its_loss(pump):
    def events(lost_s):
        vacuum = line([(3, 0), (3.1, 1), (lost_s, 1), (lost_s + 0.05, 0)])
        return detect(SUCTION, vacuum=samples(vacuum), pose=tool(CARRY), **pump)[1]

    expect(events(7.52), ("grasp", 3), ("release", 7.55))
    assert [e.type for e in events(5)] == ["grasp", "grasp_stable", "drop"]


def test_suction_that_never_seals_has_missed():
    pump = samples([1, 0, 1], [0, 2.5, 4.3])
    _, settled = detect(
        SUCTION, vacuum=samples(0.05 + 0 * T), gripper_command=pump, pose=tool(BACK_OFF)
    )
    expect(settled, ("grasp_miss", 2.5))


def test_a_gripper_that_reports_only_its_command():
    gripper = GripperConfig(kind="command", command="/close")
    for events in detect(gripper, gripper_command=samples([0, 1], [2.8, 7.4]), pose=tool(CARRY)):
        expect(events, ("grasp", 3), ("release", 7.5))


def test_a_command_that_is_published_as_a_joint_is_not_taken_for_empty_fingers():
    echo = fingers([(2.99, 1), (3, 0), (7.49, 0), (7.5, 1)])
    physics = ArmPhysics("arm", ArmConfig(gripper=JAWS))
    physics.update(received({"gripper": echo}, 0, 13))
    assert "only repeats its command" in physics.unobservable()["grasp_miss"]
    expect(detect(gripper=echo)[1], ("grasp", 3), ("release", 7.5))


def test_events_do_not_depend_on_batching():
    signals = {
        "gripper": fingers([(0.8, 1), (1.1, 0.7), (2.7, 0.7), *PICK[1:]]),
        "pose": tool(CARRY),
    }
    cuts = [0, *np.sort(np.random.default_rng(0).uniform(0, 13, 700)), 13]
    assert detect(cuts=cuts, **signals) == detect(**signals)


def test_a_hold_is_resumed_from_a_stored_model():
    signals = {"gripper": fingers(PICK), "pose": tool(CARRY)}
    physics = ArmPhysics("arm", ArmConfig(gripper=JAWS))
    physics.update(received(signals, 0, 5))
    stored = json.decode(json.encode(physics.model()), type=ArmModel)
    live, _ = detect(cuts=(5.5, 13), resume=stored, **signals)
    expect(live, ("release", 7.5))
