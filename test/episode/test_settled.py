"""Settled annotations are stored beside the live ones, and edits survive their changing."""

from contextlib import closing

import pytest
from rosbags.highlevel import AnyReader

from robot_annotate import Event, Segment, Tag, open_episode, replay
from robot_annotate.codec.own_messages import encode_batch
from robot_annotate.codec.settled import encode_settled
from robot_annotate.core import topics
from robot_annotate.core.annotations import Settled
from robot_annotate.core.config import RecordingConfig
from robot_annotate.core.episode import Change, Ending, Header
from robot_annotate.core.time import SECOND, to_ns
from robot_annotate.episode.carry_edits import carry_edits
from robot_annotate.episode.journal import added, target_of
from robot_annotate.episode.settle import settle
from robot_annotate.episode.writer import EpisodeWriter
from robot_annotate.record import replay as replay_module
from support import ROOT, json_lines

END_NS = 20 * SECOND


def events(text):
    """From words such as `grasp@3.5`."""
    pairs = (word.split("@") for word in text.split())
    return [
        Event(type=kind, arm="arm", stamp_ns=at, decided_ns=at, received_ns=at, id=f"{kind}/{at}")
        for kind, seconds in pairs
        for at in [to_ns(float(seconds))]
    ]


def words(found):
    return " ".join(f"{event.type}@{event.stamp_ns / SECOND:g}" for event in found)


def write_episode(folder, live, settled=None, extra=(), ontology=None):
    folder.mkdir()
    header = Header(uuid="u", begin_ns=0, labelled_from_ns=0, ontology=ontology or {})
    with closing(EpisodeWriter(folder, header, RecordingConfig())) as writer:
        writer.write([*encode_batch(topics.EVENTS, events(live)), *extra])
        if settled is not None:
            writer.write(encode_settled(settled, END_NS))
        writer.finish(Ending(end_ns=END_NS, reason="stop"))
    return open_episode(folder)


def test_readers_use_the_settled_annotations_and_live_gives_the_others(tmp_path):
    carry = Segment(tier="primitive", label="carry", start_ns=SECOND, end_ns=2 * SECOND, id="c")
    unobservable = {"arm": {"jam": "no wrench"}}
    settled = Settled(
        events=events("grasp@4 release@8"), segments=[carry], unobservable=unobservable
    )
    press = Tag(verb="action", label="grasp", stamp_ns=to_ns(4.2), id="t", received_ns=to_ns(4.2))
    episode = write_episode(
        tmp_path / "e",
        "grasp@3 drop@3.5",
        settled,
        encode_batch(topics.TAGS, [press]),
        {"actions": {"grasp": {"event": "grasp"}}},
    )
    assert words(episode.events) == "grasp@4 release@8"
    assert [(s.label, s.start_ns) for s in episode.segments] == [
        ("carry", SECOND),
        ("grasp", 4 * SECOND),
    ]
    assert episode.proposed_outcome.result == "success" and episode.unobservable == unobservable
    assert [e["type"] for e in json_lines("events", episode.path)] == ["grasp", "release"]
    assert [e["type"] for e in json_lines("events", episode.path, "--live")] == ["grasp", "drop"]
    with AnyReader([episode.path]) as reader:
        decoded = [(c.topic, reader.deserialize(raw, c.msgtype)) for c, _, raw in reader.messages()]
    assert [m.type for topic, m in decoded if topic == topics.SETTLED_EVENTS] == [
        "grasp",
        "release",
    ]


def test_a_take_settled_to_nothing_differs_from_one_that_was_never_settled(tmp_path):
    assert not write_episode(tmp_path / "a", "grasp@3", Settled(events=[], segments=[])).events
    assert words(write_episode(tmp_path / "b", "grasp@3").events) == "grasp@3"


def test_settling_from_the_stored_messages_agrees_with_the_replay(sample_episodes):
    episode = open_episode(sample_episodes[0])
    again = settle(episode).events
    assert [event.type for event in again] == [event.type for event in episode.settled.events] != []
    for ours, theirs in zip(again, episode.settled.events, strict=True):
        assert abs(ours.stamp_ns - theirs.stamp_ns) < SECOND // 50


def test_what_other_code_replayed_is_not_handed_back(tmp_path, monkeypatch):
    source = ROOT / "test/bags/ros1.mcap"
    first = replay(source, tmp_path)
    assert replay(source, tmp_path) == first
    monkeypatch.setattr(replay_module, "code_digest", lambda: "another release")
    second = replay(source, tmp_path)
    grandchild = replay(replay(second[0], tmp_path / "child")[0], tmp_path / "grandchild")
    episodes = [open_episode(path) for path in (*first, *second, *grandchild)]
    assert len({e.uuid for e in episodes}) == 3 and len({e.family for e in episodes}) == 1


def change(word, **value):
    return Change("update" if value else "delete", "event", target_of(events(word)[0]), value)


def by_hand(word):
    (event,) = events(word)
    return added(
        Event(type=event.type, arm="arm", stamp_ns=event.stamp_ns, decided_ns=0, id="mine")
    )


def replayed(parent, folder, found):
    new = write_episode(folder, "", Settled(events=events(found), segments=[]))
    carry_edits(parent, new)
    return open_episode(folder)


CASES = {
    "an update follows": ("release@8", change("release@8", type="drop"), "release@7.4", "drop@7.4"),
    "a deletion follows": ("slip@5", change("slip@5"), "slip@5.6", ""),
    "a given time stays": ("grasp@3", change("grasp@3", stamp_ns=SECOND), "grasp@3.4", "grasp@1"),
    "an updated event stays": ("slip@5", change("slip@5", confidence=0.5), "", "slip@5"),
    "a neighbour is spared": ("slip@5 slip@5.1", change("slip@5"), "slip@5.11", "slip@5.11"),
    "another hold is spared": ("grasp@3 drop@3.3", change("grasp@3"), "grasp@3.8", "grasp@3.8"),
    "an addition, once": ("", by_hand("grasp@4"), "grasp@4.1 drop@6", "grasp@4 drop@6"),
    "a new type, once": ("drop@8", change("drop@8", type="release"), "release@8.1", "release@8"),
    "a far move, once": ("grasp@3", change("grasp@3", stamp_ns=SECOND), "grasp@1.1", "grasp@1"),
}  # fmt: skip


@pytest.mark.parametrize(("old", "edit", "new", "expected"), CASES.values(), ids=CASES)
def test_edits_survive_replay_after_replay(tmp_path, old, edit, new, expected):
    episode = write_episode(tmp_path / "old", old)
    episode.edit("reviewer", [edit])
    for name in ("first", "second"):
        episode = replayed(episode, tmp_path / name, new)
        assert words(episode.events) == expected and not episode.orphans and not episode.damage


def test_a_deletion_holds_when_its_event_vanishes_and_comes_back(tmp_path):
    episode = write_episode(tmp_path / "old", "slip@5")
    edit = episode.edit("reviewer", [change("slip@5")])
    episode = replayed(replayed(episode, tmp_path / "gone", ""), tmp_path / "back", "slip@5.3")
    assert not episode.events
    episode.edit("reviewer", undoes=edit.id)
    assert words(episode.events) == "slip@5.3"
