"""Contact and slip, from an array of pressures in any unit and layout."""

from __future__ import annotations

from collections import deque

import numpy as np

from robot_annotate.core.annotations import Evidence
from robot_annotate.core.samples import Floats
from robot_annotate.core.time import MILLISECOND
from robot_annotate.physics.contact.cues import Cue, Detector, Step, with_cues
from robot_annotate.physics.motion import Thinner

_CELL_NS = 10 * MILLISECOND
_LEARNING_SAMPLES = 10
_SIGMAS = 8.0
_GAP_NS = 50 * MILLISECOND
_SETTLING_NS = 300 * MILLISECOND
_LOOK_BACK = 8
_SHIFTED = 0.04
"""The share of the load that must move to other taxels."""


class Tactile(Detector):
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
        self._fingers = ""
        self._touching = self._confirmed = False
        self._patterns: deque[tuple[int, Floats]] = deque(maxlen=_LOOK_BACK)

    def update(self, step: Step) -> tuple[()]:
        if step.config.tactile is None:
            return ()
        for item in with_cues(self._thinner.take(step.signals.tactile), step.cues):
            if not isinstance(item, Cue):
                step.cues += self._take(item[0], item[1], np.array(item[2]))
            elif item.kind in ("closing", "stopped", "opening"):
                self._fingers, self._confirmed = item.kind, False
        return ()

    def _take(self, received_ns: int, stamp_ns: int, values: Floats) -> list[Cue]:
        if self._zero is None:
            self._zero = values
        load = values - self._zero
        threshold = max(_SIGMAS * self._variance**0.5, 0.03 * self._peak, 1e-9)
        pressed = self._samples >= _LEARNING_SAMPLES and load.max() > threshold
        cues: list[tuple[str, int, Evidence]] = []
        if pressed:
            gripping = self._fingers in ("closing", "stopped")
            if not self._pressed_ns and not gripping:
                self._touching = True
                cues.append(
                    ("touched", stamp_ns, {"source": "tactile", "pressure": float(load.sum())})
                )
            self._pressed_ns, self._last_ns = self._pressed_ns or stamp_ns, stamp_ns
            self._peak = max(self._peak, float(load.max()))
            if self._fingers == "stopped" and not self._confirmed:
                self._confirmed = True
                cues.append(("padded", stamp_ns, {}))
            if gripping and (since_ns := self._shift(stamp_ns, load, threshold)):
                cues.append(("slid", since_ns, {"source": "tactile"}))
        elif self._pressed_ns and stamp_ns - self._last_ns > _GAP_NS:
            if self._touching:
                cues.append(("untouched", self._last_ns, {"source": "tactile", "kind": "touch"}))
            self._pressed_ns, self._peak, self._touching = 0, 0.0, False
            self._patterns.clear()
        elif not self._pressed_ns:
            self._samples += 1
            rate = max(1 / self._samples, 0.01)
            self._zero = self._zero + load * rate
            self._variance += (float(load @ load) / len(load) - self._variance) * rate
        return [Cue(kind, at_ns, stamp_ns, received_ns, facts) for kind, at_ns, facts in cues]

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
