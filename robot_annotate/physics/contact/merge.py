"""Contact: the tool, or what it holds, pushes on the surroundings."""

from __future__ import annotations

from collections.abc import Set
from typing import Any, cast

from robot_annotate.core.annotations import Event, Evidence
from robot_annotate.physics.contact.cues import Detector, Step

_FIRM_N = 10.0
_IMPACT_M_S = 0.07
_IMPACT_RISE_S = 0.05
_SLIDE_M = 0.015
_SLIDE_M_S = 0.01
_CONFIDENCE = {"wrench": 0.9, "tactile": 0.8, "joint efforts": 0.5}


class ContactDetector(Detector):
    """One contact lasts from when any source feels it until none does."""

    def __init__(self) -> None:
        self._sources: set[str] = set()
        self._ending: Evidence = {}

    def update(self, step: Step) -> list[Event]:
        events = []
        for cue in step.cues:
            source = str(cue.evidence.get("source", "wrench"))
            figures = cast("dict[str, float]", cue.evidence)
            if cue.kind == "touched":
                if not self._sources:
                    margin = (
                        1 - figures["noise_N"] / figures["force_N"] if source == "wrench" else 0
                    )
                    confidence = min(max(margin, 0.5), 0.99) if margin else _CONFIDENCE[source]
                    events.append(cue.event("contact_start", round(confidence, 2)))
                self._sources.add(source)
            elif cue.kind == "untouched" and source in self._sources:
                self._sources.remove(source)
                if source == "wrench" or not self._ending:
                    self._ending = {"kind": _kind(figures)} if source == "wrench" else {}
                    self._ending |= cue.evidence
                if not self._sources:
                    events.append(cue.event("contact_end", _CONFIDENCE[source], self._ending))
                    self._ending = {}
        return events

    def state(self) -> Any:
        return "wrench" in self._sources

    def resume(self, state: Any) -> None:
        self._sources = {"wrench"} if state else set()

    def unobservable(self, seen: Set[str]) -> dict[str, str]:
        if seen & {"wrench", "tactile", "joint_effort"}:
            return {}
        reason = "the arm has no wrench, joint efforts or tactile array"
        return {"contact_start": reason, "contact_end": reason}


def _kind(figures: dict[str, float]) -> str:
    firm = figures["peak_force_N"] > _FIRM_N
    if firm and (figures["approach_speed_m_s"] > _IMPACT_M_S or figures["rise_s"] < _IMPACT_RISE_S):
        return "impact"
    if figures["travel_m"] > max(_SLIDE_M, _SLIDE_M_S * figures["duration_s"]):
        return "slide"
    return "push" if firm else "touch"
