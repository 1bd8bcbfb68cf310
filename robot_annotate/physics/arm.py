"""All the detectors of one arm, in the order in which they run.

    effector ─► contact ─► holding ─► plug-ins ─► primitives

A stage that raises is stopped and reported, and the others go on.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from msgspec import structs

from robot_annotate.core.annotations import ArmModel, Event, Segment
from robot_annotate.core.config import ArmConfig
from robot_annotate.core.samples import Samples
from robot_annotate.core.time import MILLISECOND, NEVER, SECOND
from robot_annotate.physics.detector import Step
from robot_annotate.physics.motion import MotionTracker
from robot_annotate.physics.plugins import Plugins
from robot_annotate.physics.settle import ArmTake
from robot_annotate.physics.stages import (
    ContactStage,
    EffectorStage,
    Findings,
    HoldingStage,
    PluginStage,
    PrimitiveStage,
    Stage,
)
from robot_annotate.signals.arm_signals import ArmSignals

logger = logging.getLogger(__name__)

_STREAMS = (
    "wrench",
    "pose",
    "gripper",
    "gripper_command",
    "gripper_action",
    "fingers",
    "finger_commands",
    "vacuum",
    "joints",
    "tactile",
)
_LONGEST_ROUNDED = 50
"""Longer lists in a state are matrices that were rounded as a whole."""
_CATCH_UP_NS = 150 * MILLISECOND
"""What changed between a stored state and the first samples is no event of this episode."""
_SLIP_UNSEEN = "with no wrench or tactile array, only a slip that ends in a drop shows"
_BY_RECEIPT = attrgetter("received_ns")
S = TypeVar("S", bound=Stage)


class ArmPhysics:
    """Runs one arm's detectors causally, and remembers enough to settle a take."""

    def __init__(
        self,
        name: str,
        config: ArmConfig,
        plugins: Plugins | None = None,
        resume: ArmModel | None = None,
    ) -> None:
        self.name = name
        self.config = config
        """Replaced by the pipeline when a part of the arm is found later."""
        self.faults: dict[str, str] = {}
        """Why a stage stopped, by its name."""
        self.is_new = True
        """Whether its next signals should begin with the commands that are already in force."""
        plugins = plugins or Plugins()
        built_in: dict[str, Callable[[], Stage]] = {
            "effector": lambda: EffectorStage(plugins.effectors),
            "contact": lambda: ContactStage(self.config),
            "holding": HoldingStage,
        }
        self._makers = built_in | {
            f"{key} (plug-in)" if key in (*built_in, "primitives") else key: PluginStage.maker(make)
            for key, make in plugins.detectors.items()
        }
        self._makers["primitives"] = PrimitiveStage
        self._stages: dict[str, Stage] = {}
        self._lost_types: dict[str, tuple[str, ...]] = {}
        self._decided: list[tuple[str, Event | Segment]] = []
        """What each stage has decided in the takes that are still to be settled."""
        self._tracker = MotionTracker()
        self._seen: set[str] = set()
        self._since_ns = 0
        self._newest_ns = 0
        self._resuming = resume is not None
        self._ignore_until_ns = 0
        self._model_due_ns = NEVER
        for key in self._makers:
            self._start(key, resume.state if resume else {})

    def update(self, signals: ArmSignals) -> list[Event | Segment | ArmModel]:
        """Take the next samples; return what they decide, each with its `received_ns`."""
        self.is_new = False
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
            if contact := self._stage(ContactStage):
                self._tracker.up = contact.sense.up

    def model(self) -> ArmModel:
        """What the detectors know now."""
        state: dict[str, Any] = {}
        for key, stage in list(self._stages.items()):
            try:
                state |= _rounded(stage.state(key))
            except Exception as error:
                self._stop(key, error)
        state["parameters"] = {
            "holding": structs.asdict(self.config.holding),
            "contact": structs.asdict(self.config.contact),
        }
        return ArmModel(
            arm=self.name,
            stamp_ns=self._newest_ns,
            state=state,
            unobservable=self.unobservable(),
            received_ns=self._since_ns,
        )

    def unobservable(self) -> dict[str, str]:
        """The event types that this arm cannot show now, each with the reason."""
        reasons: dict[str, str] = {}
        if not self._seen & {"wrench", "tactile"}:
            reasons["slip"] = _SLIP_UNSEEN
        for key, stage in list(self._stages.items()):
            try:
                reasons |= stage.unobservable(self._seen)
            except Exception as error:
                self._stop(key, error)
        for key, why in self.faults.items():
            reasons |= dict.fromkeys(self._lost_types[key], f"the {key} detector failed: {why}")
        return reasons

    def restart_failed(self) -> None:
        """Make the stages that have raised anew."""
        failed, self.faults = set(self.faults), {}
        if failed & {"effector", "holding"}:
            failed |= {"effector", "holding"}  # they count stops together
            self.is_new = True
        for key in failed:
            self._start(key, {})
        self._stages = {key: self._stages[key] for key in self._makers if key in self._stages}

    def take_between(self, begin_ns: int, end_ns: int) -> ArmTake:
        """A copy of what is needed to settle the take that was received in [begin_ns, end_ns)."""
        effector, holding = self._stage(EffectorStage), self._stage(HoldingStage)
        contact, primitives = self._stage(ContactStage), self._stage(PrimitiveStage)
        settled = {"primitives", *(["contact"] if contact else [])}
        stops = None
        if effector and holding:
            settled.add("holding")
            stops = holding.tracker.take_so_far(effector.effector, self.config)
        decided = [(key, item) for key, item in self._decided if item.received_ns < end_ns]
        return ArmTake(
            arm=self.name,
            begin_ns=begin_ns,
            end_ns=end_ns,
            contact=contact.sense.hindsight(begin_ns, end_ns) if contact else None,
            holding=stops,
            motions=primitives.motions.copy() if primitives else [],
            openings=primitives.openings.copy() if primitives else [],
            up=contact.sense.up if contact else self._tracker.up,
            live_events=[item for _, item in decided if isinstance(item, Event)],
            kept=[item for key, item in decided if key not in settled],
        )

    def forget_before(self, time_ns: int) -> None:
        """Say that no take that is still to be settled begins before this receive time."""
        if self._decided and self._decided[0][1].received_ns < time_ns:
            self._decided = [pair for pair in self._decided if pair[1].received_ns >= time_ns]
        for stage in self._stages.values():
            stage.forget_before(time_ns)

    def _stage(self, kind: type[S]) -> S | None:
        return next((stage for stage in self._stages.values() if isinstance(stage, kind)), None)

    def _start(self, key: str, states: Mapping[str, Any]) -> None:
        try:
            self._stages[key] = self._makers[key]()
            self._stages[key].resume(key, states)
        except Exception as error:
            self._stop(key, error)

    def _step(self, signals: ArmSignals) -> list[Event | Segment]:
        for name, samples in _streams(signals):
            if self._resuming:
                self._resuming = False
                self._ignore_until_ns = samples.stamp_ns.item(0) + _CATCH_UP_NS
            self._seen.add(name)
            self._newest_ns = max(self._newest_ns, samples.stamp_ns.item(-1))
        if "joint_effort" not in self._seen and (np.abs(signals.joints.values[:, 2::3]) > 0).any():
            self._seen.add("joint_effort")
        findings = Findings(
            Step(self.config, signals, self._tracker.update(signals)), self._tracker.up
        )
        decided: list[Event | Segment] = []
        for key, stage in tuple(self._stages.items()):
            try:
                own = [self._adopt(item, signals.until_ns) for item in stage.update(findings)]
            except Exception as error:
                self._stop(key, error)
                continue
            if own := [item for item in own if not self._predates_signals(item)]:
                decided += own
                self._decided += [(key, item) for item in own]
                findings.step.events += [item for item in own if isinstance(item, Event)]
                findings.step.events.sort(key=_BY_RECEIPT)
        self._since_ns = signals.until_ns
        return sorted(decided, key=_BY_RECEIPT)

    def _predates_signals(self, item: Event | Segment) -> bool:
        return isinstance(item, Event) and item.stamp_ns < self._ignore_until_ns

    def _adopt(self, item: Event | Segment, until_ns: int) -> Event | Segment:
        if not isinstance(item, Event | Segment):
            raise TypeError(f"a detector returns events and segments, not {type(item).__name__}")
        received_ns = int(item.received_ns)
        if not self._since_ns <= received_ns < until_ns or not received_ns:
            received_ns = until_ns - 1
        return structs.replace(item, arm=self.name, received_ns=received_ns)

    def _stop(self, key: str, error: Exception) -> None:
        logger.error("The %s detector of %s failed", key, self.name, exc_info=error)
        stage = self._stages.pop(key, None)
        given = {
            item.type for name, item in self._decided if name == key and isinstance(item, Event)
        }
        self._lost_types[key] = tuple(sorted(given.union(stage.types if stage else ()))) or (key,)
        self.faults[key] = f"{type(error).__name__}: {error}"


def _streams(signals: ArmSignals) -> Iterator[tuple[str, Samples]]:
    for name in _STREAMS:
        samples = getattr(signals, name)
        if len(samples.stamp_ns):
            yield name, samples


def _split(signals: ArmSignals, at_ns: int) -> tuple[ArmSignals, ArmSignals]:
    before: dict[str, Any] = {}
    after: dict[str, Any] = {}
    for name, samples in _streams(signals):
        cut = int(samples.received_ns.searchsorted(at_ns))
        before[name], after[name] = samples.select(slice(cut)), samples.select(slice(cut, None))
    return replace(signals, until_ns=at_ns, **before), replace(signals, **after)


def _rounded(value: Any) -> Any:
    """A copy, without the last digits, which depend on how the arithmetic was batched."""
    if isinstance(value, dict):
        return {key: _rounded(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return value if len(value) > _LONGEST_ROUNDED else [_rounded(inner) for inner in value]
    return round(value, 6) if isinstance(value, float) else value
