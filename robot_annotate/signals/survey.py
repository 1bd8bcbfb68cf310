"""A look at what a bag or a live graph has."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from robot_annotate.bags.bag import Bag
from robot_annotate.core import topics
from robot_annotate.core.config import Config
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.messages import Arrivals, Topic
from robot_annotate.core.problems import Problem
from robot_annotate.core.time import SECOND
from robot_annotate.robot.config_mistakes import name_mistakes, topic_mistakes
from robot_annotate.robot.inventory import Inventory, is_description
from robot_annotate.signals.robot_monitor import RobotMonitor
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
    problems: list[Problem] = field(default_factory=list)
    losses: dict[str, int] = field(default_factory=dict)
    bag: Bag | None = None
    """The bag, whose damage comes to light as the steps are read."""


def signals_of(bag: Bag) -> Source:
    """A bag's joints, wrenches, TF and URDFs."""
    present = {name: topic for name, topic in bag.topics.items() if bag.counts[name]}
    signals = {
        name
        for name, topic in present.items()
        if topic.type in SIGNAL_TYPES or is_description(name, topic.type)
    }
    return Source(str(bag.path), present, bag.steps(signals))


def everything_in(bag: Bag) -> Source:
    """A bag's messages, apart from the product's own."""
    present = {n: topic for n, topic in bag.topics.items() if not topics.is_own(n, topic.type)}
    return Source(str(bag.path), present, bag.steps(present), bag=bag)


def survey(
    source: Source, config: Config, enough: Callable[[Inventory], bool] = lambda _: False
) -> RobotMonitor:
    """What a source shows of the robot, read to its end or until `enough` says so."""
    store = SignalStore({})
    monitor = RobotMonitor(config, store)
    for step in source.steps:
        store.add(store.decode(step.batches))
        monitor.read_descriptions(step.batches)
        monitor.review(step.until_ns)
        store.forget(step.until_ns - 10 * SECOND)
        if enough(monitor.inventory):
            break
    for topic in source.topics.values():
        store.announce(topic)
    monitor.refresh()
    return monitor


def refuse_wrong_names(bag: Bag, config: Config) -> None:
    """Raise an error that lists what does exist, if the config names something that does not."""
    types = {name: topic.type for name, topic in bag.topics.items()}
    mistakes = [problem for problem in topic_mistakes(config, types) if problem.mistake]
    if not mistakes and config.arms:
        monitor = survey(
            signals_of(bag), config, lambda seen: not name_mistakes(config, seen, needs_tf=True)
        )
        mistakes = name_mistakes(config, monitor.inventory)
    # What seems to be missing may have been in the damaged part.
    if mistakes and not any(damage.is_loss for damage in bag.damage):
        listed = "".join(f"\n  {mistake}" for mistake in mistakes)
        raise AnnotateError(f"the config does not fit {bag.path}:{listed}")
