"""One take on its way into an episode."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from robot_annotate.codec.own_messages import decode_batch, encode_batch
from robot_annotate.core import topics
from robot_annotate.core.annotations import Event, Segment, Tag
from robot_annotate.core.episode import Ending, Header
from robot_annotate.core.messages import Batch, within
from robot_annotate.core.ontology import Ontology
from robot_annotate.core.status import TakeSummary
from robot_annotate.core.time import NEVER, SECOND, to_ns
from robot_annotate.physics.outcome import propose_outcome
from robot_annotate.record.sink import EpisodeSink
from robot_annotate.signals.health import Counters
from robot_annotate.tagging.fold import operator_segments, standing
from robot_annotate.tagging.take import Take


class Recording:
    """It stays open a moment after its take has ended, for the frames that are still waiting."""

    def __init__(
        self,
        take: Take,
        header: Header,
        sink: EpisodeSink,
        ontology: Ontology,
        counters: dict[str, Counters],
    ) -> None:
        self.take = take
        self.header = header
        self.sink = sink
        self.counters = counters
        """Each topic's totals when it began."""
        self.ending: Ending | None = None
        self._ontology = ontology
        self._segments: list[Segment] = []
        self._segments_of = (0, 0, False)
        self._snapping_until_ns = -NEVER

    def write(self, batches: Iterable[Batch]) -> list[Batch]:
        """Write what belongs to this take; return what the disk had no room for."""
        end_ns = self.ending.end_ns if self.ending else NEVER
        raw: list[Batch] = []
        notes: list[Batch] = []
        for batch in within(batches, self.header.begin_ns, end_ns):
            if batch.topic.name == topics.EVENTS:
                own = within([batch], self.header.labelled_from_ns, end_ns)
                self.take.events += (e for part in own for e in decode_batch(part, Event))
                notes += own
            else:
                (notes if batch.topic.name.startswith(topics.PREFIX) else raw).append(batch)
        if not (raw or notes) or self.sink.write(notes + raw):
            return []
        self.sink.write(notes, droppable=False)
        return raw

    def tag(self, tags: Sequence[Tag]) -> None:
        """Store accepted commands: in the recording, or in the journal once the take has ended."""
        if self.ending:
            self.sink.amend(tags, self.take.facts.discarded)
        else:
            self.sink.keep(tags)
            self.sink.write(encode_batch(topics.TAGS, tags), droppable=False)

    @property
    def segments(self) -> list[Segment]:
        """The operator's segments so far."""
        take, (_, known, _) = self.take, self._segments_of
        state = len(take.tags), len(take.events), bool(self.ending)
        # An event moves a segment only if it is near a tag.
        moving = any(event.stamp_ns <= self._snapping_until_ns for event in take.events[known:])
        if moving or state[::2] != self._segments_of[::2]:
            end_ns = self.ending.end_ns if self.ending else None
            tags = standing(take.tags)
            self._segments = operator_segments(tags, take.events, self._ontology, end_ns)
            latest_ns = max((tag.stamp_ns for tag in tags), default=-NEVER)
            self._snapping_until_ns = latest_ns + to_ns(self._ontology.snap_window)
        self._segments_of = state
        return self._segments

    def close(self) -> None:
        """Finish the files."""
        assert self.ending
        self.sink.write(encode_batch(topics.SEGMENTS, self.segments), droppable=False)
        self.sink.close(self.ending, self.take.facts.discarded)

    def summary(self) -> TakeSummary:
        """How it went."""
        facts, proposal = self.take.facts, propose_outcome(self.take.events)
        return TakeSummary(
            episode=self.sink.folder.name if self.sink.folder else "",
            instruction=facts.instruction,
            duration_s=((self.take.ended_ns or 0) - self.take.started_ns) / SECOND,
            outcome=facts.outcome.result if facts.outcome else "",
            proposed=proposal.result if proposal else "",
            reason=proposal.reason if proposal else "",
            discarded=facts.discarded,
        )
