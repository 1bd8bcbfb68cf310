"""Exports, read by the real LeRobot. Run by scripts/test-models."""

import numpy as np
import pytest

pytest.importorskip("lerobot", reason="needs LeRobot; use scripts/test-models")

from lerobot.datasets.language_render import active_at
from lerobot.datasets.lerobot_dataset import LeRobotDataset

import faults
from robot_annotate import export, find_episodes, open_episode
from robot_annotate.codec.images import pixels


def test_values_text_and_frames_are_the_sources(episodes, tmp_path):
    faults.say(find_episodes(episodes)[0], "paraphrase", text="move the cube")
    export(episodes, tmp_path / "out", "lerobot", validation=0)
    dataset = LeRobotDataset("local/sample", tmp_path / "out", video_backend="pyav")
    assert dataset.meta.stats["observation.state"]["q99"].shape == (7,)
    for number, source in enumerate(map(open_episode, find_episodes(episodes))):
        first, frames = dataset.meta.episodes[number]["dataset_from_index"], source.frames
        skipped = int(frames.time_ns.searchsorted(source.start_ns))
        images, arm = source.messages(frames.reference), frames.arms["arm"]
        for row in (0, 31, 70):
            item, own = dataset[first + row], skipped + row
            assert item["task"] == source.instruction and item["episode_index"] == number
            assert np.allclose(item["observation.state"], arm.position[own], atol=1e-5)
            assert np.allclose(item["action"], arm.position[own + 1], atol=1e-5)
            assert np.allclose(item["observation.wrench"], arm.wrench[own], atol=1e-4)
            picture = item["observation.images.scene_camera"].permute(1, 2, 0).numpy() * 255
            assert np.abs(picture - pixels(images.topic.type, images.raw(own))).mean() < 3
    rows = dataset[70]["language_persistent"]
    assert active_at(7.0, persistent=rows, style="subtask")["content"] == "place"
    assert active_at(0.0, persistent=rows, style="task_aug")["content"] == "move the cube"
    assert [row["content"] for row in dataset[69]["language_events"]] == ["setting it down gently"]
