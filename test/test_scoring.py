"""The detection benchmark scores as docs/simulator.md says."""

import pytest

from bench.real import find_sources
from bench.scoring import (
    Outcomes,
    Score,
    Share,
    WindowScore,
    failed_windows,
    match_events,
    match_segments,
)

MS = 1_000_000


def event(kind, ms, **more):
    return {"type": kind, "stamp_ns": ms * MS, "decided_ns": ms * MS, **more}


def simulated(events, **arm):
    arms = {"a": {"free_motion_s": 900, **arm}}
    return {"start_ns": 0, "events": events, "segments": [], "arms": arms}


def test_events_match_one_to_one_and_as_many_as_can():
    assert match_events([0], [10 * MS, 20 * MS], 50) == [(0, 0)]
    assert match_events([0, 60 * MS], [40 * MS, 105 * MS], 50) == [(0, 0), (1, 1)]
    assert match_events([0], [51 * MS], 50) == match_events([], [0], 50) == []


def test_segments_need_the_label_and_half_the_union():
    def segment(label, start, end):
        return {"label": label, "start_ns": start, "end_ns": end}

    true = [segment("lift", 0, 100)]
    assert match_segments(true, [segment("lower", 0, 100), segment("lift", 50, 100)]) == [(0, 1)]
    assert match_segments(true, [segment("lift", 51, 100)]) == []


def test_only_a_contact_in_free_motion_counts_as_a_false_one():
    true = [event("contact_start", 1000), event("contact_end", 2000)]
    truth = simulated(true)
    score = Score()
    found = [event("contact_start", 1500), event("contact_end", 2010), event("contact_start", 3000)]
    assert score.add(truth, found) == [
        "missed contact_start at 1.000 s",
        "false contact_start at 1.500 s",
        "false contact_start at 3.000 s",
    ]
    assert (score.false_contacts_per_30_min, score.macro_f1) == (2, 0.5)


def test_windows_expect_and_forbid():
    window = {"types": ["grasp", "drop"], "from_ns": 10, "to_ns": 20}
    inside = [{"type": "drop", "stamp_ns": 15}]
    assert not failed_windows({"expect": [window]}, inside)
    assert failed_windows({"expect": [window]}, [{"type": "drop", "stamp_ns": 21}])
    assert failed_windows({"forbid": [window]}, inside)


def test_a_source_counts_windows_of_its_arm_and_each_forbidden_event():
    def window(kind, from_ms, **arm):
        return {"types": [kind], "from_ns": from_ms * MS, "to_ns": (from_ms + 10) * MS, **arm}

    expected = {
        "expect": [window("grasp", 0, arm="left"), window("grasp", 0, arm="right")],
        "forbid": [window("drop", 20), window("drop", 22)],
    }
    found = [
        event("grasp", 5, arm="left", confidence=0.95),
        event("drop", 25, arm="left", confidence=0.9),
        event("drop", 26, arm="right", confidence=0.5),
        event("slip", 50, arm="left", confidence=1.0),
    ]
    score = WindowScore()
    score.add(expected, found)
    assert (score.met, score.missed, score.forbidden, score.f1) == (1, 1, 2, 0.4)
    assert score.confident == Share(1, 2)


def test_no_proposal_is_not_wrong_but_lowers_the_coverage():
    outcomes = Outcomes()
    outcomes.add("success", "failure", has_gripper=True)
    outcomes.add("success", None, has_gripper=True)
    outcomes.add("failure", "failure", has_gripper=False)
    outcomes.add(None, "success", has_gripper=True)
    assert outcomes == Outcomes(wrong=Share(1, 2), coverage=Share(2, 3))


def test_only_the_setup_excuses_an_event():
    true = [event("grasp", 2000), event("slip", 3000)]
    found = [event("contact_start", 100), event("grasp", 1500)]
    assert len(Score().add(simulated(true), found)) == 4
    setup = {
        "unobservable": {"slip": "there is no wrench"},
        "undated_ms": {"grasp": 400},
        "under_way": ["contact_start"],
    }
    assert Score().add(simulated(true, **setup), found) == []


def test_the_delay_and_the_point_are_measured_from_the_truth():
    true = event("contact_end", 1000, mean_point_m={"tool": [0, 0, 0.1], "base": [1, 1, 1]})
    evidence = {"point_m": [0.003, 0, 0.104], "point_frame": "tool"}
    score = Score()
    score.add(simulated([true]), [event("contact_end", 1020, evidence=evidence)])
    assert score.delay_ms["contact_end"] == [20]
    assert score.point_error_mm == [pytest.approx(5)]


def test_sources_are_named_by_the_words_that_their_cases_share(tmp_path):
    for case in (
        "piper_grape_01",
        "piper_grape_02",
        "baxter_0908_s04",
        "baxter_biased",
        "g1_hand_00",
    ):
        (tmp_path / case).mkdir()
        (tmp_path / case / "expected.json").write_text("{}")
    sizes = {name: len(cases) for name, cases in find_sources([tmp_path]).items()}
    assert sizes == {"baxter": 2, "g1_hand": 1, "piper_grape": 2}
