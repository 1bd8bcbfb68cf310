"""The recorder on real files, with no ROS. Its annotator is a stand-in that the tests control."""

import threading
from contextlib import contextmanager
from itertools import count

import numpy as np
import pytest

import constructed_streams as streams
import footage
from constructed_streams import START
from robot_annotate import find_episodes, open_episode
from robot_annotate.codec.own_messages import encode_batch
from robot_annotate.core import topics
from robot_annotate.core.annotations import EVENT_TYPES, Event, Settled
from robot_annotate.core.config import ArmConfig, Config, GripperConfig, RecordingConfig
from robot_annotate.core.messages import Arrivals, Batch, Topic, within
from robot_annotate.core.ontology import load_ontology
from robot_annotate.core.plan import Plan
from robot_annotate.core.time import NEVER, SECOND, to_ns
from robot_annotate.record import disk as disk_module
from robot_annotate.record import settling
from robot_annotate.record.derived import Derived
from robot_annotate.record.disk import Disk
from robot_annotate.record.recorder import Recorder
from robot_annotate.tagging.grammar import parse
from support import stored, until

WRENCHES = streams.wrenches(streams.instants(100, end=6))


def event(kind, seconds):
    at = START + to_ns(seconds)
    return Event(type=kind, stamp_ns=at, decided_ns=at, received_ns=at, arm="arm", id=kind)


def images(name, size, rate=10, kind=topics.IMAGE):
    times = streams.instants(rate, end=6)
    payloads = [footage.raw_image("mono8", size, 1, size, bytes(size), stamp_ns=t) for t in times]
    return Batch(Topic(name, kind), times, payloads)


class SlowHindsight:
    """Settles a take to a grasp and a release, once `go` is set."""

    config = Config()

    def __init__(self):
        self.go = threading.Event()
        self.forgotten_ns, self.restarts, self.asked = -NEVER, 0, []

    def hindsight(self, begin_ns, end_ns):
        assert self.forgotten_ns <= begin_ns
        self.asked.append((begin_ns, end_ns))

        def work():
            self.go.wait()
            return Settled(events=[event("grasp", 1.2), event("release", 1.8)], segments=[])

        return work

    def forget_before(self, time_ns):
        self.forgotten_ns = time_ns

    def restart_failed_detectors(self):
        self.restarts += 1


class Bench:
    def __init__(self, folder, batches, annotator=None, arms=None, start=START, **options):
        config = Config(arms=arms or {}, recording=RecordingConfig(required=(), **options))
        self.folder, self.batches, self.start, self.now_ns = folder, batches, start, start
        self.disk, self.replies = Disk(folder, config.recording, live=True), []
        names = map(str, count())
        self.recorder = Recorder(
            config, load_ontology(None), Plan(), self.disk, lambda h: (h, names), annotator
        )

    def run_to(self, seconds, *lines, events=()):
        """Feed the messages up to a time, and give the commands there."""
        end_ns = self.start + to_ns(seconds)
        while self.now_ns < end_ns:
            begin_ns, self.now_ns = self.now_ns, min(self.now_ns + SECOND // 10, end_ns)
            due = [parse(line, received_ns=end_ns - 1) for line in lines if self.now_ns == end_ns]
            found = [e for e in events if begin_ns <= e.received_ns < self.now_ns]
            derived = Derived(self.now_ns, encode_batch(topics.EVENTS, found), found)
            raw = Arrivals(within(self.batches, begin_ns, self.now_ns), self.now_ns)
            self.recorder.step(raw, derived, due)

    def answered(self, number):
        def enough():
            self.recorder.poll()
            self.replies += self.recorder.take_replies()
            return len(self.replies) >= number

        until(enough)
        return [(reply.line, reply.accepted) for reply in self.replies]

    @contextmanager
    def stalled(self, large=False):
        running, release = threading.Event(), threading.Event()
        self.disk.submit(lambda: (running.set(), release.wait()), large=large)
        running.wait()
        try:
            yield
        finally:
            release.set()

    def episodes(self):
        self.recorder.close("shutdown")
        return [open_episode(path) for path in find_episodes(self.folder, discarded=True)]


def sent(batch, episode):
    return batch.between(episode.header.begin_ns, episode.ending.end_ns).payloads


def test_a_take_has_its_pre_roll_its_messages_and_the_latched_ones(tmp_path):
    bench = Bench(tmp_path, [WRENCHES, streams.tool_mount()], pre_roll=1)
    bench.run_to(2, "start wipe")
    bench.run_to(3, "stop success")
    bench.run_to(4)
    (episode,) = bench.episodes()
    assert episode.header.begin_ns == START + SECOND - 1
    assert (episode.instruction, episode.outcome.result) == ("wipe", "success")
    assert stored(episode.path)["/wrench"] == sent(WRENCHES, episode)
    assert stored(episode.path)["/tf_static"] == streams.tool_mount().payloads


def test_the_counts_are_the_takes_however_long_the_steps_are(tmp_path):
    bench = Bench(tmp_path, [WRENCHES])
    start, stop = (parse(v, received_ns=START + s * SECOND) for v, s in (("start", 1), ("stop", 3)))
    bench.recorder.step(Arrivals([WRENCHES], START + 7 * SECOND), Derived(), [start, stop])
    (health,) = bench.episodes()[0].streams
    assert health.messages == len(WRENCHES.between(start.received_ns, stop.received_ns).payloads)


def test_the_pre_roll_shrinks_to_fit_and_stays_whole(tmp_path):
    camera = images("/camera", 100_000)
    bench = Bench(tmp_path, [WRENCHES, camera], buffer_mb=1.2)
    bench.run_to(3, "start")
    (episode,) = bench.episodes()
    payloads = stored(episode.path)
    assert len(payloads["/camera"]) == 5 and payloads["/camera"] == sent(camera, episode)
    assert payloads["/wrench"] == sent(WRENCHES, episode)


def test_a_disk_that_falls_behind_loses_only_raw_images_and_counts_them(tmp_path):
    left, right = images("/left", 100_000), images("/right", 100_000)
    jpegs = streams.images(streams.instants(10, end=6))
    bench = Bench(tmp_path, [WRENCHES, left, right, jpegs], buffer_mb=3, pre_roll=0)
    bench.run_to(0.5, "start")
    with bench.stalled():
        bench.run_to(5, "stop")
        assert bench.disk.large.size < 3.3e6
    (episode,) = bench.episodes()
    payloads, health = stored(episode.path), {s.topic: s for s in episode.streams}
    assert payloads["/wrench"] == sent(WRENCHES, episode)
    assert payloads["/camera/image"] == sent(jpegs, episode)
    missing = len(sent(left, episode)) - len(payloads["/left"])
    assert missing == health["/left"].overflow == health["/right"].overflow > 20
    assert [i.count for i in episode.incidents if i.topic == "/left"] == [missing]


def test_signals_and_commands_reach_the_disk_ahead_of_queued_images(tmp_path):
    bench = Bench(tmp_path, [WRENCHES, images("/camera", 100_000)], pre_roll=0)
    images_before_reply = []
    with bench.stalled():
        bench.run_to(0.5, "start")
        bench.run_to(3, "note hello")
        bench.disk.submit(lambda: images_before_reply.append(len(bench.disk.large.jobs)))
    assert bench.answered(2) == [("start", True), ("note hello", True)]
    (episode,) = bench.episodes()
    assert images_before_reply == [len(stored(episode.path)["/camera"])] == [25]


def test_the_queue_of_signals_has_a_limit_too(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_module, "MAX_SIGNAL_BYTES", 10_000)
    bench = Bench(tmp_path, [WRENCHES], pre_roll=0)
    with bench.stalled():
        bench.run_to(0.5, "start")
        bench.run_to(5, "stop success")
        assert bench.disk.signals.size < 15_000
    (episode,) = bench.episodes()
    missing = len(sent(WRENCHES, episode)) - len(stored(episode.path)["/wrench"])
    assert missing == episode.streams[0].overflow > 0 and episode.outcome.result == "success"


def test_a_message_larger_than_the_queue_is_still_recorded(tmp_path):
    kind = "std_msgs/msg/String"
    texts = [streams.message(kind, "x" * size) for size in (5, 3_000_000, 5)]
    notes = streams.batch("/notes", kind, START + np.array([1, 2, 3]) * SECOND, texts)
    bench = Bench(tmp_path, [WRENCHES, notes], buffer_mb=1)
    bench.run_to(0.5, "start")
    bench.run_to(4)
    assert stored(bench.episodes()[0].path)["/notes"] == notes.payloads


def test_every_episode_names_the_topics_that_are_left_out(tmp_path):
    bench = Bench(tmp_path, [WRENCHES], pre_roll=0.2)
    bench.run_to(1, "start")
    bench.recorder.leave_out({"/odom": "its type is not installed"})
    bench.run_to(2, "stop")
    bench.run_to(4, "start")
    bench.run_to(5)
    named = [[(i.topic, i.kind, i.detail) for i in e.incidents] for e in bench.episodes()]
    assert named == [[("/odom", "left_out", "its type is not installed")]] * 2


def test_a_video_begins_at_the_keyframe_before_the_take(tmp_path):
    video = footage.video("h264", gop=10)
    bench = Bench(tmp_path, [video], start=footage.START_NS, pre_roll=0.2)
    bench.run_to(1.75, "start")
    bench.run_to(2.55, "stop")
    assert stored(bench.episodes()[0].path)[video.topic.name] == video.payloads[10:26]


def test_a_gripper_command_from_long_before_begins_the_episode(tmp_path):
    kind = "std_msgs/msg/Bool"
    orders = [streams.message(kind, closed) for closed in (False, True)]
    command = streams.batch("/grip", kind, [START + 1, START + 2], orders)
    arms = {"arm": ArmConfig(gripper=GripperConfig(kind="command", command="/grip"))}
    bench = Bench(tmp_path, [WRENCHES, command], arms=arms)
    bench.run_to(5, "start")
    assert stored(bench.episodes()[0].path)["/grip"] == command.payloads[1:]


def test_confirm_waits_for_the_settled_outcome_and_the_next_take_does_not(tmp_path):
    annotator = SlowHindsight()
    bench = Bench(tmp_path, [WRENCHES], annotator, pre_roll=0.5)
    bench.run_to(1, "start")
    bench.run_to(2, "stop", "confirm", events=[event("grasp", 1.2), event("drop", 1.7)])
    bench.run_to(3, "start")
    assert bench.answered(3) == [("start", True), ("stop", True), ("start", True)]
    assert bench.recorder.ended[0].summary().proposed == ""
    annotator.go.set()
    assert bench.answered(4)[-1] == ("confirm", True)
    assert bench.recorder.ended[0].summary().proposed == "success"
    bench.run_to(6)
    first, second = bench.episodes()
    assert first.outcome.result == "success" and second.outcome is None
    assert [e.type for e in first.events] == ["grasp", "release"]
    assert annotator.asked[0] == (first.header.labelled_from_ns, first.ending.end_ns)
    assert annotator.restarts == 2 and annotator.forgotten_ns > START + SECOND


def test_an_outcome_given_after_a_waiting_confirm_has_the_last_word(tmp_path):
    annotator = SlowHindsight()
    bench = Bench(tmp_path, [WRENCHES], annotator)
    bench.run_to(1, "start")
    bench.run_to(2, "stop", "confirm")
    bench.run_to(2.5, "outcome failure")
    annotator.go.set()
    assert bench.episodes()[0].outcome.result == "failure"


def test_a_take_that_cannot_be_settled_says_so_and_claims_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(settling, "_ALLOWED_S", 0)
    monkeypatch.setattr(settling, "_ALLOWED_SHARE_OF_TAKE", 0)
    annotator = SlowHindsight()
    bench = Bench(tmp_path, [WRENCHES], annotator)
    bench.run_to(1, "start")
    bench.run_to(2, "stop", events=[event("grasp", 1.2)])
    (episode,) = bench.episodes()
    annotator.go.set()
    assert set(episode.unobservable["arm"]) == set(EVENT_TYPES)
    assert episode.proposed_outcome is None
    assert [incident.kind for incident in episode.incidents] == ["fault"]


@pytest.mark.parametrize(
    ("lines", "discarded"), [(["discard"], True), (["discard", "undo"], False)]
)
def test_a_late_discard_counts_though_images_are_still_queued(tmp_path, lines, discarded):
    bench = Bench(tmp_path, [WRENCHES, images("/camera", 100_000)])
    with bench.stalled():
        bench.run_to(1, "start")
        bench.run_to(2, "stop")
        bench.run_to(3, *lines)
    (episode,) = bench.episodes()
    assert (episode.path.parent.name == "discarded") == episode.discarded == discarded
