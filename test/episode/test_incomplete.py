"""An episode that is damaged, lacks a file or is unfinished is never taken for whole."""

import codecs
import os
import shutil

import cv2
import numpy as np
import pytest
from mcap.records import Chunk
from mcap.stream_reader import StreamReader

import constructed_streams as streams
from robot_annotate import Tag, check_episode, find, find_episodes, open_episode, replay
from robot_annotate.core.topics import COMPRESSED_IMAGE
from robot_annotate.dataset import index
from robot_annotate.episode.journal import added
from robot_annotate.episode.marker import Marker
from support import cli, commands, json_lines, stored, write_mcap

WRENCHES = streams.wrenches(streams.WRENCH_TIMES).payloads


def noise_as_png(stamp_ns):
    pixels = np.random.default_rng(stamp_ns).integers(256, size=(8, 8, 3), dtype=np.uint8)
    png = cv2.imencode(".png", pixels)[1].ravel()
    return streams.message(COMPRESSED_IMAGE, streams.header(stamp_ns, "camera"), "png", png)


CAMERA = streams.batch(
    "/camera/image",
    COMPRESSED_IMAGE,
    streams.FRAME_TIMES + 30_000_000,
    [noise_as_png(stamp_ns) for stamp_ns in streams.FRAME_TIMES.tolist()],
)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    lines = commands((0, "start lift it"), (2.99, "stop success"))
    robot = streams.robot(camera=CAMERA)
    bag = write_mcap(folder / "bag.mcap", [*robot, lines])
    (folder / "split.yaml").write_text("recording: {split_gb: 2e-5}")
    return [replay(bag, folder / "out", config)[0] for config in (None, folder / "split.yaml")]


@pytest.fixture
def episode(originals, tmp_path):
    return shutil.copytree(originals[0], tmp_path / "episodes/one")


@pytest.fixture
def split(originals, tmp_path):
    return shutil.copytree(originals[1], tmp_path / "episodes/one")


def flip(path, inside):
    data = bytearray(path.read_bytes())
    data[data.index(inside) + len(inside) - 1] ^= 1
    path.write_bytes(data)


def file_findings(path):
    return [finding for finding in check_episode(path) if finding.check == "files"]


def refused_export(episode):
    output = episode.parent.parent / "export"
    result = cli("export", episode.parent, "--format", "mcap", "-o", output, status=1)
    assert not output.exists()
    return result.stderr


def test_every_chunk_has_a_checksum_that_the_reference_library_accepts(episode):
    with (episode / "episode_0.mcap").open("rb") as file:
        records = StreamReader(file, emit_chunks=True).records
        checksums = [record.uncompressed_crc for record in records if isinstance(record, Chunk)]
    assert (
        len(checksums) > 8
        and all(checksums)
        and stored(episode)["/camera/image"] == CAMERA.payloads
    )


@pytest.mark.parametrize(("topic", "row"), [("/wrench", 700), ("/camera/image", 40)])
def test_a_flipped_bit_fails_the_check_with_its_time(episode, topic, row):
    cli("check", episode.parent)  # the result is cached
    messages, file = open_episode(episode).messages(topic), episode / "episode_0.mcap"
    before, when_ns = file.stat(), messages.received_ns[row]
    flip(file, messages.raw(row))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert open_episode(episode).messages(topic).raw(row) == b""
    findings = json_lines("check", episode.parent, status=1)[0]["findings"]
    (finding,) = (finding for finding in findings if finding["check"] == "files")
    assert finding["start_ns"] <= when_ns < finding["end_ns"] < finding["start_ns"] + 1e9
    assert topic in finding["message"] and "recover" not in finding["advice"]
    assert "cannot mend" in cli("recover", episode, status=1).stderr and topic in refused_export(
        episode
    )


def test_damaged_notes_do_not_become_an_empty_instruction(episode):
    flip(episode / "episode_0.mcap", b"lift it")
    assert "/annotate/tags" in cli("find", episode.parent).stderr
    opened = open_episode(episode)
    assert opened.damage_between(opened.end_ns - 1, opened.end_ns)


def test_a_damaged_message_index_is_bypassed_and_mended(episode):
    opened, file = open_episode(episode), episode / "episode_0.mcap"
    chunk = next(c for c in opened.bag.files[0].index.chunks if c.messages > 100)
    data = bytearray(file.read_bytes())
    data[min(chunk.indexes.values()) + 40] ^= 1
    file.write_bytes(data)
    assert [finding.advice for finding in file_findings(episode)] == [
        "run `robot-annotate recover`"
    ]
    assert "1 of 1" in cli("recover", episode).stdout and not file_findings(episode)


def test_recovery_resumes_after_a_hole_and_notes_it(episode):
    file = episode / "episode_0.mcap"
    chunk = next(c for c in open_episode(episode).bag.files[0].index.chunks if c.messages > 100)
    data = bytearray(file.read_bytes()[: int(file.stat().st_size * 0.9)])
    data[chunk.offset - 100 : chunk.offset + 412] = bytes(512)
    file.write_bytes(data)
    assert "is damaged" in cli("recover", episode).stderr
    kept = stored(episode)["/wrench"]
    assert len(kept) > 0.7 * len(WRENCHES) and set(kept) < set(WRENCHES)
    recovered = open_episode(episode)
    assert recovered.settled and recovered.ending.reason == "interrupted"
    assert {damage.kind for damage in recovered.verify()} == {"hole", "truncated"}
    assert all("recover" not in finding.advice for finding in file_findings(episode))


@pytest.mark.parametrize("described", [True, False])
@pytest.mark.parametrize("which", [0, 1, -1])
def test_a_missing_file_is_named_and_refused(split, which, described):
    gone = sorted(split.glob("*.mcap"))[which]
    gone.unlink()
    if not described:
        (split / "metadata.yaml").unlink()
    assert find_episodes(split.parent) == [split]
    assert [f.message.split(":")[0] for f in file_findings(split)] == [gone.name]
    assert gone.name in refused_export(split)
    assert gone.name in cli("recover", split, status=1).stderr


def test_an_episode_with_no_files_left_is_named(episode):
    (episode / "episode_0.mcap").unlink()
    for verb in ("check", "info", "events"):
        assert "episode_0.mcap" in cli(verb, episode.parent, status=1).stderr


def test_an_episode_that_is_being_recorded_is_refused_until_it_is_finished(episode, tmp_path):
    marker = Marker(episode, open_episode(episode).header)
    assert "still being recorded" in refused_export(episode)
    assert "still being recorded" in cli("replay", episode, "-o", tmp_path, status=1).stderr
    cli("check", episode.parent, status=1)
    marker.release(finished=True)
    cli("check", episode.parent)


def test_a_damaged_line_of_the_marker_costs_only_itself(episode):
    marker = Marker(episode, open_episode(episode).header)
    marker.keep([Tag(verb="note", text=text, stamp_ns=0, id=text) for text in ("one", "two")])
    marker.release(finished=False)
    flip(episode / ".recording", b'"text":"one"')
    opened = open_episode(episode)
    assert opened.tags[-1].text == "two" and [d.kind for d in opened.damage] == ["record"]


def reject(episode):
    verdict = Tag(verb="review", label="rejected", stamp_ns=0, id="verdict", source="reviewer")
    open_episode(episode).edit("reviewer", [added(verdict)])
    return episode / "edits.jsonl"


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: codecs.BOM_UTF8 + data,
        lambda data: data.replace(b"\n", b" \r\n\r\n"),
        lambda data: data.decode().encode("utf-16"),
        lambda data: data.replace(b'":', b'": ').rstrip(),
    ],
    ids=["BOM", "CRLF", "UTF-16", "reformatted"],
)
def test_a_journal_that_an_editor_has_saved_reads_the_same(episode, resave):
    journal = reject(episode)
    journal.write_bytes(resave(journal.read_bytes()))
    opened = open_episode(episode)
    assert opened.review == "rejected" and not opened.damage


@pytest.mark.parametrize(
    "spoil", [lambda data: data[:-30], lambda data: data.replace(b"rejected", b"rejectee")]
)
def test_a_damaged_rejection_stops_the_export_even_after_a_replay(episode, spoil, tmp_path):
    journal = reject(episode)
    journal.write_bytes(spoil(journal.read_bytes()))
    assert "edits.jsonl" in refused_export(episode)
    (again,) = replay(episode, tmp_path / "again")
    assert [damage.kind for damage in open_episode(again).damage] == ["journal"]


def test_a_damaged_index_cache_is_rebuilt(episode):
    assert find(episode.parent, outcome="success") == [episode]
    flip(episode.parent / index.NAME, b"\xa7success")
    assert find(episode.parent, outcome="success") == [episode]


def test_a_folder_name_that_is_not_utf_8_gives_no_traceback(episode, tmp_path):
    odd = episode.rename(episode.with_name(os.fsdecode(b"caf\xe9")))
    for verb in ("check", "find", "info"):
        assert json_lines(verb, odd.parent)[0]["episode"] == odd.name
        assert "caf" in cli(verb, odd.parent).stdout
    cli("report", odd.parent)
    assert len(replay(odd, tmp_path / "again")) == 1


def test_a_finished_episode_that_was_cut_is_not_whole_after_recovery(episode, tmp_path):
    file = episode / "episode_0.mcap"
    os.truncate(file, file.stat().st_size // 2)
    cli("recover", episode)
    assert "truncated" in refused_export(episode)
    arguments = ("--format", "csv", "--allow-damaged", "-o", tmp_path / "out")
    assert "was cut short" in cli("export", episode.parent, *arguments).stderr


def test_a_baked_episode_keeps_the_losses_of_its_source(episode, tmp_path):
    flip(episode / "episode_0.mcap", WRENCHES[700])
    cli("export", episode.parent, "--format", "mcap", "--allow-damaged", "-o", tmp_path / "out")
    (baked,) = find_episodes(tmp_path / "out")
    assert [damage.kind for damage in open_episode(baked).verify()] == ["hole"]


def test_a_file_of_another_episode_is_named_and_refused(split, originals):
    shutil.copy(originals[0] / "episode_0.mcap", split / "episode_1.mcap")
    assert "another episode" in cli("recover", split, status=1).stderr
    assert "episode_1.mcap: it belongs to another episode" in refused_export(split)
