"""An episode's raw signals, read at any instants, with only a part of them in memory."""

from __future__ import annotations

from collections.abc import Container, Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from robot_annotate.bags.messages import Messages
from robot_annotate.core import topics
from robot_annotate.core.frames import ArmFrames, Floats, Frames, Mask, Times, no_match
from robot_annotate.core.messages import within
from robot_annotate.core.nearest import Nearest
from robot_annotate.core.time import NEVER, SECOND, to_ns
from robot_annotate.episode.clocks import stepped_before
from robot_annotate.episode.reader import Episode
from robot_annotate.signals.arm_source import ArmSource
from robot_annotate.signals.clock import MAX_SKEW_NS, StreamClock, StreamKind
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
    _read_into(store, episode, names, begin_ns, end_ns)
    return store


def _read_into(
    store: SignalStore,
    episode: Episode,
    names: set[str],
    begin_ns: int,
    end_ns: int,
    held: Iterable[str] = (),
) -> None:
    """Of the `held` topics the last earlier message is read too, however old it is."""
    reach_ns = _REACH_NS + to_ns(episode.config.sync.max_gap)
    begin_ns, end_ns = begin_ns - reach_ns, end_ns + reach_ns
    # How stamps on another clock are mapped depends on all that came before.
    has_other_clock = any(incident.kind == "stamps" for incident in episode.incidents)
    store.stepped = stepped_before(episode)
    first_ns = -NEVER if has_other_clock else begin_ns
    for messages in map(episode.messages, held):
        if earlier := int(messages.received_ns.searchsorted(first_ns)):
            store.add(store.decode([messages.batch(earlier - 1)]))
    for step in episode.bag.during(first_ns, end_ns).steps(names):
        store.add(store.decode(within(step.batches, first_ns, NEVER)))
        if first_ns < step.until_ns < begin_ns:
            store.forget(step.until_ns - reach_ns)


class ArmSamples(NamedTuple):
    """An arm at some instants."""

    frames: ArmFrames
    commands: Floats
    """The openings that its end effector was told: one column, or one for each joint of a hand."""


def arms_at(episode: Episode, times: Times) -> dict[str, ArmSamples]:
    """Each arm's joints, wrench and end effector, at some increasing times."""
    config, gap_ns = episode.config, to_ns(episode.config.sync.max_gap)
    parts: dict[str, list[ArmSamples]] = {name: [] for name in config.arms}
    for block in np.split(times, np.flatnonzero(np.diff((times - times[0]) // _BLOCK_NS)) + 1):
        store = _load_arms(episode, block.item(0), block.item(-1))
        for name, arm in config.arms.items():
            source = ArmSource(arm, store)
            told = (
                source.effector.commands_at(block) if source.effector else np.empty((len(block), 0))
            )
            parts[name].append(ArmSamples(source.at(block, NEVER, gap_ns), told))
    return {name: _joined(own) for name, own in parts.items()}


def _joined(parts: list[ArmSamples]) -> ArmSamples:
    arrays = zip(*(part.frames[1:] for part in parts), strict=True)
    frames = ArmFrames(parts[0].frames.joint_names, *map(np.concatenate, arrays))
    return ArmSamples(frames, np.concatenate([part.commands for part in parts]))


def _load_arms(episode: Episode, begin_ns: int, end_ns: int) -> SignalStore:
    bag, store = episode.bag, SignalStore(episode.config.sync.offsets)
    effectors = [arm.gripper for arm in episode.config.arms.values() if arm.gripper]
    for effector in effectors:
        store.request_effector(effector)
    held = {name for effector in effectors for name in effector.topics if bag.counts[name]}
    kinds = (topics.JOINT_STATE, topics.WRENCH)
    names = held | {name for name, topic in bag.topics.items() if topic.type in kinds}
    _read_into(store, episode, names, begin_ns, end_ns, sorted(held))
    return store


class Transforms:
    """An episode's TF, read a minute at a time."""

    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self._last = (episode.end_ns - episode.header.begin_ns) // _BLOCK_NS
        names = [name for name in episode.bag.topics if topics.is_static_tf(name)]
        self._static = episode.bag.batches(*names)
        self._block = lru_cache(maxsize=4)(self._read)

    def connects(self, target: str, source: str) -> bool:
        """Whether TF links the two frames at any time in the episode."""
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
    """When each of a camera's or LiDAR's messages was taken, on the time line of the frames.

    A message that is in no frame is timed like the one that arrived nearest to it.
    """
    stamps, received = messages.stamp_ns, messages.received_ns
    known = _in_frames(episode.frames, messages.topic.name)
    if not known.size:
        offset_ns = to_ns(episode.config.sync.offsets.get(messages.topic.name, 0.0))
        return (
            StreamClock(offset_ns, StreamKind.VIDEO).times(stamps, received)
            if len(stamps)
            else stamps
        )
    their_stamps, their_times, their_received = known[:, Nearest(known[2]).rows(received)]
    by_stamp = their_times + (stamps - their_stamps)
    by_arrival = their_times + (received - their_received)
    stamp_fails = (stamps == their_stamps) | (np.abs(by_stamp - by_arrival) > MAX_SKEW_NS)
    times: Times = np.where(stamp_fails, by_arrival, by_stamp)
    return times


def _in_frames(frames: Frames, topic: str) -> Times:
    """Three rows: the stamp, instant and receive time of the messages that frames hold."""
    if topic == frames.reference:
        return np.array((frames.stamp_ns, frames.time_ns, frames.received_ns))
    match = frames.streams.get(topic, no_match(len(frames.time_ns)))
    known: Times = np.array((match.stamp_ns, frames.time_ns + match.skew_ns, match.received_ns))
    return known.compress(match.valid, axis=1)
