"""An episode's raw signals, read at any instants, with only a part of them in memory."""

from __future__ import annotations

from collections.abc import Container
from functools import lru_cache

import numpy as np

from robot_annotate.bags.messages import Messages
from robot_annotate.core import topics
from robot_annotate.core.frames import ArmFrames, Floats, Mask, Times
from robot_annotate.core.time import NEVER, SECOND, to_ns
from robot_annotate.episode.reader import Episode
from robot_annotate.signals.arm_source import ArmSource
from robot_annotate.signals.clock import MAX_SKEW_NS, StreamClock
from robot_annotate.signals.store import SignalStore
from robot_annotate.signals.transforms import TransformBuffer

_REACH_NS = MAX_SKEW_NS + SECOND
"""The samples around an instant were received within this of it."""
_BLOCK_NS = 60 * SECOND


def load_signals(
    episode: Episode, types: Container[str], begin_ns: int = -NEVER, end_ns: int = NEVER
) -> SignalStore:
    """The messages of these types that bear on a time, on the time line that the annotator used."""
    store = SignalStore(episode.config.sync.offsets)
    names = {name for name, topic in episode.bag.topics.items() if topic.type in types}
    reach_ns = _REACH_NS + to_ns(episode.config.sync.max_gap)
    for step in episode.bag.during(begin_ns - reach_ns, end_ns + reach_ns).steps(names):
        store.add(store.decode(step.batches))
    return store


def arms_at(episode: Episode, times: Times) -> dict[str, ArmFrames]:
    """Each arm's joints and wrench, interpolated to some increasing times."""
    config, gap_ns = episode.config, to_ns(episode.config.sync.max_gap)
    parts: dict[str, list[ArmFrames]] = {name: [] for name in config.arms}
    for block in np.split(times, np.flatnonzero(np.diff((times - times[0]) // _BLOCK_NS)) + 1):
        kinds = (topics.JOINT_STATE, topics.WRENCH)
        store = load_signals(episode, kinds, block.item(0), block.item(-1))
        for name, arm in config.arms.items():
            parts[name].append(ArmSource(arm, store).at(block, NEVER, gap_ns))
    return {
        name: ArmFrames(
            own[0].joint_names, *map(np.concatenate, zip(*(part[1:] for part in own), strict=True))
        )
        for name, own in parts.items()
    }


class Transforms:
    """An episode's TF, read a minute at a time."""

    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self._last = (episode.end_ns - episode.header.begin_ns) // _BLOCK_NS
        names = [name for name in episode.bag.topics if topics.is_static_tf(name)]
        self._static = episode.bag.batches(*names)
        self._block = lru_cache(maxsize=4)(self._read)

    def connects(self, target: str, source: str) -> bool:
        """Whether TF ever gives the one frame in the other."""
        return any(self._block(n).chain(target, source) for n in range(self._last + 1))

    def lookup(self, target: str, source: str, times: Times) -> tuple[Floats, Mask]:
        """The 4x4 pose of `source` in `target` at each time, and which are valid (not NaN)."""
        numbers = ((times - self._episode.header.begin_ns) // _BLOCK_NS).clip(0, self._last)
        matrices, valid = np.empty((len(times), 4, 4)), np.empty(len(times), bool)
        for number in np.unique(numbers).tolist():
            rows = numbers == number
            matrices[rows], valid[rows] = self._block(number).lookup(target, source, times[rows])
        return matrices, valid

    def _read(self, number: int) -> TransformBuffer:
        begin_ns = self._episode.header.begin_ns + number * _BLOCK_NS
        store = load_signals(self._episode, (topics.TF,), begin_ns, begin_ns + _BLOCK_NS)
        store.add(store.decode(self._static))
        return store.transforms


def times_of(episode: Episode, messages: Messages) -> Times:
    """When each stamped message was taken: with its offset, or as received if the stamp is bad."""
    if not len(messages):
        return messages.received_ns
    clock = StreamClock(to_ns(episode.config.sync.offsets.get(messages.topic.name, 0.0)))
    return clock.times(messages.stamp_ns, messages.received_ns)


class Nearest:
    """Finds the index of the nearest of some known times, which may be in any order."""

    def __init__(self, known: Times) -> None:
        self._order = known.argsort(kind="stable")
        self._ordered = known[self._order]

    def rows(self, wanted: Times) -> Times:
        """For each of these times."""
        ordered = self._ordered
        after = np.minimum(ordered.searchsorted(wanted), len(ordered) - 1)
        before = np.maximum(after - 1, 0)
        earlier = wanted - ordered[before] <= ordered[after] - wanted
        return self._order[np.where(earlier, before, after)]

    def row(self, wanted_ns: int) -> int:
        """For one."""
        return self.rows(np.array([wanted_ns])).item()
