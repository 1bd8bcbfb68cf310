"""anomaly: a force or a vibration far beyond what this arm's work has been showing."""

from __future__ import annotations

from typing import Any, Literal

from robot_annotate.core.annotations import Evidence
from robot_annotate.core.time import SECOND

_BEYOND = 3.0
_LEAST = {"force_N": 15.0, "vibration_N": 3.0}
"""Nothing smaller is worth anyone's attention."""
_ENOUGH = 30
"""How many values of a measure must have been seen before one can be unusual."""
_SETTLING = 10
"""A value joins the usual ones this much later, so that a rise cannot hide behind itself."""
_FADING = 0.999
_QUIET_NS = 2 * SECOND


class Anomalies:
    """Keeps a slowly fading envelope of the contact force, and of the vibration in free motion."""

    CONFIDENCE = 0.6

    def __init__(self) -> None:
        self._usual: dict[str, tuple[int, float]] = {}
        """How many values have been seen of each measure, and their envelope."""
        self._newest: dict[str, list[float]] = {name: [] for name in _LEAST}
        self._last_ns = 0

    def take(
        self, measure: Literal["force_N", "vibration_N"], value: float, stamp_ns: int
    ) -> Evidence | None:
        """Take a value, ten times a second. Returns the evidence of an anomaly that it begins."""
        evidence: Evidence | None = None
        seen, usual = self._usual.get(measure, (0, 0.0))
        if seen >= _ENOUGH and value > max(_BEYOND * usual, _LEAST[measure]):
            if stamp_ns - self._last_ns > _QUIET_NS:
                evidence = {measure: round(value, 2), f"usual_{measure}": round(usual, 2)}
            self._last_ns = stamp_ns
        newest = self._newest[measure]
        newest.append(value)
        if len(newest) > _SETTLING:
            envelope = max(usual * _FADING, newest.pop(0))
            self._usual[measure] = min(seen + 1, _ENOUGH), round(envelope, 3)
        return evidence

    def state(self) -> dict[str, Any]:
        """Plain values."""
        return {name: list(usual) for name, usual in self._usual.items()}

    def resume(self, state: dict[str, Any]) -> None:
        """The inverse of `state`."""
        self._usual = {name: (int(seen), float(usual)) for name, (seen, usual) in state.items()}
