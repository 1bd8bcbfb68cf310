"""What the end effector and the wrist sensor tell each other about a held object.

The fingers say when an object could be held, so that its weight is not taken for a contact. The
wrench says whether anything came along, and whether it stayed.
"""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class GripPhase(Enum):
    """What the end effector is doing."""

    OPEN = "open"
    """It cannot be holding anything."""
    CLOSING = "closing"
    """It is moving to take hold, or moving further on what it holds."""
    SHUT = "shut"
    """It has stopped after closing, or suction is on, so it may hold an object."""


class GripChange(NamedTuple):
    """The end effector has entered a phase, as far as can be told while recording."""

    phase: GripPhase
    stamp_ns: int
    received_ns: int


class LoadNews(Enum):
    """What the wrist sensor has felt of a carried object."""

    WEIGHED = "weighed"
    """The tool has risen, and carries this much more than before."""
    EMPTY = "empty"
    """The tool has risen, and carries no more than before, to within the noise."""
    SLID = "slid"
    """Some of the weight went missing for a moment, or the tactile pattern shifted."""
    LOST = "lost"
    """The whole weight has gone, away from any support."""
    SET_DOWN = "set down"
    """The whole weight has gone onto a support, and the tool has left without it."""


class LoadChange(NamedTuple):
    """One piece of news about a carried object."""

    news: LoadNews
    stamp_ns: int
    """When it began: for `WEIGHED` and `EMPTY`, when the tool started to lift."""
    decided_ns: int
    received_ns: int
    weight: float
    """Newtons gained or lost; 0 where a tactile array gave the news."""
    sigma: float
    """The standard deviation of `weight`."""
    probability: float
    """That the news is true."""


class Grip(NamedTuple):
    """With hindsight, a span of stamps in which the end effector may have held an object."""

    closing_ns: int
    """When its last closing stroke began."""
    shut_ns: int
    """When it would have taken hold."""
    opened_ns: int | None
    """When it would have let go; None if it was still shut when the take ended."""
