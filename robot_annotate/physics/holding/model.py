"""A hidden semi-Markov model with one step for each stop of the end effector.

The hidden state says what a stop was for. It depends on the state before and on how that stop
ended. Given the state, the observations are taken to be independent:

    P(observations | state) = product of p ** max(s, 0) * (1 - p) ** max(-s, 0)

where p is the observation's entry in `_LIKELIHOODS` and s is its support, so one that is unknown
counts for nothing. The tables are judgements about how people work. None is fitted to data.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from robot_annotate.core.samples import Floats
from robot_annotate.physics.effectors.effector import Ending, Support


class State(IntEnum):
    """What a stop was for."""

    AIM = 0
    """The fingers were narrowed, and hold nothing."""
    GRASP = 1
    """They took hold of an object."""
    PINCH = 2
    """They took hold of something too thin to keep them apart, such as cloth."""
    YIELD = 3
    """They closed further on what they already held."""
    LOST = 4
    """They closed because what they held has gone."""
    MISS = 5
    """They tried to take hold, and closed on nothing."""
    PARK = 6
    """They were shut on purpose: to press something, or because the work was done."""


TAKING_HOLD = [State.GRASP, State.PINCH]
HOLDING = [*TAKING_HOLD, State.YIELD]


class Observation(NamedTuple):
    """What is known of one stop."""

    narrow: Support
    shut: Support
    pushing: Support
    collapsed: Support
    calm: Support
    """That the tool was nearly still as the effector closed."""
    touching: Support
    """That the tool was in contact with something at that moment."""
    steady: Support
    """That the stop was more than a hitch in a stroke."""
    lasting: Support
    """That it was longer than a pause."""
    lifted: Support
    """That the tool's next move was upwards."""
    carried: Support
    """That the tool went somewhere else, or away and back, before the stop ended."""
    placed: Support
    """That the tool was nearly still as the effector opened."""
    weighed: Support
    """That a weight came along."""
    pressed: Support
    """That the tool touched something and left it again."""
    retried: Support
    """That the effector opened, and closed again near the same place."""
    ending: Ending | None
    outlasted: float | None = None
    """If the take ended first: 0 if it did so at once, rising to 1 if it went on for a while."""


# fmt: off
_LIKELIHOODS = np.array([
    # AIM   GRASP  PINCH  YIELD  LOST   MISS   PARK
    [0.03,  0.12,  0.99,  0.25,  0.88,  0.995, 0.98],  # narrow
    [0.15,  0.03,  0.60,  0.15,  0.95,  0.90,  0.85],  # shut
    [0.02,  0.97,  0.30,  0.97,  0.03,  0.03,  0.03],  # pushing
    [0.40,  0.50,  0.90,  0.12,  0.97,  0.90,  0.90],  # collapsed
    [0.55,  0.92,  0.92,  0.50,  0.25,  0.95,  0.40],  # calm
    [0.03,  0.20,  0.20,  0.20,  0.20,  0.20,  0.03],  # touching
    [0.70,  0.93,  0.98,  0.70,  0.98,  0.97,  0.75],  # steady
    [0.30,  0.80,  0.90,  0.55,  0.75,  0.40,  0.80],  # lasting
    [0.12,  0.85,  0.80,  0.50,  0.50,  0.70,  0.40],  # lifted
    [0.30,  0.80,  0.90,  0.60,  0.60,  0.10,  0.70],  # carried
    [0.70,  0.90,  0.90,  0.90,  0.60,  0.60,  0.40],  # placed
    [0.005, 0.75,  0.25,  0.75,  0.10,  0.005, 0.005],  # weighed
    [0.10,  0.15,  0.10,  0.15,  0.05,  0.03,  0.50],  # pressed
    [0.45,  0.30,  0.25,  0.30,  0.30,  0.75,  0.60],  # retried
])
"""The probability that each observation is true, in each state."""

_ENDINGS = {
    Ending.CLOSED_FURTHER: [0.70, 0.22, 0.08, 0.35, 0.10, 0.00, 0.05],
    Ending.OPENED:         [0.20, 0.68, 0.89, 0.57, 0.50, 0.85, 0.45],
    None:                  [0.10, 0.10, 0.03, 0.08, 0.40, 0.15, 0.50],
}
"""How a stop ends, in each state. None stands for the end of the take."""

_CUT_SHORT = [0.10, 0.004, 0.002, 0.02, 0.10, 0.02, 0.30]
"""That the take ends just after the stop begins. Nobody ends one in the act of grasping."""

_FIRST =         [0.36, 0.39, 0.07, 0.0,  0.0,  0.13, 0.05]
_AFTER_AIM =     [0.34, 0.37, 0.07, 0.0,  0.0,  0.11, 0.11]
_AFTER_RELEASE = [0.38, 0.33, 0.05, 0.0,  0.0,  0.04, 0.20]
_AFTER_PINCH =   [0.35, 0.15, 0.25, 0.0,  0.0,  0.05, 0.20]
_ALREADY_THERE = [0.60, 0.03, 0.005, 0.0, 0.0,  0.0,  0.365]
_WHILE_HOLDING = [0.0,  0.0,  0.0,  0.65, 0.35, 0.0,  0.0]
_WHILE_PINCHED = [0.0, 0.0,  0.90, 0.05, 0.05, 0.0,  0.0]
_WHILE_LOST =    [0.0,  0.02, 0.0,  0.0,  0.98, 0.0,  0.0]
_WHILE_SHUT =    [0.0,  0.02, 0.0,  0.0,  0.0,  0.0,  0.98]
# fmt: on
_TRANSITIONS = {
    Ending.OPENED: np.array(
        [_FIRST, _AFTER_RELEASE, _AFTER_PINCH, _AFTER_RELEASE, _FIRST, _FIRST, _FIRST]
    ),
    Ending.CLOSED_FURTHER: np.array(
        [
            _AFTER_AIM,
            _WHILE_HOLDING,
            _WHILE_PINCHED,
            _WHILE_HOLDING,
            _WHILE_LOST,
            _WHILE_SHUT,
            _WHILE_SHUT,
        ]
    ),
}
"""The next state from each state, by how the stop ended."""
_LOG_YES, _LOG_NO = np.log(_LIKELIHOODS), np.log1p(-_LIKELIHOODS)


def first_prior(seen_closing: bool) -> Floats:
    """The distribution of the first stop's state."""
    return np.array(_FIRST if seen_closing else _ALREADY_THERE)


def next_prior(prior: Floats, observation: Observation) -> Floats:
    """One step of the forward pass: the distribution of the state after a stop."""
    following: Floats = _normalised(prior * _likelihood(observation)) @ _transitions(observation)
    return following


def posteriors(prior: Floats, observations: Sequence[Observation]) -> list[Floats]:
    """The distribution of each stop's state given all of them, by forward-backward."""
    priors = [prior]
    for observation in observations[:-1]:
        priors.append(next_prior(priors[-1], observation))
    found: list[Floats] = []
    later = np.ones(len(State))
    for before, observation in zip(reversed(priors), reversed(observations), strict=True):
        if found:
            later = _transitions(observation) @ later
        later = _normalised(later * _likelihood(observation))
        found.append(_normalised(before * later))
    return found[::-1]


@lru_cache(maxsize=256)
def _likelihood(observation: Observation) -> Floats:
    supports = np.array(observation[: len(_LIKELIHOODS)])
    likelihood: Floats = np.exp(
        np.maximum(supports, 0) @ _LOG_YES + np.maximum(-supports, 0) @ _LOG_NO
    )
    if observation.ending:
        likelihood *= _ENDINGS[_kind_of(observation.ending)]
    elif (share := observation.outlasted) is not None:
        likelihood *= np.power(_ENDINGS[None], share) * np.power(_CUT_SHORT, 1 - share)
    return likelihood


def _transitions(observation: Observation) -> Floats:
    return _TRANSITIONS[_kind_of(observation.ending) or Ending.OPENED]


def _kind_of(ending: Ending | None) -> Ending | None:
    return Ending.OPENED if ending is Ending.LET_GO else ending


def _normalised(weights: Floats) -> Floats:
    return weights / math.fsum(weights)
