"""Builds the status, and says aloud what has changed."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from typing import Literal

from msgspec.structs import replace

from robot_annotate.codec.own_messages import decode_batch
from robot_annotate.core import topics
from robot_annotate.core.annotations import Event
from robot_annotate.core.errors import printable
from robot_annotate.core.messages import Batch
from robot_annotate.core.status import Reply, Status
from robot_annotate.record.recorder import Recorder

_PATIENCE_S = 5.0
"""A stream that has sent nothing yet is not worth a line any sooner."""


class Reporter:
    """Each problem is said once, and again only if it went away in between."""

    def __init__(self, say: Callable[[str], object]) -> None:
        self._say = say
        self._sequence = count(1)
        self._said: set[str] = set()
        self._state = ("", "")
        self._began = self._measured = time.monotonic()
        self._bytes = 0
        self._bytes_per_s = 0.0

    def say(self, line: str) -> None:
        """Say one line, safe for a terminal."""
        with suppress(OSError):  # a closed terminal must not end a recording
            self._say(printable(line))

    def acknowledge(self, reply: Reply) -> Reply:
        """Say a reply, and give it its number."""
        answer = f": {'' if reply.accepted else 'refused: '}{reply.message}"
        self.say(f"> {reply.line}{answer * (reply.message != reply.line)}")
        return replace(reply, sequence=next(self._sequence))

    def tell_events(self, derived: Iterable[Batch]) -> None:
        """Say the events among these messages."""
        for batch in derived:
            for event in decode_batch(batch, Event) if batch.topic.name == topics.EVENTS else ():
                self.say(f"  {event.arm}: {event.type}  {event.brief()}")

    def status(
        self, recorder: Recorder | None, now_ns: int, flowing: bool, problems: list[str]
    ) -> Status:
        """The state now, with no reply."""
        status = Status(stamp_ns=now_ns, state="ready" if flowing else "waiting", problems=problems)
        keyed = {problem: problem for problem in problems}
        if recorder:
            status = self._with_recorder(status, recorder)
            early = time.monotonic() - self._began < _PATIENCE_S
            streams = {s.problem: s for s in status.streams if s.problem}
            keyed = {
                f"{s.topic} {s.state}" if (s := streams.get(problem)) else problem[:22]: problem
                for problem in status.problems
                if problem not in problems and not (early and problem in streams)
            } | keyed
        for key in keyed.keys() - self._said:
            self.say(f"warning: {keyed[key]}")
        self._said = set(keyed)
        if (state := (status.state, status.episode)) != self._state:
            self._state = state
            self.say(" ".join(state).strip())
        return status

    def _with_recorder(self, status: Status, recorder: Recorder) -> Status:
        disk, recording = recorder.disk, recorder.current
        if not recording and disk.idle and not disk.closed:
            disk.submit(disk.probe)
        streams = recorder.health.report()
        failed = recorder.ended[-1].sink.error if recorder.ended and not recording else ""
        trouble = [*dict.fromkeys(filter(None, (disk.problem, failed)))]
        state: Literal["waiting", "ready", "recording", "error"] = status.state
        if recorder.health.silent(recorder.health.required):
            state = "waiting"
        losses = (i for i in recorder.health.lasting if i.kind in ("lost", "overflow"))
        status = replace(
            status,
            state="error" if trouble else state,
            streams=streams,
            problems=[
                *trouble,
                *(stream.problem for stream in streams if stream.problem and stream.required),
                *(f"{incident.topic}: {incident.detail}" for incident in losses),
                *status.problems,
            ],
            disk_minutes_left=self._minutes_left(recorder),
            takes=[each.summary() for each in reversed(recorder.ended)],
            plan=recorder.session.progress.report(recorder.session.take),
        )
        if recording is None:
            return status
        return replace(
            status,
            state="recording",
            episode=recording.sink.folder.name if recording.sink.folder else "",
            started_ns=recording.take.started_ns,
            instruction=recording.take.facts.instruction,
            open_segments=[segment for segment in recording.segments if segment.end_ns is None],
        )

    def _minutes_left(self, recorder: Recorder) -> float:
        now, total = time.monotonic(), recorder.health.bytes
        if now - self._measured >= 2:
            self._bytes_per_s = (total - self._bytes) / (now - self._measured)
            self._measured, self._bytes = now, total
        spare = recorder.disk.spare_bytes
        return spare / self._bytes_per_s / 60 if self._bytes_per_s and spare >= 0 else -1.0
