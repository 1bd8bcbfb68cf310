"""The `approximate` and `exact` sync policies: ROS's message_filters, fed stamps only."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from robot_annotate.core.config import SyncConfig
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.time import SECOND
from robot_annotate.signals.matchers import MatcherFactory

_QUEUE_SIZE = 30


def matcher_factory(sync: SyncConfig) -> MatcherFactory | None:
    """What the pipeline needs for `sync.policy`; None for `nearest`, which it does by itself."""
    if sync.policy == "nearest":
        return None
    try:
        import message_filters
        from builtin_interfaces.msg import Time
    except ImportError as error:
        raise AnnotateError(
            f"sync.policy {sync.policy!r} needs the ROS package message_filters ({error}). "
            "Source a ROS install that has it, or use the policy 'nearest'."
        ) from None

    class Synchronizer:
        def __init__(self) -> None:
            self._inputs = [message_filters.SimpleFilter() for _ in range(2)]
            self._pairs: list[tuple[int, int]] = []
            if sync.policy == "exact":
                self._filter = message_filters.TimeSynchronizer(self._inputs, _QUEUE_SIZE)
            else:
                self._filter = message_filters.ApproximateTimeSynchronizer(
                    self._inputs, _QUEUE_SIZE, sync.tolerance
                )
            self._filter.registerCallback(self._matched)

        def add(self, side: int, stamp_ns: int) -> list[tuple[int, int]]:
            sec, nanosec = divmod(stamp_ns, SECOND)
            header = SimpleNamespace(stamp=Time(sec=sec, nanosec=nanosec))
            self._inputs[side].signalMessage(SimpleNamespace(header=header, stamp_ns=stamp_ns))
            pairs, self._pairs = self._pairs, []
            return pairs

        def _matched(self, reference: Any, other: Any) -> None:
            self._pairs.append((reference.stamp_ns, other.stamp_ns))

    return Synchronizer
