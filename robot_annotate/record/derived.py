"""What an annotator hands to the recorder."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from robot_annotate.codec.documents import Setup, read_document
from robot_annotate.codec.own_messages import decode_batch
from robot_annotate.core import topics
from robot_annotate.core.annotations import Event, Segment
from robot_annotate.core.config import Config
from robot_annotate.core.messages import Batch, merged

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Derived:
    """Annotations as messages to store and publish, and as values for those who act on them."""

    until_ns: int = 0
    """The annotator has seen all that was received before this. NEVER after it was flushed."""
    batches: list[Batch] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    config: Config | None = None
    """The new effective config, if it has changed."""


def joined(parts: Sequence[Derived]) -> Derived:
    """The results of consecutive steps as one."""
    return Derived(
        until_ns=parts[-1].until_ns if parts else 0,
        batches=merged(batch for part in parts for batch in part.batches),
        events=[event for part in parts for event in part.events],
        config=next((part.config for part in reversed(parts) if part.config), None),
    )


def received(batches: Sequence[Batch], until_ns: int) -> Derived:
    """The messages of an annotator in another process. A damaged batch is kept, but not read."""
    kept, events, config = [], [], None
    for batch in batches:
        kept.append(batch)
        try:
            if batch.topic.name == topics.EVENTS:
                events += decode_batch(batch, Event)
            elif batch.topic.name == topics.SETUP:
                config = read_document(batch, Setup).config
            elif batch.topic.name == topics.SEGMENTS:
                kept[-1] = _without_operator_segments(batch)
        except ValueError:
            logger.warning("cannot decode a message on %s", batch.topic.name, exc_info=True)
    return Derived(until_ns, [batch for batch in kept if batch.payloads], events, config)


def _without_operator_segments(batch: Batch) -> Batch:
    """The recorder publishes the operator's segments on this topic, and so hears them too."""
    segments = decode_batch(batch, Segment)
    rows = [row for row, segment in enumerate(segments) if segment.source != "operator"]
    return Batch(batch.topic, batch.received_ns[rows], [batch.payloads[row] for row in rows])
