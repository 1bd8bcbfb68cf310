"""Finds an object's slides in the force that it puts on the sensor."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robot_annotate.core.samples import Floats
from robot_annotate.physics.wrench.model import GRAVITY
from robot_annotate.physics.wrench.ticks import TICK_S

_SLIDES = np.array([6, 9, 13, 18, 25, 35])[:, None]
"""How many ticks a slide may last."""
_CATCH, _AROUND = 5, 12
"""Ticks in which the fingers catch the object, and of the quiet that is compared."""
SPAN = int(_SLIDES.max()) + _CATCH + 2 * _AROUND
"""How many ticks it takes to see a slide."""
_LEAST_M = 0.001
_LEAST_SIGMAS, _EVEN_SIGMAS = 2.0, 6.0
"""Each half must stand out by the first; at the second in all, a slide is as likely as not."""


class Slide(NamedTuple):
    """One slide, as indices of the force that it was found in."""

    start: int
    end: int
    weight_lost: float
    sigma: float
    probability: float


def find_slides(pull: Floats, weight: float, sigmas: Floats) -> list[Slide]:
    """The slides in `pull`, which is the residual force along the object's weight at each tick.

    A sliding object falls with part of its weight, and the fingers that catch it take back the
    same impulse. So a slide is a dip followed by a jolt, between two equal levels; an error of the
    model is neither. `sigmas`, shape (2, n), is the noise in the mean of a dip and of a jolt.
    """
    if len(pull) <= SPAN:
        return []
    total = np.concatenate(([0.0], pull.cumsum()))
    caught = np.arange(SPAN - _CATCH - _AROUND, len(pull) - _CATCH - _AROUND + 1)
    start, calm = caught - _SLIDES, caught + _CATCH
    before = (total[start] - total[start - _AROUND]) / _AROUND
    after = (total[calm + _AROUND] - total[calm]) / _AROUND
    dip = np.minimum(before, after) - (total[caught] - total[start]) / _SLIDES
    jolt = (total[calm] - total[caught]) / _CATCH - np.maximum(before, after)
    dip_sigmas = dip / sigmas[0, caught] * np.sqrt(np.minimum(_SLIDES / _AROUND, 2))
    jolt_sigmas = jolt / sigmas[1, caught]
    distance = dip / weight * GRAVITY * (_SLIDES * TICK_S) ** 2 / 2
    possible = (np.minimum(dip_sigmas, jolt_sigmas) > _LEAST_SIGMAS) & (distance > _LEAST_M)
    scores = np.where(possible & (dip < 1.2 * weight), np.hypot(dip_sigmas, jolt_sigmas), 0.0)
    lengths, best = scores.argmax(axis=0), scores.max(axis=0)
    slides = []
    for at in sorted(np.flatnonzero(best > _EVEN_SIGMAS).tolist(), key=lambda at: -best[at]):
        if best[at]:
            odds = float(best[at] / _EVEN_SIGMAS) ** 6
            first, lost = int(start[lengths[at], at]), float(dip[lengths[at], at])
            sigma = float(sigmas[0, caught[at]])
            slides.append(Slide(first, int(calm[at]), lost, sigma, min(odds / (1 + odds), 0.99)))
            best[max(at - SPAN, 0) : at + SPAN] = 0.0
    return sorted(slides)
