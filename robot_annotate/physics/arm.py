"""All the detectors of one arm."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec import structs

from robot_annotate.core.annotations import ArmModel, Event, Segment
from robot_annotate.core.config import ArmConfig
from robot_annotate.core.samples import Samples
from robot_annotate.core.time import MILLISECOND, NEVER, SECOND
from robot_annotate.physics.contact.sense import ContactSense
from robot_annotate.physics.detector import Cue, Detector, Step
from robot_annotate.physics.evidence import GripChange, GripPhase, LoadNews
from robot_annotate.physics.fingers import Fingers
from robot_annotate.physics.grasp import GraspDetector
from robot_annotate.physics.motion import MotionTracker
from robot_annotate.physics.plugins import find_plugins
from robot_annotate.physics.primitives import PrimitiveDetector
from robot_annotate.signals.arm_signals import ArmSignals

BUILT_IN: dict[str, Callable[[], Detector]] = {
    "fingers": Fingers,
    "wrench": Detector,
    "grasp": GraspDetector,
    "primitives": PrimitiveDetector,
}
"""In the order that they run: each sees what those before it decided."""

_STREAMS = ("wrench", "pose", "gripper", "gripper_command", "joints", "tactile")
_LONG = 50
"""Lists longer than this are matrices that were rounded as a whole."""
_CATCH_UP_NS = 150 * MILLISECOND
_BY_RECEIPT = attrgetter("received_ns")
_PHASES = {
    "closing": GripPhase.CLOSING,
    "stopped": GripPhase.SHUT,
    **dict.fromkeys(("opening", "closed", "forget"), GripPhase.OPEN),
}


class _Forces(Detector):
    """Translates between the fingers' cues and `ContactSense`."""

    def __init__(self, config: ArmConfig) -> None:
        self._sense = ContactSense(config)

    def update(self, step: Step) -> list[Event]:
        self._sense.config = step.config
        cues = (cue for cue in step.cues if cue.kind in _PHASES)
        grips = [GripChange(_PHASES[cue.kind], cue.stamp_ns, cue.received_ns) for cue in cues]
        step.external, events, loads = self._sense.update(step.signals, step.motions, grips)
        for load in loads:
            cue = Cue(load.news.value, load.stamp_ns, load.decided_ns, load.received_ns, {})
            if load.weight and load.news is LoadNews.WEIGHED:
                cue.evidence["payload_mass_kg"] = round(load.weight / 9.81, 3)
            elif load.weight:
                cue.evidence["weight_lost_N"] = round(load.weight, 2)
            step.cues.append(cue)
        return events

    def state(self) -> Any:
        return self._sense.state()

    def resume(self, state: Any) -> None:
        self._sense.resume(state)

    def unobservable(self, seen: Set[str]) -> dict[str, str]:
        return self._sense.unobservable(seen)


class ArmPhysics:
    """Runs one arm's detectors, causally. One that raises is stopped, and the others go on."""

    def __init__(
        self,
        name: str,
        config: ArmConfig,
        plugins: Sequence[str] | None = None,
        resume: ArmModel | None = None,
    ) -> None:
        self.name = name
        self.config = config
        """Replaced by the pipeline when a part of the arm is found later."""
        self.faults: dict[str, str] = {}
        """Why a detector stopped, by its name."""
        self._detectors: dict[str, Detector] = {}
        self._tracker = MotionTracker()
        self._seen: set[str] = set()
        self._since_ns = 0
        self._newest_ns = 0
        self._resuming = resume is not None
        self._floor_ns = 0
        self._model_due_ns = NEVER
        states = resume.state if resume else {}
        self._makers = {**BUILT_IN, **find_plugins(plugins, BUILT_IN)}
        self._makers["wrench"] = lambda: _Forces(self.config)
        for key, make in self._makers.items():
            try:
                self._detectors[key] = detector = make()
                if key in states:
                    detector.resume(states if key == "wrench" else states[key])
            except Exception as error:
                self._stop(key, error)

    def update(self, signals: ArmSignals) -> list[Event | Segment | ArmModel]:
        """Take the next samples; return what they decide, each with its `received_ns`."""
        decided: list[Event | Segment | ArmModel] = []
        # A model is taken at each whole second of receive time that follows data. Steps are cut
        # there, so that it is the same model however long they were.
        while True:
            if self._model_due_ns == NEVER:
                arrivals = [int(s.received_ns[0]) for _, s in _streams(signals)]
                if arrivals:
                    self._model_due_ns = (min(arrivals) // SECOND + 1) * SECOND
            if signals.until_ns <= self._model_due_ns:
                return decided + self._step(signals)
            before, signals = _split(signals, self._model_due_ns)
            decided += self._step(before)
            decided.append(self.model())
            self._model_due_ns = NEVER

    def restart_failed(self) -> None:
        """Make the detectors that have raised anew."""
        failed, self.faults = self.faults, {}
        for key in failed:
            try:
                self._detectors[key] = self._makers[key]()
            except Exception as error:
                self._stop(key, error)
        self._detectors = {k: self._detectors[k] for k in self._makers if k in self._detectors}

    def model(self) -> ArmModel:
        """What the detectors know now."""
        state: dict[str, Any] = {}
        unobservable = {}
        for key, detector in list(self._detectors.items()):
            try:
                if (known := detector.state()) is not None:
                    state |= _plain(known if key == "wrench" else {key: known})
                unobservable.update(detector.unobservable(self._seen))
            except Exception as error:
                self._stop(key, error)
        return ArmModel(
            arm=self.name,
            stamp_ns=self._newest_ns,
            state=state,
            unobservable=unobservable,
            received_ns=self._since_ns,
        )

    def _step(self, signals: ArmSignals) -> list[Event | Segment]:
        for name, samples in _streams(signals):
            if self._resuming:
                self._resuming, self._floor_ns = False, samples.stamp_ns.item(0) + _CATCH_UP_NS
            self._seen.add(name)
            self._newest_ns = max(self._newest_ns, samples.stamp_ns.item(-1))
        if "joint_effort" not in self._seen and len(signals.joints.stamp_ns):
            efforts = signals.joints.values[:, 2::3]
            if (np.abs(efforts) > 0).any():
                self._seen.add("joint_effort")
        step = Step(self.config, signals, self._tracker.update(signals))
        decided: list[Event | Segment] = []
        for key, detector in tuple(self._detectors.items()):
            try:
                found = detector.update(step)
                if found and (own := [self._adopt(item, signals.until_ns) for item in found]):
                    decided += own
                    step.events += [item for item in own if isinstance(item, Event)]
                    step.events.sort(key=_BY_RECEIPT)
            except Exception as error:
                self._stop(key, error)
            if step.cues:
                step.cues.sort(key=_BY_RECEIPT)
        self._since_ns = signals.until_ns
        decided.sort(key=_BY_RECEIPT)
        # What changed between a stored state and the first sample is no event of this episode.
        return [d for d in decided if isinstance(d, Segment) or d.stamp_ns >= self._floor_ns]

    def _adopt(self, item: Event | Segment, until_ns: int) -> Event | Segment:
        if not isinstance(item, Event | Segment):
            raise TypeError(f"a detector returns events and segments, not {type(item).__name__}")
        received_ns = int(item.received_ns)
        if not self._since_ns <= received_ns < until_ns or not received_ns:
            received_ns = until_ns - 1
        return structs.replace(item, arm=self.name, received_ns=received_ns)

    def _stop(self, key: str, error: Exception) -> None:
        self._detectors.pop(key, None)
        self.faults[key] = f"{type(error).__name__}: {error}"


def _streams(signals: ArmSignals) -> Iterator[tuple[str, Samples]]:
    for name in _STREAMS:
        samples = getattr(signals, name)
        if len(samples.stamp_ns):
            yield name, samples


def _split(signals: ArmSignals, at_ns: int) -> tuple[ArmSignals, ArmSignals]:
    before, after = {}, {}
    for name, samples in _streams(signals):
        cut = int(samples.received_ns.searchsorted(at_ns))
        before[name], after[name] = samples.select(slice(cut)), samples.select(slice(cut, None))
    return replace(signals, until_ns=at_ns, **before), replace(signals, **after)  # type: ignore[arg-type]


def _plain(value: Any) -> Any:
    """A copy, without the last digits, which depend on how the arithmetic was batched."""
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return value if len(value) > _LONG else [_plain(inner) for inner in value]
    return round(value, 6) if isinstance(value, float) else value
