"""The operator's screen in a terminal. It needs no desktop, so it works over SSH."""

from __future__ import annotations

import curses
import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from robot_annotate.core import topics
from robot_annotate.core.annotations import Event
from robot_annotate.core.config import Config
from robot_annotate.core.errors import printable
from robot_annotate.core.status import Status
from robot_annotate.core.time import SECOND
from robot_annotate.nodes.station import Station
from robot_annotate.tagging.gestures import Keystrokes, describe

_NAMES: dict[int | str, str] = {" ": "space", "\n": "enter", "\t": "tab", "\x7f": "backspace"}
_NAMES |= {curses.KEY_UP: "up", curses.KEY_DOWN: "down", curses.KEY_LEFT: "left"}
_NAMES |= {curses.KEY_RIGHT: "right", curses.KEY_BACKSPACE: "backspace", curses.KEY_ENTER: "enter"}
PLAIN, GOOD, WARN, BAD, TITLE = range(5)
_STATES = {"recording": BAD, "ready": GOOD, "waiting": WARN, "error": WARN}
_END_BELLS, _TROUBLE_BELLS, _SILENCE_BELLS = 2, 3, 5
Line = tuple[str, int]


class Terminal:
    """`:` opens a line for any command."""

    def __init__(self, node: Any, config: Config, voice: bool) -> None:
        self._said: Line = ("", PLAIN)
        self._station = Station(node, config, self._notify, self._hear)
        self._keys = Keystrokes(self._station.bindings.keys)
        self._events: deque[Event] = deque(maxlen=5)
        self._typing: tuple[str, int] | None = None
        self._sequence: int | None = None
        self._silent: set[str] = set()
        self._bells = 0
        self._station.subscribe(topics.EVENTS, Event, self._events.append)
        if voice:
            self._station.prepare_voice()

    def run(self, screen: curses.window, stop: threading.Event) -> None:
        """Draw and read keys until `stop` is set. The node must be spinning."""
        with suppress(curses.error):  # The terminal may have no colours.
            curses.use_default_colors()
            for pair, colour in ((GOOD, 2), (WARN, 3), (BAD, 1), (TITLE, 6)):
                curses.init_pair(pair, colour, -1)
            curses.curs_set(0)
        screen.timeout(25)
        shown, rang = None, 0.0
        while not stop.is_set():
            with suppress(curses.error):  # No key was pressed.
                self._take(screen.get_wch())
            self._station.send(self._keys.tick(time.time_ns()))
            if self._bells and time.monotonic() - rang > 0.18:
                self._bells, rang = self._bells - 1, time.monotonic()
                curses.beep()
            if (now := (list(self._lines()), screen.getmaxyx())) != shown:
                shown = now
                _draw(screen, now[0])

    def _notify(self, level: int, text: str) -> None:
        if level >= logging.WARNING:
            self._said, self._bells = (f"warning: {text}", WARN), _TROUBLE_BELLS
        else:
            self._said = text, PLAIN

    def _hear(self, status: Status) -> None:
        reply, silent = status.reply, {s.topic for s in status.streams if s.state == "silent"}
        if self._sequence not in (None, reply.sequence) and reply.sequence:
            self._said = f"{reply.line}: {reply.message}", GOOD if reply.accepted else BAD
            if not reply.accepted:
                self._bells = _TROUBLE_BELLS
            else:
                self._bells = _END_BELLS if reply.verb in ("stop", "discard") else 1
        if silent - self._silent:
            self._bells = _SILENCE_BELLS
        self._sequence, self._silent = reply.sequence, silent

    def _take(self, key: int | str) -> None:
        name, now_ns = _NAMES.get(key, key if isinstance(key, str) else ""), time.time_ns()
        if self._typing is None and name == ":":
            self._typing = "", now_ns
        elif self._typing is None:
            if name in self._keys.bindings:
                self._said = f"[{name}]", PLAIN
            self._station.send(self._keys.type(name, now_ns, self._station.recording))
        elif name in ("enter", "\x1b"):
            self._station.send([self._typing] if name == "enter" and self._typing[0] else [])
            self._typing = None
        elif name == "backspace" or (isinstance(key, str) and key.isprintable()):
            text, began_ns = self._typing
            self._typing = text[:-1] if name == "backspace" else f"{text}{key}", began_ns

    def _lines(self) -> Iterator[Line]:
        status = self._station.status
        yield _headline(status)
        yield (f":{self._typing[0]}_", TITLE) if self._typing else self._said
        if status:
            yield from ((f"! {problem}", WARN) for problem in status.problems[:3])
            yield from _work(status)
            health = (
                f"{s.topic} {f'{s.rate_hz:.0f} Hz' if s.state == 'ok' else s.state.upper()}"
                for s in status.streams
                if s.required
            )
            yield "streams  " + "  ".join(health), PLAIN
        yield "", PLAIN
        yield "events   " + "  ".join(f"{e.arm}:{e.type}" for e in list(self._events)), PLAIN
        yield "", PLAIN
        yield "keys     (: types any command, Ctrl-C leaves)", TITLE
        for name, binding in self._keys.bindings.items():
            if text := describe(binding.now(self._station.recording)):
                yield f"{name:>9}  {text}", PLAIN


def _headline(status: Status | None) -> Line:
    if status is None:
        return "NO RECORDER: start one with `robot-annotate run`", WARN
    seconds = (status.stamp_ns - status.started_ns) // SECOND if status.started_ns else None
    clock = "" if seconds is None else f"{seconds // 60}:{seconds % 60:02d}"
    disk = f"disk {status.disk_minutes_left:.0f} min" if status.disk_minutes_left >= 0 else ""
    text = "  ".join(filter(None, (status.state.upper(), clock, status.episode, disk)))
    return text, _STATES[status.state]


def _work(status: Status) -> Iterator[Line]:
    labels = " > ".join(segment.label for segment in status.open_segments)
    if status.state == "recording":
        yield f"now      {status.instruction}  {labels}", PLAIN
    for task in (task for task in status.plan if task.current):
        following = f"  next: {task.next_subtask}" if task.next_subtask else ""
        yield (
            f"plan     {task.done}/{task.target} {task.instruction or task.task}{following}",
            PLAIN,
        )
    for take in status.takes[:1]:
        proposal = f"proposed {take.proposed}: {take.reason}" if take.proposed else ""
        result = "discarded" if take.discarded else take.outcome or proposal or "no outcome"
        yield f"last     {take.duration_s:.0f} s, {result}", PLAIN


def _draw(screen: curses.window, lines: list[Line]) -> None:
    screen.erase()
    height, width = screen.getmaxyx()
    row = 0
    for text, colour in lines:
        style = curses.color_pair(colour)
        if row == 0:
            style |= curses.A_REVERSE | curses.A_BOLD
        with suppress(curses.error):  # The line is below the window.
            screen.addnstr(min(row, height), 0, printable(text), 2 * width - 1, style)
        row = max(screen.getyx()[0], row) + 1
    screen.refresh()
