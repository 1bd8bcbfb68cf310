"""The hidden Markov model of contact: at each tick the tool is either free or touching.

Each force's residual is Gaussian with zero mean. Its variance is v when the tool is free, and
v + F^2 when it is touching, where F is the size of an ordinary contact force. The state changes
at a constant rate. Recording runs `advance`, the forward filter; hindsight runs `smooth`.
"""

from __future__ import annotations

import numpy as np

from robot_annotate.core.samples import Floats, Times
from robot_annotate.physics.wrench.ticks import TICK_S
from robot_annotate.physics.wrench.trace import HALF_WIDTHS

CONTACT_FORCE_N = 5.0
"""F above."""
_SWITCH = 0.2 * TICK_S
"""The chance of a change of state in one tick: one in five seconds."""
_TAILS = 1.3
"""Real noise has heavier tails than a Gaussian, so its variance counts this much more."""
_SURPRISE = 8.0
"""No one tick is more than e to this power times as likely in one state as in the other."""
_QUIET_N = 0.2
"""Noise below which more smoothing gains nothing."""
FLOOR_SHARE = 1 / 8
"""The least standard deviation of a free force, as a share of the least contact force."""
SHAKING_MARGIN = 2.5
"""A contact is this many times the root mean square of the free force next to it."""
_INDEPENDENT = 0.5 / np.array(HALF_WIDTHS)[:, None]
"""Half the share of smoothed ticks that are independent of each other."""


def widest_scales(noise: Floats) -> Times:
    """For each level of motion, the narrowest smoothing that is nearly as quiet as any.

    `noise` holds variances, in the shape (scales, levels, axes).
    """
    sigma = np.sqrt(noise[:, :, :3].mean(axis=2))
    scales: Times = (sigma <= np.maximum(1.5 * sigma.min(axis=0), _QUIET_N)).argmax(axis=0)
    return scales


def log_ratios(force: Floats, variance: Floats, widest: Times) -> Floats:
    """The log of how much likelier each tick is when touching than when free, at each scale.

    `force` and `variance` have the shape (scales, ticks, 3). A scale wider than a tick's `widest`
    would only blur short gaps, and gets minus infinity.
    """
    variance = variance * _TAILS
    excess = CONTACT_FORCE_N**2 / variance
    terms = force * force * excess / (variance + CONTACT_FORCE_N**2) - np.log1p(excess)
    ratios: Floats = terms.sum(axis=2) * _INDEPENDENT + _UNUSED[:, widest]
    return ratios


def likelihoods(ratios: Floats) -> list[float]:
    """Each tick's likelihood ratio, from the scale of `log_ratios` that sees the most."""
    found: list[float] = np.exp(np.minimum(ratios.max(axis=0), _SURPRISE)).tolist()
    return found


def advance(odds: float, likelihood: float) -> float:
    """The odds of touching after one more tick."""
    return likelihood * (odds + _SWITCH) / (1 + odds * _SWITCH)


def smooth(ratios: list[float]) -> Floats:
    """The probability of touching at each tick, given all of them (forward-backward)."""
    forward, backward = np.empty(len(ratios)), np.empty(len(ratios))
    odds = _SWITCH
    for tick, likelihood in enumerate(ratios):
        forward[tick] = odds = advance(odds, likelihood)
    odds = 1.0
    for tick in reversed(range(len(ratios))):
        backward[tick] = odds
        odds = advance(odds * ratios[tick], 1.0)
    both = forward * backward
    return both / (1 + both)


_UNUSED = np.tril(np.full((len(HALF_WIDTHS),) * 2, -np.inf), -1)
