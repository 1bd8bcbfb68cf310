from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from mcap.writer import CompressionType

import constructed_streams as streams
from robot_annotate import AnnotateError, Tag, find_episodes, open_episode, replay
from robot_annotate.bags.bag import Bag
from robot_annotate.core.time import SECOND
from robot_annotate.episode.journal import added
from support import cli, json_lines, stored, write_mcap

WRENCHES = streams.wrenches(streams.WRENCH_TIMES).payloads


@pytest.fixture
def episode(tmp_path):
    return replay(write_mcap(tmp_path / "bag.mcap", streams.robot()), tmp_path / "out")[0]


def test_a_cut_at_any_byte_loses_less_than_a_second(episode, tmp_path):
    whole = (episode / "episode_0.mcap").read_bytes()
    ends = np.array([whole.index(payload) + len(payload) for payload in WRENCHES])
    for size in [*range(40), *np.random.default_rng(0).integers(len(whole), size=150)]:
        (tmp_path / "cut.mcap").write_bytes(whole[:size])
        bag = Bag(tmp_path / "cut.mcap")
        read = [payload for batch in bag.batches("/wrench") for payload in batch.payloads]
        assert read == WRENCHES[: (ends <= size).sum()]
        assert bag.damage[0].kind in ("truncated", "index")


@pytest.mark.parametrize("share", [0.4, 0.7, 0.9999])
def test_recovery_indexes_marks_and_keeps_the_original(episode, share):
    file = episode / "episode_0.mcap"
    cut = file.read_bytes()[: int(file.stat().st_size * share)]
    file.write_bytes(cut)
    assert "truncated" in cli("events", episode).stderr
    assert "1 of 1" in cli("recover", episode.parent).stdout
    assert (episode / "episode_0.mcap.damaged").read_bytes() == cut
    assert stored(episode)["/wrench"] == [payload for payload in WRENCHES if payload in cut]
    (facts,) = json_lines("info", episode)
    assert facts["interrupted"] == (share < 0.99) and facts["settled"]
    assert any("truncated" in warning for warning in facts["warnings"]) == (share < 0.99)
    assert "0 of 1" in cli("recover", episode.parent).stdout


@pytest.mark.parametrize(
    "options",
    [
        {"chunk_size": 20_000, "compression": CompressionType.ZSTD},
        {"chunk_size": 20_000, "compression": CompressionType.LZ4},
        {"use_chunking": False},
        {},
    ],
    ids=["zstd", "lz4", "unchunked", "one chunk"],
)
def test_anyones_truncated_mcap_replays_up_to_the_damage(tmp_path, options):
    bag = write_mcap(tmp_path / "bag.mcap", streams.robot(), **options)
    bag.write_bytes(bag.read_bytes()[: bag.stat().st_size // 2])
    assert "truncated" in cli("replay", bag, "-o", tmp_path / "out").stderr
    assert "truncated" in cli("info", bag).stderr
    (episode,) = find_episodes(tmp_path / "out")
    read = stored(episode)["/wrench"]
    assert read == WRENCHES[: len(read)] and open_episode(episode).end_ns > streams.START + SECOND


def test_flipped_bytes_never_give_a_traceback(episode, tmp_path):
    whole, rng = (episode / "episode_0.mcap").read_bytes(), np.random.default_rng(1)
    outcomes = set()
    for _ in range(60):
        data = bytearray(whole)
        for at in rng.integers(-6000, 6000, size=3):
            data[at] = rng.integers(256)
        (tmp_path / "flipped.mcap").write_bytes(data)
        try:
            opened = open_episode(tmp_path / "flipped.mcap")
            outcomes.add(bool(opened.segments and opened.frames and list(opened.bag.steps())))
        except AnnotateError:
            outcomes.add(False)
    assert True in outcomes


def note(text):
    return [added(Tag(verb="note", text=text, stamp_ns=0, id=text, source="reviewer"))]


def test_the_journal_survives_a_torn_line_and_two_writers(episode):
    recording = (episode / "episode_0.mcap").read_bytes()
    first = open_episode(episode).edit("a", note("first"))
    with (episode / "edits.jsonl").open("a") as file:
        file.write('{"id": "torn')
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: open_episode(episode).edit("b", note(str(n))), range(20)))
    opened = open_episode(episode)
    undo = opened.edit("a", undoes=first.id)
    assert sorted(tag.text for tag in opened.tags) == sorted(map(str, range(20)))
    opened.edit("a", undoes=undo.id)
    assert opened.tags[0].text == "first" and "damaged lines" in opened.warnings[0]
    assert (episode / "episode_0.mcap").read_bytes() == recording
