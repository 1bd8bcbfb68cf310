"""An episode as each format version wrote it. These files never change."""

import pytest

from robot_annotate import open_episode, replay
from support import ROOT, stored

FORMAT_1 = ROOT / "test/golden/format_1"
FORMAT_2 = ROOT / "test/golden/format_2"


def test_format_1_opens_whole():
    episode = open_episode(FORMAT_1)
    assert episode.uuid == "88480f59-7b40-5c2e-8b43-6a429ee8e2c2"
    assert episode.instruction == "pick up the red cube and put it back on the blue mat"
    assert (episode.outcome.result, episode.review) == ("failure", "accepted")
    assert [(event.type, event.stamp_ns) for event in episode.events] == [
        ("grasp", 1790000014191000000),
        ("slip", 1790000016800000000),
        ("drop", 1790000016962026667),
    ]
    assert (len(episode.segments), len(episode.tags)) == (15, 12)
    assert episode.frames.arms["arm"].position[5, 0] == pytest.approx(0.06680500)
    assert episode.labels[0].values == [1, 2, 30, 40] and episode.context["domain"] == "sim"
    assert episode.config.arms["arm"].tool_frame == "tool0" and "grasp" in episode.ontology.actions
    assert sum(len(b.payloads) for step in episode.bag.steps() for b in step.batches) == 6928
    assert episode.settled is None and len(episode.live_events) == 4
    assert not episode.verify() and not episode.orphans


def test_format_2_opens_whole():
    episode = open_episode(FORMAT_2)
    assert episode.uuid == "a5b8f7a9-9469-5e91-bb6f-e6ce90b335cc"
    assert episode.family == "a496442e-b306-581c-8cd5-0aa9d740db0b"
    assert (episode.outcome.result, episode.review) == ("failure", "accepted")
    assert [(event.type, event.stamp_ns) for event in episode.events] == [
        ("grasp", 1790000014191000000),
        ("slip", 1790000016810000000),
        ("drop", 1790000016965526667),
    ]
    assert (len(episode.settled.events), len(episode.live_events)) == (4, 4)
    assert (len(episode.segments), len(episode.tags), episode.ending.files) == (15, 12, 2)
    assert episode.frames.arms["arm"].position[5, 0] == pytest.approx(0.06680500)
    assert episode.labels[0].values == [1, 2, 30, 40]
    assert episode.config.arms["arm"].tool_frame == "tool0"
    assert sum(len(b.payloads) for step in episode.bag.steps() for b in step.batches) == 6949
    assert not episode.verify() and not episode.orphans


@pytest.mark.parametrize("golden", [FORMAT_1, FORMAT_2], ids=lambda path: path.name)
def test_each_format_replays(golden, tmp_path):
    (path,) = replay(golden, tmp_path)
    again = open_episode(path)
    assert again.tags == open_episode(golden).tags and not again.incidents
    assert again.settled and not again.orphans
    assert "grasp_stable" not in [event.type for event in again.events]  # a reviewer deleted it
    assert stored(path)["/wrench"] == stored(golden)["/wrench"]
