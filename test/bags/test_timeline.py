"""Bags whose log times are not the robot's: a wall clock that was set back, and simulations."""

import sqlite3
import struct
from contextlib import closing

import numpy as np
import pytest
from mcap.writer import Writer

from constructed_streams import START, images, instants, wrenches
from robot_annotate import open_episode, replay
from robot_annotate.bags.bag import Bag
from robot_annotate.bags.timeline import on_its_timeline
from robot_annotate.core.messages import Batch, Topic, merged
from robot_annotate.core.time import MILLISECOND, SECOND, to_ns
from support import DATA, needs_recordings, write_mcap

SENSORS = [wrenches(instants(200, end=6)), images(instants(10, end=6))]


def rows_of(batches):
    return [
        (time, number, payload)
        for number, (_, times, payloads) in enumerate(batches, 1)
        for time, payload in zip(times.tolist(), payloads, strict=True)
    ]


def mcap_in_order(path, rows, chunk_size):
    with path.open("wb") as file:
        writer = Writer(file, chunk_size=chunk_size)
        writer.start("ros2")
        for topic, _, _ in SENSORS:
            writer.register_channel(topic.name, "cdr", writer.register_schema(topic.type, "", b""))
        for time, channel, payload in rows:
            writer.add_message(channel, time, payload, time)
        writer.finish()


def sqlite_in_order(path, rows):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE topics(id INTEGER PRIMARY KEY, name, type)")
        database.execute("CREATE TABLE messages(id INTEGER PRIMARY KEY, timestamp, topic_id, data)")
        names = [(batch.topic.name, batch.topic.type) for batch in SENSORS]
        database.executemany("INSERT INTO topics VALUES (NULL, ?, ?)", names)
        database.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", rows)


WRITERS = {
    "one chunk": lambda path, rows: mcap_in_order(path, rows, 1 << 20),
    "many chunks": lambda path, rows: mcap_in_order(path, rows, 4096),
    "sqlite": sqlite_in_order,
}


def read(path):
    bag, _, incidents, _ = on_its_timeline(Bag(path))
    batches = merged(batch for step in bag.steps() for batch in step.batches)
    assert not bag.damage
    return {batch.topic.name: batch for batch in batches}, incidents


def assert_as_sent(batches, within_ns):
    for topic, received, payloads in SENSORS:
        assert [*map(bytes, batches[topic.name].payloads)] == payloads
        assert np.abs(batches[topic.name].received_ns - received).max() <= within_ns


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("step_s", [0.3, 0.9, 2, 30])
def test_a_step_back_of_the_recorders_clock_is_taken_out(tmp_path, writer, step_s):
    step_ns, set_ns = to_ns(step_s), START + 3 * SECOND
    rows = [(time - step_ns * (time > set_ns), *rest) for time, *rest in sorted(rows_of(SENSORS))]
    WRITERS[writer](tmp_path / "bag", rows)
    batches, (incident,) = read(tmp_path / "bag")
    assert_as_sent(batches, within_ns=3 * MILLISECOND)
    assert incident.kind == "clock" and abs(incident.start_ns - set_ns) < 10 * MILLISECOND


@pytest.mark.parametrize("writer", WRITERS)
def test_topics_that_were_written_one_after_another_keep_their_times(tmp_path, writer):
    WRITERS[writer](tmp_path / "bag", rows_of(SENSORS))
    batches, incidents = read(tmp_path / "bag")
    assert_as_sent(batches, within_ns=0)
    assert not incidents


def test_one_wrong_log_time_is_no_step(tmp_path):
    rows = sorted(rows_of(SENSORS))
    rows[500] = (rows[500][0] - SECOND, *rows[500][1:])
    sqlite_in_order(tmp_path / "bag", rows)
    assert not read(tmp_path / "bag")[1]


def clock(logged, values):
    payloads = [
        b"\0\1\0\0" + struct.pack("<iI", *divmod(value, SECOND)) for value in values.tolist()
    ]
    return Batch(Topic("/clock", "rosgraph_msgs/msg/Clock"), logged, payloads)


def test_a_slow_simulation_that_was_logged_by_the_wall_is_read_in_simulated_time(tmp_path):
    ticks = START + np.arange(1, 60) * SECOND // 10
    slowed = [
        batch._replace(received_ns=START + 9000 * SECOND + 3 * (batch.received_ns - START))
        for batch in (*SENSORS, clock(ticks, ticks))
    ]
    assert_as_sent(read(write_mcap(tmp_path / "bag.mcap", slowed))[0], within_ns=1)


def test_a_clock_topic_that_stamps_no_sensor_is_not_followed(tmp_path):
    ticks = np.arange(60) * SECOND // 10
    path = write_mcap(tmp_path / "bag.mcap", [*SENSORS, clock(START + ticks, ticks // 3)])
    assert_as_sent(read(path)[0], within_ns=0)


def test_a_replay_across_a_step_has_every_frame_in_order_and_says_so(tmp_path):
    def wall(times):
        return times - 900 * MILLISECOND * (times > START + 3 * SECOND)

    fast, slow = instants(200, end=6), instants(10, end=6)
    stamped = [wrenches(fast, stamps=wall(fast)), images(slow, stamps=wall(slow))]
    rows = [(wall(time), *rest) for time, *rest in sorted(rows_of(stamped))]
    mcap_in_order(tmp_path / "bag.mcap", rows, 1 << 16)
    (episode,) = map(open_episode, replay(tmp_path / "bag.mcap", tmp_path / "episodes"))
    assert episode.frames.stamp_ns.tolist() == wall(slow).tolist()
    assert np.abs(episode.frames.time_ns - slow).max() < 3 * MILLISECOND
    assert episode.frames.arms["arm"].wrench_valid[1:].all()
    assert "clock" in {incident.kind for incident in episode.incidents}


@needs_recordings
def test_a_slow_simulation_is_replayed_at_its_own_pace_and_keeps_its_date(tmp_path):
    case = DATA / "awkward" / "sim_stamps_wall_bag"
    (episode,) = map(open_episode, replay(case / "bag", tmp_path, case / "config.yaml"))
    assert (episode.end_ns - episode.start_ns) / SECOND == pytest.approx(4, abs=0.1)
    assert set(np.diff(episode.frames.time_ns)) == {SECOND // 10}
    assert not episode.incidents and not episode.header.recorded_at.startswith("1970")
