"""Everything that one arm feels: contacts, and the loads that it carries."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence, Set
from operator import attrgetter
from typing import Any, NamedTuple, cast

from robot_annotate.core.annotations import Event
from robot_annotate.core.config import ArmConfig
from robot_annotate.core.samples import NO_SAMPLES, Samples
from robot_annotate.physics.contact.anomaly import AnomalyDetector
from robot_annotate.physics.contact.cues import Cue, Detector, Step
from robot_annotate.physics.contact.efforts import EffortContact
from robot_annotate.physics.contact.jam import JamDetector
from robot_annotate.physics.contact.limits import LimitDetector
from robot_annotate.physics.contact.merge import ContactDetector
from robot_annotate.physics.contact.observer import WrenchObserver
from robot_annotate.physics.contact.tactile import Tactile
from robot_annotate.physics.evidence import Grip, GripChange, GripPhase, LoadChange, LoadNews
from robot_annotate.physics.motion import Motion, Vector
from robot_annotate.physics.wrench_model import GRAVITY
from robot_annotate.signals.arm_signals import ArmSignals

_BY_RECEIPT = attrgetter("received_ns")
_CUES = {GripPhase.OPEN: "opening", GripPhase.CLOSING: "closing", GripPhase.SHUT: "stopped"}
_NEWS = {
    "weighed": LoadNews.WEIGHED,
    "padded": LoadNews.WEIGHED,
    "slid": LoadNews.SLID,
    "lost": LoadNews.LOST,
}


class Felt(NamedTuple):
    """What the arm felt in one step, or with hindsight in a whole take."""

    external: Samples
    """Force (N) and torque (N m) with bias, gravity, inertia and a carried object taken out.

    At 200 Hz, in the sensor's frame and with its sign. Hindsight leaves it empty.
    """
    events: list[Event]
    """Contacts, jams, anomalies and limits, with no `arm`: live by receipt, settled by stamp."""
    loads: list[LoadChange]
    """In the same order."""


class ContactSense:
    """Follows one arm's forces as they arrive, and keeps a log from which to settle a take."""

    def __init__(self, config: ArmConfig) -> None:
        self.config = config
        self.up: Vector = (0.0, 0.0, 1.0)
        """The unit vector against gravity, in the base frame; z until the wrench shows another."""
        self._parts: dict[str, Detector] = {
            "wrench": WrenchObserver(),
            "efforts": EffortContact(),
            "tactile": Tactile(),
            "contact": ContactDetector(),
            "limits": LimitDetector(),
            "jam": JamDetector(),
            "anomaly": AnomalyDetector(),
        }
        if config.calibration:
            self._parts["wrench"].resume(config.calibration)
        self._events: list[Event] = []
        self._loads: list[LoadChange] = []

    def update(
        self, signals: ArmSignals, motions: list[Motion], grips: Sequence[GripChange]
    ) -> Felt:
        """What these signals decide. It does not depend on where the steps are cut."""
        given = [Cue(_CUES[g.phase], g.stamp_ns, g.stamp_ns, g.received_ns, {}) for g in grips]
        step = Step(self.config, signals, motions, cues=given)
        events: list[Event] = []
        for part in self._parts.values():
            events += cast("list[Event]", part.update(step))
            step.cues.sort(key=_BY_RECEIPT)
        events.sort(key=_BY_RECEIPT)
        loads = [_load(cue) for cue in step.cues if cue.kind in _NEWS]
        self._events += events
        self._loads += loads
        return Felt(step.external, events, loads)

    def hindsight(self, begin_ns: int, end_ns: int) -> Callable[[Sequence[Grip]], Felt]:
        """The work that settles what was received in [begin_ns, end_ns), on any thread."""
        events = [event for event in self._events if begin_ns <= event.received_ns < end_ns]
        loads = [load for load in self._loads if begin_ns <= load.received_ns < end_ns]
        events.sort(key=attrgetter("stamp_ns"))
        return lambda grips: Felt(NO_SAMPLES, events, loads)

    def forget_before(self, time_ns: int) -> None:
        """Say that no take that is still to be settled begins before this receive time."""
        self._events = [event for event in self._events if event.received_ns >= time_ns]
        self._loads = [load for load in self._loads if load.received_ns >= time_ns]

    def state(self) -> dict[str, Any]:
        """Plain values to merge into `ArmModel.state`: `wrench`, `contact` and `anomaly`."""
        states = {key: part.state() for key, part in self._parts.items()}
        return {key: state for key, state in states.items() if state is not None}

    def resume(self, state: Mapping[str, Any]) -> None:
        """Carry on from a whole `ArmModel.state`; keys that are not ours are ignored."""
        for key in state.keys() & self._parts.keys():
            self._parts[key].resume(state[key])

    def unobservable(self, seen: Set[str]) -> dict[str, str]:
        """Event types that need more than the signals `seen` so far, each with the reason."""
        reasons = (part.unobservable(seen) for part in self._parts.values())
        return {kind: why for reason in reasons for kind, why in reason.items()}


def _load(cue: Cue) -> LoadChange:
    figures = cast("dict[str, float]", cue.evidence)
    weight = figures.get("weight_lost_N", figures.get("payload_mass_kg", 0.0) * GRAVITY)
    return LoadChange(
        _NEWS[cue.kind], cue.stamp_ns, cue.decided_ns, cue.received_ns, weight, 0.1 * weight, 0.9
    )
