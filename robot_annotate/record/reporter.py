"""Builds the status, and logs what has changed."""

from __future__ import annotations

import logging
import time
from collections.abc import Hashable, Iterable
from itertools import count

from msgspec.structs import replace

from robot_annotate.core.annotations import Event
from robot_annotate.core.errors import printable
from robot_annotate.core.status import Reply, Status
from robot_annotate.record.recorder import Recorder

logger = logging.getLogger(__name__)

_DISCOVERY_S = 5.0
"""A stream that is missing is not logged until the node has run for this long."""
_RATE_OVER_S = 2.0


class Reporter:
    """Each problem is logged once, and again only if it went away in between."""

    def __init__(self, recorder: Recorder | None) -> None:
        self._recorder = recorder
        self._sequence = count(1)
        self._logged: set[Hashable] = set()
        self._state = ("", "")
        self._began = self._measured = time.monotonic()
        self._bytes = 0
        self._bytes_per_s = 0.0

    def acknowledge(self, reply: Reply) -> Reply:
        """Log a reply, and give it its number."""
        line = f"> {reply.line}"
        if reply.message != reply.line:
            line += f": {reply.message}" if reply.accepted else f": refused: {reply.message}"
        logger.info("%s", printable(line))
        return replace(reply, sequence=next(self._sequence))

    def log_events(self, events: Iterable[Event]) -> None:
        """Log a line for each event."""
        for event in events:
            logger.info("%s", printable(f"  {event.arm}: {event.type}  {event.brief()}"))

    def status(self, now_ns: int, flowing: bool, others: list[str]) -> Status:
        """The state now, with no reply. `others` are the problems that are not the recorder's."""
        status = Status(stamp_ns=now_ns, state="ready" if flowing else "waiting")
        # Some messages change as a problem lasts, so each problem has a key that does not.
        disk: dict[Hashable, str] = {}
        streams: dict[Hashable, str] = {}
        rest: dict[Hashable, str] = {}
        if recorder := self._recorder:
            disk = _disk_problems(recorder)
            status = self._with_recorder(status, recorder, bool(disk))
            streams = {
                (stream.topic, stream.state): stream.problem
                for stream in status.streams
                if stream.problem and stream.required
            }
            rest = {
                (incident.topic, incident.kind): f"{incident.topic}: {incident.detail}"
                for incident in recorder.health.lasting
                if incident.kind in ("lost", "overflow")
            }
        rest.update({problem: problem for problem in others})
        discovering = time.monotonic() - self._began < _DISCOVERY_S
        self._log(status, disk | rest if discovering else disk | streams | rest)
        return replace(status, problems=list(dict.fromkeys((disk | streams | rest).values())))

    def _log(self, status: Status, problems: dict[Hashable, str]) -> None:
        for key, problem in problems.items():
            if key not in self._logged:
                logger.warning("%s", printable(problem))
        self._logged = set(problems)
        if (state := (status.state, status.episode)) != self._state:
            self._state = state
            logger.info("%s", " ".join(state).strip())

    def _with_recorder(self, status: Status, recorder: Recorder, disk_trouble: bool) -> Status:
        status = replace(
            status,
            streams=recorder.health.report(),
            disk_minutes_left=self._minutes_left(recorder),
            takes=[recording.summary() for recording in reversed(recorder.ended)],
            plan=recorder.session.progress.report(recorder.session.take),
        )
        if recording := recorder.current:
            return replace(
                status,
                state="recording",
                episode=recording.sink.folder.name if recording.sink.folder else "",
                started_ns=recording.take.started_ns,
                instruction=recording.take.facts.instruction,
                open_segments=[s for s in recording.segments if s.end_ns is None],
            )
        recorder.disk.probe_when_idle()
        if disk_trouble:
            return replace(status, state="error")
        if recorder.health.silent(recorder.health.required):
            return replace(status, state="waiting")
        return status

    def _minutes_left(self, recorder: Recorder) -> float:
        now, total = time.monotonic(), recorder.health.bytes
        if now - self._measured >= _RATE_OVER_S:
            self._bytes_per_s = (total - self._bytes) / (now - self._measured)
            self._measured, self._bytes = now, total
        spare = recorder.disk.spare_bytes
        return spare / self._bytes_per_s / 60 if self._bytes_per_s and spare >= 0 else -1.0


def _disk_problems(recorder: Recorder) -> dict[Hashable, str]:
    problems: dict[Hashable, str] = {"disk": recorder.disk.problem}
    if recorder.ended and not recorder.current:
        problems["last episode"] = recorder.ended[-1].sink.error
    return {key: problem for key, problem in problems.items() if problem}
