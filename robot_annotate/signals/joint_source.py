"""Finds joints by name among the joint state topics of one arm."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from robot_annotate.core.samples import NO_SAMPLES, Samples
from robot_annotate.core.time import MILLISECOND
from robot_annotate.signals.keyed import Slice
from robot_annotate.signals.store import SignalStore

_JOINT_HOLD_NS = 250 * MILLISECOND
_NO_SUCH_JOINT = "\0"


class JointSource:
    """Reads joints from a store. Make a new one when a topic or joint has appeared."""

    def __init__(self, topics: Sequence[str], store: SignalStore) -> None:
        self._store = store
        self.topic_of = {
            joint: topic
            for topic in reversed(topics)
            if topic in store.joints
            for joint in store.joints[topic].keys()  # noqa: SIM118 (not a dict)
        }
        """For each joint that has been seen, the first of the topics that has it."""
        self._by_topic: dict[tuple[str, ...], list[tuple[str, tuple[str, ...]]]] = {}

    def locate(self, joints: tuple[str, ...]) -> list[Slice]:
        """The series that hold these joints. A joint that was never seen is in none."""
        if joints not in self._by_topic:
            topic_of = self.topic_of
            # A joint that belongs to another topic is asked for under a name that none has.
            self._by_topic[joints] = [
                (topic, tuple(j if topic_of.get(j) == topic else _NO_SUCH_JOINT for j in joints))
                for topic in dict.fromkeys(topic_of[j] for j in joints if j in topic_of)
            ]
        stores = self._store.joints
        return [
            part for topic, keys in self._by_topic[joints] for part in stores[topic].locate(keys)
        ]

    def received_between(self, joints: tuple[str, ...], begin_ns: int, end_ns: int) -> Samples:
        """The position, velocity and effort of each joint in turn, whenever the first is received.

        A joint that comes in other messages keeps its value for 250 ms, and is NaN after that.
        """
        located = self.locate(joints)
        if not located:
            return NO_SAMPLES
        stamps, received, values = located[0].series.received_between(begin_ns, end_ns)
        if not len(stamps):
            return NO_SAMPLES
        if len(located[0].places) == len(joints):
            return Samples(stamps, received, values.take(located[0].columns.ravel(), axis=1))
        table = np.full((len(stamps), len(joints), 3), np.nan)
        for series, columns, places in located:
            held, fresh = series.latest(stamps, received, _JOINT_HOLD_NS)
            table[:, places] = np.where(fresh[:, None, None], held[:, columns], np.nan)
        return Samples(stamps, received, table.reshape(len(stamps), -1))
