"""Raw messages in, annotations out: signals, then physics.

The same code runs live and offline. It reads no clock and does no I/O, it is causal, and its
output does not depend on where the steps are cut.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from robot_annotate.core.annotations import ArmModel, Event, Segment, Settled
from robot_annotate.core.config import ArmConfig, Config
from robot_annotate.core.frames import Frames
from robot_annotate.core.messages import Arrivals, Topic
from robot_annotate.core.problems import Problem
from robot_annotate.core.status import Incident
from robot_annotate.core.time import SECOND
from robot_annotate.physics.arm import ArmPhysics
from robot_annotate.physics.plugins import Plugins, load_plugins
from robot_annotate.physics.settle import settle, with_id
from robot_annotate.robot.config_mistakes import name_mistakes
from robot_annotate.robot.discovery import Robot
from robot_annotate.signals.arm_source import ArmSource
from robot_annotate.signals.duplicate_publishers import duplicate_publishers
from robot_annotate.signals.frames import FrameSync
from robot_annotate.signals.matchers import MatcherFactory
from robot_annotate.signals.robot_monitor import RobotMonitor
from robot_annotate.signals.store import Decoded, SignalStore

_HISTORY_NS = 12 * SECOND
"""Longer than the oldest stamp that is believed, plus the longest wait."""


@dataclass(slots=True)
class Annotations:
    """What one step decided."""

    frames: list[Frames] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    models: list[ArmModel] = field(default_factory=list)
    setups: list[tuple[int, Config]] = field(default_factory=list)
    """Each new effective config, with the receive time from which it holds."""
    incidents: list[Incident] = field(default_factory=list)


class Pipeline:
    """Annotates one robot's streams."""

    def __init__(
        self,
        config: Config,
        policy: MatcherFactory | None = None,
        resume: Mapping[str, ArmModel] | None = None,
        plugins: Plugins | None = None,
    ) -> None:
        self._config = config
        self._resume = resume or {}
        self._plugins = plugins or load_plugins(config)
        self.store = SignalStore(config.sync.offsets)
        self.monitor = RobotMonitor(config, self.store)
        self.sources: dict[str, ArmSource] = {}
        self.physics: dict[str, ArmPhysics] = {}
        self.frames = FrameSync(config, self.store, policy)
        self._setup: Config | None = None
        self._announced = True
        self._until_ns: int | None = None
        self._reviewed_ns = 0
        self._replaced: list[tuple[int, ArmPhysics]] = []
        """Detectors that were replaced during a take, each with the receive time of that."""

    @property
    def robot(self) -> Robot:
        """The effective config, and what could not be worked out."""
        return self.monitor.robot

    def problems(self) -> list[Problem]:
        """The config's names that the robot does not have, and what could not be worked out."""
        return name_mistakes(self._config, self.monitor.inventory) + self.robot.problems

    def announce(self, topic: Topic) -> None:
        """Say that a topic exists, so that the choice among topics need not wait for their data."""
        self.store.announce(topic)
        self._announced = True

    def withdraw(self, name: str) -> None:
        """Take back the announcement of a topic that has sent nothing."""
        self._announced |= self.store.types.pop(name, None) is not None

    def step(self, step: Arrivals) -> Annotations:
        """Consume messages up to a watermark."""
        out = Annotations()
        if self._until_ns is None:
            firsts = (int(batch.received_ns[0]) for batch in step.batches)
            self._until_ns = self._reviewed_ns = min(firsts, default=step.until_ns)
        if self._announced:
            self._announced = False
            self.monitor.refresh()
            self._configure(self._until_ns, out)
        decoded = self.store.decode(step.batches)
        novelties = {*self.store.novelties(decoded), *self.monitor.novelties(step.batches)}
        reviews = self.monitor.review_times(self._until_ns, step, novelties)
        if not novelties and not reviews:
            self._advance(step, decoded, out, novel=False)
        else:
            # What a message or a review reveals holds from then on, wherever the step began.
            for piece in step.cut({*reviews, *novelties, *(time + 1 for time in novelties)}):
                novel = piece.until_ns - 1 in novelties
                self._advance(piece, self.store.decode(piece.batches), out, novel)
                if piece.until_ns in reviews and self.monitor.review(piece.until_ns):
                    self._configure(piece.until_ns, out)
        if step.until_ns > self._reviewed_ns + SECOND // 2:
            out.incidents += duplicate_publishers(self.store, self._reviewed_ns, step.until_ns)
            self._reviewed_ns = step.until_ns
            self.store.forget(step.until_ns - _HISTORY_NS)
        if len(out.events) > 1:
            out.events.sort(key=lambda event: (event.received_ns, event.stamp_ns, event.arm))
        return out

    def finish(self) -> Annotations:
        """The frames still waiting, and the models, when the input ends."""
        end_ns = (self._until_ns or 1) - 1
        models = [replace(physics.model(), received_ns=end_ns) for physics in self.physics.values()]
        return Annotations(frames=self.frames.flush(), models=models)

    def hindsight(self, begin_ns: int, end_ns: int) -> Callable[[], Settled]:
        """The work that settles the take received in [begin_ns, end_ns).

        Call this once the pipeline has stepped past `end_ns`. It returns at once, and the work
        shares nothing with the pipeline, so it may run on another thread.
        """
        current = [(end_ns, physics) for physics in self.physics.values()]
        takes = [
            physics.take_between(begin_ns, min(end_ns, until_ns))
            for until_ns, physics in self._replaced + current
            if until_ns > begin_ns
        ]
        unobservable = {name: physics.unobservable() for name, physics in self.physics.items()}
        return lambda: settle(takes, unobservable)

    def forget_before(self, time_ns: int) -> None:
        """Say that no take that is still to be settled begins before this receive time."""
        self._replaced = [pair for pair in self._replaced if pair[0] > time_ns]
        for physics in self.physics.values():
            physics.forget_before(time_ns)

    def restart_failed_detectors(self) -> None:
        """Give the detectors that have raised another chance. Call this as a take begins."""
        for physics in self.physics.values():
            physics.restart_failed()

    def _advance(
        self, step: Arrivals, decoded: list[Decoded], out: Annotations, novel: bool
    ) -> None:
        begin_ns = self._until_ns or 0
        self._until_ns = until_ns = max(step.until_ns, begin_ns)
        out.incidents += self.store.add(decoded)
        if novel:
            self.monitor.read_descriptions(step.batches)
            self.monitor.refresh()
            self._configure(begin_ns, out)
        for name, source in self.sources.items():
            physics = self.physics[name]
            signals = source.signals(begin_ns, until_ns, with_held=physics.is_new)
            for result in physics.update(signals):
                if isinstance(result, Event):
                    out.events.append(with_id(result))
                elif isinstance(result, Segment):
                    out.segments.append(with_id(result))
                else:
                    out.models.append(result)
        out.frames += self.frames.advance(begin_ns, until_ns)

    def _configure(self, now_ns: int, out: Annotations) -> None:
        config = self.robot.config
        self.sources = {
            name: ArmSource(arm, self.store, self.monitor.geometry[name], self.sources.get(name))
            for name, arm in config.arms.items()
        }
        physics = {name: self._physics_for(name, arm) for name, arm in config.arms.items()}
        # What was made of a gripper that proved to be misread is not worth settling.
        self._replaced += [
            (now_ns, old)
            for name, old in self.physics.items()
            if name in physics
            and physics[name] is not old
            and _is_same_gripper(old.config, physics[name].config)
        ]
        self.physics = physics
        out.frames += self.frames.configure(config, self.sources)
        if config != self._setup:
            self._setup = config
            out.setups.append((now_ns, config))

    def _physics_for(self, name: str, arm: ArmConfig) -> ArmPhysics:
        """The arm's detectors; new ones if a signal that they have learned from was replaced."""
        physics = self.physics.get(name)
        if physics is None or not _is_same_arm(physics.config, arm):
            return ArmPhysics(name, arm, self._plugins, self._resume.get(name))
        physics.is_new |= physics.config.gripper != arm.gripper
        physics.config = arm
        return physics


def _is_same_arm(old: ArmConfig, new: ArmConfig) -> bool:
    """Whether `new` only adds to what was known of the arm."""
    keys = ("wrench", "base_frame", "tool_frame")
    kept = all(getattr(old, key) in (None, getattr(new, key)) for key in keys)
    return kept and _is_same_gripper(old, new)


def _is_same_gripper(old: ArmConfig, new: ArmConfig) -> bool:
    """Whether the gripper's own signals mean what they did. A command may have been found."""
    keys = ("kind", "joint", "joints", "sensor", "open", "closed")
    return old.gripper is None or (
        new.gripper is not None
        and all(getattr(old.gripper, key) == getattr(new.gripper, key) for key in keys)
    )
