"""Runs the pipeline over a source, and keeps what `doctor` judges."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from robot_annotate.core.config import Config
from robot_annotate.core.messages import Batch
from robot_annotate.core.problems import Problem
from robot_annotate.core.time import SECOND
from robot_annotate.pipeline import Pipeline
from robot_annotate.preflight.motion_log import MotionLog
from robot_annotate.record import recorded_topics
from robot_annotate.record.annotator import Annotator
from robot_annotate.signals.health import HealthMonitor
from robot_annotate.signals.survey import Source


@dataclass(frozen=True)
class Observation:
    """What some seconds of a source showed."""

    source: Source
    given: Config
    """The user's config. `config` is the effective one."""
    pipeline: Pipeline
    problems: list[Problem]
    health: HealthMonitor
    motion: MotionLog
    latest: dict[str, Batch]
    """The last batch of each topic."""
    stalls: Counter[str]
    seconds: float

    @property
    def config(self) -> Config:
        """The effective config."""
        return self.pipeline.robot.config


def observe(source: Source, config: Config, seconds: float) -> Observation:
    """Read a source to its end, or for `seconds` from its first message."""
    annotator, health, motion = Annotator(config), HealthMonitor(), MotionLog()
    latest: dict[str, Batch] = {}
    stalls: Counter[str] = Counter()
    first_ns: int | None = None
    elapsed_ns = 1
    for step in source.steps:
        for topic in list(source.topics.values()):
            if topic.name not in annotator.pipeline.store.types:
                annotator.announce(topic)
        annotator.step(step)
        health.required = recorded_topics.required(annotator.pipeline.robot.config)
        stalls.update(i.topic for i in health.update(step) if i.kind == "gap" and i.end_ns is None)
        motion.add(step, annotator.pipeline)
        latest.update({batch.topic.name: batch for batch in step.batches})
        if first_ns is None:
            first_ns = min((int(batch.received_ns[0]) for batch in step.batches), default=None)
        if first_ns is not None:
            elapsed_ns = step.until_ns - first_ns
            if elapsed_ns > seconds * SECOND:
                break
    health.hints = source.hints
    damage = source.bag.warnings if source.bag else []
    problems = [*annotator.problems(), *source.problems, *map(Problem, damage)]
    pipeline = annotator.pipeline
    return Observation(
        source, config, pipeline, problems, health, motion, latest, stalls, elapsed_ns / SECOND
    )
