import signal
import time
from functools import partial

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS; use scripts/test")

import constructed_streams as streams
from cell import NUMBERS_MESSAGES, Cell, image, is_run_of, mount, wrench
from robot_annotate.core.time import MILLISECOND, SECOND
from support import stored, until


def test_static_transforms_of_all_publishers_begin_every_file(cell):
    mounts = [cell.drive("/tf_static", mount(name), 0, latched=True) for name in "abc"]
    force = cell.drive("/wrench", wrench, 500)
    suite = cell.run(config="recording: {pre_roll: 0.1, split_gb: 2e-5}")
    cell.status(lambda s: any(t.topic == "/tf_static" and t.messages == 3 for t in s.streams))
    cell.hears("/wrench")
    for _ in range(2):
        cell.send("start")
        force.flow(400)
        cell.send("stop")
    suite.interrupt()
    files = list(cell.output.glob("*/*.mcap"))
    assert len(files) > 3
    assert all({*stored(file)["/tf_static"]} == {m.sent[0] for m in mounts} for file in files)


def test_publishers_that_come_late_restart_and_differ_in_qos(cell):
    suite = cell.run(config="recording: {required: []}")
    cell.send("start")
    first = cell.drive("/wrench", wrench, 100)
    cell.hears("/wrench")
    first.stop()
    loose = cell.drive("/wrench", wrench, 100, reliable=False)
    until(loose.publisher.get_subscription_count)
    sure = cell.drive("/wrench", wrench, 100)
    late = cell.drive("/late/tf_static", mount("late"), 0, latched=True)
    cell.hears("/late/tf_static")
    sure.flow(100)
    suite.interrupt()
    payloads = stored(cell.episodes()[0].path)
    assert payloads["/late/tf_static"] == late.sent
    recorded = payloads["/wrench"]
    assert len(set(recorded)) == len(recorded) and set(recorded) & set(loose.sent)
    for driver in (first, sure):
        assert is_run_of([p for p in recorded if p in set(driver.sent)], driver.sent)


def test_a_silent_camera_is_named_and_its_stall_is_marked(cell):
    force = cell.drive("/wrench", wrench, 200)
    camera = cell.drive("/camera/image_raw", image, 20)
    camera.paused = True
    suite = cell.run()
    cell.hears("/wrench")
    status = cell.status(lambda s: any("/camera/image_raw" in p for p in s.problems))
    assert status.state == "waiting" and "has a publisher" in status.problems[0]
    assert "/camera/image_raw" in cell.send("start", accepted=False).message
    camera.paused = False
    cell.status(lambda s: s.state == "ready")
    camera.flow()
    cell.send("start")
    camera.paused = True
    cell.status(lambda s: any(t.state == "silent" for t in s.streams))
    camera.paused = False
    cell.hears("/camera/image_raw")
    suite.interrupt()
    (episode,) = cell.episodes()
    assert ("/camera/image_raw", "gap") in {(i.topic, i.kind) for i in episode.incidents}
    assert is_run_of(stored(episode.path)["/wrench"], force.sent)


def test_frozen_values_and_unusable_stamps_are_reported_live(cell):
    cell.drive("/wrench", lambda stamp, _: wrench(stamp, 1), 100)
    cell.drive("/boot/image_raw", lambda _, count: image(count * MILLISECOND, count), 20)
    suite = cell.run("--start")
    cell.status(lambda s: any(t.topic == "/wrench" and t.state == "frozen" for t in s.streams))
    suite.says("/boot/image_raw: its stamps")
    suite.interrupt()
    (episode,) = cell.episodes()
    kinds = {(incident.topic, incident.kind) for incident in episode.incidents}
    assert kinds >= {("/wrench", "frozen"), ("/boot/image_raw", "stamps")}
    assert (episode.frames.time_ns >= episode.header.begin_ns - SECOND).all()


def test_sim_time_waits_pauses_and_a_jump_back_ends_the_episode(cell):
    now = [100 * SECOND]
    cell.now = lambda: now[0]

    def tick(*_):
        now[0] += 10 * MILLISECOND
        return streams.message("rosgraph_msgs/msg/Clock", streams.header(now[0]).stamp)

    force = cell.drive("/wrench", wrench, 100)
    static = cell.drive("/tf_static", mount("a"), 0, latched=True)
    suite = cell.run("--use-sim-time")
    assert "/clock" in cell.send("start", accepted=False).message
    clock = cell.drive("/clock", tick, 100)
    cell.hears("/wrench", "/tf_static")
    cell.send("start one")
    clock.paused = True
    force.flow(80)
    cell.send("note while paused")
    clock.paused = False
    force.flow()
    now[0] = 5 * SECOND
    cell.status(lambda s: s.state == "ready" and s.takes)
    cell.send("start two")
    force.flow()
    suite.interrupt()
    one, two = cell.episodes()
    assert (one.ending.reason, one.tags[-1].text) == ("clock", "while paused")
    assert one.header.begin_ns >= 100 * SECOND > two.end_ns
    assert is_run_of(stored(one.path)["/wrench"], force.sent)
    assert stored(two.path)["/tf_static"] == static.sent


def test_back_to_back_takes_lose_nothing(cell):
    force = cell.drive("/wrench", wrench, 500)
    suite = cell.run(config="recording: {pre_roll: 0.5}")
    cell.hears("/wrench")
    for _ in range(15):
        cell.send("start")
        force.flow(10)
        cell.send("stop")
    suite.interrupt()
    takes = [stored(episode.path)["/wrench"] for episode in cell.episodes()]
    assert len(takes) == 15 and all(is_run_of(take, force.sent) for take in takes)


def test_lost_messages_are_counted_and_unknown_is_not_zero(cell):
    camera = cell.drive("/camera/image_raw", image, 200, reliable=False)
    for _ in range(2):
        cell.drive("/shared", wrench, 50)
    suite = cell.run()
    cell.hears("/camera/image_raw", "/shared")
    cell.send("force-start")
    suite.send_signal(signal.SIGSTOP)
    camera.flow(300)
    suite.send_signal(signal.SIGCONT)
    camera.flow(100)
    suite.interrupt()
    (episode,) = cell.episodes()
    kept = stored(episode.path)["/camera/image_raw"]
    missing = camera.sent.index(kept[-1]) - camera.sent.index(kept[0]) + 1 - len(kept)
    health = {stream.topic: stream for stream in episode.streams}
    counted = max(health["/camera/image_raw"].lost, 0) + health["/camera/image_raw"].overflow
    assert counted == (missing if NUMBERS_MESSAGES else pytest.approx(missing, rel=0.5))
    assert health["/shared"].lost == -1


def test_one_transport_a_camera_and_every_other_topic_whatever_its_size(cell):
    def jpeg(stamp, _):
        kind = "sensor_msgs/msg/CompressedImage"
        return streams.message(kind, streams.header(stamp), "jpeg", np.zeros(9, np.uint8))

    def text(size):
        return lambda *_: streams.message("std_msgs/msg/String", "x" * size)

    camera = cell.drive("/camera/image_raw", partial(image, size=1000), 10)
    cell.drive("/camera/image_raw/compressed", jpeg, 10)
    cell.drive("/camera/image_raw/theora", text(5), 10)
    cell.drive("/map", text(100_000), 10)
    cell.drive("/secret/a", text(5), 10)
    suite = cell.run(config="recording: {pre_roll: 0, exclude: /secret/*}")
    cell.hears("/camera/image_raw", "/map")
    cell.send("start")
    camera.flow(5)
    suite.interrupt()
    names = {name for name in stored(cell.episodes()[0].path) if "annotate" not in name}
    assert names - {"/rosout"} == {"/camera/image_raw", "/map"}


def test_a_type_that_is_not_installed_is_named(cell, tmp_path, monkeypatch):
    (tmp_path / "hidden" / "nav_msgs").mkdir(parents=True)
    (tmp_path / "hidden" / "nav_msgs" / "__init__.py").touch()
    cell.publisher("/odom", "nav_msgs/msg/Odometry")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "hidden"), prepend=":")
    suite = cell.run()
    suite.says("/odom is not recorded: its type nav_msgs/msg/Odometry is not installed")
    cell.send("force-start")
    suite.interrupt()
    assert [(i.topic, i.kind) for i in cell.episodes()[0].incidents] == [("/odom", "left_out")]


def test_two_types_on_one_topic_are_both_recorded(cell):
    force = cell.drive("/shared", wrench, 50)
    # A DDS participant can have only one type for a topic.
    other = cell.enter_context(Cell(cell.folder, cell.node.context.get_domain_id()))
    texts = other.drive("/shared", lambda _, n: streams.message("std_msgs/msg/String", str(n)), 50)
    suite = cell.run()
    until(lambda: all(driver.publisher.get_subscription_count() for driver in (force, texts)))
    cell.send("force-start")
    texts.flow(50)
    suite.interrupt()
    recorded = stored(cell.episodes()[0].path)["/shared"]
    for driver in (force, texts):
        assert is_run_of([payload for payload in recorded if payload in driver.sent], driver.sent)


def test_a_failing_plug_in_is_reported_and_recording_goes_on(cell, tmp_path, monkeypatch):
    (tmp_path / "faulty.py").write_text(
        "from robot_annotate import Detector\n"
        "class Faulty(Detector):\n    def update(self, step): raise OverflowError('too much')\n"
    )
    (info := tmp_path / "faulty-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: faulty\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[robot_annotate.detectors]\nfaulty = faulty:Faulty\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    force = cell.drive("/wrench", wrench, 100)
    suite = cell.run("--start")
    suite.says("OverflowError: too much")
    began_ns = time.time_ns()
    force.flow()
    suite.interrupt()
    (episode,) = cell.episodes()
    assert is_run_of(stored(episode.path)["/wrench"], force.sent)
    assert episode.frames.stamp_ns[-1] > began_ns
