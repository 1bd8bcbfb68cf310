"""Each kind of bag resumes after a hole, and hands on what is missing."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
import zstandard
from rosbags.typesys import Stores, get_typestore

import constructed_streams as streams
from other_bags import WRITERS, write_sqlite
from robot_annotate import check_episode, find_episodes, open_episode, replay
from robot_annotate.bags.bag import Bag
from robot_annotate.bags.stray_times import Span, plausible_range
from robot_annotate.codec.typestore import describe, deserialize
from robot_annotate.core.messages import Batch, Topic, merged, single
from robot_annotate.core.time import SECOND
from support import ROOT, cli, commands, json_lines, stored, write_mcap

WRENCH = streams.wrenches(streams.WRENCH_TIMES)
YEAR_NS = 365 * 86400 * SECOND


def zero(path, at, size):
    data = bytearray(path.read_bytes())
    data[at : at + size] = bytes(size)
    path.write_bytes(data)


def wrench_times(bag):
    return [time_ns for batch in bag.batches("/wrench") for time_ns in batch.received_ns.tolist()]


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith(".zstd")])
def test_reading_resumes_after_a_hole_and_says_when_it_was(name, tmp_path):
    path = WRITERS[name](tmp_path / name, streams.robot())
    zero(path, path.stat().st_size // 2 // 4096 * 4096, 8192)
    bag = Bag(path)
    read = wrench_times(bag)
    lost = sorted(set(WRENCH.received_ns.tolist()) - set(read))
    assert 0 < len(lost) < 400 and read[-1] == WRENCH.received_ns[-1]
    assert all(any(d.is_loss and d.overlaps(at, at + 1) for d in bag.damage) for at in lost)
    assert all(damage.start_ns > streams.START for damage in bag.damage)


def test_a_hole_is_stored_in_the_take_that_has_it_and_in_its_replays(tmp_path):
    lines = commands((0.1, "start one"), (0.6, "stop"), (0.8, "start two"), (2.9, "stop"))
    bag = WRITERS["unchecked.mcap"](tmp_path / "bag.mcap", [*streams.robot(), lines])
    zero(bag, Bag(bag).files[0].index.chunks[-8].offset - 100, 4096)
    for _ in range(2):  # the second time, it is skipped as done
        assert "is damaged" in cli("replay", bag, "-o", tmp_path / "out").stderr
    whole, holed = map(open_episode, find_episodes(tmp_path / "out"))
    (hole,) = holed.damage
    absent = len(stored(write_mcap(tmp_path / "all.mcap", streams.robot()))["/wrench"])
    assert not whole.verify() and "/wrench" in hole.topics and 0 < hole.count < absent
    (finding,) = (f for f in check_episode(holed.path) if f.check == "files")
    assert (finding.level, finding.start_ns, finding.end_ns) == ("fail", hole.start_ns, hole.end_ns)
    assert "recover" not in finding.advice and "damage " in cli("info", holed.path).stdout
    assert open_episode(replay(holed.path, tmp_path / "again")[0]).damage == [hole]
    assert holed.damage_between(holed.start_ns, holed.end_ns) == [hole]
    assert not holed.damage_between(holed.start_ns, hole.start_ns)


def test_a_database_that_is_cut_short_is_read_up_to_the_cut(tmp_path):
    path = write_sqlite(tmp_path / "bag.db3", streams.robot())
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    bag = Bag(path)
    read = wrench_times(bag)
    assert len(read) > 500 and read[:500] == WRENCH.received_ns[:500].tolist()
    assert (bag.damage[-1].kind, bag.damage[-1].start_ns) == ("truncated", bag.end_ns - 1)


def test_a_compressed_message_that_is_damaged_is_left_out_even_with_no_metadata(tmp_path):
    payloads = [zstandard.compress(payload) for payload in WRENCH.payloads]
    payloads[7] = payloads[7][:-9]
    bag = Bag(write_mcap(tmp_path / "bag.mcap", [WRENCH._replace(payloads=payloads)]))
    assert bag.batches("/wrench")[0].payloads == WRENCH.payloads[:7] + WRENCH.payloads[8:]
    assert [(d.count, d.start_ns) for d in bag.damage] == [(1, WRENCH.received_ns[7])]


def test_a_file_that_is_missing_from_a_series_is_named_with_no_metadata(tmp_path):
    for number in (0, 2):
        write_mcap(tmp_path / f"bag_{number}.mcap", [WRENCH])
    assert Bag(tmp_path).warnings == ["bag_1.mcap: it is missing"]


@pytest.mark.parametrize(
    ("name", "stray_ns"),
    [
        *(("plain.mcap", at) for at in (0, streams.START + YEAR_NS, 2**64 - 1)),
        *(("unchunked.mcap", 2**64 - 1), ("sqlite.db3", 0), ("sqlite.db3", -1)),
        ("ros1.bag", streams.START + YEAR_NS),
    ],
)
def test_a_stray_log_time_is_reported_and_its_message_kept(name, stray_ns, tmp_path):
    stray = Batch(Topic("/note", "std_msgs/msg/String"), np.array([stray_ns]), [])
    stray.payloads.append(commands((0, "hello")).payloads[0])
    path = WRITERS[name](tmp_path / name, [WRENCH, stray])
    assert "far from all others" in cli("replay", path, "-o", tmp_path / "out").stderr
    episode = open_episode(find_episodes(tmp_path / "out")[0])
    assert episode.duration_s < 3.1 and stored(episode.path)["/note"] == stray.payloads
    assert [(d.kind, d.topics, d.count) for d in episode.damage] == [("stray time", ("/note",), 1)]
    assert not episode.damage_between(episode.start_ns, episode.end_ns)


@pytest.mark.parametrize("jump_ns", [3600 * SECOND, YEAR_NS])
def test_a_clock_that_is_set_ahead_ends_the_take(jump_ns, tmp_path):
    later = streams.wrenches(streams.WRENCH_TIMES + jump_ns)
    path = write_mcap(tmp_path / "bag.mcap", merged([WRENCH, later]))
    assert "jumps ahead" in cli("replay", path, "-o", tmp_path / "out").stderr
    episodes = [open_episode(path) for path in find_episodes(tmp_path / "out")]
    assert [stored(e.path)["/wrench"] for e in episodes] == [WRENCH.payloads, later.payloads]
    assert all(episode.duration_s < 5 for episode in episodes)


def test_a_sparse_log_stays_one_episode(tmp_path):
    hourly = streams.wrenches(streams.START + np.arange(5) * 3600 * SECOND)
    (path,) = replay(write_mcap(tmp_path / "bag.mcap", [hourly]), tmp_path / "out")
    assert stored(path)["/wrench"] == hourly.payloads and not open_episode(path).damage


def test_a_stray_row_takes_the_time_of_the_row_before_it(tmp_path):
    path = write_sqlite(tmp_path / "bag.db3", [WRENCH])
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE messages SET timestamp = 0 WHERE id = 700")
    (batch,) = Bag(path).batches("/wrench")
    assert batch.payloads == WRENCH.payloads and batch.received_ns[699] == batch.received_ns[698]


def test_sparse_messages_and_long_pauses_are_not_stray():
    hourly = [Span(at, at, 1) for at in range(SECOND, 86400 * SECOND, 3600 * SECOND)]
    assert plausible_range(hourly) == (hourly[0].first_ns, hourly[-1].last_ns)
    two_days = [Span(at, at + SECOND, 500) for at in (YEAR_NS, YEAR_NS + 86400 * SECOND)]
    assert plausible_range(two_days) == (YEAR_NS, two_days[1].last_ns)
    assert plausible_range([Span(0, 0, 90), *two_days])[0] == YEAR_NS


def test_topics_that_only_sound_like_ours_are_kept(tmp_path):
    names = ("/yolo/annotate/labels", "/annotate/events", "/annotate/other")
    text = commands((1, "a cup"))
    theirs = [text._replace(topic=Topic(name, text.topic.type)) for name in names]
    (path,) = replay(write_mcap(tmp_path / "bag.mcap", [WRENCH, *theirs]), tmp_path / "out")
    assert all(text.payloads[0] in stored(path)[name] for name in names)
    episode = open_episode(path)
    assert all(event.arm == "arm" for event in episode.live_events) and not episode.verify()


def test_a_ros_1_mcap_is_converted(tmp_path):
    source = ROOT / "test/bags/ros1.mcap"
    assert not cli("replay", source, "-o", tmp_path).stderr.count("left out")
    episode = open_episode(find_episodes(tmp_path)[0])
    for name, payloads in stored(source).items():
        assert len(episode.messages(name)) == len(payloads)
    assert episode.messages("/joint_states")[0].name


def test_types_get_the_definition_that_decodes_them(tmp_path):
    humble, kind = get_typestore(Stores.ROS2_HUMBLE), "sensor_msgs/msg/Range"
    header = streams.header(streams.START)
    distance = humble.serialize_cdr(humble.types[kind](header, 0, 0.1, 0.0, 4.0, 1.5), kind)
    no_detections = bytes(streams.STORE.serialize_cdr(header, "std_msgs/msg/Header")).ljust(
        24, b"\0"
    )
    batches = [
        single(Topic("/range", kind), streams.START, bytes(distance)),
        single(Topic("/boxes", "vision_msgs/msg/Detection2DArray"), streams.START, no_detections),
        single(Topic("/odd", "acme/msg/Odd"), streams.START, b"\0\1\0\0"),
    ]
    result = cli("replay", write_sqlite(tmp_path / "bag.db3", batches), "-o", tmp_path / "out")
    assert "no definition to decode them by: /odd\n" in result.stderr
    episode = open_episode(find_episodes(tmp_path / "out")[0])
    assert episode.messages("/range")[0].range == 1.5
    assert episode.messages("/boxes")[0].detections == []


def test_a_definition_in_idl_or_without_its_dependencies_is_read():
    idl = "".join(
        f"{'=' * 80}\nIDL: acme/msg/{name}\n{include}\n"
        f"module acme {{ module msg {{ struct {name} {{ {field}; }}; }}; }};\n"
        for name, include, field in (
            ("Outer", '#include "acme/msg/Inner.idl"', "acme::msg::Inner inner"),
            ("Inner", "", "int32 value"),
        )
    )
    payload = b"\0\1\0\0\7\0\0\0\0\0\0\0"
    assert deserialize(Topic("/a", "acme/msg/Outer", idl, "ros2idl"), payload[:8]).inner.value == 7
    bare = Topic("/b", "acme/msg/When", "builtin_interfaces/Time at")
    assert deserialize(bare, payload).at.sec == 7
    assert describe("/c", "foxglove_msgs/msg/CompressedVideo").schema


def test_a_count_that_differs_from_the_metadata_is_never_silent(tmp_path):
    (episode,) = replay(write_mcap(tmp_path / "bag.mcap", [WRENCH]), tmp_path / "out")
    text = (episode / "metadata.yaml").read_text()
    (episode / "metadata.yaml").write_text(
        text.replace("  message_count: ", "  message_count: 9", 1)
    )
    assert [damage["kind"] for damage in json_lines("info", episode)[0]["damage"]] == ["count"]
