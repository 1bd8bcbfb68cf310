"""Watches each topic's arrivals: its rate, silences, frozen values and losses."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from operator import sub
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from robot_annotate.core.frames import Times
from robot_annotate.core.messages import Arrivals, Topic
from robot_annotate.core.status import Incident, StreamHealth
from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.signals.freeze import CAN_FREEZE, Freeze
from robot_annotate.signals.incidents import IncidentLog

_SILENT_NS = 500 * MILLISECOND
_SILENT_PERIODS = 2.5
"""A topic is silent after the longer of these."""
_UNKNOWN = -1
_FRAMING_BYTES = 47
"""What an MCAP file adds to each message."""


class Counters(NamedTuple):
    """A topic's totals."""

    messages: int = 0
    lost: int = 0
    overflow: int = 0
    counted: int = 0
    """Messages whose sequence numbers showed whether any before them were lost."""
    uncounted: int = 0
    """Messages for which that is unknown."""


class _Stream:
    def __init__(self, topic: Topic) -> None:
        self.topic = topic
        self.messages = self.lost = self.overflow = self.counted = self.uncounted = 0
        self.last_ns: int | None = None
        self.period_ns = 0.0
        self.freeze = Freeze(topic.type)

    @property
    def silent_after_ns(self) -> int:
        return max(_SILENT_NS, round(_SILENT_PERIODS * (self.period_ns or SECOND)))

    def add(self, times: Times) -> list[tuple[int, int]]:
        """Count arrivals; return the silences that they end."""
        self.messages += len(times)
        edges = times if self.last_ns is None else np.concatenate(([self.last_ns], times))
        self.last_ns = int(times[-1])
        gaps = edges[1:] - edges[:-1]
        if not len(gaps):
            return []
        if not self.period_ns and len(gaps) > 2:
            self.period_ns = float(np.median(gaps))
        silent = gaps > self.silent_after_ns
        # One long gap is a stall; a stream with nothing but long gaps has become slower.
        usual = gaps[~silent] if not silent.all() else np.minimum(gaps, 2 * self.silent_after_ns)
        weight = min(float(usual.sum()) / (2 * SECOND), 0.5) if self.period_ns else 1.0
        self.period_ns += (float(usual.mean()) - self.period_ns) * weight
        return [(int(edges[row]), int(edges[row + 1])) for row in np.flatnonzero(silent)]


class HealthMonitor:
    """Counts every topic's messages, and reports the `required` topics that stop or freeze."""

    def __init__(self) -> None:
        self.required: tuple[str, ...] = ()
        self.hints: Mapping[str, str] = {}
        """Why a topic may be silent, from whoever can see the graph."""
        self.bytes = 0
        """About how much disk all messages so far would take."""
        self._streams: dict[str, _Stream] = {}
        self._log = IncidentLog()
        self._reports: list[Incident] = []
        self._now_ns = 0

    def update(self, step: Arrivals) -> list[Incident]:
        """Take a step's raw messages; return the incidents that began or ended."""
        self._now_ns = step.until_ns
        for batch in step.batches:
            name = batch.topic.name
            stream = self._stream(batch.topic)
            self.bytes += len(batch.payloads) * (len(batch.payloads[0]) + _FRAMING_BYTES)
            silences = stream.add(batch.received_ns)
            if name in self.required and not batch.topic.latched:
                for begin, end in silences:
                    self._report(name, "gap", begin, end, "no messages arrived")
                frozen = stream.freeze.spans(batch) if batch.topic.type in CAN_FREEZE else ()
                for begin, end in frozen:
                    self._report(name, "frozen", begin, end, "the same values under fresh stamps")
        for name in self.required:
            if (known := self._streams.get(name)) and known.last_ns and self._is_silent(known):
                self._report(name, "gap", known.last_ns, self._now_ns, "no messages arrived")
        reports, self._reports = self._reports, []
        return self._log.update(reports, step.until_ns)

    def count(self, topic: Topic, counts: Counters) -> None:
        """Add what the intake or the disk's queue has counted; `messages` is not used."""
        stream = self._stream(topic)
        _, lost, overflow, counted, uncounted = counts
        stream.counted += counted
        stream.uncounted += uncounted
        stream.lost += lost
        stream.overflow += overflow
        for kind, count, detail in (
            ("lost", lost, "messages were lost in transport"),
            ("overflow", overflow, "messages were dropped here: the recorder or disk fell behind"),
        ):
            if count:
                self._report(topic.name, kind, self._now_ns, self._now_ns + 1, detail, count)

    def reset(self) -> None:
        """Forget every time, after a jump in the clock."""
        self._streams = {name: s for name, s in self._streams.items() if s.topic.latched}
        self._log, self._reports = IncidentLog(), []
        for stream in self._streams.values():
            stream.last_ns = 0

    @property
    def lasting(self) -> list[Incident]:
        """The incidents that are not over."""
        return self._log.lasting

    def counters(self) -> dict[str, Counters]:
        """The totals so far, for `report` to count from."""
        return {
            name: Counters(s.messages, s.lost, s.overflow, s.counted, s.uncounted)
            for name, s in self._streams.items()
        }

    def report(self, since: Mapping[str, Counters] | None = None) -> list[StreamHealth]:
        """The health of every topic, the required ones first, with counts from `since` on."""
        totals = self.counters()
        report = []
        for name in dict.fromkeys((*self.required, *sorted(totals))):
            now, then = totals.get(name, Counters()), (since or {}).get(name, Counters())
            messages, lost, overflow, _, uncounted = map(sub, now, then)
            if not lost and (uncounted or not now.counted):
                lost = _UNKNOWN
            state = self._state(name)
            report.append(replace(state, messages=messages, lost=lost, overflow=overflow))
        return report

    def silent(self, names: Iterable[str]) -> list[StreamHealth]:
        """Those of these topics that are not arriving."""
        return [s for s in map(self._state, names) if s.state in ("waiting", "silent")]

    def _state(self, name: str) -> StreamHealth:
        stream, required = self._streams.get(name), name in self.required
        health = StreamHealth(topic=name, state="ok", required=required)
        hint = f": {self.hints[name]}" if name in self.hints else ""
        if stream is None or stream.last_ns is None:
            return replace(health, state="waiting", problem=f"nothing has arrived on {name}{hint}")
        if self._is_silent(stream):
            seconds = (self._now_ns - stream.last_ns) / SECOND
            problem = f"{name} has been silent for {seconds:.0f} s{hint}"
            return replace(health, state="silent", problem=problem) if required else health
        health = replace(health, rate_hz=SECOND / stream.period_ns if stream.period_ns else 0.0)
        if stream.freeze.frozen:
            problem = f"{name} repeats the same values under fresh stamps: restart its source"
            return replace(health, state="frozen", problem=problem)
        return health

    def _is_silent(self, stream: _Stream) -> bool:
        waited_ns = self._now_ns - (stream.last_ns or 0)
        is_periodic_sensor = stream.topic.type in CAN_FREEZE and stream.period_ns > 0
        may_send_once = stream.topic.latched and not is_periodic_sensor
        return waited_ns > stream.silent_after_ns and not may_send_once

    def _stream(self, topic: Topic) -> _Stream:
        if topic.name not in self._streams:
            self._streams[topic.name] = _Stream(topic)
        return self._streams[topic.name]

    def _report(
        self, topic: str, kind: str, start_ns: int, end_ns: int, detail: str, count: int = 0
    ) -> None:
        self._reports.append(
            Incident(
                topic=topic,
                kind=kind,
                start_ns=start_ns,
                end_ns=end_ns,
                count=count,
                detail=detail,
                received_ns=min(end_ns, self._now_ns - 1),
            )
        )
