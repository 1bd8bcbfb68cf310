"""A long episode is read and written in parts. Where those are cut must change nothing."""

import json

import pytest

from robot_annotate import export, open_episode
from robot_annotate.core.time import SECOND

pq = pytest.importorskip("pyarrow.parquet")


def openlabel(folder):
    document = json.loads((folder / "episode_000001.json").read_text())["openlabel"]
    # Objects are numbered as they are met.
    names = {uid: about["name"] for uid, about in document["objects"].items()}
    for holder in (document, *document["frames"].values()):
        holder["objects"] = {names[uid]: about for uid, about in holder["objects"].items()}
    return document


def coco(folder):
    document = json.loads((folder / "annotations.json").read_text())
    names = {image["id"]: image["file_name"] for image in document["images"]}
    return sorted((names[note["image_id"]], note["keypoints"]) for note in document["annotations"])


def mcap(folder):
    episode = open_episode(folder / "episode_000001")
    raw = [name for name in episode.bag.topics if "/annotate/" not in name]
    messages = {
        batch.topic.name: [*map(bytes, batch.payloads)] for batch in episode.bag.batches(*raw)
    }
    return messages, episode.events, sorted(episode.labels, key=lambda label: label.id)


def lerobot(folder):
    return pq.read_table(folder / "data/chunk-000/file-000.parquet").to_pylist()


@pytest.mark.parametrize("read", [openlabel, coco, mcap, lerobot])
def test_an_export_in_small_parts_is_the_same(sample_episodes, tmp_path, monkeypatch, read):
    dataset = sample_episodes[0].parent
    export(dataset, tmp_path / "whole", read.__name__)
    for name, size in {
        "episode_signals._BLOCK_NS": 3 * SECOND,
        "scene._WINDOW_NS": 2 * SECOND,
        "scene._IMAGES_AT_ONCE": 7,
        "export.openlabel._FRAMES_AT_ONCE": 11,
        "export.lerobot_table._SHARED_ROWS": 13,
    }.items():
        monkeypatch.setattr(f"robot_annotate.dataset.{name}", size)
    export(dataset, tmp_path / "parts", read.__name__)
    assert read(tmp_path / "parts") == read(tmp_path / "whole") != []
