import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS; use scripts/test")

import constructed_streams as streams
from cell import NUMBERS_MESSAGES, executable, image, is_run_of, wrench
from robot_annotate import open_episode, replay
from robot_annotate.core.messages import Batch, Topic
from robot_annotate.core.time import MILLISECOND
from support import DATA, ROOT, SAMPLE, needs_recordings, stored, until, write_mcap

STRING = "std_msgs/msg/String"


def assert_same_events(live, offline):
    assert [e.type for e in live.events] == [e.type for e in offline.events] != []
    for a, b in zip(live.events, offline.events, strict=True):
        assert abs(a.stamp_ns - b.stamp_ns) <= 10 * MILLISECOND, (a, b)


def test_the_demo_agrees_with_a_replay_of_the_sample_and_of_itself(cell, sample_episodes, tmp_path):
    announced = cell.listen("/annotate/events", "robot_annotate/msg/Event")
    demo = cell.start(ROOT / "scripts/demo", "--headless", "-o", cell.output)
    assert "arm: drop" in demo.ends()
    episodes = cell.episodes()
    assert sorted(e.id for e in announced) == sorted(
        e.id for live in episodes for e in live.live_events
    )
    for live, offline in zip(episodes, map(open_episode, sample_episodes), strict=True):
        assert_same_events(live, offline)
        assert (live.instruction, live.outcome) == (offline.instruction, offline.outcome)
        again = open_episode(replay(live.path, tmp_path / "again")[0])
        assert_same_events(live, again)
        assert np.array_equal(live.frames.stamp_ns, again.frames.stamp_ns)
        # At an episode's edges, the live frames had samples that lie outside it.
        ours, theirs = (e.frames.arms["arm"].wrench[3:-3] for e in (live, again))
        assert np.array_equal(ours, theirs, equal_nan=True)


@needs_recordings
def test_a_real_bag_through_the_live_nodes_gives_the_same_events(cell, tmp_path):
    case = DATA / "robots/baxter_zeroed_sensor"
    suite = cell.run("--start", "--config", case / "config.yaml")
    cell.product("play", case / "bag", "--rate", 3, "--wait", 60).ends()
    suite.interrupt()
    (offline,) = replay(case / "bag", tmp_path / "offline", case / "config.yaml")
    (live,) = cell.episodes()
    assert_same_events(live, open_episode(offline))
    assert len(stored(live.path)["/wrench"]) == len(stored(offline)["/wrench"])


def test_services_lines_and_the_tag_command_drive_the_recorder(cell):
    force = cell.drive("/wrench", wrench, 200)
    joy = cell.drive("/controller/commands", lambda _, n: streams.message(STRING, str(n)), 50)
    lines = cell.publisher("/annotate/command", STRING)
    diagnostics = cell.listen("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")
    suite = cell.run()
    cell.hears("/wrench", "/controller/commands")
    assert not cell.call("/annotate/stop", "std_srvs/srv/Trigger").success
    assert cell.call("/annotate/start", "std_srvs/srv/Trigger").success
    until(lines.get_subscription_count)
    lines.publish(lines.msg_type(data="  Action GRSAP "))
    until(lambda: any("Nearest: grasp" in s.reply.message for s in cell.statuses))
    cell.product("tag", "say", "slowly,", "now").ends()
    assert "already recording" in cell.product("tag", "start").ends(1)
    assert cell.call("/annotate/stop", "std_srvs/srv/Trigger").success
    cell.send("outcome success")
    cell.send("start second")
    assert cell.call("/annotate/discard", "std_srvs/srv/Trigger").success
    cell.send("start third")
    force.flow()
    assert suite.interrupt().count("> start third") == 1
    first, third, second = cell.episodes()
    assert [(t.verb, t.label or t.text) for t in first.tags[1:]] == [
        ("action", "GRSAP"),
        ("say", "slowly, now"),
        ("stop", ""),
        ("outcome", "success"),
    ]
    assert second.discarded and third.ending.reason == "shutdown"
    for episode in (first, second, third):
        payloads = stored(episode.path)
        assert is_run_of(payloads["/wrench"], force.sent) and not episode.warnings
        assert is_run_of(payloads["/controller/commands"], joy.sent)
    assert next(s.lost for s in first.streams if s.topic == "/wrench") == (
        0 if NUMBERS_MESSAGES else -1
    )
    assert any("/wrench" in entry.name for message in diagnostics for entry in message.status)


def test_annotator_and_recorder_apart_in_a_namespace_with_a_remapping(cell):
    cell.attach("/cell")
    (cell.folder / "c.yaml").write_text("arms: {arm: {wrench: /force}}")
    cell.drive("/other/wrench", wrench, 50)
    cell.drive("/ft", wrench, 200)
    camera = cell.drive("/camera/image_raw", image, 20)
    frames = cell.listen("/cell/annotate/frames", "robot_annotate/msg/Frame")
    ros = [
        "--ros-args",
        "-r",
        "__ns:=/cell",
        "-r",
        "/force:=/ft",
        "-p",
        f"config:={cell.folder}/c.yaml",
    ]
    annotator = cell.start(executable("annotator"), *ros)
    recorder = cell.start(executable("recorder"), *ros, "-p", f"output:={cell.output}")
    cell.hears("/ft", "/camera/image_raw")
    until(lambda: frames and frames[-1].reference and frames[-1].arms[0].wrench_valid)
    until(lambda: cell.node.count_subscribers("/cell/annotate/frames") == 2)
    cell.send("start")
    camera.flow()
    cell.send("stop")
    camera.flow()
    recorder.interrupt()
    annotator.interrupt()
    (episode,) = cell.episodes()
    assert episode.config.arms["arm"].wrench == "/ft"
    assert (
        np.isin(episode.frames.stamp_ns, episode.messages("/camera/image_raw").stamp_ns).sum() >= 15
    )


def test_the_player_withholds_what_could_move_a_robot(cell, tmp_path):
    joints = streams.joint_states(streams.JOINT_TIMES)
    leader = joints._replace(topic=Topic("/leader/joint_states", joints.topic.type))
    order = Batch(Topic("/arm/go", STRING), joints.received_ns[:1], [b"\0\1\0\0\1\0\0\0\0"])
    bag = write_mcap(tmp_path / "bag.mcap", [joints, leader, order])
    heard = {
        b.topic.name: cell.listen(b.topic.name, b.topic.type, True) for b in (joints, leader, order)
    }
    clock = cell.listen("/clock", "rosgraph_msgs/msg/Clock")
    assert (
        "/leader/joint_states, /arm/go" in cell.product("play", bag, "-r", 3, "--wait", 60).ends()
    )
    until(lambda: len(heard["/joint_states"]) == len(joints.payloads))
    assert clock and not heard["/leader/joint_states"] and not heard["/arm/go"]


def test_the_player_refuses_beside_a_live_robot(cell):
    cell.drive("/wrench", wrench, 10)
    assert "something else publishes /wrench" in cell.product("play", SAMPLE).ends(1)


def test_init_and_doctor_on_the_live_graph(cell):
    cell.drive("/ft", wrench, 200)
    cell.drive("/dead/image_raw", image, 1).paused = True
    init, doctor = cell.product("init"), cell.product("doctor", "--seconds", 3, "-o", cell.folder)
    assert "wrench: /ft" in init.ends()
    assert "nothing has arrived on /dead/image_raw" in doctor.ends(1)


def test_a_wrong_name_is_said_with_what_exists(cell):
    cell.drive("/wrench", wrench, 100)
    cell.run(config="arms: {arm: {wrench: /wrnech}}").says("Did you mean '/wrench'")
    assert "/wrnech" in cell.send("start", accepted=False).message
