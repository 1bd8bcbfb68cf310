"""Joins repeated reports of one problem into one incident."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from robot_annotate.core.status import Incident
from robot_annotate.core.time import SECOND
from robot_annotate.signals.clock import shows_step

_QUIET_NS = SECOND


class IncidentLog:
    """Gives an incident with no end when it begins, and whole a second after its last report."""

    def __init__(self) -> None:
        self._lasting: dict[tuple[str, str], Incident] = {}

    @property
    def lasting(self) -> list[Incident]:
        """The incidents that are not over, with their totals so far."""
        return list(self._lasting.values())

    def update(self, reports: Iterable[Incident], until_ns: int) -> list[Incident]:
        """Take reports of short intervals, in order; return the incidents that began or ended."""
        changed = []
        for report in reports:
            key = report.topic, report.kind
            known = self._lasting.get(key)
            if known and report.start_ns - (known.end_ns or 0) <= _QUIET_NS:
                if shows_step(report) and not shows_step(known):
                    # A step first looks like stray stamps. Later takes need to know what it was.
                    changed.append(
                        replace(report, id=known.id, start_ns=known.start_ns, end_ns=None)
                    )
                self._lasting[key] = replace(
                    known,
                    end_ns=max(known.end_ns or 0, report.end_ns or 0),
                    count=known.count + report.count,
                    detail=known.detail if shows_step(known) else report.detail,
                )
                continue
            if known:
                changed.append(replace(known, received_ns=report.received_ns))
            self._lasting[key] = new = replace(report, id="/".join((*key, str(report.start_ns))))
            changed.append(replace(new, end_ns=None))
        for key, known in list(self._lasting.items()):
            if until_ns - (known.end_ns or 0) > _QUIET_NS:
                changed.append(replace(self._lasting.pop(key), received_ns=until_ns - 1))
        return changed
