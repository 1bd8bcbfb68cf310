"""anomaly: a force or a vibration far beyond what this arm's work has been showing."""

from __future__ import annotations

from collections.abc import Iterator, Set
from typing import Any, cast

from robot_annotate.core.annotations import Event
from robot_annotate.core.time import SECOND
from robot_annotate.physics.contact.cues import Detector, Step

_BEYOND = 3.0
_LEAST = {"force_N": 15.0, "vibration_N": 3.0}
"""Nothing smaller is worth anyone's attention."""
_ENOUGH = 30
"""Tenths of a second of the like that must have been seen."""
_SETTLING = 10
"""A value joins the usual ones this much later, so that a rise cannot hide behind itself."""
_FADING = 0.999
_QUIET_NS = 2 * SECOND


class AnomalyDetector(Detector):
    """Keeps a slowly fading envelope of the contact force, and of the vibration in free motion."""

    def __init__(self) -> None:
        self._usual: dict[str, tuple[int, float]] = {}
        """How many values have been seen of each, and their envelope."""
        self._newest: dict[str, list[float]] = {name: [] for name in _LEAST}
        self._last_ns = 0

    def update(self, step: Step) -> Iterator[Event]:
        for cue in step.cues:
            if cue.kind != "load":
                continue
            name = "force_N" if "force_N" in cue.evidence else "vibration_N"
            value, newest = cast(float, cue.evidence[name]), self._newest[name]
            seen, usual = self._usual.get(name, (0, 0.0))
            if seen >= _ENOUGH and value > max(_BEYOND * usual, _LEAST[name]):
                if cue.stamp_ns - self._last_ns > _QUIET_NS:
                    evidence = {name: round(value, 2), f"usual_{name}": round(usual, 2)}
                    yield cue.event("anomaly", 0.6, dict(evidence))
                self._last_ns = cue.stamp_ns
            newest.append(value)
            if len(newest) > _SETTLING:
                envelope = max(usual * _FADING, newest.pop(0))
                self._usual[name] = min(seen + 1, _ENOUGH), round(envelope, 3)

    def state(self) -> Any:
        return self._usual and {name: list(usual) for name, usual in self._usual.items()}

    def resume(self, state: Any) -> None:
        self._usual = {name: (int(seen), float(usual)) for name, (seen, usual) in state.items()}

    def unobservable(self, seen: Set[str]) -> dict[str, str]:
        return {} if "wrench" in seen else {"anomaly": "the arm has no wrench"}
