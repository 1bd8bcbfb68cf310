"""Collects what the live pass decides, and gives each decision its times."""

from __future__ import annotations

from robot_annotate.core.annotations import Event, Evidence
from robot_annotate.physics.contact.log import Finding, Log, Note
from robot_annotate.physics.evidence import LoadChange, LoadNews
from robot_annotate.physics.wrench.baseline import Baseline
from robot_annotate.physics.wrench.ticks import Ticks


class Report:
    """Takes stamps on the wrench's clock and the trace's row that decided.

    Events and loads get stamps on the pose's clock, from which the wrench's lag has been taken.
    """

    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline
        self.run: Ticks | None = None
        """The ticks that are being looked at."""
        self.found: list[Event | LoadChange] = []
        self.log = Log()

    def event(
        self, type: str, stamp_ns: int, row: int, confidence: float, evidence: Evidence
    ) -> None:
        """Add an event."""
        stamp_ns, decided_ns, received_ns = self.times(stamp_ns, row)
        self.found.append(
            Event(
                type=type,
                stamp_ns=stamp_ns,
                decided_ns=decided_ns,
                received_ns=received_ns,
                confidence=round(confidence, 2),
                evidence=evidence,
            )
        )

    def load(
        self, news: LoadNews, stamp_ns: int, row: int, weight: float, sigma: float, chance: float
    ) -> None:
        """Add news of a carried object."""
        figures = (round(weight, 3), round(sigma, 3), round(chance, 2))
        self.found.append(LoadChange(news, *self.times(stamp_ns, row), *figures))

    def note(self, finding: Finding, begin_ns: int, row: int) -> None:
        """Log what the span from a stamp to this row was."""
        end_ns = self._baseline.trace.stamp_ns(row)
        self.log.notes.append(Note(self.times(end_ns, row)[2], finding, begin_ns, end_ns))

    def times(self, stamp_ns: int, row: int) -> tuple[int, int, int]:
        """The stamp, decided and received times of something that this row decided."""
        assert self.run
        index = row + self._baseline.trace.offset - self.run.first
        stamp_ns -= self._baseline.lag_ns
        return (
            stamp_ns,
            max(self.run.decided_ns.item(index), stamp_ns),
            self.run.received_ns.item(index),
        )
