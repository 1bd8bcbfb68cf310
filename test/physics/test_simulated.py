"""The detectors against the simulator's truth. bench/detection.py measures; these guard."""

import json
from functools import cache

import msgspec
import pytest
import yaml

from bench.scoring import Score
from robot_annotate import open_episode, replay
from robot_annotate.bags.bag import Bag
from robot_annotate.core.time import MILLISECOND, SECOND
from sim.episode import Options, write_episode
from support import cli, commands, write_mcap


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    @cache
    def make(seed, **options):
        folder = tmp_path_factory.mktemp("simulated") / "run"
        write_episode(folder, seed, Options(**options))
        return folder, json.loads((folder / "truth.json").read_text())

    return make


def annotated(folder, output, config="config.yaml", bag="bag"):
    (path,) = replay(folder / bag, output, config and folder / config)
    return open_episode(path)


def types(events):
    return [e["type"] if isinstance(e, dict) else e.type for e in events]


def test_one_episode_of_each_scenario_scores_well(simulated, tmp_path):
    score = Score()
    for folder, truth in map(simulated, range(40, 60)):
        if truth["scenario"] == "guided":
            continue  # a hand that leans steadily can pass for an offset; see docs/contact.md
        episode = annotated(folder, tmp_path)
        primitives = [segment for segment in episode.segments if segment.tier == "primitive"]
        assert [s.end_ns for s in primitives[:-1]] == [s.start_ns for s in primitives[1:]]
        score.add(truth, msgspec.to_builtins(episode.events), msgspec.to_builtins(primitives))
        assert ("jam" in types(episode.events)) >= ("jam" in types(truth["events"]))
        assert all(event.decided_ns >= event.stamp_ns for event in episode.events)
    assert score.macro_f1 > 0.9 and score.segments.f1 > 0.9 and score.false_contacts <= 1


@pytest.mark.parametrize("robot", ["ur_robotiq", "franka", "kinova_gen3", "xarm", "aloha", "so101"])
def test_each_profile_is_found_and_sees_a_pick(simulated, tmp_path, robot):
    folder, truth = simulated(0, robot=robot, scenario="pick_rigid")
    episode = annotated(folder, tmp_path, config=None)
    assert episode.config.profile == robot
    for true in (e for e in truth["events"] if e["type"] in ("grasp", "release")):
        (found,) = (event for event in episode.events if event.type == true["type"])
        assert abs(found.stamp_ns - true["stamp_ns"]) < 100 * MILLISECOND
    assert episode.proposed_outcome.result == "success"
    (unobservable,) = episode.unobservable.values()
    assert ("contact_start" in unobservable) == (robot == "so101")


def test_two_arms_are_told_apart(simulated, tmp_path):
    folder, truth = simulated(1, two_arms=True, scenario="pick_rigid")
    events = annotated(folder, tmp_path).events
    for true in (e for e in truth["events"] if e["type"] == "release"):
        (found,) = (e for e in events if (e.type, e.arm) == ("release", true["arm"]))
        assert abs(found.stamp_ns - true["stamp_ns"]) < 100 * MILLISECOND


def test_joint_efforts_show_a_collision_with_less_confidence(simulated, tmp_path):
    folder, truth = simulated(409, robot="kinova_gen3", scenario="impact")
    found = [e for e in annotated(folder, tmp_path).events if e.type == "contact_start"]
    true = [e["stamp_ns"] for e in truth["events"] if e["type"] == "contact_start"]
    assert found and all(event.confidence <= 0.5 for event in found)
    assert all(min(abs(e.stamp_ns - t) for t in true) < 100 * MILLISECOND for e in found)


@pytest.mark.parametrize("scenario", ["slip", "pick_rigid"])
def test_a_tactile_array_shows_slip_with_no_wrench(simulated, tmp_path, scenario):
    folder, truth = simulated(2, robot="so101", scenario=scenario, tactile=True)
    found = [e.stamp_ns for e in annotated(folder, tmp_path).events if e.type == "slip"]
    true = [e["stamp_ns"] for e in truth["events"] if e["type"] == "slip"]
    assert found == pytest.approx(true, abs=150 * MILLISECOND, rel=0)


def test_truncating_a_bag_never_changes_a_decided_event(simulated, tmp_path):
    folder, _ = simulated(45)
    whole, bag = annotated(folder, tmp_path).events, Bag(folder / "bag")
    assert len(whole) > 2
    for event in whole:
        end_ns = event.received_ns + 5 * MILLISECOND
        cut = [batch.between(0, end_ns) for batch in bag.batches(*bag.topics)]
        shorter = annotated(folder, tmp_path, bag=write_mcap(tmp_path / f"{end_ns}.mcap", cut))
        assert [e for e in shorter.events if e.received_ns <= event.received_ns] == [
            e for e in whole if e.received_ns <= event.received_ns
        ]


@pytest.mark.parametrize("seed", [48, 47])
def test_an_episode_that_begins_mid_task_gives_its_events_again(simulated, tmp_path, seed):
    folder, truth = simulated(seed)
    bag = Bag(folder / "bag")
    start = commands((0, "start"))
    start.received_ns[0] = truth["events"][0]["stamp_ns"] + round(3.5 * SECOND)
    late = write_mcap(tmp_path / "late.mcap", [*bag.batches(*bag.topics), start])
    first = annotated(folder, tmp_path, bag=late)
    again = open_episode(replay(first.path, tmp_path / "again")[0])
    assert types(again.events) == types(first.events) != []
    for a, b in zip(again.events, first.events, strict=True):
        assert abs(a.stamp_ns - b.stamp_ns) <= 10 * MILLISECOND


def test_calibration_finds_the_tool_and_loads_as_a_config(simulated, tmp_path):
    folder, truth = simulated(43, scenario="rotate_empty")
    printed = cli("calibrate", folder / "bag", "-c", folder / "config.yaml").stdout
    mass = float(printed.partition(" kg")[0].split()[-1])
    assert mass == pytest.approx(truth["arms"]["arm"]["tool_mass_kg"], rel=0.1)
    config = yaml.safe_load((folder / "config.yaml").read_text())
    config["arms"]["arm"] |= yaml.safe_load(printed)["arms"]["arm"]
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))
    episode = annotated(folder, tmp_path, tmp_path / "c.yaml")
    assert "contact_start" not in types(episode.events) and not episode.incidents
