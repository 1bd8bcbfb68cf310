"""Contact and slip, from an array of pressures in any unit and layout."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from robot_annotate.core.annotations import Event, Evidence
from robot_annotate.core.samples import Floats, Samples
from robot_annotate.core.time import MILLISECOND
from robot_annotate.physics.contact.source import GripQueue
from robot_annotate.physics.evidence import GripChange, GripPhase, LoadChange, LoadNews
from robot_annotate.physics.motion import Thinner

_CELL_NS = 10 * MILLISECOND
_LEARNING_SAMPLES = 10
_SIGMAS = 8.0
_GAP_NS = 50 * MILLISECOND
_SETTLING_NS = 300 * MILLISECOND
_CONFIDENCE = 0.8
_LOOK_BACK = 8
_SHIFTED = 0.04
"""The share of the load that must move to other taxels."""


class Tactile:
    """Pads that are pressed are a contact; or a grasp, if the fingers are closing or closed.

    A pressure pattern that shifts under a hold is a slip.
    """

    def __init__(self) -> None:
        self._thinner = Thinner(_CELL_NS)
        self._zero: Floats | None = None
        self._variance = 0.0
        self._samples = 0
        self._pressed_ns = self._last_ns = self._quiet_ns = 0
        self._peak = 0.0
        self._phase = GripPhase.OPEN
        self._grips = GripQueue()
        self._touching = self._confirmed = False
        self._patterns: deque[tuple[int, Floats]] = deque(maxlen=_LOOK_BACK)

    def update(self, taxels: Samples, grips: Sequence[GripChange]) -> Iterator[Event | LoadChange]:
        """The contacts, and the news of a held object, that these samples decide."""
        self._grips.extend(grips)
        for received_ns, stamp_ns, values in self._thinner.take(taxels):
            for grip in self._grips.received_by(received_ns):
                self._phase, self._confirmed = grip.phase, False
            yield from self._take(received_ns, stamp_ns, np.array(values))

    def _take(
        self, received_ns: int, stamp_ns: int, values: Floats
    ) -> Iterator[Event | LoadChange]:
        def contact(type: str, at_ns: int, evidence: Evidence) -> Event:
            return Event(
                type=type,
                stamp_ns=at_ns,
                decided_ns=stamp_ns,
                received_ns=received_ns,
                confidence=_CONFIDENCE,
                evidence={"source": "tactile", **evidence},
            )

        def news(what: LoadNews, at_ns: int) -> LoadChange:
            return LoadChange(what, at_ns, stamp_ns, received_ns, 0.0, 0.0, _CONFIDENCE)

        if self._zero is None:
            self._zero = values
        load = values - self._zero
        threshold = max(_SIGMAS * self._variance**0.5, 0.03 * self._peak, 1e-9)
        if self._samples >= _LEARNING_SAMPLES and load.max() > threshold:
            gripping = self._phase is not GripPhase.OPEN
            if not self._pressed_ns and not gripping:
                self._touching = True
                yield contact("contact_start", stamp_ns, {"pressure": float(load.sum())})
            self._pressed_ns, self._last_ns = self._pressed_ns or stamp_ns, stamp_ns
            self._peak = max(self._peak, float(load.max()))
            if self._phase is GripPhase.SHUT and not self._confirmed:
                self._confirmed = True
                yield news(LoadNews.WEIGHED, stamp_ns)
            if gripping and (since_ns := self._shift(stamp_ns, load, threshold)):
                yield news(LoadNews.SLID, since_ns)
        elif self._pressed_ns and stamp_ns - self._last_ns > _GAP_NS:
            if self._touching:
                yield contact("contact_end", self._last_ns, {"kind": "touch"})
            self._pressed_ns, self._peak, self._touching = 0, 0.0, False
            self._patterns.clear()
        elif not self._pressed_ns:
            self._samples += 1
            rate = max(1 / self._samples, 0.01)
            self._zero = self._zero + load * rate
            self._variance += (float(load @ load) / len(load) - self._variance) * rate

    def _shift(self, stamp_ns: int, load: Floats, threshold: float) -> int | None:
        """Since when the pattern has been moving, if it is."""
        felt = np.maximum(load - threshold / 2, 0.0)
        pattern, patterns = felt / felt.sum(), self._patterns
        patterns.append((stamp_ns, pattern))
        if min(stamp_ns - self._pressed_ns, stamp_ns - self._quiet_ns) < _SETTLING_NS:
            return None
        noise = 2 * (self._variance**0.5) * np.count_nonzero(felt) / felt.sum()
        if np.abs(pattern - patterns[0][1]).sum() / 2 < _SHIFTED + noise:
            return None
        self._quiet_ns = stamp_ns
        return patterns[0][0]
