"""Follows the ROS graph: subscribes as publishers appear, with the QoS that each needs."""

from __future__ import annotations

import logging
import time
from typing import Any

from robot_annotate.codec.typestore import own_topic
from robot_annotate.core import topics
from robot_annotate.core.config import Config
from robot_annotate.core.messages import Batch, Qos, Topic
from robot_annotate.nodes.intake import Intake
from robot_annotate.nodes.interfaces import message_class, qos_of, topic_of
from robot_annotate.nodes.runtime import companion_node
from robot_annotate.record import recorded_topics
from robot_annotate.robot.config_mistakes import named_topics

logger = logging.getLogger(__name__)

MAX_TOPICS = 1000
CLOCK = Topic("/clock", "rosgraph_msgs/msg/Clock")
_THOROUGH_EVERY_S = 3.0
"""A publisher that is replaced between two polls leaves the count as it was."""
_NO_PUBLISHER = "it has no publisher; is its driver running?"
_PUBLISHER_GONE = "its publisher has gone; restart its driver"
_PUBLISHER_SILENT = (
    "it has a publisher, which is stuck, or whose messages do not get through "
    "(see `robot-annotate doctor`)"
)


class Graph:
    """`everything` is for a recorder; an annotator needs only the topics that it can read."""

    def __init__(self, node: Any, config: Config, everything: bool) -> None:
        self.hints: dict[str, str] = {name: _NO_PUBLISHER for _, name, _ in named_topics(config)}
        """Why each topic may be silent."""
        self.intakes: list[Intake] = []
        """One for each topic and type. Images come first, so that the signals are the freshest."""
        self._node, self._config, self._everything = node, config, everything
        self._companions: list[Any] = []
        """A DDS participant can have only one type for a topic, so further types need these."""
        self._by_name: dict[str, dict[str, Intake]] = {}
        """By resolved name, then by type."""
        self._own: dict[str, Topic] = {}
        self._refused: dict[str, dict[str, str]] = {}
        """Why a topic cannot be subscribed to, by name and then by type."""
        self._past_limit: list[str] = []
        self._listing: list[Any] = []
        self._chosen: list[str] = []
        self._counts: dict[str, int] = {}
        self._thorough = 0.0
        self._clock = Intake(node, CLOCK.name, message_class(CLOCK.type), CLOCK)
        self._clock.match([Qos(reliable=False)], 0)

    @property
    def left_out(self) -> dict[str, str]:
        """The topics that should be recorded and cannot be, each with the reason."""
        reasons = {name: "; ".join(why.values()) for name, why in self._refused.items()}
        if self._past_limit:
            names = ", ".join(self._past_limit)
            why = f"at most {MAX_TOPICS} topics are; set recording.exclude. Left out: {names}"
            reasons["every further topic"] = why
        return reasons

    @property
    def has_clock(self) -> bool:
        """Whether /clock has a publisher."""
        return bool(self._node.count_publishers(CLOCK.name))

    def listen_to_own(self, name: str) -> None:
        """Subscribe to one of the product's topics, in the node's namespace."""
        topic, resolved = own_topic(name), self._node.resolve_topic_name(name[1:])
        self._own[resolved] = topic
        intake = Intake(self._node, name[1:], message_class(topic.type), topic)
        intake.match([Qos(latched=topic.latched)], 0)
        self._add(resolved, intake)

    def poll(self) -> bool:
        """Look at the graph, and return whether anything may have changed."""
        listing = self._node.get_topic_names_and_types()
        counts = self._count_publishers()
        thorough = time.monotonic() - self._thorough > _THOROUGH_EVERY_S
        if listing == self._listing and counts == self._counts and not thorough:
            return False
        if listing != self._listing or thorough:
            self._listing, self._thorough = listing, time.monotonic()
            self._choose(dict(listing))
            counts = self._count_publishers()
        for name, count in counts.items():
            intakes = list(self._by_name.get(name, {}).values())
            is_well = intakes and all(intake.heard and intake.publishers for intake in intakes)
            if count != self._counts.get(name) or (thorough and not is_well):
                self._follow(name)
            if thorough:
                for intake in intakes:
                    intake.heard = False
        self._counts = counts
        return True

    def drain(self) -> tuple[list[Batch], Batch | None]:
        """What has arrived on every topic, and on /clock."""
        now_ns = time.time_ns()
        batches = [batch for intake in self.intakes if (batch := intake.drain(now_ns))]
        return batches, self._clock.drain(now_ns)

    def close(self) -> None:
        """Leave the graph with the companion nodes. The main node is the caller's."""
        self.intakes = []
        while self._companions:
            node = self._companions.pop()
            node.destroy_node()
            node.context.shutdown()

    def _count_publishers(self) -> dict[str, int]:
        return {name: self._node.count_publishers(name) for name in self._chosen}

    def _add(self, name: str, intake: Intake) -> None:
        self._by_name.setdefault(name, {})[intake.topic.type] = intake
        self.intakes = sorted([*self.intakes, intake], key=lambda each: not each.topic.large)

    def _choose(self, listing: dict[str, list[str]]) -> None:
        types = {name: min(kinds, key=_sensors_first) for name, kinds in listing.items()}
        offered = {
            name: kind
            for name, kind in types.items()
            # A transport that is only subscribed to must not be preferred to one that is sent.
            if kind not in topics.CAMERA_TYPES or self._node.count_publishers(name)
        }
        names = recorded_topics.chosen(self._config, offered, self._by_name)
        if not self._everything:
            names &= recorded_topics.annotated(self._config, offered)
        ranked = sorted(names, key=lambda name: (_sensors_first(types[name]), name))
        self._chosen = [*ranked[:MAX_TOPICS], *self._own]
        self._past_limit = [name for name in ranked[MAX_TOPICS:] if name not in self._by_name]

    def _follow(self, name: str) -> None:
        node, own = self._node, self._own.get(name)
        if not own and node.resolve_topic_name(name) != name:
            return  # It is remapped to another topic, which is followed under its own name.
        publishers = node.get_publishers_info_by_topic(name, no_mangle=False)
        me = node.get_name(), node.get_namespace()
        intakes = self._by_name.get(name, {})
        if not intakes and all((p.node_name, p.node_namespace) == me for p in publishers):
            return
        self.hints[name] = _PUBLISHER_SILENT if publishers else _PUBLISHER_GONE
        offered: dict[str, list[Qos]] = {kind: [] for kind in intakes}
        for publisher in publishers:
            offered.setdefault(publisher.topic_type, []).append(qos_of(publisher))
        for kind in [own.type] if own else sorted(offered, key=_sensors_first):
            if kind in self._refused.get(name, ()):
                continue
            try:
                self._subscribe(name, kind, offered[kind])
            except Exception as error:  # One odd topic must not end a recording.
                logger.debug("cannot subscribe to %s", name, exc_info=True)
                self._refused.setdefault(name, {})[kind] = str(error)

    def _subscribe(self, name: str, kind: str, offered: list[Qos]) -> None:
        intakes = self._by_name.get(name, {})
        intake = intakes.get(kind)
        if name in self._own:
            # A command that a latched publisher sent before this node came is an old one.
            offered = [qos._replace(latched=self._own[name].latched) for qos in offered]
        elif offered:
            topic = topic_of(name, kind, offered)
            if intake is None:
                intake = Intake(self._node_for(len(intakes)), name, _installed(kind), topic)
                self._add(name, intake)
            elif topic.latched or not intake.topic.latched:
                intake.topic = topic
        if intake:
            intake.match(offered, len(offered))

    def _node_for(self, earlier_types: int) -> Any:
        if earlier_types > len(self._companions):
            self._companions.append(companion_node(self._node, earlier_types))
        return [self._node, *self._companions][earlier_types]


def _sensors_first(message_type: str) -> bool:
    return message_type not in topics.SENSOR_TYPES


def _installed(message_type: str) -> Any:
    if found := message_class(message_type):
        return found
    raise LookupError(
        f"its type {message_type} is not installed here; source the workspace that has it"
    )
