"""Reads an episode, with its edits applied."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from robot_annotate.bags.bag import Bag
from robot_annotate.bags.mcap_file import McapFile
from robot_annotate.bags.messages import Messages
from robot_annotate.codec.documents import Setup, read_document, read_models
from robot_annotate.codec.frames import decode_frames
from robot_annotate.codec.own_messages import decode
from robot_annotate.codec.settled import SETTLED_TOPICS, decode_settled
from robot_annotate.core import topics
from robot_annotate.core.annotations import CLIP, Event, Outcome, Segment, Settled, Tag
from robot_annotate.core.config import Config
from robot_annotate.core.damage import Damage
from robot_annotate.core.episode import Change, Clip, Edit, Ending, Header
from robot_annotate.core.errors import AnnotateError, unknown
from robot_annotate.core.frames import Frames
from robot_annotate.core.labels import Label
from robot_annotate.core.messages import Batch
from robot_annotate.core.ontology import Ontology
from robot_annotate.core.status import Incident, StreamHealth
from robot_annotate.core.time import SECOND
from robot_annotate.episode import journal, marker
from robot_annotate.episode.completeness import missing_files
from robot_annotate.episode.journal import Edited, Journal
from robot_annotate.episode.records import read_ending, read_header
from robot_annotate.physics.outcome import propose_outcome
from robot_annotate.tagging.fold import OUTCOME_VERBS, Facts, facts, operator_segments, standing

_log = logging.getLogger(__name__)
T = TypeVar("T")
A = TypeVar("A", bound=Event | Segment)
_NOTES = (topics.EVENTS, topics.SEGMENTS, topics.TAGS, topics.INCIDENTS, topics.SETUP)
_LINES_NAMED = 10
_EDITED = ("_journal", "_events", "_segments", "_tags", "_labels", "_facts", "events", "segments")
"""The cached properties that an edit outdates."""


class Episode:
    """A recorded demonstration. Each part is read when first asked for, without the images."""

    def __init__(self, source: str | Path | Bag) -> None:
        self.bag = source if isinstance(source, Bag) else Bag(source)
        path = self.bag.path
        self.path = path if path.is_dir() else path.parent
        self._files = [file for file in self.bag.files if isinstance(file, McapFile)]
        self._undecodable: dict[Damage, None] = {}
        self._verified = False
        self._messages: dict[str, Messages] = {}
        self._journal_size = -1
        self._marked = marker.read_marker(self.path)
        header = read_header(self.bag) or (self._marked and self._marked.header)
        if not header:
            raise AnnotateError(
                f"{path} is a bag, but not an episode; `robot-annotate replay` makes one of it"
                + "".join(f". {warning}" for warning in self.bag.warnings)
            )
        self.header: Header = header
        ending = read_ending(self.bag)
        self._missing = missing_files(self.bag, header, ending, unfinished=self._marked is not None)
        end_ns = max(self.bag.end_ns, header.begin_ns)
        self.ending: Ending = ending or Ending(end_ns=end_ns, reason="interrupted")

    def __repr__(self) -> str:
        return f"Episode({str(self.path)!r})"

    @property
    def name(self) -> str:
        """The folder's name."""
        return self.path.absolute().name

    @property
    def uuid(self) -> str:
        """Stays the same when the folder is moved or renamed."""
        return self.header.uuid

    @property
    def family(self) -> str:
        """A UUID that it shares with every other episode that was derived from the same take."""
        return self.header.family or self.header.parent or self.uuid

    @property
    def start_ns(self) -> int:
        """Where the labelled part begins: with the pre-roll, but never inside the take before."""
        return self.header.labelled_from_ns

    @property
    def end_ns(self) -> int:
        """Just after the last instant."""
        return self.ending.end_ns

    @property
    def duration_s(self) -> float:
        """From `start_ns` to `end_ns`."""
        return (self.end_ns - self.start_ns) / SECOND

    @cached_property
    def events(self) -> list[Event]:
        """The settled events with edits applied, in time order; the live ones if it has none."""
        return sorted(self._events.items, key=lambda event: event.stamp_ns)

    @cached_property
    def live_events(self) -> list[Event]:
        """The events as they were decided while recording, in time order and without edits."""
        return sorted(self._stored(topics.EVENTS, Event), key=lambda event: event.stamp_ns)

    @cached_property
    def settled(self) -> Settled | None:
        """What the detectors concluded once the take had ended; None if it was never settled."""
        try:
            return decode_settled(self._notes)
        except ValueError:
            self._note_undecodable(topics.SETTLED)
            return None

    @cached_property
    def segments(self) -> list[Segment]:
        """The operator's tiers, the detected primitives and any clips, by their start."""
        return sorted(self._segments.items, key=lambda segment: segment.start_ns)

    @property
    def tags(self) -> list[Tag]:
        """The commands that were not undone, then those that reviewers added."""
        return standing(self._tags.items)

    @cached_property
    def frames(self) -> Frames:
        """Every synced frame, pre-roll included, as arrays."""
        return decode_frames(_own(self.bag.batches(topics.FRAMES)))

    @property
    def labels(self) -> list[Label]:
        """The stored spatial labels, in time order. `Scene` adds the derived ones."""
        return sorted(self._labels.items, key=lambda label: label.stamp_ns)

    @cached_property
    def incidents(self) -> list[Incident]:
        """Gaps, losses and faults, in time order."""
        latest = {incident.id: incident for incident in self._stored(topics.INCIDENTS, Incident)}
        closed = (replace(i, end_ns=i.end_ns or self.end_ns) for i in latest.values())
        inside = (i for i in closed if (i.end_ns or 0) > self.header.begin_ns)
        return sorted(inside, key=lambda incident: incident.start_ns)

    @property
    def streams(self) -> list[StreamHealth]:
        """Each topic's health over the take."""
        return self.ending.streams

    @property
    def instruction(self) -> str:
        """What the demonstration is of; empty if nobody said."""
        return self._facts.instruction

    @property
    def paraphrases(self) -> list[str]:
        """Other wordings of the instruction."""
        return self._facts.paraphrases

    @property
    def task(self) -> str:
        """The label of the first task segment; empty if there is none."""
        return next((segment.label for segment in self.segments if segment.tier == "task"), "")

    @property
    def outcome(self) -> Outcome | None:
        """What the operator, or later a reviewer, said."""
        return self._facts.outcome

    @property
    def proposed_outcome(self) -> Outcome | None:
        """What the events suggest."""
        return propose_outcome(self.events)

    @property
    def review(self) -> str:
        """`accepted`, `rejected`, or empty."""
        return self._facts.review

    @property
    def discarded(self) -> bool:
        """Whether the operator set it aside."""
        return self._facts.discarded

    @property
    def context(self) -> dict[str, str]:
        """Robot, operator, scene and the like."""
        profile = self.config.profile
        return ({"robot": profile} if profile else {}) | self.header.context | self._facts.context

    @property
    def clips(self) -> list[Clip]:
        """The demonstrations in it: the whole, unless a reviewer trimmed or split it."""
        whole = Clip(
            uuid=self.uuid,
            start_ns=self.start_ns,
            end_ns=self.end_ns,
            instruction=self.instruction,
            outcome=self.outcome,
        )
        parts = [segment for segment in self.segments if segment.tier == CLIP]
        return [self._clip(whole, part, len(parts) > 1) for part in parts] or [whole]

    @cached_property
    def setup(self) -> Setup:
        """The effective config as it stood at the end, and what was unclear about it."""
        if topics.SETUP in self._notes:
            try:
                return read_document(self._notes[topics.SETUP], Setup)
            except ValueError:
                self._note_undecodable(topics.SETUP)
        return Setup(msgspec.convert(self.header.config, Config))

    @property
    def config(self) -> Config:
        """The effective config: with the topics, joints and frames that were found."""
        return self.setup.config

    @cached_property
    def ontology(self) -> Ontology:
        """The vocabulary that it was recorded with."""
        return msgspec.convert(self.header.ontology, Ontology)

    @cached_property
    def unobservable(self) -> dict[str, dict[str, str]]:
        """By arm, the event types that its signals could not show, each with the reason."""
        if self.settled:
            return self.settled.unobservable
        for batch in (b for file in reversed(self._files) for b in _own(file.last(topics.MODEL))):
            try:
                return {arm: model.unobservable for arm, model in read_models(batch).items()}
            except ValueError:
                self._note_undecodable(topics.MODEL)
        return {}

    @property
    def edits(self) -> list[Edit]:
        """The whole journal, undone edits too."""
        return self._journal.edits

    @property
    def orphans(self) -> list[Change]:
        """Changes whose target does not exist."""
        return self._events.orphans + self._segments.orphans + self._tags.orphans

    @property
    def damage(self) -> list[Damage]:
        """What is missing or wrong, as far as the files have been read. `verify` reads them all."""
        if marker.is_recording(self.path):
            return [Damage("recording", marker.NAME, "it is still being recorded")]
        found = [*self.ending.damage, *self.file_damage]
        if numbers := [str(number) for number in self._journal.damaged]:
            lines = ", ".join(numbers[:_LINES_NAMED]) + (", ..." if numbers[_LINES_NAMED:] else "")
            found.append(Damage("journal", journal.NAME, f"damaged lines are left out: {lines}"))
        return list(dict.fromkeys(found))

    @property
    def file_damage(self) -> list[Damage]:
        """The part of `damage` that is in the recording's own files as they are now."""
        found = [*self.bag.damage, *self._missing, *self._undecodable]
        if self._marked and self._marked.damaged_lines:
            found.append(Damage("record", marker.NAME, "it is damaged, so commands may be lost"))
        return found

    @property
    def warnings(self) -> list[str]:
        """`damage`, as sentences with times since `start_ns`."""
        return [damage.describe(self.start_ns) for damage in self.damage]

    def verify(self) -> list[Damage]:
        """All the damage that there is. The first call reads every byte and every checksum."""
        if not self._verified:
            for file in self._files:
                file.verify()
            self._messages.clear()  # they may have been located by an index that is damaged
            self._verified = True
        return self.damage

    def damage_between(self, begin_ns: int, end_ns: int) -> list[Damage]:
        """The losses that affect a part of the episode, after `verify`. Empty means it is whole."""
        return [
            damage
            for damage in self.verify()
            if damage.is_loss and (damage.overlaps(begin_ns, end_ns) or damage.affects_all)
        ]

    def messages(self, topic: str) -> Messages:
        """One topic's messages, for random access."""
        if topic not in self.bag.topics:
            raise AnnotateError(f"in {self.name} {unknown('topic', topic, self.bag.topics)}")
        if topic not in self._messages:
            self._messages[topic] = Messages(self.bag.topics[topic], self._files)
        return self._messages[topic]

    def edit(self, author: str, changes: Sequence[Change] = (), undoes: str = "") -> Edit:
        """Append a correction, or undo the edit with some id. The recording is not touched."""
        edit = journal.append_edit(self.path, author, changes, undoes)
        self.reread_edits()
        return edit

    def reread_edits(self) -> None:
        """Take in what others have edited since the journal was read."""
        path = self.path / journal.NAME
        size = path.stat().st_size if path.exists() else 0
        if size != self._journal_size:
            self._journal_size = size
            for name in _EDITED:
                self.__dict__.pop(name, None)

    @cached_property
    def recorded_events(self) -> list[Event]:
        """The detectors' events, before any edit."""
        if self.settled is None:
            return self.live_events
        return self._with_baked_edits(self.settled.events, self.live_events)

    @cached_property
    def recorded_tags(self) -> list[Tag]:
        """Every accepted command of the take, before any edit or undo."""
        tags = (*self.stored_tags, *(self._marked.tags if self._marked else ()))
        return list({tag.id: tag for tag in tags}.values())

    @property
    def stored_tags(self) -> list[Tag]:
        """The commands that are in the MCAP files. After a crash, the marker may hold more."""
        return self._stored(topics.TAGS, Tag)

    @property
    def recorded_segments(self) -> list[Segment]:
        """The operator's and the detectors' segments, before any edit."""
        tags = standing(self.recorded_tags)
        pressed = operator_segments(tags, self.recorded_events, self.ontology, self.end_ns)
        return pressed + self._detected_segments

    @cached_property
    def _detected_segments(self) -> list[Segment]:
        stored = self._stored(topics.SEGMENTS, Segment)
        latest = {s.id: s for s in stored if s.source != "operator" or self.header.baked}
        segments = list(latest.values())
        if self.settled:
            segments = self._with_baked_edits(self.settled.segments, segments)
        whole = Clip(
            uuid="", start_ns=self.start_ns, end_ns=self.end_ns, instruction="", outcome=None
        )
        return whole.cut(segments)

    def _with_baked_edits(self, detected: list[A], stored: list[A]) -> list[A]:
        """An export stores people's annotations among the live ones, and settling keeps them."""
        if not self.header.baked:
            return detected
        by_people = [item for item in stored if item.source != "detector"]
        return list({item.id: item for item in (*detected, *by_people)}.values())

    @cached_property
    def _notes(self) -> dict[str, Batch]:
        batches = _own(self.bag.batches(*_NOTES, *SETTLED_TOPICS))
        return {batch.topic.name: batch for batch in batches}

    @cached_property
    def _journal(self) -> Journal:
        return journal.read_journal(self.path)

    def _note_undecodable(self, topic: str) -> None:
        _log.debug("a message on %s of %s is damaged", topic, self.path, exc_info=True)
        detail = "messages that cannot be decoded are left out"
        self._undecodable[Damage("hole", "its annotations", detail, (topic,))] = None

    def _stored(self, topic: str, kind: type[T]) -> list[T]:
        values = []
        if batch := self._notes.get(topic):
            for payload, time in zip(batch.payloads, batch.received_ns.tolist(), strict=True):
                try:
                    values.append(decode(topics.OWN_TYPES[topic], payload, kind, time))
                except ValueError:
                    self._note_undecodable(topic)
        return values

    def _edited(self, kind: str, originals: list[Any]) -> Edited[Any]:
        return Edited(kind, originals, journal.in_force(self.edits))

    @cached_property
    def _events(self) -> Edited[Event]:
        return self._edited("event", self.recorded_events)

    @cached_property
    def _segments(self) -> Edited[Segment]:
        return self._edited("segment", self.recorded_segments)

    @cached_property
    def _tags(self) -> Edited[Tag]:
        return self._edited("tag", self.recorded_tags)

    @cached_property
    def _labels(self) -> Edited[Label]:
        return self._edited("label", self.recorded_labels)

    @cached_property
    def recorded_labels(self) -> list[Label]:
        """The spatial labels that an export baked into the recording."""
        labels = []
        for batch in _own(self.bag.batches(topics.LABELS)):
            for row in range(len(batch.payloads)):
                try:
                    labels += read_document(batch, list[Label], row)
                except ValueError:
                    self._note_undecodable(topics.LABELS)
        return labels

    @cached_property
    def _facts(self) -> Facts:
        return facts(self.tags)

    def _clip(self, whole: Clip, part: Segment, several: bool) -> Clip:
        start_ns, end_ns = part.start_ns, part.end_ns or self.end_ns
        clip = replace(
            whole, start_ns=start_ns, end_ns=end_ns, instruction=part.label or whole.instruction
        )
        if not several:
            return clip
        # A reviewer's outcome is that of the part in which it was given.
        own = (
            tag
            for tag in self.tags
            if tag.verb in OUTCOME_VERBS
            and (tag.source != "reviewer" or start_ns <= tag.stamp_ns < end_ns)
        )
        return replace(
            clip,
            uuid=str(uuid.uuid5(uuid.UUID(self.uuid), part.id)),
            parent=self.uuid,
            outcome=facts(own).outcome,
        )


def _own(batches: list[Batch]) -> list[Batch]:
    """Without those of a user's topic that merely has the name of one of the product's."""
    return [batch for batch in batches if topics.is_own(batch.topic.name, batch.topic.type)]


def open_episode(path: str | Path) -> Episode:
    """The episode in a folder, or one MCAP file of it."""
    return Episode(path)
