"""Gives each of an arm's detectors one interface, so that all are run and guarded alike."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from robot_annotate.core.annotations import PRIMITIVE, Event, Segment
from robot_annotate.core.config import ArmConfig, GripperConfig
from robot_annotate.physics.contact.sense import ContactSense
from robot_annotate.physics.detector import Detector, Step
from robot_annotate.physics.effectors.effector import HOLDING_EVENTS, Effector, Stop
from robot_annotate.physics.effectors.hand import Hand
from robot_annotate.physics.effectors.jaws import Jaws
from robot_annotate.physics.effectors.switched import Switched
from robot_annotate.physics.evidence import GripChange, LoadChange
from robot_annotate.physics.holding.tracker import HoldingTracker, Input
from robot_annotate.physics.motion import Motion, Thinner, Vector
from robot_annotate.physics.primitives.labeller import Opening, PrimitiveLabeller

_EFFECTORS: dict[str, Callable[[], Effector]] = {
    "jaws": Jaws,
    "hand": Hand,
    "suction": Switched,
    "command": Switched,
}
_BY_RECEIPT = attrgetter("received_ns")


@dataclass(slots=True)
class Findings:
    """One step, with what the stages that have run so far found in it."""

    step: Step
    up: Vector
    """The direction against gravity in the base frame, as it was known a moment ago."""
    stops: Sequence[Stop] = ()
    grips: Sequence[GripChange] = ()
    loads: Sequence[LoadChange] = ()


class Stage:
    """One detector of an arm."""

    types: tuple[str, ...] = ()
    """What cannot be observed once it has failed."""

    def update(self, findings: Findings) -> Iterable[Event | Segment]:
        """What this step decides. Evidence for later stages is added to `findings`."""
        raise NotImplementedError

    def state(self, key: str) -> dict[str, Any]:
        """Its part of the arm's stored state; `key` is its name."""
        raise NotImplementedError

    def resume(self, key: str, states: Mapping[str, Any]) -> None:
        """Carry on from an arm's stored state, which may have nothing for this stage."""
        raise NotImplementedError

    def unobservable(self, seen: Set[str]) -> dict[str, str]:
        """Event types that need more than the signals `seen` so far, each with the reason."""
        return {}

    def forget_before(self, time_ns: int) -> None:
        """Drop what was kept for settling takes that begin before this receive time."""


class EffectorStage(Stage):
    """The arm's end effector, which may be found only after its other signals."""

    types = HOLDING_EVENTS

    def __init__(self, plugins: Mapping[str, Callable[[], Effector]]) -> None:
        self._plugins = plugins
        self.effector: Effector = Jaws()
        self._gripper: GripperConfig | None = None
        self._stored: Any = None

    def update(self, findings: Findings) -> tuple[()]:
        config = findings.step.config
        if gripper := config.gripper:
            if self._gripper is None:
                self._choose(gripper)
            findings.stops, findings.grips = self.effector.update(findings.step.signals, config)
        return ()

    def state(self, key: str) -> dict[str, Any]:
        gripper = self._gripper
        return {key: {_reader(gripper): self.effector.state()}} if gripper else {}

    def resume(self, key: str, states: Mapping[str, Any]) -> None:
        self._stored = states.get(key)

    def unobservable(self, seen: Set[str]) -> dict[str, str]:
        return self.effector.unobservable(seen)

    def _choose(self, gripper: GripperConfig) -> None:
        self._gripper = gripper
        self.effector = (self._plugins if gripper.plugin else _EFFECTORS)[_reader(gripper)]()
        if (state := (self._stored or {}).get(_reader(gripper))) is not None:
            self.effector.resume(state)


def _reader(gripper: GripperConfig) -> str:
    return gripper.plugin or gripper.kind


class ContactStage(Stage):
    """The wrench, joint efforts and tactile array."""

    types = ("contact_start", "contact_end", "slip", "jam", "anomaly", "force_limit")

    def __init__(self, config: ArmConfig) -> None:
        self.sense = ContactSense(config)

    def update(self, findings: Findings) -> list[Event]:
        step = findings.step
        self.sense.config = step.config
        felt = self.sense.update(step.signals, step.motions, findings.grips)
        step.external, findings.loads = felt.external, felt.loads
        return felt.events

    def state(self, key: str) -> dict[str, Any]:
        return self.sense.state()

    def resume(self, key: str, states: Mapping[str, Any]) -> None:
        self.sense.resume(states)

    def unobservable(self, seen: Set[str]) -> dict[str, str]:
        return self.sense.unobservable(seen)

    def forget_before(self, time_ns: int) -> None:
        self.sense.forget_before(time_ns)


class HoldingStage(Stage):
    """The holding model."""

    types = HOLDING_EVENTS

    def __init__(self) -> None:
        self.tracker = HoldingTracker()

    def update(self, findings: Findings) -> list[Event]:
        step = findings.step
        if step.config.gripper is None:
            return []
        inputs: list[Input] = [*step.motions, *findings.stops, *findings.loads, *step.events]
        return self.tracker.update(inputs, step.signals.until_ns, step.config, findings.up)

    def state(self, key: str) -> dict[str, Any]:
        return {key: self.tracker.state()}

    def resume(self, key: str, states: Mapping[str, Any]) -> None:
        if key in states:
            self.tracker.resume(states[key])

    def forget_before(self, time_ns: int) -> None:
        self.tracker.forget_before(time_ns)


class PluginStage(Stage):
    """A detector that another package has installed."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self.types = detector.types

    @classmethod
    def maker(cls, make: Callable[[], Detector]) -> Callable[[], PluginStage]:
        """What makes the stage, given what makes the detector."""
        return lambda: cls(make())

    def update(self, findings: Findings) -> Iterable[Event | Segment]:
        return self._detector.update(findings.step) or ()

    def state(self, key: str) -> dict[str, Any]:
        state = self._detector.state()
        return {} if state is None else {key: state}

    def resume(self, key: str, states: Mapping[str, Any]) -> None:
        if key in states:
            self._detector.resume(states[key])

    def unobservable(self, seen: Set[str]) -> dict[str, str]:
        return self._detector.unobservable(seen)


class PrimitiveStage(Stage):
    """The motion primitives. It keeps its inputs, so that they can be labelled again."""

    types = (PRIMITIVE,)

    def __init__(self) -> None:
        self._labeller = PrimitiveLabeller()
        self._thinner = Thinner()
        self.motions: list[Motion] = []
        self.openings: list[Opening] = []

    def update(self, findings: Findings) -> list[Segment]:
        step = findings.step
        samples = self._thinner.take(step.signals.gripper)
        openings = [Opening(received, stamp, values[0]) for received, stamp, values in samples]
        self.motions += step.motions
        self.openings += openings
        inputs: list[Opening | Motion | Event] = [*openings, *step.motions, *step.events]
        return self._labeller.follow(sorted(inputs, key=_BY_RECEIPT))

    def state(self, key: str) -> dict[str, Any]:
        return {key: self._labeller.state()}

    def resume(self, key: str, states: Mapping[str, Any]) -> None:
        if key in states:
            self._labeller.resume(states[key])

    def unobservable(self, seen: Set[str]) -> dict[str, str]:
        return {} if seen & {"pose", "joints"} else {PRIMITIVE: "the arm has no pose or joints"}

    def forget_before(self, time_ns: int) -> None:
        del self.motions[: bisect_left(self.motions, time_ns, key=_BY_RECEIPT)]
        del self.openings[: bisect_left(self.openings, time_ns, key=_BY_RECEIPT)]
