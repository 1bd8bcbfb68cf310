"""Takes raw messages straight from DDS. The executor would cost several times as much."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from robot_annotate.core import topics
from robot_annotate.core.messages import Batch, Topic
from robot_annotate.signals.health import Counters

Delivery = tuple[bool, bool]
"""Whether a publisher is reliable, and whether it is latched."""
_SMALL_DEPTH, _LARGE_DEPTH = 20_000, 100
_SEQUENCE = "publication_sequence_number"
_REMEMBERED = 4096


class _NeverExecuted(ReentrantCallbackGroup):  # type: ignore[misc]
    def can_execute(self, entity: object) -> bool:
        return False


class Intake:
    """One topic. It has one subscription, or one for each kind where its publishers differ."""

    def __init__(self, node: Any, name: str, message_class: Any, topic: Topic) -> None:
        self.topic = topic
        self.publishers = 0
        self._counted = self._uncounted = self._lost = self._overflow = 0
        self.heard = False
        """Whether anything came since the caller last cleared this."""
        self._node, self._name, self._class = node, name, message_class
        self.large = large = topic.type in (*topics.CAMERA_TYPES, topics.POINT_CLOUD)
        self._depth = _LARGE_DEPTH if large else _SMALL_DEPTH
        self._subscriptions: dict[Delivery, Any] = {}
        self._takes: list[Any] = []
        self._sequence: int | None = None
        self._recent: deque[list[Any]] = deque(maxlen=1 if large else 30)
        self._seen: dict[tuple[int, int, int], None] = {}

    def match(self, deliveries: Iterable[Delivery], publishers: int) -> None:
        """Make sure that each of these kinds of publisher is heard."""
        self.publishers, self._sequence = publishers, None
        for reliable, latched in set(deliveries) - self._subscriptions.keys():
            qos = QoSProfile(depth=self._depth)
            if not reliable:
                qos.reliability = ReliabilityPolicy.BEST_EFFORT
            if latched:
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            self._subscriptions[reliable, latched] = self._node.create_subscription(
                self._class, self._name, id, qos, callback_group=_NeverExecuted(), raw=True
            )
            while self._recent:
                self._unseen(self._recent.popleft())
        # Not public API, but the same from Humble to Kilted.
        self._takes = [each.handle.take_message for each in self._subscriptions.values()]

    def close(self) -> None:
        """Unsubscribe."""
        self._takes = []
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.popitem()[1])

    def drain(self, now_ns: int) -> Batch | None:
        """What is waiting, under the wall-clock times at which DDS received it."""
        taken, message_class = [], self._class
        for take in self._takes:
            for _ in range(self._depth):
                if (message := take(message_class, True)) is None:
                    break
                taken.append(message)
        if len(self._takes) > 1:
            taken = self._unseen(taken)
        elif taken:
            self._recent.append(taken)
        if not taken:
            return None
        self.heard = True
        self._count(taken)
        times = [info["received_timestamp"] or now_ns for _, info in taken]
        if times != (ordered := sorted(times)):
            taken.sort(key=lambda message: message[1]["received_timestamp"])
        return Batch(self.topic, np.array(ordered, np.int64), [payload for payload, _ in taken])

    def take_counts(self) -> Counters:
        """What sequence numbers have shown since the last call."""
        counts = Counters(0, self._lost, self._overflow, self._counted, self._uncounted)
        self._counted = self._uncounted = self._lost = self._overflow = 0
        return counts

    def _unseen(self, taken: list[Any]) -> list[Any]:
        fresh = []
        for payload, info in taken:
            key = info["source_timestamp"], info.get(_SEQUENCE), len(payload)
            if key not in self._seen:
                self._seen[key] = None
                fresh.append((payload, info))
        if len(self._seen) > 2 * _REMEMBERED:
            self._seen = dict.fromkeys(list(self._seen)[-_REMEMBERED:])
        return fresh

    def _count(self, taken: list[Any]) -> None:
        """Numbers tell only with one publisher, and only where the middleware gives them."""
        last = taken[-1][1].get(_SEQUENCE)
        if last is None or self.publishers != 1 or len(self._takes) > 1:
            self._uncounted += len(taken)
            return
        before = taken[0][1][_SEQUENCE] - 1 if self._sequence is None else self._sequence
        self._sequence = last
        if missing := last - before - len(taken):
            numbers = [before, *(info[_SEQUENCE] for _, info in taken)]
            if any(a >= b for a, b in pairwise(numbers)):
                self.publishers = 0  # another one, which the graph has yet to show
                return
            if len(taken) >= self._depth:
                self._overflow += missing
            else:
                self._lost += missing
        self._counted += len(taken)
