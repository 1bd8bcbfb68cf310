"""A take's settled annotations, as the messages that its episode stores.

The events and segments are ordinary Event and Segment messages, so any bag tool can show them.
A document follows them. It says that the take was settled, even if nothing happened in it, and
how many messages belong to the result.
"""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from robot_annotate.codec.documents import encode_document, read_document
from robot_annotate.codec.own_messages import decode_batch, encode_batch
from robot_annotate.core import topics
from robot_annotate.core.annotations import Event, Segment, Settled
from robot_annotate.core.messages import Batch

SETTLED_TOPICS = (topics.SETTLED, topics.SETTLED_EVENTS, topics.SETTLED_SEGMENTS)


class _Contents(Struct, frozen=True):
    events: int
    segments: int
    unobservable: dict[str, dict[str, str]]


def encode_settled(settled: Settled, end_ns: int) -> list[Batch]:
    """The messages for a take that ends at `end_ns`. Write them once, in one call.

    They are logged at the take's last instant, since that is when they became known.
    """
    last_ns = end_ns - 1
    events = [replace(event, received_ns=last_ns) for event in settled.events]
    segments = [replace(segment, received_ns=last_ns) for segment in settled.segments]
    contents = _Contents(len(events), len(segments), settled.unobservable)
    return [
        *encode_batch(topics.SETTLED_EVENTS, events),
        *encode_batch(topics.SETTLED_SEGMENTS, segments),
        *encode_document(topics.SETTLED, contents, last_ns),
    ]


def decode_settled(batches: Mapping[str, Batch]) -> Settled | None:
    """The result stored in an episode's batches, by topic, or None if it was never settled.

    Raises ValueError if a message is damaged or missing.
    """
    if topics.SETTLED not in batches:
        return None
    contents = read_document(batches[topics.SETTLED], _Contents)
    stored_events = batches.get(topics.SETTLED_EVENTS)
    stored_segments = batches.get(topics.SETTLED_SEGMENTS)
    events = decode_batch(stored_events, Event) if stored_events else []
    segments = decode_batch(stored_segments, Segment) if stored_segments else []
    if len(events) < contents.events or len(segments) < contents.segments:
        raise ValueError("some of the settled annotations are missing")
    # A recovery settles again if a crash cut the first result short, and the last result counts.
    return Settled(
        events=events[len(events) - contents.events :],
        segments=segments[len(segments) - contents.segments :],
        unobservable=contents.unobservable,
    )
