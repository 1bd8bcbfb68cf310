"""Joins repeated reports of one problem into one incident."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from robot_annotate.core.status import Incident
from robot_annotate.core.time import SECOND

_QUIET_NS = SECOND


class IncidentLog:
    """An incident is given once as it begins, and again when it has been quiet for a second."""

    def __init__(self) -> None:
        self._lasting: dict[tuple[str, str], Incident] = {}

    @property
    def lasting(self) -> list[Incident]:
        """Those that are not over, with their totals so far."""
        return list(self._lasting.values())

    def update(self, reports: Iterable[Incident], until_ns: int) -> list[Incident]:
        """Take reports of short intervals, in order; return the incidents that began or ended."""
        news = []
        for report in reports:
            key = report.topic, report.kind
            known = self._lasting.get(key)
            if known and report.start_ns - (known.end_ns or 0) <= _QUIET_NS:
                self._lasting[key] = replace(
                    known,
                    end_ns=max(known.end_ns or 0, report.end_ns or 0),
                    count=known.count + report.count,
                    detail=report.detail,
                )
                continue
            if known:
                news.append(replace(known, received_ns=report.received_ns))
            self._lasting[key] = new = replace(report, id="/".join((*key, str(report.start_ns))))
            news.append(replace(new, end_ns=None))
        for key, known in list(self._lasting.items()):
            if until_ns - (known.end_ns or 0) > _QUIET_NS:
                news.append(replace(self._lasting.pop(key), received_ns=until_ns - 1))
        return news
