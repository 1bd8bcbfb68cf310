"""The interface of a detector plug-in."""

from __future__ import annotations

from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from typing import Any, ClassVar

from robot_annotate.core.annotations import Event, Segment
from robot_annotate.core.config import ArmConfig
from robot_annotate.core.samples import NO_SAMPLES, Samples
from robot_annotate.physics.motion import Motion
from robot_annotate.signals.arm_signals import ArmSignals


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
    """What the built-in detectors and earlier plug-ins decided in this step, by receive time."""


class Detector:
    """Turns one arm's signals into events or segments. Only `update` has to be written.

    One is made for each arm, with its `plugin_parameters` from the config as keyword arguments.
    It must read no clock and never block.
    """

    types: ClassVar[tuple[str, ...]] = ()
    """The types of event that it gives. They are marked unobservable if it fails."""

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
