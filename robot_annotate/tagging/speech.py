"""Speech to command lines, with a local Whisper model."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

from robot_annotate.core.annotations import TIERS
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.frames import Floats
from robot_annotate.core.ontology import Ontology
from robot_annotate.core.time import SECOND
from robot_annotate.tagging.grammar import operands, parse

RATE = 16_000
BLOCK = RATE // 50
"""Samples in 20 ms."""
_WAIT_BLOCKS = 200
_PAUSE_BLOCKS = 40
_LONGEST_BLOCKS = 750
_LEAD_BLOCKS = 10
"""Kept from before the first loud block, so that the first sound is whole."""
_LEAST_SPEECH_BLOCKS = 6
_QUIETEST = 0.01
_OVER_NOISE = 3.0
_VOCABULARY = "Start. Next. Grasp. Release. Stop success. Stop failure. Undo. Confirm. Discard."
_HEARD_AS = {"failed": "failure", "fail": "failure", "successful": "success", "sub task": "subtask"}


def utterance(blocks: Iterable[Floats], began_ns: int) -> tuple[Floats, int] | None:
    """Listen to blocks of `BLOCK` samples until a pause. Returns the speech and when it began."""
    heard: list[Floats] = []
    levels: list[float] = []
    loud = np.empty(0, np.int64)
    for block in blocks:
        heard.append(block)
        levels.append(float(np.std(block)))
        loud = np.flatnonzero(
            np.array(levels) > max(_OVER_NOISE * np.percentile(levels, 10), _QUIETEST)
        )
        spoken = len(loud) >= _LEAST_SPEECH_BLOCKS
        waited = len(heard) - loud[-1] > _PAUSE_BLOCKS if spoken else len(heard) > _WAIT_BLOCKS
        if waited or len(heard) > _LONGEST_BLOCKS:
            break
    # Whisper invents words for silence, and for the click of a pedal.
    if len(loud) < _LEAST_SPEECH_BLOCKS:
        return None
    # Speech begins at the first three loud blocks that are closest together; a click is alone.
    first = int(loud[(loud[2:] - loud[:-2]).argmin()])
    samples = np.concatenate(heard[max(first - _LEAD_BLOCKS, 0) :])
    return samples, began_ns + first * BLOCK * SECOND // RATE


def load_transcriber(model: str, language: str) -> Callable[[Floats], str]:
    """A Whisper model, by its Hugging Face name or from a folder."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        whisper = transformers.pipeline("automatic-speech-recognition", model)
    except (OSError, ValueError) as error:
        raise AnnotateError(
            f"cannot load the voice model {model}: {str(error).splitlines()[0]}"
        ) from None
    multilingual = getattr(whisper.model.generation_config, "is_multilingual", False)
    options = {"max_new_tokens": 80, "num_beams": 1} | (
        {"language": language} if multilingual else {}
    )
    # Whisper favours the words of its prompt.
    options["prompt_ids"] = whisper.tokenizer.get_prompt_ids(_VOCABULARY, return_tensors="pt")
    return lambda audio: str(
        whisper(audio.astype(np.float32), generate_kwargs=options)["text"]
    ).strip()


def as_line(speech: str, ontology: Ontology) -> str:
    """A command if the words are exactly one; anything else is a language tag."""
    words = " ".join(re.sub(r"[.,!?;:]", " ", speech.lower()).split())
    for heard, meant in _HEARD_AS.items():
        words = re.sub(rf"\b{heard}$|^{heard}\b", meant, words)
    if action := ontology.find("action", words):
        return f"action {action}"
    command = parse(f"outcome {words}" if words in ("success", "failure") else words)
    with suppress(AnnotateError):  # The words are no command.
        label, _ = operands(command)
        labelled = command.verb in (*TIERS, "flag")
        # Speech never sets context, since "set it down gently" is a remark.
        if command.verb != "set" and (not labelled or ontology.find(command.verb, label)):
            return command.line
    return f"say {speech}"
