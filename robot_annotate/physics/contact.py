"""Contact: the tool, or what it holds, pushes on the surroundings."""

from __future__ import annotations

from collections.abc import Set
from typing import cast

from robot_annotate.model.annotations import Event, Evidence
from robot_annotate.physics.detector import Detector, Step

_FIRM_N = 10.0
_IMPACT_M_S = 0.07
_IMPACT_RISE_S = 0.05
_SLIDE_M = 0.015
_SLIDE_M_S = 0.01


class ContactDetector(Detector):
    """Words the wrench observer's findings as `contact_start` and `contact_end`."""

    def update(self, step: Step) -> list[Event]:
        events = []
        for cue in step.cues:
            figures = cast("dict[str, float]", cue.evidence)
            if cue.kind == "touched":
                confidence = _confidence(figures["force_N"], figures["noise_N"])
                events.append(cue.event("contact_start", confidence))
            elif cue.kind == "untouched":
                evidence: Evidence = {"kind": _kind(figures), **cue.evidence}
                events.append(cue.event("contact_end", 0.9, evidence))
        return events

    def unobservable(self, seen: Set[str]) -> dict[str, str]:
        if seen & {"wrench", "tactile", "joint_effort"}:
            return {}
        reason = "the arm has no wrench, joint efforts or tactile array"
        return {"contact_start": reason, "contact_end": reason}


def _confidence(force: float, noise: float) -> float:
    return round(min(max(1 - noise / force, 0.5), 0.99), 2)


def _kind(figures: dict[str, float]) -> str:
    firm = figures["peak_force_N"] > _FIRM_N
    if firm and (figures["approach_speed_m_s"] > _IMPACT_M_S or figures["rise_s"] < _IMPACT_RISE_S):
        return "impact"
    if figures["travel_m"] > max(_SLIDE_M, _SLIDE_M_S * figures["duration_s"]):
        return "slide"
    return "push" if firm else "touch"
