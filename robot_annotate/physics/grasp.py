"""Grasp, miss, slip, drop and release."""

from __future__ import annotations

from robot_annotate.model.annotations import Event, Evidence
from robot_annotate.model.time import MILLISECOND
from robot_annotate.physics.detector import Cue, Detector, Step


class GraspDetector(Detector):
    """Follows what the fingers hold."""

    def __init__(self) -> None:
        self._hold: Evidence | None = None
        self._sure = False
        self._lost = False
        self._closing_ns = 0
        self._slip_ns = 0

    def update(self, step: Step) -> list[Event]:
        events: list[Event] = []
        for cue in step.cues:
            self._take(cue, events)
        return events

    def _take(self, cue: Cue, events: list[Event]) -> None:
        if cue.kind == "closing":
            self._closing_ns = cue.stamp_ns
        elif cue.kind in ("blocked", "stopped"):
            if self._hold is None or not self._sure:
                self._hold, self._sure, self._lost = (
                    dict(cue.evidence),
                    cue.kind == "blocked",
                    False,
                )
                events.append(cue.event("grasp", 0.95 if self._sure else 0.7))
        elif cue.kind == "weighed" and self._hold is not None:
            self._hold.update(cue.evidence)
            self._sure = True
        elif cue.kind == "slid" and self._hold is not None:
            self._slip_ns = cue.stamp_ns
            events.append(cue.event("slip", 0.8))
        elif cue.kind == "lost" and self._hold is not None:
            events.append(cue.event("drop", 0.9))
            self._hold, self._lost = None, True
        elif cue.kind == "closed":
            if self._hold is not None and self._sure:
                cue = cue._replace(stamp_ns=self._closing_ns)
                if cue.stamp_ns - self._slip_ns > 600 * MILLISECOND:
                    events.append(
                        cue._replace(stamp_ns=cue.stamp_ns - 100 * MILLISECOND).event("slip", 0.5)
                    )
                events.append(cue.event("drop", 0.9, self._hold))
            elif not self._lost:
                events.append(cue.event("grasp_miss", 0.9))
            self._hold, self._lost = None, False
        elif cue.kind == "opening":
            if self._hold is not None:
                events.append(cue.event("release", 0.95 if self._sure else 0.7, self._hold))
            self._hold, self._lost = None, False
