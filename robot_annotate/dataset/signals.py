"""An episode's raw signals, loaded whole so that they can be read at any instant."""

from __future__ import annotations

from collections.abc import Container

from robot_annotate.model.frames import Times
from robot_annotate.model.time import to_ns
from robot_annotate.storage.episode import Episode
from robot_annotate.storage.messages import Messages
from robot_annotate.streams.clock import StreamClock
from robot_annotate.sync.signal_store import SignalStore


def load_signals(episode: Episode, types: Container[str]) -> SignalStore:
    """Every message of these types, on the time line that the annotator used."""
    store = SignalStore(episode.config.sync.offsets)
    names = {name for name, topic in episode.bag.topics.items() if topic.type in types}
    for step in episode.bag.steps(names):
        store.add(store.decode(step.batches))
    return store


def times_of(episode: Episode, messages: Messages) -> Times:
    """When each stamped message was taken: with its offset, or as received if the stamp is bad."""
    if not len(messages):
        return messages.received_ns
    clock = StreamClock(to_ns(episode.config.sync.offsets.get(messages.topic.name, 0.0)))
    return clock.times(messages.stamp_ns, messages.received_ns)


def nearest(known: Times, wanted: Times) -> Times:
    """For each wanted time, the index of the nearest of some known ones, in any order."""
    order = known.argsort(kind="stable")
    ordered = known[order]
    after = ordered.searchsorted(wanted).clip(max=len(known) - 1)
    before = (after - 1).clip(min=0)
    earlier = wanted - ordered[before] <= ordered[after] - wanted
    return order[after - (after - before) * earlier]
