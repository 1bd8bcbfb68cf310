import numpy as np
import pytest

from robot_annotate import AnnotateError
from robot_annotate.core.ontology import load_ontology
from robot_annotate.tagging import speech
from robot_annotate.tagging.gestures import Buttons, Keystrokes, load_bindings

BINDINGS = load_bindings(None)
MS = 10**6


def typed(key, times, recording=True):
    keys = Keystrokes(BINDINGS.keys)
    fired = [each for at in times for each in keys.type(key, at * MS, recording)]
    return [(line, at // MS) for line, at in fired + keys.tick(10**12)]


def pressed(name, edges, recording=True):
    buttons = Buttons(BINDINGS.buttons)
    fired = [
        each
        for n, at in enumerate(edges)
        for each in buttons.change(name, n % 2 == 0, at * MS, recording)
    ]
    return [line for line, _ in fired + buttons.tick(10**12)]


HELD = [100, *range(600, 1500, 33)]


def test_one_pedal_in_a_terminal():
    assert typed("b", [100], recording=False) == [("start", 100)]
    assert typed("B", [100, 1000]) == [("next", 100), ("next", 1000)]
    assert typed("b", [100, 350]) == [("stop success", 100)]
    assert typed("b", HELD) == [("stop failure", 100)]


def test_a_plain_key_fires_at_once_and_does_not_repeat():
    assert Keystrokes(BINDINGS.keys).type("u", 5, True) == [("undo", 5)]
    assert typed("u", HELD) == [("undo", 100)]
    assert typed("u", [100, 400]) == [("undo", 100), ("undo", 400)]


def test_buttons_are_debounced():
    assert pressed("1", [0, 5, 9, 100, 104, 110]) == ["undo"]
    assert pressed("1", [0, 80, 200, 280]) == ["undo", "undo"]
    assert pressed("0", [0, 5, 9, 100]) == ["next"]
    assert pressed("0", [0, 100, 250, 350]) == ["stop success"]
    assert pressed("0", [0, 900], recording=False) == ["discard"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("keys: {a: strat}", "'a'.*Did you mean 'start'"),
        ("keys: {ctrl: undo}", "one character"),
        ("buttons: {x: undo}", "number"),
    ],
)
def test_bad_bindings_name_their_cause(tmp_path, text, cause):
    (tmp_path / "b.yaml").write_text(text)
    with pytest.raises(AnnotateError, match=cause):
        load_bindings(str(tmp_path / "b.yaml"))


@pytest.mark.parametrize(
    ("heard", "line"),
    [
        ("Stop, success.", "stop success"),
        ("Failed!", "outcome failure"),
        ("Let go.", "action release"),
        ("Sub task pick", "subtask pick"),
        ("Set it down gently.", "say Set it down gently."),
        ("Next to the bowl", "say Next to the bowl"),
        ("Stop pushing so hard", "say Stop pushing so hard"),
    ],
)
def test_only_exact_words_are_commands(heard, line):
    assert speech.as_line(heard, load_ontology()) == line


def test_speech_is_stamped_when_it_began_and_a_click_is_not_speech():
    audio = np.random.default_rng(0).normal(0, 0.001, 6 * speech.RATE)
    audio[100:200] = 0.5
    assert speech.utterance(audio.reshape(-1, speech.BLOCK), 0) is None
    audio[16_000:24_000] += 0.2 * np.sin(np.arange(8000) / 5)
    assert speech.utterance(audio.reshape(-1, speech.BLOCK), 0)[1] == 1000 * MS
