"""Every kind of end effector, from its messages to its signals and frames."""

import struct

import numpy as np
import pytest
from msgspec.structs import replace

from constructed_streams import (
    ARM,
    FRAME_TIMES,
    JOINT_TIMES,
    START,
    STORE,
    batch,
    frames_of,
    header,
    instants,
    message,
    robot,
    steps,
)
from robot_annotate.codec import effector_types
from robot_annotate.core import topics
from robot_annotate.core.config import ArmConfig, Config, FingerConfig, GripperConfig
from robot_annotate.core.messages import Batch, Topic
from robot_annotate.core.time import MILLISECOND, NEVER, SECOND
from robot_annotate.signals.arm_signals import GoalState
from robot_annotate.signals.arm_source import ArmSource
from robot_annotate.signals.store import SignalStore

CDR = b"\0\1\0\0"
JAWS = GripperConfig("finger", open=0.08, closed=0.0, command="/command")
CUP = GripperConfig(kind="suction", command="/command")
HAND = GripperConfig(
    kind="hand",
    joints={"thumb": FingerConfig(open=0, closed=2), "index": FingerConfig(open=1000, closed=0)},
    command="/command",
)


def seconds(count):
    return START + np.arange(count) * SECOND


def numbers(kind, values, name="/command", times=None):
    """One message a second, unless `times` are given."""
    full_name = f"std_msgs/msg/{kind}"
    if kind.endswith("MultiArray"):
        layout = message("std_msgs/msg/MultiArrayLayout", [], 0)
        dtype = kind.removesuffix("MultiArray").lower()
        messages = [message(full_name, layout, np.array(row, dtype)) for row in values]
    else:
        messages = [message(full_name, value) for value in values]
    return batch(name, full_name, seconds(len(values)) if times is None else times, messages)


def gripper_commands(positions):
    payloads = [CDR + struct.pack("<dd", position, 50.0) for position in positions]
    topic = Topic("/command", effector_types.GRIPPER_COMMAND)
    return Batch(topic, seconds(len(positions)), payloads)


def joint_state(stamp, **positions):
    values = np.array([*positions.values()], float)
    return message(topics.JOINT_STATE, header(stamp), [*positions], values, values[:0], values[:0])


def joints(name, rows, times=None):
    times = seconds(len(rows)) if times is None else times
    messages = [joint_state(time, **row) for time, row in zip(times, rows, strict=True)]
    return batch(name, topics.JOINT_STATE, times, messages)


def pressures(readings, times=None):
    kind, times = effector_types.FLUID_PRESSURE, seconds(len(readings)) if times is None else times
    pairs = zip(times, readings, strict=True)
    return batch("/sensor", kind, times, [message(kind, header(t), p, 0.0) for t, p in pairs])


def signals_of(gripper, *batches):
    arm, store = ArmConfig(joint_states=("/joint_states",), gripper=gripper), SignalStore({})
    store.request_effector(gripper)
    for step in steps(list(batches), cuts=seconds(9)):
        assert store.add(store.decode(step.batches)) == []
    return ArmSource(arm, store).signals(0, NEVER)


@pytest.mark.parametrize(
    ("gripper", "commands", "openings"),
    [
        (JAWS, numbers("Float64", [0.08, 0.02]), [1, 0.25]),
        (JAWS, numbers("Float32MultiArray", [[9, 0.08], [9, 0]]), [1, 0]),
        (JAWS, gripper_commands([0.0, 0.04]), [0, 0.5]),
        (JAWS, joints("/command", [{"finger": 0.06, "elbow": 3}]), [0.75]),
        (JAWS, numbers("Bool", [False, True]), [1, 0]),
        (JAWS, numbers("UInt8", [0, 1, 255]), [1, 0, 0]),
        (replace(JAWS, command_open=1), numbers("Bool", [False, True]), [0, 1]),
        (replace(JAWS, command_closed=255), numbers("UInt8", [0, 51, 255]), [1, 0.8, 0]),
        (replace(JAWS, open=850), numbers("Int16", [850, 425]), [1, 0.5]),
        (CUP, numbers("Bool", [True, False]), [0, 1]),
        (CUP, numbers("Int64", [100, 0]), [0, 1]),
        (CUP, numbers("Float64", [1.0, 0.0]), [0, 1]),
        (CUP, joints("/command", [{"valve": 1}, {"valve": 0}]), [0, 1]),
        (replace(CUP, kind="command", stroke=0.1), gripper_commands([0.1, 0.02]), [1, 0.2]),
        (
            replace(JAWS, kind="command", command=None),
            joints("/joint_states", [{"finger": 0.08}, {"finger": 0}]),
            [1, 0],
        ),
    ],
)
def test_a_command_of_any_type_becomes_an_opening(gripper, commands, openings):
    signals = signals_of(gripper, commands)
    assert signals.gripper_command.values[:, 0] == pytest.approx(openings)
    assert not signals.gripper.size


def test_of_two_commands_received_at_one_instant_the_later_holds():
    commands = numbers("Bool", [True, False], times=[START, START])
    stamps, _, values = signals_of(CUP, commands).gripper_command
    assert values[:, 0].tolist() == [0, 1]
    assert stamps[0] < stamps[1]


@pytest.mark.parametrize(
    ("ends", "readings", "seals"),
    [
        ({}, pressures([101_325.0, 41_325.0, 101_325.0]), [0, 1, 0]),
        ({}, pressures([84_000.0, 24_000.0, 84_000.0]), [0, 1, 0]),
        ({}, pressures([41_325.0, 101_325.0]), [1, 0]),
        ({}, pressures([0.0, -60_000.0, 30_000.0, 0.0]), [0, 1, -0.5, 0]),
        ({}, numbers("Float32", [-60_000.0, 0.0], "/sensor"), [1, 0]),
        ({}, numbers("Bool", [False, True], "/sensor"), [0, 1]),
        ({}, numbers("Int32", [0, 1], "/sensor"), [0, 1]),
        ({"open": 1, "closed": 0}, numbers("Bool", [False, True], "/sensor"), [1, 0]),
        ({"open": 0, "closed": -80}, numbers("Int16", [0, -40], "/sensor"), [0, 0.5]),
    ],
)
def test_a_suction_sensor_of_any_type_gives_the_seal(ends, readings, seals):
    vacuum = signals_of(replace(CUP, sensor="/sensor", **ends), readings).vacuum
    assert vacuum.values[:, 0] == pytest.approx(seals)


@pytest.mark.parametrize(
    ("commands", "openings"),
    [
        (joints("/command", [{"index": 0, "thumb": 1}]), [0.5, 0]),
        (joints("/command", [{"index": 250}]), [np.nan, 0.25]),
        (numbers("Float64MultiArray", [[7, 1, 250]]), [0.5, 0.25]),
        (numbers("Bool", [True]), [0, 0]),
    ],
)
def test_a_hand_gives_each_joint_and_their_mean(commands, openings):
    signals = signals_of(HAND, joints("/joint_states", [{"index": 500, "thumb": 0}]), commands)
    assert signals.fingers.values.tolist() == [[1, 0.5]]
    assert signals.gripper.values[0, 0] == 0.75
    assert signals.finger_commands.values[0] == pytest.approx(openings, nan_ok=True)
    assert signals.gripper_command.values[0, 0] == pytest.approx(np.nanmean(openings))


def statuses(*reports):
    """Each report is a time in milliseconds, then the status of each goal so far."""

    def goal(number, status):
        uuid = message("unique_identifier_msgs/msg/UUID", np.full(16, number, np.uint8))
        info = message("action_msgs/msg/GoalInfo", uuid, header(number).stamp)
        return message("action_msgs/msg/GoalStatus", info, status)

    kind = effector_types.GOAL_STATUS
    times = [START + report[0] * MILLISECOND for report in reports]
    lists = [message(kind, [goal(*each) for each in enumerate(r[1:], 1)]) for r in reports]
    return batch("/grip/_action/status", kind, times, lists)


def feedbacks(kind, *reports):
    """Each report is a time in milliseconds, a goal's number, and the rest of the message."""
    times = START + np.array([report[0] for report in reports]) * MILLISECOND
    payloads = [CDR + bytes([goal] * 16) + body for _, goal, body in reports]
    return Batch(Topic("/grip/_action/feedback", kind), times, payloads)


def test_an_action_reports_each_change_of_its_goal_once():
    def report(stalled=False, reached=False):
        return struct.pack("<dd??", 0.04, 9.0, stalled, reached)

    status = statuses(
        (0, 1), (1, 2), (300, 4), (1000, 4, 2), (1250, 4, 2), (1300, 4, 6), (1400, 4, 6)
    )
    feedback = feedbacks(
        effector_types.GRIPPER_FEEDBACK,
        (100, 1, report()),
        (200, 1, report(reached=True)),
        (301, 1, report()),
        (1200, 2, report(stalled=True)),
    )
    changes = signals_of(replace(JAWS, action="/grip"), status, feedback).gripper_action
    assert ((changes.stamp_ns - START) // MILLISECOND).tolist() == [0, 200, 300, 1000, 1200, 1300]
    assert [GoalState(value).name for value in changes.values[:, 0]] == [
        *("EXECUTING", "REACHED", "SUCCEEDED"),
        *("EXECUTING", "STALLED", "ABORTED"),
    ]


def test_jaws_with_no_joint_are_measured_by_the_feedback_of_their_action():
    state = bytes(STORE.serialize_cdr(joint_state(START, finger=0.02), topics.JOINT_STATE))
    feedback = feedbacks(effector_types.PARALLEL_GRIPPER_FEEDBACK, (0, 1, state[len(CDR) :]))
    signals = signals_of(replace(JAWS, joint="", action="/grip"), feedback)
    assert signals.gripper.values[:, 0].tolist() == [0.25]
    assert signals.gripper_action.values.tolist() == [[GoalState.EXECUTING]]


def test_a_command_sent_before_anything_asked_for_it_still_holds():
    store = SignalStore({})
    store.add(store.decode([numbers("Bool", [False, True])]))
    store.forget(START + 100 * SECOND)
    source = ArmSource(ArmConfig(gripper=CUP), store)
    later = START + 200 * SECOND
    assert source.signals(later, later + 1, with_held=True).gripper_command.values.tolist() == [[0]]
    assert source.at(np.array([later]), NEVER, SECOND).gripper.tolist() == [0]


CLOSED_AT = START + SECOND
SENSOR_TIMES = instants(50)


@pytest.mark.parametrize(
    ("gripper", "stream"),
    [
        (CUP, numbers("Bool", [False, True])),
        (replace(CUP, kind="command"), numbers("Bool", [False, True])),
        (replace(CUP, sensor="/sensor"), numbers("Bool", [False, True], "/sensor")),
        (
            replace(CUP, sensor="/sensor"),
            pressures(np.where(SENSOR_TIMES < CLOSED_AT, 0.0, -70_000.0), SENSOR_TIMES),
        ),
        (
            HAND,
            joints(
                "/joint_states",
                [
                    {"thumb": 2 * (t > CLOSED_AT), "index": 1000 * (t < CLOSED_AT)}
                    for t in JOINT_TIMES
                ],
                JOINT_TIMES + 1,
            ),
        ),
    ],
)
def test_frames_carry_every_kind_of_effector_however_the_steps_are_cut(gripper, stream):
    config = Config(arms={"arm": replace(ARM, gripper=gripper)})
    arm = frames_of(robot(effector=stream), config).arms["arm"]
    assert arm.gripper_valid.all()
    assert arm.joint_names == (*ARM.joints, *gripper.joints)
    settled = np.abs(FRAME_TIMES - CLOSED_AT) > 25 * MILLISECOND
    assert arm.gripper[settled] == pytest.approx((FRAME_TIMES < CLOSED_AT)[settled] * 1.0)
    at_once = frames_of(robot(effector=stream), config, cuts=[]).arms["arm"]
    assert at_once.gripper.tolist() == arm.gripper.tolist()
