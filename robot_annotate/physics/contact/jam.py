"""jam: the force rises, and the tool gets no further."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

from robot_annotate.core.annotations import Evidence
from robot_annotate.core.contact_parameters import ContactParameters
from robot_annotate.core.time import MILLISECOND

_RISE = 1.5
_STIFF_N_PER_M = 3000.0
"""What yields more than this to a push is a spring or is moving, not stuck."""
_STRAINING_NS = 200 * MILLISECOND
"""An impact is over sooner."""


class _Load(NamedTuple):
    stamp_ns: int
    force: float
    position: list[float]


class Jams:
    """Finds at most one jam in a contact, dated to when the force began its rise."""

    CONFIDENCE = 0.7

    def __init__(self) -> None:
        self._loads: deque[_Load] = deque(maxlen=50)
        self._jammed = False

    def begin(self, stamp_ns: int) -> None:
        """A contact starts."""
        self._loads.clear()
        self._loads.append(_Load(stamp_ns, 0.0, []))
        self._jammed = False

    def take(
        self, stamp_ns: int, force: float, position: list[float], parameters: ContactParameters
    ) -> tuple[int, Evidence] | None:
        """Take the contact's force (N), ten times a second. Returns a jam's stamp and evidence."""
        loads, limit = self._loads, parameters.jam_force
        loads.append(_Load(stamp_ns, force, position))
        if self._jammed or force < limit:
            return None
        strained = [load for load in loads if load.stamp_ns >= stamp_ns - _STRAINING_NS]
        if len(strained) < 3 or strained[0].force < limit / 2:
            return None
        first = len(loads) - len(strained)
        while first and loads[first - 1].force < 0.97 * loads[first].force:
            first -= 1
        placed = next(load for load in list(loads)[first:] if load.position)
        progress = math.dist(placed.position, position)
        stuck = progress * _STIFF_N_PER_M < max(force - placed.force, limit / 5)
        if not stuck or force <= _RISE * loads[first].force:
            return None
        self._jammed = True
        return loads[first].stamp_ns, {"force_N": round(force, 1), "progress_m": round(progress, 4)}
