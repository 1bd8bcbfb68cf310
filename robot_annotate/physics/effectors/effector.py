"""The interface that every kind of end effector has."""

from __future__ import annotations

from collections.abc import Sequence, Set
from enum import Enum
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from robot_annotate.core.annotations import Evidence
from robot_annotate.core.config import ArmConfig
from robot_annotate.core.time import MILLISECOND
from robot_annotate.physics.evidence import GripChange
from robot_annotate.signals.arm_signals import ArmSignals

Support = float
"""How far the signals bear a statement out: 1 for yes, -1 for no, and 0 if they cannot tell."""

HOLDING_EVENTS = ("grasp", "grasp_stable", "grasp_miss", "slip", "drop", "release")


class Ending(Enum):
    """How a stop came to an end."""

    CLOSED_FURTHER = "closed further"
    OPENED = "opened"
    LET_GO = "let go"
    """The hold ended, and nothing shows whether that was commanded."""


class Stop(Struct, frozen=True, kw_only=True):
    """A rest of the effector after it has closed, in which it may hold an object.

    An effector reports a stop again, with the same `number`, whenever it knows more about it.
    """

    number: int
    """Counts up from one stop to the next."""
    closing_ns: int | None
    """When the closing began. None if the effector was already there when first seen."""
    touch_ns: int
    """When it met the object, if there is one."""
    stamp_ns: int
    received_ns: int
    """The stamp and receive time of the newest sample behind this report."""
    opening: float = 0.0
    tightest_command: float | None = None
    """The narrowest opening that it was told to reach during the stop, if that is known."""
    narrow: Support = 0.0
    """That it has closed so far that nothing thick is in it."""
    shut: Support = 0.0
    """That it has closed completely. This counts only as far as it is narrow."""
    pushing: Support = 0.0
    """That something keeps it from where it was told to be."""
    collapsed: Support = 0.0
    """That it has closed too far to hold what it held at the stop before."""
    adheres: bool = False
    """Whether it holds by suction, and so only what it touches, which cannot slide out."""
    ending: Ending | None = None
    ended_ns: int | None = None
    evidence: Evidence = {}
    """Figures for the events of this stop."""

    def ended(self, ending: Ending, ended_ns: int, stamp_ns: int, received_ns: int) -> Stop:
        """The report that it ended at `ended_ns`, as shown by the sample with these times."""
        return replace(
            self,
            ending=ending,
            ended_ns=max(ended_ns, self.touch_ns + MILLISECOND),
            stamp_ns=stamp_ns,
            received_ns=received_ns,
        )


class EffectorReport(NamedTuple):
    """What an effector has made of one step's signals. Each list is in receive order."""

    stops: list[Stop]
    grips: list[GripChange]


class Effector:
    """Turns an end effector's own signals into stops. Only `update` has to be written.

    One is made for each arm. It must read no clock and never block, and what it reports must not
    depend on where the steps are cut.
    """

    def update(self, signals: ArmSignals, config: ArmConfig) -> EffectorReport:
        """Read the next samples."""
        raise NotImplementedError

    def revise(self, stops: Sequence[Stop], config: ArmConfig) -> list[Stop]:
        """The last reports of a take's stops, judged again with all that is known by now."""
        return list(stops)

    def state(self) -> Any:
        """What `resume` needs, as a few plain JSON values; None for nothing."""
        return None

    def resume(self, state: Any) -> None:
        """Carry on from a `state` taken up to a second before the first sample."""

    def unobservable(self, seen: Set[str]) -> dict[str, str]:
        """Event types that need more than the signals `seen` so far, each with the reason."""
        return {}


def support(value: float, no: float, yes: float) -> Support:
    """-1 at `no`, 1 at `yes`, and a straight line between them."""
    return max(-1.0, min(1.0, 2 * (value - no) / (yes - no) - 1))
