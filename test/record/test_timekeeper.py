"""Receive times from the wall clock, across its steps, and from /clock."""

import struct

import numpy as np
import pytest

from constructed_streams import START, tool_mount, wrenches
from robot_annotate.core.messages import Batch, Topic, merged
from robot_annotate.core.time import MILLISECOND, SECOND, to_ns
from robot_annotate.record.timekeeper import Timekeeper

TICK = 100 * MILLISECOND


def numbered(times, first=0):
    payloads = [bytes([first + number]) for number in range(len(times))]
    return merged([Batch(Topic("/numbers", "std_msgs/msg/Byte"), np.array(times), payloads)])


def clock(*pairs):
    """/clock messages from pairs of wall time and simulated time."""
    payloads = [b"\0\1\0\0" + struct.pack("<iI", *divmod(time, SECOND)) for _, time in pairs]
    walls = np.array([wall for wall, _ in pairs])
    return Batch(Topic("/clock", "rosgraph_msgs/msg/Clock"), walls, payloads)


def times_of(step):
    return [time for batch in step.batches for time in batch.received_ns.tolist()]


@pytest.mark.parametrize("step_s", [-3600, -2, -0.9, 0.9, 3600])
def test_a_take_runs_on_in_order_when_the_wall_clock_is_set(step_s):
    keeper, set_ns, batches = Timekeeper(), START + 250 * MILLISECOND, []
    keeper.in_take = True

    def wall(true_ns):
        return true_ns + to_ns(step_s) * (true_ns > set_ns)

    sent = START + np.arange(5, 500, 10) * MILLISECOND
    for tick, times in enumerate(sent.reshape(5, 10), 1):
        uptime_ns = tick * TICK
        (step,) = keeper.steps(
            numbered(wall(times), 10 * tick), None, wall(START + uptime_ns), uptime_ns
        )
        assert step.until_ns == START + uptime_ns
        batches += step.batches
    assert np.concatenate([batch.received_ns for batch in batches]).tolist() == sent.tolist()
    assert b"".join(p for batch in batches for p in batch.payloads) == bytes(range(10, 60))
    (incident,) = keeper.take_incidents()
    assert f"{abs(step_s):.2f} s" in incident.detail

    keeper.in_take = False
    now_ns = wall(START + 6 * TICK)
    jump, step = keeper.steps(numbered([now_ns - 1]), None, now_ns, 6 * TICK)
    assert jump is None and times_of(step) == [now_ns - 1]


def test_a_late_drain_is_no_step_of_the_clock():
    keeper = Timekeeper()
    for uptime_ns in (TICK, 60 * SECOND):
        (step,) = keeper.steps([], None, START + uptime_ns, uptime_ns)
        assert step.until_ns == START + uptime_ns
    assert not keeper.take_incidents()


def test_a_step_back_is_seen_from_the_wall_clock_alone():
    keeper = Timekeeper()
    keeper.in_take = True
    steps = [
        s
        for now in (0, -2 * SECOND, TICK - 2 * SECOND)
        for s in keeper.steps([], None, START + now)
    ]
    assert [step.until_ns - START for step in steps] == [0, 0, TICK]


def test_messages_wait_a_second_for_the_first_clock_and_latched_ones_for_ever():
    keeper = Timekeeper()
    keeper.told = True
    assert not list(keeper.steps([tool_mount(), *numbered([START])], None, START + TICK))
    assert not list(keeper.steps(numbered([START + 2 * SECOND]), None, START + 2 * SECOND))
    assert keeper.waiting and [b.received_ns.tolist() for b in keeper.expired] == [[START]]
    now_ns = START + 2 * SECOND + TICK
    (step,) = keeper.steps([], clock((now_ns, 7 * SECOND)), now_ns)
    assert {batch.topic.name for batch in step.batches} == {"/tf_static", "/numbers"}
    assert times_of(step) == [7 * SECOND] * 2 and not keeper.waiting


def test_messages_take_the_last_simulated_time_and_a_loop_is_a_jump():
    ticks = clock((START, 5 * SECOND), (START + 10, 6 * SECOND), (START + 20, SECOND))
    before, jump, after = Timekeeper().steps(
        numbered(START + np.array([5, 15, 25])), ticks, START + 30
    )
    assert (times_of(before), jump, times_of(after)) == ([5 * SECOND, 6 * SECOND], None, [SECOND])


def test_messages_stay_in_order_while_simulated_time_is_paused():
    keeper = Timekeeper()
    list(keeper.steps([], clock((START, SECOND)), START))
    steps = [s for n in (1, 2) for s in keeper.steps(numbered([START + n]), None, START + n)]
    assert [times_of(step) for step in steps] == [[SECOND + 1], [SECOND + 2]]


def test_a_clock_topic_is_ignored_when_the_sensors_are_stamped_by_the_wall():
    sensor = wrenches(np.array([START]))
    (step,) = Timekeeper().steps([sensor], clock((START, SECOND)), START + TICK)
    assert times_of(step) == sensor.received_ns.tolist()
