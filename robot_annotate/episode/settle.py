"""Settles an episode from its stored messages, when no running pipeline has seen them all."""

from __future__ import annotations

import logging

from robot_annotate.codec.documents import read_models
from robot_annotate.core import topics
from robot_annotate.core.annotations import ArmModel, Settled
from robot_annotate.core.config import Config
from robot_annotate.core.messages import Arrivals
from robot_annotate.episode.clocks import stepped_before
from robot_annotate.episode.reader import Episode
from robot_annotate.pipeline import Pipeline

_log = logging.getLogger(__name__)


def settle(episode: Episode, end_ns: int | None = None, config: Config | None = None) -> Settled:
    """Run a fresh pipeline over an episode's signals, and give its conclusions with hindsight.

    The episode may still be open for writing; then pass the take's `end_ns`. Images and clouds
    are not read, and nothing is written. Whatever the pipeline raises is passed on.
    """
    bag, config = episode.bag, config or episode.config
    end_ns = episode.end_ns if end_ns is None else end_ns
    signals = {
        name: topic
        for name, topic in bag.topics.items()
        if bag.counts[name] and not topics.is_own(name, topic.type) and not topic.large
    }
    pipeline = Pipeline(config, resume=initial_models(episode, config))
    pipeline.store.stepped = stepped_before(episode)
    for topic in signals.values():
        pipeline.announce(topic)
    until_ns = end_ns
    for step in bag.steps(signals):
        pipeline.step(step)
        until_ns = max(until_ns, step.until_ns)
    pipeline.step(Arrivals([], until_ns))
    return pipeline.hindsight(episode.start_ns, end_ns)()


def initial_models(episode: Episode, config: Config) -> dict[str, ArmModel]:
    """The models in force when an episode began, for the arms whose wrench `config` keeps."""
    if not episode.bag.counts[topics.MODEL]:
        return {}
    stored = episode.messages(topics.MODEL)
    if not len(stored) or stored.received_ns[0] > episode.bag.start_ns:
        return {}
    try:
        models = read_models(stored.batch(0))
    except ValueError:
        _log.debug(
            "the first model of %s is damaged, so it is learned anew", episode, exc_info=True
        )
        return {}
    before = episode.config.arms
    return {
        name: model
        for name, model in models.items()
        if name in before
        and (name not in config.arms or config.arms[name].wrench in (None, before[name].wrench))
    }
