"""Damage any span of a bag, an episode or a journal: the result is the same, or the loss is named.

ROBOT_ANNOTATE_TRIALS multiplies the number of trials.
"""

import os
import re
import shutil
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from click.testing import CliRunner

import constructed_streams as streams
from other_bags import WITH_CHECKSUMS, WRITERS
from robot_annotate import AnnotateError, Tag, open_episode, replay
from robot_annotate.bags.bag import Bag
from robot_annotate.cli import verbs
from robot_annotate.core.time import SECOND
from robot_annotate.episode.journal import added
from robot_annotate.episode.marker import Marker
from robot_annotate.episode.recover import recover
from support import commands, stored, write_mcap

SCALE = int(os.environ.get("ROBOT_ANNOTATE_TRIALS", "1"))
MOST_BYTES = 100e6
"""The inputs are under 1 MB, and a damaged length field claims up to gigabytes."""
NAMES_A_LOSS = r"damaged|truncated|missing|lacks|cannot be read|it counts|but not an episode"


def damaged(whole, rng):
    """A flipped bit, or a span that is zeroed, overwritten or cut off; often near an end."""
    data, edge = bytearray(whole), min(len(whole), 4000)
    at = int(rng.choice([*rng.integers(len(whole), size=3), *rng.integers(-edge, edge, size=1)]))
    at %= len(whole)
    size = min(int(2 ** rng.uniform(0, 14)), len(whole) - at)
    how = rng.choice(["flip", "zero", "noise", "cut"], p=[0.35, 0.35, 0.2, 0.1])
    if how == "flip":
        data[at] ^= 1 << rng.integers(8)
    elif how == "cut":
        del data[at:]
    else:
        data[at : at + size] = bytes(size) if how == "zero" else rng.bytes(size)
    return bytes(data), f"{how} at {at}, {size} bytes"


@contextmanager
def memory_cap():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < MOST_BYTES
    finally:
        tracemalloc.stop()


def messages_in(bag):
    return sorted(
        (time_ns, batch.topic.name, bytes(payload))
        for step in bag.steps()
        for batch in step.batches
        for time_ns, payload in zip(batch.received_ns.tolist(), batch.payloads, strict=True)
    )


@pytest.mark.parametrize("name", WRITERS)
def test_a_bag_gives_every_message_or_names_the_loss(name, tmp_path):
    path = WRITERS[name](tmp_path / name, streams.robot())
    whole, expected = path.read_bytes(), messages_in(Bag(path))
    rng, named = np.random.default_rng(0), 0
    for trial in range((6 if name == "ros1.bag" else 15) * SCALE):
        data, how = damaged(whole, rng)
        path.write_bytes(data)
        try:
            if trial % 15 == 1:  # tracing is slow
                with memory_cap():
                    messages_in(Bag(path))
            bag = Bag(path)
            read = messages_in(bag)
        except AnnotateError:
            continue
        losses = [damage for damage in bag.damage if damage.is_loss]
        named += bool(losses)
        if name not in WITH_CHECKSUMS:  # a changed value cannot be seen, but a lost message can
            assert len(read) == len(expected) or losses, how
            continue
        assert set(read) <= set(expected) or (losses and name.endswith(".zstd")), how
        for time_ns, topic, _ in set(expected) - set(read):
            covering = [d for d in losses if d.overlaps(time_ns, time_ns + 1)]
            assert any(topic in d.topics or not d.topics for d in covering), how
    assert named >= 1


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reviewed")
    lines = commands((0.1, "start lift it"), (1, "action lift"), (2.7, "stop success"))
    (path,) = replay(
        write_mcap(folder / "bag.mcap", [*streams.robot(camera=None), lines]), folder / "out"
    )
    episode = open_episode(path)
    for number, (verb, label, text) in enumerate(
        [
            ("instruction", "", "raise it"),
            ("outcome", "failure", "late"),
            ("review", "accepted", ""),
        ]
    ):
        tag = Tag(verb=verb, label=label, text=text, stamp_ns=episode.start_ns, id=str(number))
        episode.edit("reviewer", [added(tag)])
    return path


def outcomes(folder, output):
    """For each command: its result, and whether it named a loss."""
    shutil.rmtree(output, ignore_errors=True)
    runs = {
        "events": ["events", folder, "--json"],
        "find": ["find", folder, "--json"],
        "check": ["check", folder, "--json"],
        "export": ["export", folder, "--format", "mcap", "-o", output / "export"],
        "replay": ["replay", folder, "-o", output / "replay"],
    }
    found = {}
    for verb, arguments in runs.items():
        result = CliRunner().invoke(verbs, [*map(str, arguments)], catch_exceptions=False)
        named = re.search(NAMES_A_LOSS, result.output) is not None
        if verb in ("export", "replay"):
            written = [open_episode(file.parent) for file in output.glob(f"{verb}/*/*.mcap")]
            found[verb] = [(stored(e.path), e.tags, e.header.config) for e in written], named
        else:
            found[verb] = result.stdout, named
    return found


@pytest.mark.parametrize(
    ("name", "trials"), [("episode_0.mcap", 6), ("edits.jsonl", 3), ("metadata.yaml", 1)]
)
def test_each_command_gives_the_undamaged_result_or_names_the_loss(
    reviewed, name, trials, tmp_path
):
    folder = shutil.copytree(reviewed, tmp_path / "episode")
    whole, expected = (folder / name).read_bytes(), outcomes(folder, tmp_path / "out")
    assert not any(named for _, named in expected.values()) and expected["export"][0]
    rng = np.random.default_rng(0)
    for _ in range(trials * SCALE):
        data, how = damaged(whole, rng)
        if name == "edits.jsonl" and whole.startswith(
            (data + b"\n", data.removesuffix(b"\n") + b"\n")
        ):
            continue  # cut between two lines, it is the journal as it once was
        (folder / name).write_bytes(data)
        for verb, (result, named) in outcomes(folder, tmp_path / "out").items():
            assert named or result == expected[verb][0], f"{verb}: {how}"


def test_recovery_keeps_every_message_or_notes_the_loss(reviewed, tmp_path):
    whole = open_episode(reviewed)
    last_chunk = max(chunk.offset for chunk in whole.bag.files[0].index.chunks)
    crashed = (reviewed / "episode_0.mcap").read_bytes()[:last_chunk]
    expected = [m for m in messages_in(whole.bag) if not m[1].startswith("/annotate/")]
    rng = np.random.default_rng(0)
    for trial in range(5 * SCALE):
        folder = tmp_path / str(trial)
        folder.mkdir()
        Marker(folder, whole.header).release(finished=False)
        data, how = damaged(crashed, rng)
        (folder / "episode_0.mcap").write_bytes(data)
        assert recover(folder) == folder
        episode = open_episode(folder)
        kept = {m for m in messages_in(episode.bag) if not m[1].startswith("/annotate/")}
        assert kept <= set(expected) and not episode.file_damage, how
        for time_ns, _, _ in set(expected) - kept:
            at_the_end = time_ns > episode.end_ns - SECOND
            assert at_the_end or any(
                d.overlaps(time_ns, time_ns + 1) for d in episode.ending.damage
            ), how
