"""Takes raw messages straight from DDS. The executor would cost several times as much."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from robot_annotate.codec.cdr import header_stamps
from robot_annotate.core import topics
from robot_annotate.core.messages import Batch, Qos, Topic, merged
from robot_annotate.core.samples import Times
from robot_annotate.signals.health import Counters
from robot_annotate.signals.source_times import ArrivalEstimator, Beat

_Message = tuple[bytes, Mapping[str, Any]]
"""A payload, and what the middleware knows about it."""
_SEQUENCE = "publication_sequence_number"
_UNCOMPRESSED_DEPTH, _COMPRESSED_DEPTH, _SMALL_DEPTH = 15, 300, 20_000
"""How many messages DDS keeps until they are taken. Fifteen raw 1080p images are 93 MB."""
_RECENT_DRAINS = 30
_REMEMBERED = 4096
_ON_A_BEAT = (topics.IMAGE, *topics.LIDAR_TYPES, topics.JOINT_STATE, topics.WRENCH)


class _NeverExecuted(ReentrantCallbackGroup):  # type: ignore[misc]
    def can_execute(self, entity: object) -> bool:
        return False


class Intake:
    """One topic. It has one subscription, or one for each QoS where its publishers differ."""

    def __init__(self, node: Any, name: str, message_class: Any, topic: Topic) -> None:
        self.topic = topic
        self.publishers = 0
        self.heard = False
        """Whether anything came since the caller last cleared this."""
        self.large = topic.large
        self._node, self._name, self._class = node, name, message_class
        self._depth = _depth_for(topic)
        self._subscriptions: dict[Qos, Any] = {}
        self._takes: list[Any] = []
        self._drained_ns = time.time_ns()
        self._arrivals = ArrivalEstimator()
        self._publications, self._stamps = Beat(), Beat()
        self._sequence: int | None = None
        self._counted = self._uncounted = self._lost = self._overflow = 0
        # A message may reach two subscriptions, or a new one after the old one has taken it.
        self._recent: deque[list[_Message]] = deque(maxlen=_RECENT_DRAINS)
        self._seen: dict[tuple[int, int | None, int], None] = {}

    def match(self, offered: Iterable[Qos], publishers: int) -> None:
        """Make sure that publishers with each of these policies are heard."""
        self.publishers, self._sequence = publishers, None
        for qos in set(offered) - self._subscriptions.keys():
            self._subscriptions[qos] = self._subscribe(qos)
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
        """What is waiting, under the wall-clock times at which it arrived."""
        since_ns, self._drained_ns = self._drained_ns, now_ns
        taken: list[_Message] = []
        message_class = self._class
        for take in self._takes:
            for _ in range(self._depth):
                if (message := take(message_class, True)) is None:
                    break
                taken.append(message)
        if not taken:
            return None
        was_full = len(taken) >= self._depth
        if len(self._takes) > 1 or self.large:
            taken = self._unseen(taken)
        else:
            self._recent.append(taken)
        if not taken:
            return None
        self.heard = True
        self._count(taken, was_full)
        times = _times(taken, "received_timestamp")
        # Cyclone DDS gives the time of the take, or 0, in place of the time of arrival.
        if not 0 < times.item(0) < now_ns and not self._has_sequence_numbers(taken):
            published = _times(taken, "source_timestamp")
            times = self._arrivals.arrivals(published, min(since_ns, now_ns), time.time_ns())
        batch = Batch(self.topic, times, [payload for payload, _ in taken])
        return merged([batch])[0]

    def take_counts(self) -> Counters:
        """The losses that have shown since the last call."""
        counts = Counters(0, self._lost, self._overflow, self._counted, self._uncounted)
        self._counted = self._uncounted = self._lost = self._overflow = 0
        return counts

    def _subscribe(self, qos: Qos) -> Any:
        reliable, latched = qos
        profile = QoSProfile(depth=self._depth)
        if not reliable:
            profile.reliability = ReliabilityPolicy.BEST_EFFORT
        if latched:
            profile.durability = DurabilityPolicy.TRANSIENT_LOCAL
        return self._node.create_subscription(
            self._class,
            self._name,
            lambda _: None,
            profile,
            callback_group=_NeverExecuted(),
            raw=True,
        )

    def _unseen(self, taken: list[_Message]) -> list[_Message]:
        fresh = []
        for payload, info in taken:
            key = info["source_timestamp"], info.get(_SEQUENCE), len(payload)
            if key not in self._seen or len(self._takes) == 1:
                self._seen[key] = None
                fresh.append((payload, info))
        if len(self._seen) > 2 * _REMEMBERED:
            self._seen = dict.fromkeys(list(self._seen)[-_REMEMBERED:])
        return fresh

    @staticmethod
    def _has_sequence_numbers(taken: list[_Message]) -> bool:
        return taken[0][1].get(_SEQUENCE) is not None

    def _count(self, taken: list[_Message], was_full: bool) -> None:
        """Count losses exactly where one publisher numbers its messages, or else estimate them."""
        alone = self.publishers == 1 and len(self._takes) == 1
        if alone and self._has_sequence_numbers(taken):
            self._count_by_sequence(taken, was_full)
            return
        self._uncounted += len(taken)
        if was_full:
            self._overflow += self._publications.missing_before(_times(taken, "source_timestamp"))
        self._publications.pass_over(_times(taken[-1:], "source_timestamp"))
        # A reliable publisher sends again what was lost, so a beat that it skips was never sent.
        if alone and self.topic.type in _ON_A_BEAT and not any(r for r, _ in self._subscriptions):
            stamps = header_stamps([payload for payload, _ in taken])
            if was_full:
                self._stamps.pass_over(stamps)
            else:
                self._lost += self._stamps.skipped(stamps)

    def _count_by_sequence(self, taken: list[_Message], was_full: bool) -> None:
        last = taken[-1][1][_SEQUENCE]
        before = taken[0][1][_SEQUENCE] - 1 if self._sequence is None else self._sequence
        self._sequence = last
        if missing := last - before - len(taken):
            numbers = [before, *(info[_SEQUENCE] for _, info in taken)]
            if any(a >= b for a, b in pairwise(numbers)):
                self.publishers = 0  # there is another one, which the graph has yet to show
                return
            if was_full:
                self._overflow += missing
            else:
                self._lost += missing
        self._counted += len(taken)


def _depth_for(topic: Topic) -> int:
    if topic.type in (topics.IMAGE, topics.POINT_CLOUD):
        return _UNCOMPRESSED_DEPTH
    return _COMPRESSED_DEPTH if topic.large else _SMALL_DEPTH


def _times(taken: list[_Message], key: str) -> Times:
    return np.array([info[key] for _, info in taken], np.int64)
