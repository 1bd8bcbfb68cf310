"""Follows the ROS graph: subscribes as publishers appear, with the QoS that each needs."""

from __future__ import annotations

import time
from typing import Any

from robot_annotate.codec.typestore import own_topic
from robot_annotate.core import topics
from robot_annotate.core.config import Config
from robot_annotate.core.messages import Batch, Topic
from robot_annotate.nodes.intake import Intake
from robot_annotate.nodes.interfaces import delivery, message_class, topic_of
from robot_annotate.record import recorded_topics
from robot_annotate.robot.config_mistakes import named_topics

MAX_TOPICS = 1000
CLOCK = Topic("/clock", "rosgraph_msgs/msg/Clock")
_THOROUGH_EVERY_S = 3.0
"""A publisher that is replaced between two polls leaves the count as it was."""


class Graph:
    """`everything` is for a recorder; an annotator needs only what it can read."""

    def __init__(self, node: Any, config: Config, everything: bool) -> None:
        self.intakes: dict[str, Intake] = {}
        self.hints: dict[str, str] = {}
        """Why each topic may be silent."""
        self._skipped: dict[str, str] = {}
        self._node, self._config, self._everything = node, config, everything
        self._own: dict[str, Topic] = {}
        self._listing: list[Any] = []
        self._chosen: dict[str, str] = {}
        self._counts: dict[str, int] = {}
        self._active: list[Intake] = []
        self._thorough = 0.0
        self._clock = Intake(node, CLOCK.name, message_class(CLOCK.type), CLOCK)
        self._clock.match([(False, False)], 0)

    @property
    def problems(self) -> list[str]:
        """The topics that are not being recorded, though they would be by default."""
        return [problem for problem in self._skipped.values() if problem]

    @property
    def has_clock(self) -> bool:
        """Whether /clock has a publisher."""
        return bool(self._node.count_publishers(CLOCK.name))

    def listen_to_own(self, name: str) -> None:
        """Subscribe to one of the product's topics, in the node's namespace."""
        topic, resolved = own_topic(name), self._node.resolve_topic_name(name[1:])
        self._own[resolved] = topic
        self.intakes[resolved] = intake = Intake(
            self._node, name[1:], message_class(topic.type), topic
        )
        intake.match([(True, topic.latched)], 0)
        self._order()

    def poll(self) -> bool:
        """Look at the graph; True if anything may have changed."""
        listing = self._node.get_topic_names_and_types()
        counts = {name: self._node.count_publishers(name) for name in self._chosen}
        thorough = time.monotonic() - self._thorough > _THOROUGH_EVERY_S
        if listing == self._listing and counts == self._counts and not thorough:
            return False
        if listing != self._listing or thorough:
            self._listing, self._thorough = listing, time.monotonic()
            self._choose(dict(listing))
            counts = {name: self._node.count_publishers(name) for name in self._chosen}
        for name, count in counts.items():
            intake = self.intakes.get(name)
            unsure = thorough and not (intake and intake.heard and intake.publishers)
            if count != self._counts.get(name) or unsure:
                try:
                    self._follow(name)
                except Exception as error:  # one odd topic must not end a recording
                    self._skipped[name] = f"{name} is not recorded: {error}"
            if thorough and intake:
                intake.heard = False
        self._counts = counts
        self._order()
        return True

    def drain(self) -> tuple[list[Batch], Batch | None]:
        """What has arrived on every topic, and on /clock."""
        now_ns = time.time_ns()
        batches = [batch for intake in self._active if (batch := intake.drain(now_ns))]
        return batches, self._clock.drain(now_ns)

    def drop_large(self, batches: list[Batch]) -> None:
        """Stop recording the topics that were taken for small ones, and are not."""
        for topic, _, payloads in batches:
            name = topic.name
            if len(payloads[0]) <= recorded_topics.SMALL_BYTES or topic.type in topics.SENSOR_TYPES:
                continue
            wanted = topic.latched or recorded_topics.is_asked_for(self._config, name)
            if not wanted and name in self.intakes and name not in self._own:
                self.intakes.pop(name).close()
                self._order()
                self._skipped[name] = (
                    f"{name} is not recorded, as its messages are large: name it in "
                    "recording.include to record it, or in recording.exclude to hide this"
                )

    def _order(self) -> None:
        """Images are taken first, so that the signals are as fresh as can be."""
        self._active = sorted(self.intakes.values(), key=lambda intake: not intake.large)

    def _choose(self, listing: dict[str, list[str]]) -> None:
        types = {name: kinds[0] for name, kinds in listing.items()}
        offered = {
            name: kind
            for name, kind in types.items()
            # A transport that is only subscribed to must not be preferred to one that is sent.
            if kind not in topics.CAMERA_TYPES or self._node.count_publishers(name)
        }
        names = recorded_topics.chosen(self._config, offered, self.intakes)
        if not self._everything:
            named = {name for _, name, _ in named_topics(self._config)}
            names = {name for name in names if name in named or types[name] in topics.READ_TYPES}
        ranked = sorted(names, key=lambda name: (types[name] not in topics.SENSOR_TYPES, name))
        self._chosen = {name: types[name] for name in ranked[:MAX_TOPICS]}
        self._chosen.update({name: topic.type for name, topic in self._own.items()})
        over = len(ranked) - MAX_TOPICS
        self._skipped[""] = (over > 0) * (
            f"{over} topics past the limit of {MAX_TOPICS} are not recorded: set recording.exclude"
        )
        for _, name, _ in named_topics(self._config):
            self.hints.setdefault(name, "it has no publisher; is its driver running?")

    def _follow(self, name: str) -> None:
        node = self._node
        if name in self._skipped or (
            name not in self._own and node.resolve_topic_name(name) != name
        ):
            return
        publishers = node.get_publishers_info_by_topic(name, no_mangle=False)
        me = node.get_name(), node.get_namespace()
        intake = self.intakes.get(name)
        if intake is None and all((p.node_name, p.node_namespace) == me for p in publishers):
            return
        kind = intake.topic.type if intake else publishers[0].topic_type
        deliveries = [delivery(p) for p in publishers if p.topic_type == kind]
        self.hints[name] = (
            "it has a publisher, which is stuck, or whose messages do not get through "
            "(see `robot-annotate doctor`)"
            if deliveries
            else "its publisher has gone; restart its driver"
        )
        if name in self._own:
            # A latched command is an old one.
            deliveries = [(reliable, self._own[name].latched) for reliable, _ in deliveries]
        elif message_class(kind) is None:
            self._skipped[name] = (
                f"{name} is not recorded: its type {kind} is not installed here; "
                "source the workspace that has it"
            )
            return
        elif deliveries:
            topic = topic_of(name, kind, deliveries)
            intake = self.intakes.setdefault(
                name, intake or Intake(node, name, message_class(kind), topic)
            )
            if topic.latched >= intake.topic.latched:
                intake.topic = topic
        if intake:
            intake.match(deliveries, len(deliveries))
