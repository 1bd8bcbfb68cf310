"""Runs the pipeline so that no fault in it can stop a recording, and encodes what it finds."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import groupby

from robot_annotate.codec.documents import Setup, encode_document
from robot_annotate.codec.frames import encode_frames
from robot_annotate.codec.own_messages import encode_batch
from robot_annotate.core import topics
from robot_annotate.core.annotations import ArmModel
from robot_annotate.core.config import Config
from robot_annotate.core.messages import Arrivals, Batch, Topic
from robot_annotate.core.status import Incident
from robot_annotate.core.time import SECOND, to_ns
from robot_annotate.episode.latched import Latched
from robot_annotate.physics.plugins import find_plugins
from robot_annotate.pipeline import Annotations, Pipeline
from robot_annotate.record.sync_policies import matcher_factory
from robot_annotate.robot.config_mistakes import wrong_names
from robot_annotate.signals.incidents import IncidentLog

_FRAMES_NS = SECOND // 5
_RESTART_AFTER_NS = SECOND // 2


class Annotator:
    """Raw messages in, messages of the derived topics out."""

    def __init__(self, config: Config, resume: Mapping[str, ArmModel] | None = None) -> None:
        self._config = config
        self._policy = matcher_factory(config.sync)
        find_plugins(config.detectors, ())
        self.pipeline = Pipeline(config, self._policy, resume)
        self._latched = Latched()
        self._models: dict[str, ArmModel] = {}
        self._incidents = IncidentLog()
        self._faults: dict[str, str] = {}
        self._resume_ns: int | None = None
        """When to feed a pipeline that was just made, if there is one."""
        self._until_ns = 0

    def announce(self, topic: Topic) -> None:
        """Say that a topic exists."""
        self.pipeline.announce(topic)

    def withdraw_silent_cameras(self) -> None:
        """A camera that is advertised but sends nothing must not be the one that frames follow."""
        store = self.pipeline.store
        for name, kind in list(store.types.items()):
            if kind in (*topics.CAMERA_TYPES, *topics.LIDAR_TYPES) and name not in store.series:
                self.pipeline.withdraw(name)

    def hurry_frames(self, wanted: bool) -> None:
        """Say whether anyone wants each frame as soon as it can be built."""
        self.pipeline.frames.patience_ns = (
            0 if wanted else min(_FRAMES_NS, to_ns(self._config.sync.max_wait))
        )

    def problems(self) -> list[str]:
        """What the user should know about or set."""
        faults = [f"{where} failed: {why}" for where, why in self._faults.items()]
        lasting = [f"{i.topic}: {i.detail}" for i in self._incidents.lasting if i.kind != "fault"]
        mistakes = wrong_names(self._config, self.pipeline.store)
        return [*faults, *mistakes, *self.pipeline.rig.doubts, *lasting]

    def restart(self, at_ns: int = 0) -> None:
        """Forget everything but the topics and the latched messages, as after a jump in time."""
        types = self.pipeline.store.types
        self.pipeline = Pipeline(self._config, self._policy)
        for name, kind in types.items():
            self.pipeline.announce(Topic(name, kind))
        self._models, self._incidents, self._resume_ns = {}, IncidentLog(), at_ns

    def step(self, step: Arrivals) -> list[Batch]:
        """What a step decides."""
        self._until_ns = step.until_ns
        self._latched.update(b for b in step.batches if topics.is_static_tf(b.topic.name))
        try:
            if self._resume_ns is None:
                return self._encoded(self.pipeline.step(step))
            if step.until_ns < self._resume_ns:
                return []
            self._resume_ns = None
            begin_ns = min((int(b.received_ns[0]) for b in step.batches), default=step.until_ns - 1)
            moving = [b for b in step.batches if not topics.is_static_tf(b.topic.name)]
            whole = Arrivals(self._latched.at(begin_ns) + moving, step.until_ns)
            return self._encoded(self.pipeline.step(whole))
        except Exception as error:
            self.restart(step.until_ns + _RESTART_AFTER_NS)
            fault = self._fault("the annotator", f"{type(error).__name__}: {error}")
            return encode_batch(topics.INCIDENTS, self._incidents.update([fault], step.until_ns))

    def finish(self) -> list[Batch]:
        """The frames that are still waiting, once no more input is coming."""
        try:
            return self._encoded(self.pipeline.finish())
        except Exception:
            return []

    def _encoded(self, found: Annotations) -> list[Batch]:
        batches = [encode_frames(frames) for frames in found.frames]
        for time_ns, config in found.setups:
            setup = Setup(config, self.pipeline.rig.doubts)
            batches += encode_document(topics.SETUP, setup, time_ns)
        found.models.sort(key=lambda model: model.received_ns)
        for time_ns, models in groupby(found.models, lambda model: model.received_ns):
            self._models.update({model.arm: model for model in models})
            batches += encode_document(topics.MODEL, self._models, time_ns)
        for arm, physics in self.pipeline.physics.items():
            for name, why in physics.faults.items():
                if (where := f"the {name} detector of {arm}") not in self._faults:
                    found.incidents.append(self._fault(where, why))
        batches += encode_batch(topics.EVENTS, found.events)
        batches += encode_batch(topics.SEGMENTS, found.segments)
        incidents = self._incidents.update(found.incidents, self._until_ns)
        return batches + encode_batch(topics.INCIDENTS, incidents)

    def _fault(self, where: str, why: str) -> Incident:
        self._faults[where] = why
        now_ns = self._until_ns - 1
        return Incident(
            topic=where,
            kind="fault",
            start_ns=now_ns,
            end_ns=now_ns + 1,
            detail=why,
            received_ns=now_ns,
        )
