"""Runs the holding model: forwards as the signals arrive, and both ways when a take ends."""

from __future__ import annotations

from bisect import insort
from collections.abc import Iterable, Sequence
from copy import deepcopy
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, field

from robot_annotate.core.annotations import Event
from robot_annotate.core.config import ArmConfig, HoldingParameters
from robot_annotate.core.samples import Floats
from robot_annotate.core.time import MILLISECOND, NEVER, SECOND
from robot_annotate.physics.effectors.effector import Effector, Ending, Stop
from robot_annotate.physics.evidence import Grip, LoadChange
from robot_annotate.physics.holding import model
from robot_annotate.physics.holding.events import (
    SLIDE_BEFORE_DROP,
    Finding,
    findings,
    weight_findings,
)
from robot_annotate.physics.holding.model import Observation, State
from robot_annotate.physics.holding.observations import BY_STAMP, Touch, Visit, observe
from robot_annotate.physics.motion import UP, Motion, Vector

_TICK_NS = 25 * MILLISECOND
"""Live decisions are made at multiples of this receive time, so batching cannot change them."""
_ATTENTION_NS = 3 * SECOND
"""With no news for this long, time alone changes no decision."""
_RECENT_MOTIONS = 200
_MOST_UNDECIDED = 24
"""The live pass looks back over at most this many stops."""
_SAME_EVENT_NS = 400 * MILLISECOND

Input = Stop | Motion | LoadChange | Event


class _Memory(Struct):
    """What the live pass needs in order to go on."""

    visits: list[Visit] = field(default_factory=list)
    """Those of the newest two closures."""
    prior: list[float] = field(default_factory=list)
    """The distribution of the first one's state."""
    loads: list[LoadChange] = field(default_factory=list)
    published: list[Finding] = field(default_factory=list)


class HoldingTracker:
    """Decides an arm's grasps, misses, slips, drops and releases."""

    def __init__(self) -> None:
        self._memory = _Memory()
        self._contacts: list[Event] = []
        self._motions: list[Motion] = []
        self._past: list[tuple[Visit, Floats]] = []
        """The visits that the live pass is done with, each with its prior."""
        self._observations: list[Observation] = []
        self._posteriors: list[Floats] = []
        self._up = UP
        self._tick_ns = NEVER
        self._news_ns = 0
        self._newest_ns = 0
        self._latency_ns = 0
        """From the newest input's stamp to its arrival."""

    def update(
        self, inputs: Iterable[Input], until_ns: int, config: ArmConfig, up: Vector
    ) -> list[Event]:
        """Take what was received before `until_ns`, and return the events to publish."""
        self._up = up
        events: list[Event] = []
        for item in sorted(inputs, key=attrgetter("received_ns")):
            events += self._decide_until(item.received_ns + 1, config)
            self._take(item, config.holding)
        return events + self._decide_until(until_ns, config)

    def state(self) -> Any:
        """What `resume` needs."""
        return msgspec.to_builtins(self._memory)

    def resume(self, state: Any) -> None:
        """Carry on from a stored `state`."""
        self._memory = msgspec.convert(state, _Memory)

    def forget_before(self, time_ns: int) -> None:
        """Drop the closures that were over by this receive time."""
        for index in reversed(range(len(self._past))):
            stop = self._past[index][0].stop
            if stop.received_ns < time_ns and stop.ending is not Ending.CLOSED_FURTHER:
                del self._past[: index + 1]
                return

    def take_so_far(self, effector: Effector, config: ArmConfig) -> HoldingTake:
        """A copy of all that is remembered, for the pass with hindsight."""
        memory = self._memory
        visits = [visit for visit, _ in self._past] + deepcopy(memory.visits)
        stops = effector.revise([visit.stop for visit in visits], config)
        prior = self._past[0][1] if self._past else np.array(memory.prior)
        revised = [Visit(stop, visit.journey) for stop, visit in zip(stops, visits, strict=True)]
        return HoldingTake(revised, prior, self._newest_ns, config)

    def _take(self, item: Input, parameters: HoldingParameters) -> None:
        memory = self._memory
        if isinstance(item, Motion):
            self._motions.append(item)
            if len(self._motions) > 2 * _RECENT_MOTIONS:
                del self._motions[:-_RECENT_MOTIONS]
            self._newest_ns = max(self._newest_ns, item.stamp_ns)
            if not memory.visits or memory.visits[-1].stop.ending:
                return
            visit = memory.visits[-1]
            if visit.journey.origin:
                visit.journey.follow(item, parameters)
            else:
                visit.journey.begin(visit.stop, self._motions, parameters)
        elif isinstance(item, Stop):
            self._take_stop(item, parameters)
        elif isinstance(item, LoadChange):
            insort(memory.loads, item, key=BY_STAMP)
            del memory.loads[:-_MOST_UNDECIDED]
        elif item.type in ("contact_start", "contact_end"):
            insort(self._contacts, item, key=BY_STAMP)
            del self._contacts[:-_MOST_UNDECIDED]
        stamp_ns = item.stamp_ns if isinstance(item, Stop | Motion) else item.decided_ns
        self._newest_ns = max(self._newest_ns, stamp_ns)
        self._news_ns, self._latency_ns = item.received_ns, item.received_ns - self._newest_ns
        self._tick_ns = (item.received_ns // _TICK_NS + 1) * _TICK_NS

    def _take_stop(self, stop: Stop, parameters: HoldingParameters) -> None:
        memory = self._memory
        if memory.visits and memory.visits[-1].stop.number == stop.number:
            memory.visits[-1].stop = stop
        else:
            if not memory.visits:
                memory.prior = model.first_prior(stop.closing_ns is not None).tolist()
            memory.visits.append(Visit(stop))
            self._retire(parameters)
        journey = memory.visits[-1].journey
        if self._motions and not journey.origin:
            journey.begin(stop, self._motions, parameters)
        if self._motions and stop.ending:
            journey.end(stop, self._motions, parameters)

    def _retire(self, parameters: HoldingParameters) -> None:
        """Fold the visits before the newest two closures into the prior."""
        memory = self._memory
        endings = [visit.stop.ending for visit in memory.visits[:-1]]
        starts = [i + 1 for i, ending in enumerate(endings) if ending is not Ending.CLOSED_FURTHER]
        count = max([0, *starts[-2:-1], len(memory.visits) - _MOST_UNDECIDED])
        touch = Touch(self._contacts, memory.loads, self._up)
        observations = observe(memory.visits, touch, self._newest_ns, parameters, False)
        prior = np.array(memory.prior)
        for visit, observation in zip(memory.visits[:count], observations, strict=False):
            self._past.append((visit, prior))
            prior = model.next_prior(prior, observation)
        memory.prior = prior.tolist()
        del memory.visits[:count]
        self._observations = []

    def _decide_until(self, until_ns: int, config: ArmConfig) -> list[Event]:
        events: list[Event] = []
        while self._tick_ns < until_ns:
            tick_ns, now_ns = self._tick_ns, self._tick_ns - self._latency_ns
            for finding in self._findings(now_ns, config):
                if self._is_due(finding, config.holding):
                    if not self._repeats(finding):
                        events.append(_event(finding, self._newest_ns, tick_ns))
                    self._memory.published.append(finding._replace(evidence={}))
                    del self._memory.published[:-_MOST_UNDECIDED]
            waiting = tick_ns < self._news_ns + _ATTENTION_NS
            self._tick_ns = tick_ns + 4 * _TICK_NS if waiting else NEVER
        return events

    def _findings(self, now_ns: int, config: ArmConfig) -> Iterable[Finding]:
        memory = self._memory
        if not memory.visits:
            return weight_findings(memory.loads, now_ns) if goes_by_weight(config) else ()
        touch = Touch(self._contacts, memory.loads, self._up)
        observations = observe(memory.visits, touch, now_ns, config.holding, take_ended=False)
        if observations != self._observations:
            self._observations = observations
            self._posteriors = model.posteriors(np.array(memory.prior), observations)
        return findings(memory.visits, self._posteriors, touch, now_ns)

    def _repeats(self, finding: Finding) -> bool:
        """Whether it was published already, though dated a little differently."""
        return any(
            p.type == finding.type and abs(p.stamp_ns - finding.stamp_ns) < _SAME_EVENT_NS
            for p in self._memory.published
        )

    def _is_due(self, finding: Finding, parameters: HoldingParameters) -> bool:
        """Whether a finding is probable enough, and its hold has not ended or had it before."""
        first = self._memory.visits[0].stop.number if self._memory.visits else 0
        published = [p for p in self._memory.published if p.stop >= first]
        same = [p for p in published if p.stop == finding.stop]
        types = {p.type for p in same}
        if finding.type == "slip":
            # A slip that is only inferred waits for its drop, which is a little more probable.
            sure = finding.probability >= parameters.publish_probability * SLIDE_BEFORE_DROP
            return sure and not self._repeats(finding) and not types & {"release", "drop"}
        if finding.type in types or types & {"release", "drop"}:
            return False
        if finding.type == "grasp_stable":
            return "grasp" in types
        # A hold that was published is always ended, however uncertain it has become.
        expected = finding.type == "release" and "grasp" in types
        return expected or finding.probability >= parameters.publish_probability


class HoldingTake:
    """The stops of a take, ready to be settled. It shares nothing with the live pass."""

    def __init__(self, visits: list[Visit], prior: Floats, end_ns: int, config: ArmConfig) -> None:
        self._visits, self._prior, self._end_ns, self._config = visits, prior, end_ns, config

    def grips(self, up: Vector) -> list[Grip]:
        """The spans in which the effector may have held something, judged with no wrench."""
        grips: list[Grip] = []
        continues = False
        for visit, posterior in zip(self._visits, self._posteriors(Touch((), (), up)), strict=True):
            stop = visit.stop
            opened_ns = None if stop.ending is Ending.CLOSED_FURTHER else stop.ended_ns
            if continues:
                grips[-1] = grips[-1]._replace(opened_ns=opened_ns)
            elif stop.closing_ns and posterior[State.AIM] < (0.9 if opened_ns else 0.5):
                grips.append(Grip(stop.closing_ns, stop.touch_ns, opened_ns))
                continues = True
            continues &= stop.ending is Ending.CLOSED_FURTHER
        return grips

    def events(
        self, contacts: Sequence[Event], loads: Sequence[LoadChange], up: Vector
    ) -> list[Event]:
        """The settled events, given what the wrench felt."""
        edges = [event for event in contacts if event.type in ("contact_start", "contact_end")]
        touch = Touch(sorted(edges, key=BY_STAMP), sorted(loads, key=BY_STAMP), up)
        if self._visits:
            found = findings(self._visits, self._posteriors(touch), touch, self._end_ns)
        else:
            by_weight = goes_by_weight(self._config)
            found = weight_findings(touch.loads if by_weight else (), self._end_ns)
        return [_event(finding, self._end_ns, 0) for finding in found]

    def _posteriors(self, touch: Touch) -> list[Floats]:
        observations = observe(self._visits, touch, self._end_ns, self._config.holding, True)
        return model.posteriors(self._prior, observations) if observations else []


def goes_by_weight(config: ArmConfig) -> bool:
    """Whether the effector is a suction cup with no signal of its own."""
    gripper = config.gripper
    return bool(gripper and gripper.kind == "suction" and not gripper.topics)


def _event(finding: Finding, decided_ns: int, received_ns: int) -> Event:
    return Event(
        type=finding.type,
        stamp_ns=finding.stamp_ns,
        decided_ns=max(decided_ns, finding.stamp_ns),
        received_ns=received_ns,
        confidence=round(min(finding.probability, 0.99), 2),
        evidence=dict(finding.evidence),
    )
