"""A look at what a bag or a live graph has."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from robot_annotate.bags.bag import Bag
from robot_annotate.core import topics
from robot_annotate.core.config import Config
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.messages import Arrivals, Topic
from robot_annotate.core.time import SECOND
from robot_annotate.robot.config_mistakes import wrong_names, wrong_topics
from robot_annotate.signals.store import SignalStore

SIGNAL_TYPES = (topics.JOINT_STATE, topics.TF, topics.WRENCH)


@dataclass(slots=True)
class Source:
    """Messages from a bag or a live graph, to be read once."""

    name: str
    topics: dict[str, Topic]
    steps: Iterator[Arrivals]
    hints: dict[str, str] = field(default_factory=dict)
    """Why each topic may be silent."""
    problems: list[str] = field(default_factory=list)
    losses: dict[str, int] = field(default_factory=dict)


def signals_of(bag: Bag) -> Source:
    """A bag's joints, wrenches and TF."""
    present = {name: topic for name, topic in bag.topics.items() if bag.counts[name]}
    signals = {name for name, topic in present.items() if topic.type in SIGNAL_TYPES}
    return Source(str(bag.path), present, bag.steps(signals))


def everything_in(bag: Bag) -> Source:
    """A bag's messages, but for the product's own."""
    present = {n: t for n, t in bag.topics.items() if topics.own_name(n) is None}
    return Source(str(bag.path), present, bag.steps(present), problems=bag.warnings)


def survey(source: Source, enough: Callable[[SignalStore], bool] = lambda _: False) -> SignalStore:
    """The topics, joints and frames of a source, read until `enough` says so."""
    store = SignalStore({})
    for step in source.steps:
        store.add(store.decode(step.batches))
        store.forget(step.until_ns - 10 * SECOND)
        if enough(store):
            break
    for topic in source.topics.values():
        store.announce(topic)
    return store


def refuse_wrong_names(bag: Bag, config: Config) -> None:
    """Raise an error that lists what does exist, if the config names something that does not."""
    mistakes = wrong_topics(config, {name: topic.type for name, topic in bag.topics.items()})
    if not mistakes and config.arms:
        store = survey(signals_of(bag), lambda seen: not wrong_names(config, seen, strict=True))
        mistakes = wrong_names(config, store)
    if mistakes and not any("truncated" in warning for warning in bag.warnings):
        raise AnnotateError(f"the config does not fit {bag.path}:\n  " + "\n  ".join(mistakes))
