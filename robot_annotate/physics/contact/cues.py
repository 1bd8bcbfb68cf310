"""What the parts of the contact sense pass to each other."""

from __future__ import annotations

from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from robot_annotate.core.annotations import Event, Evidence, Segment
from robot_annotate.core.config import ArmConfig
from robot_annotate.core.samples import NO_SAMPLES, Samples
from robot_annotate.physics.motion import Motion
from robot_annotate.signals.arm_signals import ArmSignals


class Cue(NamedTuple):
    """A finding that one built-in detector passes to later ones; never stored or published."""

    kind: str
    stamp_ns: int
    decided_ns: int
    received_ns: int
    evidence: Evidence

    def event(self, type: str, confidence: float, evidence: Evidence | None = None) -> Event:
        """An event at this cue's times, with its evidence unless other is given."""
        return Event(
            type=type,
            stamp_ns=self.stamp_ns,
            decided_ns=max(self.decided_ns, self.stamp_ns),
            received_ns=self.received_ns,
            confidence=confidence,
            evidence=dict(self.evidence if evidence is None else evidence),
        )


Sample = tuple[int, int, list[float]]
"""Receive time, stamp and values."""


def with_cues(samples: Iterable[Sample], cues: Iterable[Cue]) -> list[Sample | Cue]:
    """Both, in the order that they were received."""
    both: list[Sample | Cue] = [*cues, *samples]
    return sorted(both, key=lambda item: item.received_ns if isinstance(item, Cue) else item[0])


@dataclass(slots=True)
class Step:
    """All that was received or decided since the last step and before `signals.until_ns`.

    A step is at most a second long, but where steps are cut is arbitrary. So compare receive
    times before using one thing to judge another: a step also holds what came after it.
    """

    config: ArmConfig
    signals: ArmSignals
    motions: list[Motion]
    """The tool's position and speed, twenty times a second."""
    external: Samples = NO_SAMPLES
    """Force (N) and torque (N m) with bias, gravity, inertia and a carried object taken out.

    At 200 Hz, in the sensor's frame and with its sign, smoothed over 20 ms.
    """
    events: list[Event] = field(default_factory=list)
    """What the detectors that run earlier decided in this step, by receive time."""
    cues: list[Cue] = field(default_factory=list)


class Detector:
    """Turns one arm's signals into events or segments. Only `update` has to be written.

    One is made for each arm, with no arguments. It must read no clock and never block.
    """

    def update(self, step: Step) -> Iterable[Event | Segment]:
        """What this step decides.

        Give each the `received_ns` of the sample or timeout that decided it; `arm` is filled in.
        """
        raise NotImplementedError

    def state(self) -> Any:
        """What `resume` needs, as a few plain JSON values; None for nothing."""
        return None

    def resume(self, state: Any) -> None:
        """Carry on from a `state` taken up to a second before the first sample."""

    def unobservable(self, seen: Set[str]) -> dict[str, str]:
        """Event types that need more than the signals `seen` so far, each with the reason.

        `seen` holds names of `ArmSignals` fields, and `joint_effort` if any joint reports one.
        """
        return {}
