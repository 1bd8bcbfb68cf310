import os
import shutil
import signal
import uuid
from functools import partial

import numpy as np
import pytest

import faults
import robot_annotate
from robot_annotate import AnnotateError, Event, check_episode, find_episodes, open_episode
from robot_annotate.dataset.agreement import Agreement
from robot_annotate.dataset.index import NAME
from robot_annotate.dataset.jobs import Workers
from robot_annotate.episode.journal import added
from support import SAMPLE, cli, json_lines


def flagged(path):
    found = [f for f in check_episode(path) if f.level in ("warn", "fail")]
    assert all(f.advice and f.start_ns < f.end_ns for f in found)
    return {finding.check for finding in found}


def test_clean_episodes_pass_and_say_what_was_not_assessed(episodes):
    results = json_lines("check", episodes, "--strict")
    assert [result["result"] for result in results] == ["pass", "pass"]
    assert {f["level"] for result in results for f in result["findings"]} == {"not assessed"}


@pytest.mark.parametrize("fault", faults.IN_STREAMS, ids=lambda fault: fault.__name__)
def test_a_planted_stream_fault_is_found(fault, tmp_path):
    path = faults.with_stream_fault(fault, np.random.default_rng(0), tmp_path / "planted")
    assert flagged(path) >= faults.IN_STREAMS[fault]


@pytest.mark.parametrize("name", faults.IN_LABELS)
def test_a_planted_label_fault_is_found(name, episodes):
    path = find_episodes(episodes)[0]
    faults.plant_label_fault(name, np.random.default_rng(0), path)
    assert name in flagged(path)


def test_a_failure_sets_the_exit_status_and_an_edit_is_noticed(episodes):
    cli("check", episodes)
    faults.say(find_episodes(episodes)[1], "outcome", label="success")
    assert "the object was dropped" in cli("check", episodes, status=1).stdout
    assert robot_annotate.find(episodes, check="fail") == find_episodes(episodes)[1:]
    assert json_lines("find", episodes, "--rank", "disagreement")[0]["outcome"] == "success"


@pytest.mark.parametrize(
    ("filters", "wanted"),
    [
        ("--outcome failure", [1]),
        ("--event grasp --without-event drop", [0]),
        ("--text GENTLY", [0]),
        ("--operator ada --context domain=sim --task pick_and_place", [1]),
        ("--since 2026-09-21 --until 2026-09-21", [0, 1]),
        ("--since 2026-09-22", []),
        ("--review none", [0]),
        ("--rank uncertain --limit 1", [1]),
    ],
)
def test_filters(episodes, filters, wanted):
    paths = find_episodes(episodes)
    faults.say(paths[1], "set", label="operator", text="Ada")
    faults.say(paths[1], "review", label="accepted")
    doubtful = Event(type="slip", stamp_ns=1, decided_ns=1, confidence=0.01, id="doubtful")
    open_episode(paths[1]).edit("reviewer", [added(doubtful)])
    found = [row["episode"] for row in json_lines("find", episodes, *filters.split())]
    assert found == [paths[place].name for place in wanted]


def test_the_index_is_only_a_cache(episodes):
    before = json_lines("find", episodes)
    (episodes / NAME).write_bytes(b"\xc1 damaged")
    assert json_lines("find", episodes) == before
    shutil.rmtree(find_episodes(episodes)[0])
    assert json_lines("find", episodes) == before[1:]


def test_the_odd_one_out_leads_both_rankings(episodes):
    usual, odd = find_episodes(episodes)
    for number in range(4):
        shutil.copytree(usual, episodes / f"copy{number}")
    assert json_lines("find", episodes, "--rank", "unusual")[0]["episode"] == odd.name
    assert odd.name in [
        row["episode"] for row in json_lines("find", episodes, "--rank", "diverse", "--limit", 2)
    ]


def test_the_report_names_empty_cells_and_keeps_text_as_text(episodes):
    first, second = find_episodes(episodes)
    for path, lighting, domain in ((first, "<b>dim", "real"), (second, "day", "sim")):
        faults.say(path, "set", label="lighting", text=lighting)
        faults.say(path, "set", label="domain", text=domain)
    faults.plant_label_fault("ontology", np.random.default_rng(0), first)
    cli("report", episodes)
    page = (episodes / "report.html").read_text()
    assert (
        "real with day; sim with &lt;b&gt;dim" in page
        and "<b>" not in page
        and "http" not in page.replace("http-equiv", "")
    )
    assert all(
        text in page
        for text in ("operator and detector", "operator and reviewer planter", "was dropped")
    )


def test_agreement_by_hand():
    agreement = Agreement()
    second = 10**9
    agreement.compare(
        [(0, 5 * second, "a"), (5 * second, 10 * second, "b")],
        [(0, 8 * second, "a"), (8 * second, 10 * second, "b")],
    )
    assert agreement.kappa == pytest.approx((0.7 - 0.5) / 0.5)
    assert (agreement.boundaries, agreement.segments, agreement.total) == (2, 2, 4)


def test_rename_goes_through_the_journal(episodes):
    assert "2 labels in 2 episodes" in cli("rename", episodes, "action", "lift", "raise").stdout
    labels = [
        s.label for s in open_episode(find_episodes(episodes)[0]).segments if s.tier == "action"
    ]
    assert "raise" in labels and "lift" not in labels
    cli("check", episodes, "--strict")


def die_once(folder, number):
    if number == 2 and not (folder / "died").exists():
        (folder / "died").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    if number == 4:
        raise AnnotateError("four")
    return number * number


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    with distributed.LocalCluster(**options) as made:
        yield made.scheduler_address


@pytest.fixture(params=["jobs", "scheduler"])
def spread(request):
    return {request.param: 2 if request.param == "jobs" else request.getfixturevalue("cluster")}


def test_a_lost_worker_loses_no_work(spread, tmp_path):
    results = list(Workers(**spread).map(partial(die_once, tmp_path), range(6), ""))
    assert [*map(str, results)] == ["0", "1", "4", "9", "four", "25"] and (
        tmp_path / "died"
    ).exists()


def test_spread_work_gives_the_same_output(spread, tmp_path):
    pytest.importorskip("av")
    bags = [shutil.copytree(SAMPLE, tmp_path / name) for name in "ab"]
    outputs = []
    for options in ([], [f"--{key}={value}" for key, value in spread.items()]):
        folder = tmp_path / uuid.uuid4().hex
        cli("replay", *bags, "-o", folder / "episodes", *options)
        checked = json_lines("check", folder / "episodes", *options)
        cli("export", folder / "episodes", "--format", "lerobot", "-o", folder / "out", *options)
        files = (path for path in folder.rglob("*") if path.is_file() and path.name != NAME)
        outputs.append((checked, {path.relative_to(folder): path.read_bytes() for path in files}))
    assert outputs[0][0] == outputs[1][0]
    assert [name for name, data in outputs[0][1].items() if outputs[1][1][name] != data] == []
