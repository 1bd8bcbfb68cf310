"""Stamps to times, for single streams and for several that share a clock."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.signals.clock import Clocks, Run, StreamClock, StreamKind

START = 1_800_000_000 * SECOND
UPTIME = 500 * SECOND


def beats(rate, seconds):
    return np.arange(0, seconds * SECOND, SECOND // rate)


def mapped(stamps, received, offset_ns=0):
    return StreamClock(offset_ns, StreamKind.SIGNAL).times(stamps, received)


@pytest.mark.parametrize("drift", [-200e-6, 200e-6])
def test_a_clock_that_drifts_is_followed(drift):
    true = beats(10, 600)
    times = mapped(UPTIME + (true * (1 + drift)).astype(np.int64), START + true)
    assert np.abs(times - START - true).max() < 12 * MILLISECOND
    assert np.abs(np.diff(times) / np.diff(true) - 1).max() < 0.011


def test_a_player_that_was_paused_is_caught_up_with():
    stamps = beats(50, 10)
    received = START + stamps + 3 * SECOND * (stamps > 2 * SECOND)
    times = mapped(UPTIME + stamps, received)
    assert (np.diff(times) > 0).all()
    assert (times == received)[stamps > 3 * SECOND].all()


@pytest.mark.parametrize("pace", [0.02, 0.5, 3])
def test_a_clock_that_runs_at_another_pace_gives_way_to_receive_time(pace):
    true = beats(50, 10)
    times = mapped(UPTIME + (true * pace).astype(np.int64), START + true)
    assert (times == START + true)[true > 6 * SECOND].all()


def test_messages_that_are_held_up_keep_their_stamps():
    stamps = START + beats(100, 5)
    received = np.where((stamps > START + SECOND) & (stamps < START + 3 * SECOND), 0, stamps)
    received[received == 0] = START + 3 * SECOND
    assert (mapped(stamps, received) == stamps).all()


def test_stamps_that_lead_a_slow_simulated_clock_are_kept():
    stamps = 20 * SECOND + beats(30, 5)
    assert (mapped(stamps, stamps - stamps % (100 * MILLISECOND)) == stamps).all()


def test_a_stamp_that_never_changes_counts_as_unset():
    received = START + beats(100, 2)
    times = mapped(np.full(len(received), UPTIME), received)
    assert (times == received)[30:].all()


def test_a_clock_that_is_set_and_set_back_leaves_no_offset():
    true = START + beats(100, 6)
    stamps = true - 2 * SECOND * ((true > START + SECOND) & (true < START + 4 * SECOND))
    received = true + np.random.default_rng(0).integers(0, 5 * MILLISECOND, len(true))
    assert (mapped(stamps, received) == true)[true > START + 4 * SECOND].all()


@pytest.mark.parametrize("stamp_zero", [0, UPTIME])
def test_the_offset_in_the_config_also_moves_a_stream_with_no_usable_stamps(stamp_zero):
    true = beats(30, 5)
    stamps = stamp_zero + true * bool(stamp_zero)
    assert (
        mapped(stamps, START + true + 30 * MILLISECOND, -30 * MILLISECOND) == START + true
    ).all()


def test_a_stream_that_was_silent_while_the_clock_was_set_learns_it_from_the_others():
    clocks = Clocks()
    fast, slow = START + beats(100, 6), START + beats(1, 6)[::2]
    runs = [
        Run(StreamClock(0, StreamKind.SIGNAL, clocks), t - 900 * MILLISECOND * (t > fast[90]), t)
        for t in (fast, slow)
    ]
    assert clocks.times(runs)[1].tolist() == slow.tolist()


def unruly(random, rate, clock_steps):
    true = beats(rate, 8)
    stamps = true + random.choice([START, START, UPTIME, START + 2 * SECOND])
    stamps += (true * random.choice([0, 0.02, -0.02])).astype(np.int64)
    for when, size in clock_steps:
        stamps += size * (true > when)
    wild = random.random(len(true)) < random.choice([0, 0.02])
    stamps[wild] = random.choice([0, UPTIME, START], wild.sum())
    delays = random.exponential(random.choice([1, 30]) * MILLISECOND, len(true))
    return stamps, np.maximum.accumulate(START + true + delays.astype(np.int64))


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32))
def test_times_do_not_depend_on_where_the_batches_are_cut(seed):
    random = np.random.default_rng(seed)
    clock_steps = random.integers((0, -3 * SECOND), (8 * SECOND, 3 * SECOND), (2, 2))
    streams = [unruly(random, rate, clock_steps) for rate in (100, 30, 2)]

    def in_batches(cuts):
        clocks, times = Clocks(), [[] for _ in streams]
        followers = [StreamClock(0, kind, clocks, kind.value) for kind in StreamKind]
        for begin, end in zip([0, *cuts], [*cuts, 2 * START], strict=True):
            runs = {
                index: Run(followers[index], stamps[rows], received[rows])
                for index, (stamps, received) in enumerate(streams)
                if (rows := (received >= begin) & (received < end)).any()
            }
            for index, part in zip(runs, clocks.times([*runs.values()]), strict=True):
                times[index] += part.tolist()
        return times

    assert in_batches([]) == in_batches(np.sort(START + random.integers(0, 8 * SECOND, 60)))
