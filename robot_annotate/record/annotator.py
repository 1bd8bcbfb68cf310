"""Runs the pipeline, restarts it if it raises, and encodes what it finds."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import groupby

from msgspec.structs import replace

from robot_annotate.codec.documents import Setup, encode_document
from robot_annotate.codec.frames import encode_frames
from robot_annotate.codec.own_messages import encode_batch
from robot_annotate.core import topics
from robot_annotate.core.annotations import ArmModel, Segment, Settled
from robot_annotate.core.config import Config
from robot_annotate.core.messages import Arrivals, Batch, Topic
from robot_annotate.core.problems import Problem
from robot_annotate.core.status import Incident
from robot_annotate.core.time import NEVER, SECOND, to_ns
from robot_annotate.episode.latched import Latched
from robot_annotate.physics.plugins import load_plugins
from robot_annotate.pipeline import Annotations, Pipeline
from robot_annotate.record.derived import Derived
from robot_annotate.record.sync_policies import matcher_factory
from robot_annotate.robot.inventory import is_description
from robot_annotate.signals.incidents import IncidentLog

logger = logging.getLogger(__name__)

ANNOTATOR = "the annotator"
"""The `topic` of an incident about the whole pipeline."""
_UNHURRIED_FRAMES_NS = SECOND // 5
_RESTART_AFTER_NS = SECOND // 2


class MissedTakeError(Exception):
    """The running pipeline has not seen the whole of a take."""


def describes_robot(batches: Iterable[Batch]) -> list[Batch]:
    """The messages that are sent once, and that a restarted pipeline needs again."""
    return [
        batch
        for batch in batches
        if topics.is_static_tf(batch.topic.name)
        or is_description(batch.topic.name, batch.topic.type)
    ]


class Annotator:
    """Takes raw messages and gives annotations. A failure becomes an incident of kind `fault`."""

    def __init__(self, config: Config, resume: Mapping[str, ArmModel] | None = None) -> None:
        self.config = config
        self._policy = matcher_factory(config.sync)
        self._plugins = tuple(load_plugins(config).detectors)
        self.pipeline = Pipeline(config, self._policy, resume)
        self._latched = Latched()
        self._models: dict[str, ArmModel] = {}
        self._open_segments: dict[str, Segment] = {}
        self._incidents = IncidentLog()
        self._hung_plugins: dict[str, str] = {}
        self._failure = ""
        """Why the pipeline last had to be restarted, until the next take begins."""
        self._resume_ns: int | None = None
        """When to begin feeding a restarted pipeline; None while the pipeline is running."""
        self._seen_from_ns = -NEVER
        self._frame_patience_ns = 0
        self._until_ns = 0

    def announce(self, topic: Topic) -> None:
        """Say that a topic exists."""
        self.pipeline.announce(topic)

    def withdraw_silent_cameras(self) -> None:
        """Keep frames from following a camera that is advertised but sends nothing."""
        store = self.pipeline.store
        for name, kind in list(store.types.items()):
            if kind in (*topics.CAMERA_TYPES, *topics.LIDAR_TYPES) and name not in store.series:
                self.pipeline.withdraw(name)

    def hurry_frames(self, wanted: bool) -> None:
        """Say whether anyone wants each frame as soon as it can be built."""
        unhurried_ns = min(_UNHURRIED_FRAMES_NS, to_ns(self.config.sync.max_wait))
        self._frame_patience_ns = 0 if wanted else unhurried_ns
        self.pipeline.frames.patience_ns = self._frame_patience_ns

    def problems(self) -> list[Problem]:
        """What the user should know about or set."""
        faults = self._detector_faults() | ({ANNOTATOR: self._failure} if self._failure else {})
        lasting = (incident for incident in self._incidents.lasting if incident.kind != "fault")
        return [
            *(Problem(f"{where} failed: {why}") for where, why in faults.items()),
            *self.pipeline.problems(),
            *(Problem(f"{incident.topic}: {incident.detail}") for incident in lasting),
        ]

    def step(self, step: Arrivals) -> Derived:
        """What a step decides."""
        self._latched.update(describes_robot(step.batches))
        if self._resume_ns is not None:
            if step.until_ns < self._resume_ns:
                return self._derive(Annotations(), step.until_ns)
            step = self._resume(step)
        try:
            return self._derive(self.pipeline.step(step), step.until_ns)
        except (Exception, SystemExit) as error:
            return self._crashed(error, step.until_ns)

    def skip(self, step: Arrivals, why: str) -> Derived:
        """Pass over a step, of which only the messages that describe the robot are needed."""
        self._latched.update(describes_robot(step.batches))
        return self._fail(why, step.until_ns)

    def finish(self) -> Derived:
        """The frames that are still waiting, when no more input is coming for now."""
        try:
            found = self._derive(self.pipeline.finish(), self._until_ns)
        except (Exception, SystemExit) as error:
            found = self._crashed(error, self._until_ns)
        return Derived(NEVER, found.batches, found.events, found.config)

    def hindsight(self, begin_ns: int, end_ns: int) -> Callable[[], Settled]:
        """The work that settles a take. Raises MissedTakeError after a restart during it."""
        if begin_ns < self._seen_from_ns:
            raise MissedTakeError("the annotator was restarted during the take")
        return self.pipeline.hindsight(begin_ns, end_ns)

    def forget_before(self, time_ns: int) -> None:
        """Say that no take that is still to be settled begins before this receive time."""
        self.pipeline.forget_before(time_ns)

    def restart_failed_detectors(self) -> None:
        """Give the detectors that have raised another chance, as a take begins."""
        self.pipeline.restart_failed_detectors()
        if self._resume_ns is None:
            self._failure = ""

    def reset(self) -> None:
        """Forget everything but the topics and the robot's description, after a jump in time."""
        self._replace_pipeline(self.pipeline, resume_ns=0)
        self._incidents, self._open_segments = IncidentLog(), {}
        self._seen_from_ns, self._until_ns = -NEVER, 0

    def without(self, plugins: Collection[str], why: str) -> Annotator:
        """An annotator to take over from this one, which is stuck in one of these plug-ins."""
        remaining = tuple(name for name in self._plugins if name not in plugins)
        successor = Annotator(replace(self.config, detectors=remaining))
        successor._latched, successor._incidents = self._latched, self._incidents
        successor._open_segments, successor._until_ns = self._open_segments, self._until_ns
        successor._frame_patience_ns = self._frame_patience_ns
        successor._hung_plugins = self._hung_plugins | dict.fromkeys(plugins, why)
        successor._seen_from_ns = NEVER
        successor._replace_pipeline(self.pipeline, resume_ns=0)
        return successor

    def _crashed(self, error: BaseException, until_ns: int) -> Derived:
        why = f"{type(error).__name__}: {error}"
        level = logging.DEBUG if why == self._failure else logging.ERROR
        logger.log(level, "the annotator failed, and is restarted", exc_info=error)
        return self._fail(why, until_ns)

    def _fail(self, why: str, until_ns: int) -> Derived:
        self._replace_pipeline(self.pipeline, until_ns + _RESTART_AFTER_NS)
        self._failure, self._seen_from_ns = why, NEVER
        return self._derive(Annotations(), until_ns)

    def _replace_pipeline(self, old: Pipeline, resume_ns: int) -> None:
        self.pipeline = Pipeline(self.config, self._policy)
        self.pipeline.frames.patience_ns = self._frame_patience_ns
        for name, kind in old.store.types.items():
            self.pipeline.announce(Topic(name, kind))
        self._models, self._resume_ns = {}, resume_ns

    def _resume(self, step: Arrivals) -> Arrivals:
        """The first step of a restarted pipeline, which begins with the robot's description."""
        begin_ns = min((int(b.received_ns[0]) for b in step.batches), default=step.until_ns - 1)
        self._resume_ns = None
        self._seen_from_ns = min(self._seen_from_ns, begin_ns)
        described = {batch.topic.name for batch in describes_robot(step.batches)}
        others = [batch for batch in step.batches if batch.topic.name not in described]
        return Arrivals(self._latched.at(begin_ns) + others, step.until_ns)

    def _derive(self, found: Annotations, until_ns: int) -> Derived:
        batches = [encode_frames(frames) for frames in found.frames]
        for time_ns, config in found.setups:
            setup = Setup(config, [str(problem) for problem in self.pipeline.robot.problems])
            batches += encode_document(topics.SETUP, setup, time_ns)
        found.models.sort(key=lambda model: model.received_ns)
        for time_ns, models in groupby(found.models, lambda model: model.received_ns):
            self._models.update({model.arm: model for model in models})
            batches += encode_document(topics.MODEL, self._models, time_ns)
        batches += encode_batch(topics.EVENTS, found.events)
        batches += encode_batch(topics.SEGMENTS, self._follow_segments(found.segments, until_ns))
        incidents = self._incidents.update(
            found.incidents + self._fault_reports(until_ns), until_ns
        )
        batches += encode_batch(topics.INCIDENTS, incidents)
        self._until_ns = until_ns
        return Derived(
            until_ns, batches, found.events, found.setups[-1][1] if found.setups else None
        )

    def _follow_segments(self, segments: list[Segment], until_ns: int) -> list[Segment]:
        """The segments to send on. Those that a failed pipeline left open are closed here."""
        if self._resume_ns is not None:
            segments = [
                replace(segment, end_ns=max(until_ns, segment.start_ns), received_ns=until_ns - 1)
                for segment in self._open_segments.values()
            ]
        for segment in segments:
            if segment.end_ns is None:
                self._open_segments[segment.id] = segment
            else:
                self._open_segments.pop(segment.id, None)
        return segments

    def _detector_faults(self) -> dict[str, str]:
        faults = {f"the {name} plug-in": why for name, why in self._hung_plugins.items()}
        for arm, physics in self.pipeline.physics.items():
            faults |= {f"the {name} detector of {arm}": why for name, why in physics.faults.items()}
        return faults

    def _fault_reports(self, until_ns: int) -> list[Incident]:
        """A fault is reported at every step, which keeps its incident open in later episodes."""
        faults = self._detector_faults()
        if self._resume_ns is not None and self._failure:
            faults[ANNOTATOR] = self._failure
        return [
            Incident(
                topic=where,
                kind="fault",
                start_ns=min(self._until_ns or NEVER, until_ns - 1),
                end_ns=until_ns,
                detail=why,
                received_ns=until_ns - 1,
            )
            for where, why in faults.items()
        ]
