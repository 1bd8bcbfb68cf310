"""The object in the fingers, as the wrist sensor feels it."""

from __future__ import annotations

import math

from msgspec import Struct, field

from robot_annotate.core.samples import Floats
from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.physics.contact.trace import BLOCK, COARSE, Trace
from robot_annotate.physics.ticks import TICK_NS

HANDLING_FORCE_N = 6.0
"""Moving fingers shove an object about with up to this, which is not the tool's contact."""
DESCENT_M_S = 0.004
_LIFTED_M = 0.008
"""Higher than this, an object has left its support unless the arm is very soft."""
_CLEAR_M = 0.05
_PRESSED_M = 0.003
_BLIND_PICK_NS = 4 * SECOND
_SHELF_M = 0.025
"""Within this of the height that it came from, an object probably meets a surface."""
_SLIDE_NS = 180 * MILLISECOND
"""Time for an object to slide out or be caught, and for opening fingers to be reported."""
_PRESSING_N = 1.0
_JOLT_NS = 50 * MILLISECOND


class Pick(Struct):
    """The time from closing the fingers until the object's whole weight is on the sensor."""

    stamp_ns: int
    position: list[float]

    def explains(self, trace: Trace, row: int, force: Floats, up: Floats | None) -> bool:
        """Whether this force may come from taking hold of the object and lifting it."""
        if not trace.has_pose:
            return True
        moved = trace.position(row) - self.position
        if moved[2] < -_CLEAR_M / 2:
            return False
        if math.hypot(*force) < HANDLING_FORCE_N:
            return True
        if moved[2] < -_PRESSED_M:
            return False
        if up is None:
            return True
        along = float(force @ up)
        return math.hypot(*(force - along * up)) < max(HANDLING_FORCE_N, abs(along) / 2)

    def is_over(self, trace: Trace, row: int) -> bool:
        """Whether the residual is now the object's weight, which may be nothing."""
        force = trace.residual[COARSE, row, :3]
        sigma = math.sqrt(trace.noise[COARSE, row, :3].sum() + trace.doubt[COARSE, row])
        size = math.hypot(*force)
        change = math.dist(force, trace.residual[COARSE, row - BLOCK // 2, :3])
        steady = change < max(2 * sigma, 0.05 * size)
        if not trace.has_pose:
            waited = trace.stamp_ns(row) - self.stamp_ns
            steady &= math.dist(force, trace.residual[COARSE, row - 3 * BLOCK, :3]) < 0.2 * size
            return (steady and size > max(4 * sigma, 0.5)) or waited > _BLIND_PICK_NS
        moved = trace.position(row) - self.position
        lifted = moved[2] > _LIFTED_M and steady and size > 3 * sigma
        return bool(
            lifted
            or moved[2] < -_CLEAR_M / 2
            or moved[2] > _CLEAR_M
            or math.hypot(*moved) > 2 * _CLEAR_M
        )


class Upset(Struct):
    """A change in a carried object's load that may yet prove a slip, a loss or a contact."""

    onset_ns: int
    seen_ns: int
    lightened: bool
    descending: bool
    reported: bool = False
    gone_ns: int = 0
    """Since when the whole weight has been missing; 0 while it is not."""
    least: float = 1.0
    """The smallest share of its weight that the object has put on the fingers."""


class Payload(Struct):
    """A carried object."""

    weight: float
    """In newtons."""
    picked_at: list[float] = field(default_factory=list)
    upset: Upset | None = None

    def could_cause(self, force: Floats, down: Floats, sigma: float) -> bool:
        """Whether the object alone could give this residual by moving in the fingers.

        Sliding, it takes away some of its weight but never more; caught again, it adds a jolt.
        """
        along = float(force @ down)
        across = math.hypot(*(force - along * down))
        margin = 3 * sigma
        fits = -1.2 * self.weight - margin < along < 4 * self.weight + margin
        return fits and across < 0.4 * abs(along) + margin + 0.1 * self.weight

    def is_landing(self, trace: Trace, row: int) -> bool:
        """Whether the tool is coming down at about the height that the object came from."""
        if not trace.has_pose:
            return True
        low = trace.position(row)[2] < self.picked_at[2] + _SHELF_M
        return bool(low) and is_descending(trace, row)

    def judge(self, upset: Upset, stamp_ns: int, share: float, settled: bool) -> str | None:
        """What an upset has proved to be, given the share of its weight that the object shows."""
        upset.least = min(upset.least, share)
        upset.gone_ns = (upset.gone_ns or stamp_ns) if abs(share) < 0.3 else 0
        pressed = (share - 1) * self.weight > _PRESSING_N
        age = stamp_ns - upset.seen_ns
        if not upset.lightened and not settled and age > _JOLT_NS + 8 * TICK_NS and pressed:
            return "contact"
        if age < _SLIDE_NS:
            return None
        if settled:
            return "caught"
        if upset.descending:
            return "contact"
        if upset.gone_ns and stamp_ns - upset.gone_ns > _SLIDE_NS:
            return "lost"
        return "contact" if age > 4 * _SLIDE_NS and not upset.gone_ns else "sliding"


def is_descending(trace: Trace, row: int) -> bool:
    """Whether the tool has been going down lately."""
    return bool(min(trace.velocity(row)[2], trace.velocity(row - BLOCK // 2)[2]) < -DESCENT_M_S)
