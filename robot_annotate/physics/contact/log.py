"""What the live pass keeps of the wrench and of its decisions, to settle a take from."""

from __future__ import annotations

from bisect import bisect_left
from enum import Enum
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from robot_annotate.core.samples import Floats
from robot_annotate.physics.wrench.baseline import Baseline
from robot_annotate.physics.wrench.ticks import POSITION, REGRESSORS, WRENCH
from robot_annotate.physics.wrench.trace import BLOCK, COARSE, HALF_WIDTHS

STRIDE = 5
"""The tool's motion is kept for one tick in this many, smoothed at the coarse scale."""
DELAY = HALF_WIDTHS[COARSE] - 1
"""That smoothing describes the moment this many ticks earlier."""
# The columns of the motion, after the regressors.
PLACE = slice(REGRESSORS, REGRESSORS + 3)
SPEED_SQUARED = REGRESSORS + 3
MOTION_VARIANCE = REGRESSORS + 4


class Block(NamedTuple):
    """BLOCK consecutive ticks, in single precision."""

    received_ns: int
    last_tick: int
    wrench: NDArray[np.floating[Any]]
    motion: NDArray[np.floating[Any]]
    has_pose: bool
    weight: Floats | None
    """The force of the carried object on the sensor; None when nothing is carried."""
    handling: bool
    """Whether an object was being taken up or let go."""
    least_force: float
    wander: float
    """See `Baseline.wander`."""


class Finding(Enum):
    """What the live pass made of a span of stamps."""

    CONTACT = "contact"
    CREEP = "creep"
    """The bias was following the slow start of a contact."""
    EXCUSED = "excused"
    """The residual was large, but came from handling an object or from the baseline's change."""
    STEP = "step"
    """The baseline stepped at the span's beginning."""
    STEP_UNDONE = "step undone"
    """The reading returned from the last step, so the contact had gone on until the span's end."""


class Note(NamedTuple):
    """One finding."""

    received_ns: int
    finding: Finding
    begin_ns: int
    end_ns: int


class Log:
    """Blocks and notes in the order of their receipt: about 55 MB an hour."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.notes: list[Note] = []

    def add_block(
        self, baseline: Baseline, received_ns: int, handling: bool, least_force: float
    ) -> None:
        """Keep the block that has just ended."""
        trace = baseline.trace
        weight = baseline.weight(trace.end - 1) if baseline.empty else None
        kept = slice(trace.end - BLOCK + STRIDE - 1, trace.end, STRIDE)
        motion = np.empty((BLOCK // STRIDE, MOTION_VARIANCE + 1), np.float32)
        motion[:, :REGRESSORS] = trace.smooth[COARSE, kept, :REGRESSORS]
        motion[:, PLACE] = trace.rows[kept.start - DELAY : kept.stop - DELAY : STRIDE, POSITION]
        motion[:, SPEED_SQUARED] = trace.speed_squared[kept]
        motion[:, MOTION_VARIANCE] = trace.motion_variance[kept]
        wrench = trace.rows[trace.end - BLOCK : trace.end, WRENCH].astype(np.float32)
        last = trace.end - 1 + trace.offset
        self.blocks.append(
            Block(
                received_ns,
                last,
                wrench,
                motion,
                trace.has_pose,
                weight,
                handling,
                least_force,
                baseline.wander,
            )
        )


Item = TypeVar("Item")
BY_RECEIPT = attrgetter("received_ns")


def received_between(items: list[Item], begin_ns: int, end_ns: int) -> list[Item]:
    """Of items in the order of their receipt, those received in [begin_ns, end_ns)."""
    first, end = (bisect_left(items, at, key=BY_RECEIPT) for at in (begin_ns, end_ns))
    return items[first:end]


def forget_before(items: list[Item], time_ns: int) -> None:
    """Of items in the order of their receipt, drop those received before this time."""
    del items[: bisect_left(items, time_ns, key=BY_RECEIPT)]
