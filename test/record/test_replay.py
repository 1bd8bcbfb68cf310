import json
import shutil

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

import constructed_streams as streams
from bench.scoring import failed_windows
from robot_annotate import Tag, find_episodes, open_episode, replay
from robot_annotate.core.episode import Change, Target
from robot_annotate.core.messages import Batch, Topic
from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.episode.journal import added, target_of
from support import DATA, SAMPLE, cli, commands, json_lines, needs_recordings, stored, write_mcap


def replayed(tmp_path, *lines, config=None, **replaced):
    bag = write_mcap(
        tmp_path / "bag.mcap", streams.robot(**replaced) + [commands(*lines)] * bool(lines)
    )
    if config:
        (tmp_path / "config.yaml").write_text(config)
    return [*map(open_episode, replay(bag, tmp_path / "out", config and tmp_path / "config.yaml"))]


def test_the_sample_gives_a_good_pick_and_a_dropped_one(sample_episodes):
    good, bad = map(open_episode, sample_episodes)
    truth = json.loads((SAMPLE / "truth.json").read_text())["events"]
    found = good.events + bad.events
    assert sorted(e.type for e in found) == sorted(e["type"] for e in truth)
    for true in truth:
        errors = (abs(e.stamp_ns - true["stamp_ns"]) for e in found if e.type == true["type"])
        assert min(errors) < 150 * MILLISECOND, true
    assert [e.outcome.result for e in (good, bad)] == ["success", "failure"]
    assert [e.proposed_outcome.result for e in (good, bad)] == ["success", "failure"]
    assert good.instruction.startswith("pick up") and good.context["domain"] == "sim"
    frames = good.frames
    assert np.array_equal(frames.stamp_ns, good.messages(frames.reference).stamp_ns)
    assert frames.arms["arm"].wrench.shape == (len(frames.stamp_ns), 6)


def test_an_episode_is_a_bag_that_others_read(sample_episodes):
    with AnyReader([sample_episodes[0]]) as reader:
        decoded = [
            (c.topic, reader.deserialize(data, c.msgtype)) for c, _, data in reader.messages()
        ]
    assert "grasp" in [m.type for topic, m in decoded if topic == "/annotate/events"]
    payloads, source = stored(sample_episodes[1]), stored(SAMPLE / "sample.mcap")
    assert "/annotate/command" not in payloads
    assert payloads["/tf_static"] == source["/tf_static"]
    first = source["/wrench"].index(payloads["/wrench"][0])
    assert payloads["/wrench"] == source["/wrench"][first : first + len(payloads["/wrench"])]


def test_a_bag_with_no_start_is_one_episode_of_every_topic(tmp_path):
    odd = Batch(Topic("/odd", "acme/msg/Unknown"), np.array([streams.START + 5]), [b"\0\1\0\0abc"])
    (episode,) = replayed(tmp_path, (1, "action lift"), (2, "stop success"), odd=odd)
    payloads = stored(episode.path)
    assert all(payloads[b.topic.name] == b.payloads for b in streams.robot(odd=odd))
    assert (episode.outcome.result, episode.tags[0].label) == ("success", "lift")


def test_takes_pre_roll_late_outcomes_and_discards(tmp_path):
    lines = [(1, "start one"), (1.2, "say a"), (1.5, "stop"), (1.6, "outcome success")]
    lines += [(1.7, "start two"), (2, "stop"), (2.1, "discard"), (2.5, "start three")]
    one, two, three = replayed(tmp_path, *lines, config="recording: {pre_roll: 0.5}")
    assert one.header.begin_ns == streams.START + SECOND // 2
    assert (one.outcome.result, one.edits[0].author) == ("success", "operator")
    assert [tag.verb for tag in two.tags] == ["start", "stop", "discard"]
    assert two.header.begin_ns < one.end_ns == two.start_ns
    assert two.discarded and two.path.parent.name == "discarded" and stored(two.path)["/wrench"]
    assert find_episodes(tmp_path / "out") == [one.path, three.path]
    assert three.ending.reason == "end of input" and stored(three.path)["/tf_static"]


def test_replaying_an_episode_keeps_what_people_said(episodes, tmp_path):
    before = open_episode(find_episodes(episodes)[1])
    slip = next(event for event in before.events if event.type == "slip")
    moved = Target("old id", "grasp", "arm", before.events[0].stamp_ns + 20 * MILLISECOND)
    note = Tag(verb="note", text="sticky", stamp_ns=before.start_ns, id="n", source="reviewer")
    changes = [Change("delete", "event", target_of(slip)), added(note)]
    changes += [Change("update", "event", moved, {"confidence": 0.5})]
    changes += [gone := Change("delete", "event", Target("gone", "jam", "arm", before.start_ns))]
    before.edit("reviewer", changes)
    (after,) = map(open_episode, replay(before.path, tmp_path / "again"))
    assert (after.header.parent, after.tags, after.context) == (
        before.uuid,
        before.tags,
        before.context,
    )
    assert after.uuid != before.uuid and after.orphans == [gone]
    assert [e.type for e in after.events] == [e.type for e in before.events]
    assert "slip" not in [e.type for e in after.events] and after.events[0].confidence == 0.5
    for a, b in zip(after.events, before.events, strict=True):
        assert abs(a.stamp_ns - b.stamp_ns) <= 10 * MILLISECOND
    assert stored(after.path)["/wrench"] == stored(before.path)["/wrench"]


def test_output_is_never_overwritten(tmp_path):
    cli("replay", SAMPLE, "-o", tmp_path)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.*")}
    assert "replayed before" in cli("replay", SAMPLE, "-o", tmp_path).output
    (tmp_path / "c.yaml").write_text("recording: {pre_roll: 0}")
    cli("replay", SAMPLE, "-o", tmp_path, "--config", tmp_path / "c.yaml")
    assert len(find_episodes(tmp_path)) == 4
    assert before == {path: path.stat().st_mtime_ns for path in before}


def test_events_and_info(episodes):
    events = json_lines("events", episodes)
    assert [e["stamp_ns"] for e in events] == sorted(e["stamp_ns"] for e in events)
    keys = {"type", "stamp_ns", "decided_ns", "arm", "confidence", "evidence", "episode"}
    assert (
        all(keys <= event.keys() for event in events) and len({e["episode"] for e in events}) == 2
    )
    assert "drop" in cli("events", episodes).stdout
    assert "pick > place" in cli("info", find_episodes(episodes)[0]).stdout
    assert json_lines("info", SAMPLE)[0]["messages"] == sum(map(len, stored(SAMPLE).values()))
    assert "replay" in cli("events", SAMPLE, status=1).output


def test_init_writes_a_config_that_changes_nothing(sample_episodes, tmp_path):
    cli("init", SAMPLE, "-o", tmp_path / "robot.yaml")
    again = replay(SAMPLE, tmp_path / "out", tmp_path / "robot.yaml")
    assert open_episode(again[0]).events == open_episode(sample_episodes[0]).events
    assert (
        "never overwritten" in cli("init", SAMPLE, "-o", tmp_path / "robot.yaml", status=1).output
    )


@pytest.mark.parametrize(
    ("config", "listed"),
    [
        ("arms: {a: {wrench: /wrnch}}", "Available: /wrench"),
        ("arms: {a: {wrench: /tf}}", "Available: /wrench"),
        ("arms: {a: {gripper: {joint: thumb, open: 1, closed: 0}}}", "elbow_joint"),
        ("arms: {a: {tool_frame: tool9}}", "Did you mean 'tool0'"),
        ("camera: /x", "Did you mean 'cameras'"),
        ("profile: ur", "ur_robotiq"),
        ("detectors: [mine]", "plug-in 'mine'"),
        ("arms: [", "line"),
    ],
)
def test_a_bad_config_lists_what_exists(tmp_path, config, listed):
    (tmp_path / "c.yaml").write_text(config)
    result = cli("replay", SAMPLE, "-c", tmp_path / "c.yaml", "-o", tmp_path / "out", status=1)
    assert listed in result.stderr and not list(tmp_path.glob("out/*"))


def test_one_bad_bag_does_not_stop_the_rest(tmp_path):
    bags = tmp_path / "bäg s"
    bags.mkdir()
    write_mcap(bags / "good é.mcap", streams.robot())
    (bags / "junk.mcap").write_text("not a bag at all")
    result = cli("replay", bags, bags / "goud.mcap", "-o", bags / "out", status=1)
    assert "junk.mcap is not a bag" in result.stderr and "Did you mean" in result.stderr
    assert len(find_episodes(bags / "out")) == 1


def test_an_mcap_that_is_not_ros_is_named(tmp_path):
    from mcap.writer import Writer

    with (tmp_path / "log.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        writer.add_message(writer.register_channel("log", "json", 0), 1, b"{}", 1)
        writer.finish()
    assert "not of ROS 2" in cli("replay", tmp_path / "log.mcap", "-o", tmp_path, status=1).stderr


def test_text_cannot_steer_a_terminal_or_a_path(tmp_path):
    (episode,) = replayed(tmp_path, (1, "start ../../\x1b[2Jx"), (1.1, "set a \x1b]0;y\x07"))
    assert episode.instruction == "../../\x1b[2Jx" and episode.path.parent == tmp_path / "out"
    for arguments in (["info"], ["events"], ["info", "--json"]):
        assert not {"\x1b", "\x07"} & set(cli(*arguments, episode.path).output)


@pytest.mark.parametrize("compression", ["none", "lz4", "zstd"])
def test_split_files_each_stand_alone(tmp_path, compression):
    config = f"recording: {{split_gb: 2e-5, compression: {compression}}}"
    (episode,) = replayed(tmp_path, config=config)
    files = sorted(episode.path.glob("*.mcap"))
    assert len(files) > 2
    assert stored(episode.path)["/wrench"] == streams.wrenches(streams.WRENCH_TIMES).payloads
    for number, file in enumerate(files):
        alone = shutil.copy(file, tmp_path / f"alone{number}.mcap")
        assert stored(file)["/tf_static"] and open_episode(alone).uuid == episode.uuid
        assert open_episode(alone).config.arms["arm"].tool_frame == "tool0"


def incidents(episode):
    return {(incident.topic, incident.kind) for incident in episode.incidents}


def test_bad_stamps_and_messages_are_stored_and_marked(tmp_path):
    wrench = streams.wrenches(streams.WRENCH_TIMES, stamps=streams.WRENCH_TIMES * 0)
    wrench.payloads[700] = b"\0\1\0\0short"
    (episode,) = replayed(tmp_path, wrench=wrench)
    assert incidents(episode) >= {("/wrench", "stamps"), ("/wrench", "undecodable")}
    assert stored(episode.path)["/wrench"] == wrench.payloads
    assert episode.frames.arms["arm"].wrench_valid.all()


def test_frozen_values_and_gaps_are_marked(tmp_path):
    wrench = streams.wrenches(streams.WRENCH_TIMES)
    wrench.payloads[400:] = [old[:12] + wrench.payloads[400][12:] for old in wrench.payloads[400:]]
    camera = streams.images(np.delete(streams.FRAME_TIMES, range(20, 50)))
    (episode,) = replayed(tmp_path, wrench=wrench, camera=camera)
    assert {("/wrench", "frozen"), ("/camera/image", "gap")} <= incidents(episode)
    gap = next(incident for incident in episode.incidents if incident.kind == "gap")
    assert (gap.start_ns, gap.end_ns) == tuple(camera.received_ns[19:21])
    assert all(stream.lost == -1 for stream in episode.streams)


@needs_recordings
@pytest.mark.parametrize("case", sorted(DATA.glob("robots/*")), ids=lambda path: path.name)
def test_real_recordings_meet_their_windows(case, tmp_path):
    config = ["--config", case / "config.yaml"] * (case / "config.yaml").exists()
    cli("replay", case / "bag", *config, "-o", tmp_path)
    expected = json.loads((case / "expected.json").read_text())
    assert not failed_windows(expected, json_lines("events", tmp_path))


COUNTS = json.loads((DATA / "formats/counts.json").read_text()) if DATA.is_dir() else {}


@needs_recordings
@pytest.mark.parametrize("name", COUNTS)
def test_every_format_replays_whole(name, tmp_path):
    bag = DATA / "formats" / name
    if not COUNTS[name]:
        assert "is empty" in cli("replay", bag, "-o", tmp_path, status=1).stderr
        return
    (episode,) = replay(bag, tmp_path)
    raw = {t: p for t, p in stored(episode).items() if not t.startswith("/annotate/")}
    assert sum(map(len, raw.values())) == COUNTS[name]
    if any(bag.glob("*.mcap")):
        assert {t: sorted(p) for t, p in raw.items()} == {
            t: sorted(p) for t, p in stored(bag).items()
        }
