"""Tells presses, double presses and holds apart, for buttons and for a terminal's keys."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from robot_annotate.core.bindings import TALK, Binding, Bindings, Gestures, as_bindings
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.resources import SHARE
from robot_annotate.core.time import MILLISECOND
from robot_annotate.core.yaml_file import load_yaml
from robot_annotate.tagging.grammar import operands, parse

KEY_NAMES = ("space", "enter", "tab", "backspace", "up", "down", "left", "right")
_BOUNCE_NS = 40 * MILLISECOND
_DOUBLE_NS = 350 * MILLISECOND
_HOLD_NS = 700 * MILLISECOND
"""This is longer than any usual delay before a held key repeats."""
_REPEAT_NS = 140 * MILLISECOND
_MOST_TAPS = 3
"""More characters than this in quick succession come from a key that is held."""
Fired = tuple[str, int]
"""A command line, and when its gesture began."""


def load_bindings(path: str | None) -> Bindings:
    """The bindings at `path`, or those that ship, with every command checked."""
    file = Path(path or SHARE / "config" / "bindings.yaml")
    bindings = load_yaml(file, Bindings)
    for name in bindings.keys:
        if len(name) != 1 and name not in KEY_NAMES:
            raise AnnotateError(
                f"{file}: a key is one character or {', '.join(KEY_NAMES)}, not {name!r}"
            )
    for name in bindings.buttons:
        if not re.fullmatch(r"\d{1,3}|axis\d{1,3}[+-]", name):
            raise AnnotateError(f"{file}: a button is a number, or like axis2+, not {name!r}")
    for name, binding in (
        *as_bindings(bindings.keys).items(),
        *as_bindings(bindings.buttons).items(),
    ):
        for gestures in (binding, binding.now(False)):
            lines = (gestures.press, gestures.double, gestures.hold)
            for line in (line for line in lines if line.lower() not in ("", TALK)):
                try:
                    operands(parse(line))
                except AnnotateError as error:
                    raise AnnotateError(f"{file}: in the binding of {name!r}: {error}") from None
    return bindings


def describe(gestures: Gestures) -> str:
    """A binding's commands in a few words, for a list of the keys."""
    ways = (("", gestures.press), ("twice: ", gestures.double), ("hold: ", gestures.hold))
    return ", ".join(way + line for way, line in ways if line)


@dataclass(slots=True)
class _Stroke:
    """A gesture in progress. It gives at most one command."""

    gestures: Gestures
    began_ns: int
    last_ns: int
    count: int = 1
    down: bool = True
    has_fired: bool = False

    @property
    def is_press_only(self) -> bool:
        return not (self.gestures.double or self.gestures.hold)

    def fire(self, line: str) -> Iterator[Fired]:
        if line and not self.has_fired:
            yield line, self.began_ns
        self.has_fired = True


class Buttons:
    """Inputs that go down and up. A binding with only `press` fires at once."""

    def __init__(self, table: dict[str, str | Binding]) -> None:
        self.bindings = as_bindings(table)
        self._strokes: dict[str, _Stroke] = {}

    def change(self, name: str, down: bool, now_ns: int, recording: bool) -> list[Fired]:
        """Take a button's state, changed or not."""
        fired, stroke = self.tick(now_ns), self._strokes.get(name)
        if stroke is None and down and name in self.bindings:
            stroke = self._strokes[name] = _Stroke(
                self.bindings[name].now(recording), now_ns, now_ns
            )
            if stroke.is_press_only:
                fired += stroke.fire(stroke.gestures.press)
        elif stroke and stroke.down != down:
            bounced = now_ns - stroke.last_ns < _BOUNCE_NS
            stroke.down, stroke.last_ns = down, now_ns
            if down and not bounced:
                fired += stroke.fire(stroke.gestures.double)
        return fired

    def tick(self, now_ns: int) -> list[Fired]:
        """The commands of the gestures that are complete by this time."""
        fired: list[Fired] = []
        for name, stroke in list(self._strokes.items()):
            gestures = stroke.gestures
            patience_ns = _DOUBLE_NS if gestures.double and not stroke.has_fired else _BOUNCE_NS
            if stroke.down and gestures.hold and now_ns - stroke.began_ns >= _HOLD_NS:
                fired += stroke.fire(gestures.hold)
            elif not stroke.down and now_ns - stroke.last_ns >= patience_ns:
                fired += self._strokes.pop(name).fire(gestures.press)
        return fired


class Keystrokes:
    """Characters from a terminal. A hold shows only as the key's fast repeats."""

    def __init__(self, table: dict[str, str | Binding]) -> None:
        self.bindings = as_bindings(table)
        self._strokes: dict[str, _Stroke] = {}

    def type(self, name: str, now_ns: int, recording: bool) -> list[Fired]:
        """Take one character, or one of `KEY_NAMES`."""
        fired = self.tick(now_ns)
        name = name if name in self.bindings else name.lower()
        if stroke := self._strokes.get(name):
            stroke.count, stroke.last_ns = stroke.count + 1, now_ns
            if stroke.count > _MOST_TAPS:
                fired += stroke.fire(stroke.gestures.hold or stroke.gestures.press)
        elif name in self.bindings:
            stroke = self._strokes[name] = _Stroke(
                self.bindings[name].now(recording), now_ns, now_ns
            )
            if stroke.is_press_only:
                fired += stroke.fire(stroke.gestures.press)
        return fired

    def tick(self, now_ns: int) -> list[Fired]:
        """The commands of the gestures that are complete by this time."""
        fired: list[Fired] = []
        for name, stroke in list(self._strokes.items()):
            gestures = stroke.gestures
            if now_ns - stroke.last_ns < (_HOLD_NS if stroke.count == 1 else _REPEAT_NS):
                continue
            del self._strokes[name]
            if 1 < stroke.count <= _MOST_TAPS and not gestures.double and gestures.press:
                # With no binding for a double press, two quick taps are two presses.
                fired += (*stroke.fire(gestures.press), (gestures.press, stroke.last_ns))
            else:
                fired += stroke.fire(gestures.double if stroke.count > 1 else gestures.press)
        return fired
