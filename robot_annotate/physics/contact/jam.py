"""jam: the force rises, and the tool gets no further."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Set

from robot_annotate.core.annotations import Event
from robot_annotate.core.time import MILLISECOND
from robot_annotate.physics.contact.cues import Cue, Detector, Step

_JAM_N = 30.0
"""More than setting something down, wiping or an easy fit takes."""
_RISE = 1.5
_STIFF_N_PER_M = 3000.0
"""What yields more than this to a push is a spring or is moving, not stuck."""
_STRAINING_NS = 200 * MILLISECOND
"""An impact is over sooner."""


class JamDetector(Detector):
    """Once a contact, dated to when the force began its rise."""

    def __init__(self) -> None:
        self._loads: deque[tuple[int, float, list[float]]] = deque(maxlen=50)
        self._jammed = False

    def update(self, step: Step) -> Iterator[Event]:
        for cue in step.cues:
            if cue.kind == "touched":
                self._loads.clear()
                self._loads.append((cue.stamp_ns, 0.0, []))
                self._jammed = False
            elif cue.kind == "load" and not self._jammed and "position_m" in cue.evidence:
                yield from self._follow(cue)

    def unobservable(self, seen: Set[str]) -> dict[str, str]:
        return (
            {} if seen >= {"wrench", "pose"} else {"jam": "it needs a wrench and the tool's pose"}
        )

    def _follow(self, cue: Cue) -> Iterator[Event]:
        force, position = cue.evidence["force_N"], cue.evidence["position_m"]
        assert isinstance(force, float) and isinstance(position, list)
        loads = self._loads
        loads.append((cue.stamp_ns, force, position))
        strained = [load for load in loads if load[0] >= cue.stamp_ns - _STRAINING_NS]
        if force < _JAM_N or len(strained) < 3 or strained[0][1] < _JAM_N / 2:
            return
        first = len(loads) - len(strained)
        while first and loads[first - 1][1] < 0.97 * loads[first][1]:
            first -= 1
        began_ns, before, _ = loads[first]
        _, least, there = next(load for load in list(loads)[first:] if load[2])
        progress = math.dist(there, position)
        if force > _RISE * before and progress * _STIFF_N_PER_M < max(force - least, _JAM_N / 5):
            self._jammed = True
            evidence = {"force_N": round(force, 1), "progress_m": round(progress, 4)}
            yield cue._replace(stamp_ns=began_ns).event("jam", 0.7, dict(evidence))
