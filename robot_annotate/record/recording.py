"""One take on its way into an episode."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from robot_annotate.codec.own_messages import encode_batch
from robot_annotate.codec.settled import encode_settled
from robot_annotate.core import topics
from robot_annotate.core.annotations import EVENT_TYPES, Event, Segment, Settled, Tag
from robot_annotate.core.episode import Ending, Header
from robot_annotate.core.messages import Batch, within
from robot_annotate.core.ontology import Ontology
from robot_annotate.core.status import Command, Incident, TakeSummary
from robot_annotate.core.time import NEVER, SECOND, to_ns
from robot_annotate.physics.outcome import propose_outcome
from robot_annotate.record.annotator import ANNOTATOR
from robot_annotate.record.settling import Settling, SettlingError
from robot_annotate.record.sink import EpisodeSink
from robot_annotate.signals.health import Counters
from robot_annotate.tagging.fold import operator_segments, standing
from robot_annotate.tagging.take import Take


class Recording:
    """It stays open after its take has ended, for the last frames and the settled events."""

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
        self.held: list[Command] = []
        """Commands about this take that wait for it to be settled."""
        self._ontology = ontology
        self._settling: Settling | None = None
        self._events_are_final = self._sealed = False
        self._segments: list[Segment] | None = None
        """None when they must be worked out again."""
        self._snapping_until_ns = -NEVER

    @property
    def end_ns(self) -> int:
        """NEVER while the take goes on."""
        return self.ending.end_ns if self.ending else NEVER

    @property
    def is_settling(self) -> bool:
        """Whether the take has ended, and its settled events are still to come."""
        return self._settling is not None

    @property
    def is_complete(self) -> bool:
        """Whether nothing more is to come, so that it can be closed."""
        return self._sealed and not self.is_settling

    def write(self, batches: Iterable[Batch]) -> list[Batch]:
        """Write what belongs to this take, and return what the disk had no room for."""
        if self._sealed:
            return []
        # A whole bag keeps even the video packets that lead up to its beginning.
        begin_ns = -NEVER if self.take.endless else self.header.begin_ns
        own = []
        for batch in batches:
            # The pre-roll may reach into the take before, whose events are not this one's.
            is_events = batch.topic.name == topics.EVENTS
            from_ns = self.header.labelled_from_ns if is_events else begin_ns
            own += within([batch], from_ns, self.end_ns)
        return self.sink.offer(own)

    def note(self, incidents: Iterable[Incident]) -> None:
        """Store incidents, however far behind the disk is."""
        self.sink.write(encode_batch(topics.INCIDENTS, incidents))

    def add_events(self, events: Iterable[Event]) -> None:
        """Take the live events that belong to this take."""
        if self._sealed or self._events_are_final:
            return
        own = [e for e in events if self.header.labelled_from_ns <= e.received_ns < self.end_ns]
        self.take.events += own
        if any(event.stamp_ns <= self._snapping_until_ns for event in own):
            self._segments = None

    def tag(self, tags: Sequence[Tag]) -> None:
        """Store accepted commands: in the recording, or in the journal once the take has ended."""
        self._segments = None
        if self.ending:
            self.sink.amend(tags, self.take.facts.discarded)
        else:
            self.sink.keep(tags)
            self.sink.write(encode_batch(topics.TAGS, tags))

    @property
    def segments(self) -> list[Segment]:
        """The operator's segments so far."""
        if self._segments is None:
            tags = standing(self.take.tags)
            end_ns = self.ending.end_ns if self.ending else None
            self._segments = operator_segments(tags, self.take.events, self._ontology, end_ns)
            # An event moves a segment only if it is near a tag.
            latest_ns = max((tag.stamp_ns for tag in tags), default=-NEVER)
            self._snapping_until_ns = latest_ns + to_ns(self._ontology.snap_window)
        return self._segments

    def end(self, ending: Ending, settling: Settling | None) -> None:
        """End the take. There is no `settling` if nothing annotates it."""
        self.ending, self._settling, self._segments = ending, settling, None

    def seal(self) -> None:
        """Say that no more of its messages are coming."""
        self._sealed = True

    def poll_settling(self, arms: Sequence[str]) -> bool:
        """Store the settled annotations if they have just come, and return whether they have."""
        if self._settling is None:
            return False
        try:
            settled = self._settling.poll()
        except SettlingError as error:
            settled = self._unobservable(arms, f"the take could not be settled: {error}")
        if settled is None:
            return False
        self._settling, self._events_are_final, self._segments = None, True, None
        self.take.events = list(settled.events)
        self.sink.write(encode_settled(settled, self.end_ns))
        return True

    def close(self) -> None:
        """Finish the files."""
        assert self.ending
        self.sink.write(encode_batch(topics.SEGMENTS, self.segments))
        self.sink.close(self.ending, self.take.facts.discarded)

    def summary(self) -> TakeSummary:
        """How it went. No outcome is proposed until the take is settled."""
        facts = self.take.facts
        proposal = None if self.is_settling else propose_outcome(self.take.events)
        return TakeSummary(
            episode=self.sink.folder.name if self.sink.folder else "",
            instruction=facts.instruction,
            duration_s=((self.take.ended_ns or 0) - self.take.started_ns) / SECOND,
            outcome=facts.outcome.result if facts.outcome else "",
            proposed=proposal.result if proposal else "",
            reason=proposal.reason if proposal else "",
            discarded=facts.discarded,
        )

    def _unobservable(self, arms: Sequence[str], why: str) -> Settled:
        """Claim no events, since the live ones of a failing annotator may tell half the story."""
        fault = Incident(
            topic=ANNOTATOR, kind="fault", start_ns=self.header.begin_ns, end_ns=self.end_ns
        )
        self.note([replace(fault, detail=why, id="unsettled", received_ns=self.end_ns - 1)])
        reasons = dict.fromkeys(EVENT_TYPES, why)
        return Settled(events=[], segments=[], unobservable=dict.fromkeys(arms or ["arm"], reasons))
