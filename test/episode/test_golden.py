"""An episode as each format version wrote it. These files never change."""

import pytest

from robot_annotate import open_episode, replay
from support import ROOT, stored

FORMAT_1 = ROOT / "test/golden/format_1"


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
    assert not episode.warnings and not episode.orphans


def test_format_1_replays(tmp_path):
    (path,) = replay(FORMAT_1, tmp_path)
    again = open_episode(path)
    assert again.tags == open_episode(FORMAT_1).tags and not again.incidents
    assert stored(path)["/wrench"] == stored(FORMAT_1)["/wrench"]
