"""The live loop with its real annotator and recorder, on real files and with no ROS."""

import threading

import pytest

import constructed_streams as streams
import footage
from constructed_streams import START
from robot_annotate import find_episodes, open_episode
from robot_annotate.bags.bag import Bag
from robot_annotate.codec.own_messages import decode_batch
from robot_annotate.core import topics
from robot_annotate.core.annotations import EVENT_TYPES, Tag
from robot_annotate.core.config import Config, RecordingConfig
from robot_annotate.core.messages import Topic, merged, single, within
from robot_annotate.core.time import SECOND, to_ns
from robot_annotate.pipeline import Pipeline
from robot_annotate.record import annotator_thread
from robot_annotate.record.live import Live
from robot_annotate.tagging.grammar import parse
from support import SAMPLE, commands, stored, until

WRENCHES = streams.wrenches(streams.instants(100, end=8))
CONFIG = Config(recording=RecordingConfig(pre_roll=0.3, required=()))
TICK_NS = SECOND // 20


class Loop:
    """Plays messages into Live, on a clock that only the test moves."""

    def __init__(self, folder, batches=(WRENCHES,), config=CONFIG, begin_ns=START, **options):
        self.live = Live(config, folder, **options)
        self.folder, self.batches, self.begin_ns, self.now_ns = folder, batches, begin_ns, begin_ns
        self.published, self.statuses = [], []
        self.live.listen(self.statuses.append)
        self.live.see_graph([batch.topic for batch in batches], {}, {})

    def tick(self, length_ns=0):
        arrived = within(self.batches, self.now_ns, self.now_ns + length_ns)
        self.now_ns += length_ns
        self.published += self.live.tick(arrived, None, self.now_ns)

    def run_to(self, seconds):
        while self.now_ns < self.begin_ns + to_ns(seconds):
            self.tick(TICK_NS)

    def wait(self, condition):
        return until(lambda: self.tick() or condition())

    def catch_up(self):
        """Wait for the annotator, whose watch for hung plug-ins runs as results are collected."""
        until(lambda: self.live._collect(0) or self.live.annotator.idle)
        self.tick()  # hands the recorder what was found after the last look

    def send(self, line):
        key = str(len(self.statuses))
        self.live.submit(parse(line, key))
        return self.wait(lambda: next((s.reply for s in self.statuses if s.reply.id == key), None))

    def episodes(self):
        self.live.close()
        return [open_episode(path) for path in find_episodes(self.folder)]


def has_every_wrench(episode):
    sent = WRENCHES.between(episode.header.begin_ns, episode.ending.end_ns).payloads
    return stored(episode.path)["/wrench"] == sent != []


def faults(episode):
    return [incident.topic for incident in episode.incidents if incident.kind == "fault"]


def test_commands_from_a_topic_and_from_the_page_share_one_take(tmp_path):
    loop = Loop(tmp_path, [WRENCHES, commands((1, "  START wipe it"))])
    loop.run_to(2)
    assert loop.send("stop success").accepted and not loop.send("stop").accepted
    (episode,) = loop.episodes()
    assert (episode.instruction, episode.outcome.result) == ("wipe it", "success")
    assert episode.ending.end_ns == START + 2 * SECOND and has_every_wrench(episode)
    tags = [t for b in loop.published if b.topic.name == topics.TAGS for t in decode_batch(b, Tag)]
    assert tags == episode.tags


@pytest.mark.parametrize("apart", [False, True], ids=["one node", "annotator apart"])
def test_live_takes_are_settled_as_their_replay_is(tmp_path, sample_episodes, apart):
    bag = Bag(SAMPLE)
    batches = merged(batch for step in bag.steps(bag.topics) for batch in step.batches)
    loop = Loop(tmp_path, batches, Config(), bag.start_ns, annotate=not apart)
    other = Live(Config(), None) if apart else None
    while loop.now_ns < bag.end_ns:
        begin_ns, loop.now_ns = loop.now_ns, loop.now_ns + 4 * TICK_NS
        arrived = within(batches, begin_ns, loop.now_ns)
        heard = other.tick(list(arrived), None, loop.now_ns) if other else []
        loop.live.tick(arrived + heard, None, loop.now_ns)
        until(lambda: (other or loop.live).annotator.idle)
    episodes = loop.episodes()
    if other:
        other.close()
    assert [take.proposed for take in loop.live.status.takes] == ["failure", "success"]
    for live, replayed in zip(episodes, map(open_episode, sample_episodes), strict=True):
        assert len(stored(live.path)[topics.SETTLED]) == 1
        assert [e.type for e in live.events] == [e.type for e in replayed.events]


@pytest.mark.parametrize("hang", ["threading.Event().wait()", "while True: pass"])
def test_a_plug_in_that_hangs_holds_nothing_up_and_is_turned_off(tmp_path, plug_in, hang):
    stuck = plug_in("stuck", f"if trigger.is_set():\n    entered.set()\n    {hang}")
    loop = Loop(tmp_path / "out", hung_after_s=1000)
    loop.run_to(1)
    loop.catch_up()
    loop.send("start")
    stuck.trigger.set()
    loop.run_to(1.2)
    until(stuck.entered.is_set)
    loop.run_to(1.5)
    assert loop.send("note still here").accepted and not loop.live.annotator.idle
    threads = [thread for thread in threading.enumerate() if thread.name == "annotator"]
    loop.live.annotator._busy_s = 1000
    loop.catch_up()
    loop.send("stop")
    loop.run_to(4)
    loop.send("start")
    loop.run_to(6)
    for second in (6.5, 7):
        loop.catch_up()
        loop.run_to(second)
    assert any("the stuck plug-in failed" in problem for problem in loop.live.status.problems)
    for episode in (episodes := loop.episodes()):
        assert has_every_wrench(episode) and faults(episode) == ["the stuck plug-in"]
        assert topics.SETTLED in stored(episode.path) and len(episode.frames.stamp_ns)
    assert len(episodes) == 2
    if "while" in hang:
        until(lambda: not threads[-1].is_alive())


def test_a_detector_that_raises_is_named_until_it_works_again(tmp_path, plug_in):
    faulty = plug_in("faulty", "if not trigger.is_set():\n    raise OverflowError('too much')")
    loop = Loop(tmp_path / "out")
    for second in (1, 3, 5, 7):
        loop.run_to(second)
        loop.catch_up()
        if second == 5:
            faulty.trigger.set()
        loop.send("start")
        loop.run_to(second + 0.5)
        loop.send("stop")
    first, second, _, last = loop.episodes()
    assert faults(first) == faults(second) == ["the faulty detector of arm"]
    assert faults(last) == []


def test_while_the_annotator_fails_every_episode_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(Pipeline, "step", lambda *_: 1 / 0)
    loop = Loop(tmp_path)
    for second in (1, 4):
        loop.run_to(second)
        loop.send("start")
        loop.run_to(second + 1)
        loop.send("stop")
    for episode in (episodes := loop.episodes()):
        assert has_every_wrench(episode) and set(faults(episode)) == {"the annotator"}
        assert set(episode.unobservable["arm"]) == set(EVENT_TYPES)
    assert len(episodes) == 2


def test_an_annotator_that_falls_behind_skips_and_the_take_is_settled_from_the_disk(
    tmp_path, plug_in, monkeypatch
):
    monkeypatch.setattr(annotator_thread, "MAX_QUEUED_BYTES", 5000)
    slow = plug_in("slow", "trigger.wait()")
    loop = Loop(tmp_path / "out", hung_after_s=1000, start=True)
    loop.run_to(3)
    slow.trigger.set()
    loop.catch_up()
    loop.run_to(5)
    (episode,) = loop.episodes()
    assert has_every_wrench(episode) and set(faults(episode)) == {"the annotator"}
    assert "contact_start" not in episode.unobservable["arm"]


@pytest.mark.parametrize("step_ns", [-2 * SECOND, 3600 * SECOND])
def test_a_take_goes_on_when_the_wall_clock_is_set(tmp_path, step_ns):
    loop = Loop(tmp_path, annotate=False, start=True)
    for uptime_ns in range(TICK_NS, 4 * SECOND, TICK_NS):
        arrived = WRENCHES.between(START + uptime_ns - TICK_NS, START + uptime_ns)
        shift_ns = step_ns if uptime_ns > 2 * SECOND else 0
        arrived = arrived._replace(received_ns=arrived.received_ns + shift_ns)
        loop.live.tick([arrived], None, START + uptime_ns + shift_ns, uptime_ns)
    (episode,) = loop.episodes()
    assert episode.ending.reason == "shutdown" and has_every_wrench(episode)
    assert episode.ending.end_ns == START + 4 * SECOND - TICK_NS
    assert [incident.kind for incident in episode.incidents] == ["clock"]


def test_one_step_with_many_images_does_not_make_the_annotator_skip(plug_in, monkeypatch):
    monkeypatch.setattr(annotator_thread, "MAX_QUEUED_BYTES", 100_000)
    slow, annotator = plug_in("slow", "trigger.wait()"), annotator_thread.AnnotatorThread(CONFIG)
    picture = footage.raw_image("mono8", 400, 400, 400, bytes(160_000), stamp_ns=START)
    camera = single(Topic("/camera", topics.IMAGE), START, picture)
    for step in streams.steps([camera, WRENCHES.between(START, START + SECOND)]):
        annotator.step(step)
    slow.trigger.set()
    until(lambda: annotator.idle)
    assert annotator.hindsight(START, START + SECOND // 2)() is not None
    annotator.close()


def test_a_command_with_no_clock_is_refused(tmp_path):
    live, statuses = Live(CONFIG, tmp_path, annotate=False), []
    live.listen(statuses.append)
    live.time.told = True
    live.submit(parse("start"))
    live.tick([], None, 2**62)
    live.close()
    assert not statuses[0].reply.accepted and "/clock" in statuses[0].reply.message
    assert find_episodes(tmp_path) == []
