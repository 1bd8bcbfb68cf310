"""Which key, pedal or button gives which command."""

from __future__ import annotations

from robot_annotate.core.config import Section, TopicName

TALK = "talk"
"""Not a command: it listens for one."""


class Gestures(Section, frozen=True):
    """A command line for each way of pressing."""

    press: str = ""
    double: str = ""
    hold: str = ""


class Binding(Gestures, frozen=True):
    """`idle` replaces them between takes."""

    idle: Gestures | None = None

    def now(self, recording: bool) -> Gestures:
        """What applies in this state."""
        return self if recording or self.idle is None else self.idle


class Bindings(Section, frozen=True):
    """A plain command line is short for `press`."""

    keys: dict[str, str | Binding] = {}
    """By character, or `space`, `enter`, `tab`, `backspace`, `up`, `down`, `left`, `right`."""
    buttons: dict[str, str | Binding] = {}
    """By a Joy button's number, or an axis's as `axis2+` or `axis2-`."""
    joy_topic: TopicName = "/joy"
    voice_model: str = "openai/whisper-base"
    """A Hugging Face name, or a folder."""
    voice_language: str = "en"


def as_bindings(table: dict[str, str | Binding]) -> dict[str, Binding]:
    """With the short form spelled out."""
    return {name: Binding(press=b) if isinstance(b, str) else b for name, b in table.items()}
