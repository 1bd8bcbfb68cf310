"""Puts a bag on the graph, with /clock. It must never move a robot."""

from __future__ import annotations

import logging
import struct
import threading
import time
from collections.abc import Sequence
from itertools import repeat
from operator import itemgetter
from typing import Any

from rclpy.duration import Duration
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from robot_annotate.bags.bag import Bag
from robot_annotate.core import topics
from robot_annotate.core.config import Config
from robot_annotate.core.errors import AnnotateError, printable, unknown
from robot_annotate.core.messages import Topic
from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.nodes.graph import CLOCK
from robot_annotate.nodes.interfaces import message_class
from robot_annotate.record.playable import playable
from robot_annotate.record.recorded_topics import matches

logger = logging.getLogger(__name__)

_LOOK_S = 3.5
"""For the discovery of a live robot."""
_SETTLED_S = 1.0
_CLOCK_NS = (2 * MILLISECOND, 10 * MILLISECOND)
"""The least and the most bag time between two /clock messages."""


class Player:
    """`include` holds patterns of further topics to publish."""

    def __init__(self, node: Any, bag: Bag, config: Config, include: Sequence[str]) -> None:
        self._node, self._bag = node, bag
        for pattern in include:
            if not any(matches(name, [pattern]) for name in bag.topics):
                raise AnnotateError(f"in {bag.path} {unknown('topic', pattern, bag.topics)}")
        present = [t for n, t in bag.topics.items() if bag.counts[n] and n != CLOCK.name]
        safe = playable(bag, config)
        wanted = [t for t in present if t.name in safe or matches(t.name, include)]
        self._topics = [topic for topic in wanted if message_class(topic.type)]
        for topic in wanted:
            if topic not in self._topics:
                why = f"{topic.name} is left out: {topic.type} is not installed here"
                logger.warning("%s", printable(why))
        withheld = [t.name for t in present if t not in wanted and not _is_own(t)]
        if withheld:
            names = printable(", ".join(withheld))
            logger.info("not published, in case they move a robot: %s", names)
        if not self._topics:
            raise AnnotateError(f"{bag.path} has no sensor, TF or command messages to publish")
        self._publishers: dict[str, Any] = {}
        self._checked = 0.0

    def play(self, rate: float, loop: bool, wait_s: float, stop: threading.Event) -> None:
        """Look for a live robot, wait up to `wait_s` for a subscriber, and play."""
        self._publishers = {topic.name: self._publisher(topic) for topic in (CLOCK, *self._topics)}
        self._await_subscribers(wait_s, stop)
        seconds = (self._bag.end_ns - self._bag.start_ns) / SECOND
        logger.info("playing %.1f s at %gx", seconds, rate)
        while self._play_once(rate, stop) and loop:
            pass
        for publisher in self._publishers.values():
            publisher.wait_for_all_acked(Duration(seconds=2))
        for warning in self._bag.warnings:
            logger.warning("%s", printable(warning))

    def _refuse_live_robot(self) -> None:
        self._checked = time.monotonic()
        sensors = (t.name for t in self._topics if t.type in topics.SENSOR_TYPES)
        names = [CLOCK.name, *(name for name in sensors if not topics.is_static_tf(name))]
        node = self._node
        if live := [n for n in names if node.count_publishers(node.resolve_topic_name(n)) > 1]:
            raise AnnotateError(
                f"refusing to play: something else publishes {', '.join(live)}, so a robot may be "
                "live. Stop it, or use another ROS_DOMAIN_ID"
            )

    def _publisher(self, topic: Topic) -> Any:
        offered = topic.offered_qos
        qos = QoSProfile(depth=50 if topic.large else 2000)
        if offered and not any(each.reliable for each in offered):
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        if topics.is_static_tf(topic.name):
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        elif any(each.latched for each in offered) and not _is_own(topic):
            qos.durability, qos.depth = DurabilityPolicy.TRANSIENT_LOCAL, len(offered)
        own = topics.own_name(topic.name) if _is_own(topic) else None
        name = own[1:] if own else topic.name
        return self._node.create_publisher(message_class(topic.type), name, qos)

    def _await_subscribers(self, wait_s: float, stop: threading.Event) -> None:
        """Wait until a sensor has a subscriber, and no new one has come for a moment."""
        began = changed = time.monotonic()
        sensors = [self._publishers[t.name] for t in self._topics if not _is_own(t)]
        counts: list[int] = []
        while not stop.wait(0.05):
            now, before = time.monotonic(), counts
            counts = [publisher.get_subscription_count() for publisher in self._publishers.values()]
            changed = changed if counts == before else now
            heard = any(publisher.get_subscription_count() for publisher in sensors)
            self._refuse_live_robot()
            settled = now - changed > _SETTLED_S if heard else now - began > wait_s
            if settled and now - began > _LOOK_S:
                return

    def _play_once(self, rate: float, stop: threading.Event) -> bool:
        bag, clock = self._bag, self._publishers[CLOCK.name]
        began, told_ns = time.monotonic(), bag.start_ns - _CLOCK_NS[0]

        def reach(time_ns: int) -> bool:
            nonlocal told_ns
            while time_ns - told_ns >= _CLOCK_NS[0] and not stop.is_set():
                told_ns = min(time_ns, told_ns + round(_CLOCK_NS[1] * max(rate, 1)))
                due = began + (told_ns - bag.start_ns) / SECOND / rate
                if (early := due - time.monotonic()) > 0:
                    stop.wait(early)
                clock.publish(b"\0\1\0\0" + struct.pack("<iI", *divmod(told_ns, SECOND)))
                if time.monotonic() - self._checked > 0.5:
                    self._refuse_live_robot()
            return not stop.is_set()

        for step in bag.steps({topic.name for topic in self._topics}):
            messages = [
                message
                for topic, times, payloads in step.batches
                for message in zip(times.tolist(), repeat(self._publishers[topic.name]), payloads)
            ]
            for time_ns, publisher, payload in sorted(messages, key=itemgetter(0)):
                if not reach(time_ns):
                    return False
                publisher.publish(bytes(payload))
        return reach(bag.end_ns + _CLOCK_NS[0])


def _is_own(topic: Topic) -> bool:
    return topics.is_own(topic.name, topic.type)
