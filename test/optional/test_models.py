"""Whisper on synthesised speech, and DETR on the sample. Run by scripts/test-models."""

import subprocess

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import resample_poly

pytest.importorskip("transformers", reason="needs the models extra; use scripts/test-models")

from robot_annotate import Scene, find_episodes, open_episode
from robot_annotate.core.ontology import load_ontology
from robot_annotate.tagging import speech
from support import cli


@pytest.fixture(scope="module")
def transcribe():
    return speech.load_transcriber("openai/whisper-base", "en")


@pytest.mark.parametrize(
    ("spoken", "line"),
    [
        ("stop success", "stop success"),
        ("discard", "discard"),
        ("move slowly to the left", "say move slowly to the left"),
    ],
)
def test_speech_becomes_a_line_stamped_when_it_began(transcribe, tmp_path, spoken, line):
    subprocess.run(
        ["espeak-ng", "-v", "en-us", "-s", "140", "-w", tmp_path / "a.wav", spoken], check=True
    )
    rate, samples = wavfile.read(tmp_path / "a.wav")
    voice = resample_poly(samples / 2**15, speech.RATE, rate)
    audio = np.random.default_rng(0).normal(0, 0.001, 5 * speech.RATE)
    audio[speech.RATE : speech.RATE + len(voice)] += voice
    heard, began_ns = speech.utterance(audio.reshape(-1, speech.BLOCK), 0)
    assert began_ns / 1e9 == pytest.approx(1, abs=0.15)
    assert speech.as_line(transcribe(heard), load_ontology()).lower().rstrip(".") == line


def test_detr_proposes_boxes_on_the_frames(episodes):
    path = find_episodes(episodes)[0]
    cli("prelabel", path, "--model", "facebook/detr-resnet-50", "--every", 20)
    episode = open_episode(path)
    assert {(label.source, label.shape) for label in episode.labels} == {("model", "box")}
    # The yellow ball lies at the left of the scene camera's picture.
    boxes = [
        x.values
        for x in Scene(episode).in_image(episode.frames.reference, [0])[0]
        if x.shape == "box"
    ]
    assert any(
        left < 135 < right < left + 80 and top < 370 < bottom for left, top, right, bottom in boxes
    )
