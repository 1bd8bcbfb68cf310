"""Which key, pedal or button gives which command."""

from __future__ import annotations

from robot_annotate.core.config import Section, TopicName

TALK = "talk"
"""A binding that listens for a spoken command. It is not a command itself."""


class Gestures(Section, frozen=True):
    """A command line for each way of pressing."""

    press: str = ""
    double: str = ""
    hold: str = ""


class Binding(Gestures, frozen=True):
    """The gestures of one input. Between takes, those in `idle` apply instead, if it is set."""

    idle: Gestures | None = None

    def now(self, recording: bool) -> Gestures:
        """The gestures that apply during a take, or between takes."""
        return self if recording or self.idle is None else self.idle


class Bindings(Section, frozen=True):
    """The bindings file. A binding that is only a command line is short for its `press`."""

    keys: dict[str, str | Binding] = {}
    """By character, or `space`, `enter`, `tab`, `backspace`, `up`, `down`, `left`, `right`."""
    buttons: dict[str, str | Binding] = {}
    """By a Joy button's number, or an axis's as `axis2+` or `axis2-`."""
    joy_topic: TopicName = "/joy"
    voice_model: str = "openai/whisper-base"
    """A Hugging Face name, or a folder."""
    voice_language: str = "en"


def as_bindings(table: dict[str, str | Binding]) -> dict[str, Binding]:
    """The same table, with each plain command line turned into a `Binding`."""
    return {name: Binding(press=b) if isinstance(b, str) else b for name, b in table.items()}
