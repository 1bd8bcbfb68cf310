import csv
import json

import av
import numpy as np
import pytest

pq = pytest.importorskip("pyarrow.parquet")

import constructed_streams as streams
import faults
from robot_annotate import Segment, export, find_episodes, open_episode, replay
from robot_annotate.codec.images import pixels
from robot_annotate.core.episode import Change
from robot_annotate.core.messages import Topic
from robot_annotate.core.time import SECOND
from robot_annotate.episode.journal import added, target_of
from support import cli, stored, write_mcap


def exported(episodes, format, *options, name="out", status=0):
    output = episodes.parent / name
    result = cli("export", episodes, "--format", format, "-o", output, *options, status=status)
    return result if status else output


def clip(episode, start, end, label=""):
    span = {
        "start_ns": episode.start_ns + start * SECOND,
        "end_ns": episode.start_ns + end * SECOND,
    }
    return added(Segment(tier="clip", label=label, id=f"clip{start}", source="reviewer", **span))


def test_lerobot_values_videos_text_and_statistics(episodes):
    faults.say(find_episodes(episodes)[0], "paraphrase", text="move the cube")
    out = exported(episodes, "lerobot", "--validation", 0)
    source = open_episode(find_episodes(episodes)[0])
    table = pq.read_table(out / "data/chunk-000/file-000.parquet").to_pydict()
    count = table["episode_index"].count(0)
    state = np.array(table["observation.state"])
    assert np.allclose(state[:count], source.frames.arms["arm"].position[:count], atol=1e-5)
    assert np.allclose(table["action"][: count - 1], state[1:count])
    assert np.allclose(table["timestamp"][:count], np.arange(count) / 10)
    assert table["index"] == list(range(len(state))) and {*table["annotation.outcome"]} == {0, 1}
    assert (
        0
        < sum(table["annotation.contact"][:count])
        < sum(table["annotation.grasp"][:count])
        < count
    )
    words = [(row["style"], row["content"]) for row in table["language_persistent"][0]]
    assert words == [("task_aug", "move the cube"), ("subtask", "pick"), ("subtask", "place")]
    images = source.messages(source.frames.reference)
    with av.open(
        str(out / "videos/observation.images.scene_camera/chunk-000/file-000.mp4")
    ) as video:
        decoded = [frame.to_ndarray(format="rgb24") for frame in video.decode()]
    errors = [
        np.abs(decoded[30] - pixels(images.topic.type, images.raw(r)).astype(int)).mean()
        for r in (29, 30, 31)
    ]
    assert len(decoded) == count and errors[1] == min(errors) < 3
    stats = json.loads((out / "meta/stats.json").read_text())["observation.state"]
    assert np.allclose(stats["std"], state.std(axis=0))
    assert np.allclose(
        stats["q90"], np.sort(state, axis=0)[int(np.ceil(0.9 * len(state))) - 1], atol=1e-3
    )
    assert json.loads((out / "manifest.json").read_text())["details"]["action_source"] == {
        "arm": "next state"
    }


def test_lerobot_v21_layout(episodes):
    out = exported(episodes, "lerobot-v2.1")
    info = json.loads((out / "meta/info.json").read_text())
    for line in (out / "meta/episodes.jsonl").read_text().splitlines():
        episode = json.loads(line) | {
            "episode_chunk": 0,
            "video_key": "observation.images.wrist_camera",
        }
        assert len(pq.read_table(out / info["data_path"].format(**episode))) == episode["length"]
        assert (out / info["video_path"].format(**episode)).exists() and "cube" in episode["tasks"][
            0
        ]


def test_a_leader_is_the_action_and_stale_data_is_marked(tmp_path):
    h5py = pytest.importorskip("h5py")
    leader = streams.joint_states(streams.JOINT_TIMES + SECOND // 2)
    leader = leader._replace(
        topic=Topic("/leader", leader.topic.type), received_ns=streams.JOINT_TIMES
    )
    wrench = streams.wrenches(np.delete(streams.WRENCH_TIMES, range(500, 900)))
    bag = write_mcap(
        tmp_path / "bag.mcap", streams.robot(camera=None, leader=leader, wrench=wrench)
    )
    (tmp_path / "c.yaml").write_text("arms: {arm: {action: /leader}}")
    replay(bag, tmp_path / "episodes", tmp_path / "c.yaml")
    with h5py.File(exported(tmp_path / "episodes", "hdf5", "--fps", 50) / "episode_0.hdf5") as file:
        times = file["time_ns"][:]
        assert {*np.diff(times)} == {SECOND // 50} and file.attrs["action_source"] == "/leader"
        assert streams.time_error(file["observations/qpos"][:, 0], times) < 1e-4
        assert streams.time_error(file["action"][:, 0], times + SECOND // 2) < 0.01
        stale = (times > wrench.received_ns[499]) & (times < wrench.received_ns[500] - 10**6)
        assert np.array_equal(file["valid/observations/wrench"][1:], ~stale[1:])


def test_hdf5_is_in_alohas_layout(episodes):
    h5py = pytest.importorskip("h5py")
    with h5py.File(exported(episodes, "hdf5") / "episode_0.hdf5") as file:
        count = len(file["action"])
        assert file["observations/images/scene_camera"].shape == (count, 480, 640, 3)
        assert file["observations/images/scene_camera"][-1].any() and file.attrs["sim"]
        assert file["observations/qpos"].shape == file["observations/qvel"].shape == (count, 7)


def test_tables_keep_text_from_becoming_a_formula(episodes):
    faults.say(find_episodes(episodes)[0], "instruction", text='=HYPERLINK("x"),\n2')
    tables = exported(episodes, "parquet", "--validation", 0)
    assert pq.read_table(tables / "episodes.parquet")["instruction"][0].as_py().startswith("=HYPER")
    sheets = exported(episodes, "csv", "--validation", 0, name="csv")
    for name in ("frames", "events", "segments", "tags", "episodes"):
        with (sheets / f"{name}.csv").open(newline="") as file:
            rows = list(csv.DictReader(file))
        assert len(rows) == len(pq.read_table(tables / f"{name}.parquet")) > 0
    assert rows[0]["instruction"] == '\'=HYPERLINK("x"),\n2'


def test_mcap_bakes_in_edits_and_a_split(episodes):
    episode = open_episode(find_episodes(episodes)[0])
    lift = next(s for s in episode.segments if (s.tier, s.label) == ("action", "lift"))
    relabel = Change("update", "segment", target_of(lift), {"label": "pull"})
    episode.edit("a", [relabel, clip(episode, 3, 6, "grab it"), clip(episode, 6, 10)])
    first, second = map(
        open_episode, find_episodes(exported(episodes, "mcap", "--outcome", "success"))
    )
    assert (first.instruction, second.instruction) == ("grab it", episode.instruction)
    assert first.header.parent == episode.uuid != first.uuid != second.uuid and not first.edits
    assert first.duration_s == 3 and first.outcome == episode.outcome
    assert [s.label for s in first.segments if s.tier == "action"] == [
        "approach",
        "grasp",
        "pull",
        "transport",
    ]
    assert [e.id for e in first.events + second.events] == [e.id for e in episode.events]
    payloads = stored(second.path)
    assert (
        len(payloads["/wrench"]) == pytest.approx(2000, abs=2) and len(payloads["/tf_static"]) == 5
    )
    lines = second.messages("/annotate/overlays/scene_camera")[0].points
    assert lines and "gripper" in {label.category for label in second.labels}


def test_rejected_and_discarded_episodes_stay_out_unless_asked_for(episodes):
    good, bad = find_episodes(episodes)
    faults.say(good, "discard")
    faults.say(bad, "review", label="rejected")
    assert "none of the 2" in exported(episodes, "parquet", status=1).stderr
    out = exported(episodes, "parquet", "--include-rejected", "--include-discarded")
    assert len(pq.read_table(out / "episodes.parquet")) == 2


def test_exports_repeat_are_never_overwritten_and_can_be_compared(episodes):
    first, second = (exported(episodes, "parquet", name=name) for name in "ab")
    assert all(file.read_bytes() == (second / file.name).read_bytes() for file in first.iterdir())
    cli("compare", first, second)
    exported(episodes, "parquet", name="a")
    faults.say(changed := find_episodes(episodes)[0], "note", text="x")
    assert "never overwritten" in exported(episodes, "parquet", name="a", status=1).stderr
    third = exported(episodes, "parquet", name="c")
    assert cli("compare", first, third, status=1).stdout == f"changed {changed.name}: edits\n"


def test_the_split_does_not_depend_on_the_other_episodes(episodes, tmp_path):
    for share in (0.3, 0.7):
        both = export(episodes, tmp_path / f"both{share}", "parquet", validation=share).episodes
        for entry in both:
            alone = export(
                episodes / entry.episode,
                tmp_path / f"{share}{entry.uuid}",
                "parquet",
                validation=share,
            )
            assert alone.episodes[0].split == entry.split


def test_an_interrupted_export_leaves_nothing_and_resumes(episodes, monkeypatch):
    from robot_annotate.dataset.export.tables import Parquet

    written, write = [], Parquet.write

    def interrupted(self, item, *rest):
        written.append(item.number)
        if written == [0, 1]:
            raise KeyboardInterrupt
        return write(self, item, *rest)

    monkeypatch.setattr(Parquet, "write", interrupted)
    exported(episodes, "parquet", status=1)
    assert not (episodes.parent / "out").exists()
    assert len(pq.read_table(exported(episodes, "parquet") / "episodes.parquet")) == 2
    assert written == [0, 1, 1] and not list(episodes.parent.glob(".*"))
