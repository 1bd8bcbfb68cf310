"""A take's log as arrays, and its baseline as hindsight sees it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robot_annotate.core.samples import Floats, Mask
from robot_annotate.physics.contact import log
from robot_annotate.physics.contact.log import DELAY, STRIDE, Block
from robot_annotate.physics.wrench.baseline import MODEL_ERROR_N
from robot_annotate.physics.wrench.model import PRIOR_VARIANCE, WrenchModel, bias_drift
from robot_annotate.physics.wrench.noise import LEVEL_SPEEDS
from robot_annotate.physics.wrench.smoother import fit_weights, smooth_bias
from robot_annotate.physics.wrench.ticks import AXES, REGRESSORS, TICK_NS, TICK_S
from robot_annotate.physics.wrench.trace import BLOCK, COARSE, HALF_WIDTHS

_STEP_VARIANCE = 100.0**2
_REFIT = 10.0
"""The live model may have learned from a contact, so its covariance is widened this much."""
_PAYLOAD_PRIOR = np.diag(PRIOR_VARIANCE / 4)
KNOT = STRIDE - 1 - DELAY
"""The tick that the first row of the motion describes."""


def runs(mask: Mask, bridge: int = 0) -> Iterator[tuple[int, int]]:
    """The half-open spans where `mask` holds, joined across gaps shorter than `bridge`."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    starts, ends = edges[::2], edges[1::2]
    if len(starts):
        apart = starts[1:] - ends[:-1] >= bridge
        starts, ends = starts[np.r_[True, apart]], ends[np.r_[apart, True]]
    return zip(starts.tolist(), ends.tolist(), strict=True)


def smoothed(values: Floats, scale: int) -> Floats:
    """The columns under a scale's triangle, centred so that nothing is delayed."""
    half = HALF_WIDTHS[scale]
    kernel = (half - np.abs(np.arange(1 - half, half))).astype(values.dtype) / half**2
    padded = np.pad(values, ((half - 1, half - 1), (0, 0)), "edge")
    return np.stack([np.convolve(column, kernel, "valid") for column in padded.T], axis=1)


class Take:
    """Ticks, counted from the take's first; the motion has one row, or knot, for every STRIDE."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = blocks
        last = np.array([block.last_tick for block in blocks])
        self.stamps = (last[:, None] + np.arange(1 - BLOCK, 1)).ravel() * TICK_NS
        np.maximum.accumulate(self.stamps, out=self.stamps)
        self.wrench = np.concatenate([block.wrench for block in blocks])
        self.motion = np.concatenate([block.motion for block in blocks])
        self.levels = (LEVEL_SPEEDS**2).searchsorted(self.motion[:, log.SPEED_SQUARED])
        self.knots = np.maximum(KNOT + STRIDE * np.arange(len(self.motion)), 0)
        """The tick of each."""
        self.carrying = np.repeat([block.weight is not None for block in blocks], BLOCK)
        self.tool = np.zeros((len(self.motion), 6))
        """At each knot, what the empty tool's weight and inertia add to the reading."""
        self.baseline = self.tool
        """At each knot, the whole reading of the free tool with whatever it carries."""
        self.readings = smoothed(self.wrench, COARSE)[self.knots]

    def tick_at(self, stamp_ns: int) -> int:
        """The first tick that ends at or after a stamp; one past the last if there is none."""
        return int(self.stamps.searchsorted(stamp_ns))

    def knot_at(self, tick: int) -> int:
        """The knot nearest to a tick."""
        return min(round((tick - KNOT) / STRIDE), len(self.motion) - 1)

    def at_ticks(self, values: NDArray[Any]) -> NDArray[Any]:
        """Values that are given for each knot, for each tick."""
        return np.repeat(np.concatenate((values[1:], values[-1:])), STRIDE, axis=0)

    def rotation(self, tick: int) -> Floats:
        """Of the tool, in the base frame."""
        return self.motion[self.knot_at(tick), AXES].reshape(3, 3).astype(float)

    def fit(self, free: Mask, steps: Sequence[int], model: WrenchModel, noise: Floats) -> Floats:
        """Fit the baseline to the free ticks. Returns the residual wrench at every tick.

        The bias may step at the ticks `steps`. `model` is the live model of the empty tool,
        which stands where the take says nothing, and `noise` is its `NoiseModel.variance`.
        """
        regressors = self.motion[:, :REGRESSORS]
        clear = smoothed(free[:, None].astype(np.float32), COARSE)[self.knots, 0] > 0.999
        variance = 3 * noise[COARSE, :, :3].mean(axis=1)[self.levels] + MODEL_ERROR_N**2
        variance = np.where(clear, variance + self.motion[:, log.MOTION_VARIANCE], np.inf)
        drift = self._drift(free)
        drift[[self.knot_at(tick + STRIDE // 2) for tick in steps]] += _STEP_VARIANCE

        carrying = self.carrying[self.knots]
        self.tool = regressors @ model.weights.astype(np.float32)
        empty = np.where(carrying, np.inf, variance)
        self.tool += regressors @ fit_weights(
            regressors, self.readings - self.tool, empty, drift, _REFIT * model.covariance
        ).astype(np.float32)
        predicted = self.tool.astype(float)
        bounds = np.unique([0, *(self.knot_at(tick + STRIDE // 2) for tick in steps), len(drift)])
        for first, end in pairwise(bounds.tolist()):
            span = slice(first, end)
            if carrying[span].mean() > 0.5:
                left = self.readings[span] - predicted[span]
                own = fit_weights(
                    regressors[span], left, variance[span], drift[span], _PAYLOAD_PRIOR
                )
                predicted[span] += regressors[span] @ own
        self.baseline = predicted + smooth_bias(self.readings - predicted, variance, drift)
        ticks = np.arange(len(self.wrench))
        residual = self.wrench.copy()
        for axis, column in enumerate(self.baseline.T):
            residual[:, axis] -= np.interp(ticks, self.knots, column)
        return residual

    def _drift(self, free: Mask) -> Floats:
        seconds = STRIDE * TICK_S
        still = bias_drift(seconds, 0.0)
        moving = still + (bias_drift(seconds, 1.0) - still) * self.motion[:, log.SPEED_SQUARED]
        wander = np.mean([block.wander for block in self.blocks]) * STRIDE / BLOCK
        moving += wander * (self.levels > 0)
        known = self._by_knot([block.has_pose for block in self.blocks]) | ~free[self.knots]
        return np.where(known, moving, bias_drift(seconds, None)).astype(float)

    def _by_knot(self, by_block: list[bool]) -> Mask:
        return np.repeat(by_block, BLOCK // STRIDE)
