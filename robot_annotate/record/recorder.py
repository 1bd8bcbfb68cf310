"""Turns messages and commands into episodes."""

from __future__ import annotations

import uuid
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial

import msgspec
from msgspec.structs import replace

from robot_annotate.codec.documents import Setup, read_document
from robot_annotate.codec.own_messages import encode_batch
from robot_annotate.core import topics
from robot_annotate.core.annotations import Tag
from robot_annotate.core.config import Config
from robot_annotate.core.episode import Ending, EndReason, Header
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.messages import Arrivals, Batch
from robot_annotate.core.ontology import Ontology
from robot_annotate.core.plan import Plan
from robot_annotate.core.status import Command, Reply
from robot_annotate.core.time import MILLISECOND, NEVER, to_ns
from robot_annotate.record import recorded_topics
from robot_annotate.record.disk import Disk
from robot_annotate.record.pre_roll import PreRoll
from robot_annotate.record.recording import Recording
from robot_annotate.record.sink import EpisodeSink
from robot_annotate.signals.health import Counters, HealthMonitor
from robot_annotate.tagging.session import Session
from robot_annotate.tagging.take import Take

Naming = Callable[[Header], tuple[Header, Iterable[str]]]
"""Completes a new episode's header, and gives names for its folder, best first."""
_GRACE_NS = 100 * MILLISECOND
"""For the frames of an annotator in another process to get here."""
_TAKES_SHOWN = 8


class Recorder:
    """Not thread-safe, but for `replies`."""

    def __init__(
        self, config: Config, ontology: Ontology, plan: Plan, disk: Disk, naming: Naming
    ) -> None:
        self.session = Session(ontology, plan, config.context)
        self.health = HealthMonitor()
        self.pre_roll = PreRoll(to_ns(config.recording.pre_roll))
        self.disk = disk
        self.current: Recording | None = None
        self.ended: deque[Recording] = deque(maxlen=_TAKES_SHOWN)
        """The latest, oldest first."""
        self.replies: deque[Reply] = deque()
        """Each appears once what its command changed is on the disk."""
        self.accepted: list[Tag] = []
        """For whoever publishes them to take away."""
        self.on_open: Callable[[Recording], object] = id
        self.auto_start_ns: int | None = None
        """Set to have the next step open an episode at this time."""
        self.now_ns = 0
        self._config = config
        self._naming = naming
        self._closing: list[Recording] = []
        self._first_ns: int | None = None
        self._free_ns = 0
        """Where the take before ended."""
        self._is_excluded = cache(
            partial(recorded_topics.matches, patterns=config.recording.exclude)
        )
        self.follow(config)

    def follow(self, config: Config) -> None:
        """Take the arms and the required topics from an effective config."""
        self.session.arms = tuple(config.arms)
        self.health.required = recorded_topics.required(
            replace(config, recording=self._config.recording)
        )

    def step(self, raw: Arrivals, derived: list[Batch], commands: Sequence[Command]) -> list[Batch]:
        """Record a step, carrying out each command at its time. Returns the new incidents."""
        if self._first_ns is None:
            firsts = (int(batch.received_ns[0]) for batch in raw.batches)
            self._first_ns = min(firsts, default=None)
        for batch in derived:
            if batch.topic.name == topics.SETUP:
                with suppress(ValueError):
                    self.follow(read_document(batch, Setup).config)
        incidents = encode_batch(topics.INCIDENTS, self.health.update(raw))
        kept = [batch for batch in raw.batches if not self._is_excluded(batch.topic.name)]
        whole = Arrivals(kept + derived + incidents, raw.until_ns)
        waiting = deque(commands)
        if self.auto_start_ns is not None and not self.current:
            self.begin(self.auto_start_ns)
        self.auto_start_ns = None
        for piece in whole.cut(c.received_ns for c in commands) if commands else (whole,):
            self._add(piece)
            while waiting and waiting[0].received_ns <= piece.until_ns:
                self._obey(waiting.popleft())
        if self.current and self.current.sink.error:
            self.end("disk")
        self.settle(raw.until_ns - to_ns(self._config.sync.max_wait) - _GRACE_NS)
        return incidents

    def begin(self, now_ns: int) -> Recording:
        """Open an episode with no command."""
        return self._open(self.session.open(now_ns))

    def end(self, reason: EndReason, end_ns: int | None = None) -> None:
        """End the take, if there is one."""
        recording, self.current = self.current, None
        if recording is None:
            return
        self._free_ns = end_ns = end_ns or self.now_ns
        lasting = (replace(incident, received_ns=end_ns - 1) for incident in self.health.lasting)
        recording.write(encode_batch(topics.INCIDENTS, lasting))
        streams = self.health.report(recording.counters)
        recording.ending = Ending(end_ns=end_ns, reason=reason, streams=streams)
        self.session.close(end_ns)
        self._closing.append(recording)
        self.ended.append(recording)

    def settle(self, before_ns: int = NEVER) -> None:
        """Finish the episodes that ended before this time."""
        while self._closing and (self._closing[0].take.ended_ns or 0) < before_ns:
            self._closing.pop(0).close()

    def reset(self) -> None:
        """Time has jumped back: end the take, and forget all but the latched messages."""
        self.end("clock")
        self.settle()
        self.pre_roll.forget(NEVER)
        self.pre_roll.latched.drop_intervals()
        self.health.reset()
        self._first_ns, self._free_ns = None, 0

    def _add(self, piece: Arrivals) -> None:
        self.now_ns = piece.until_ns
        self.pre_roll.add(piece)
        for recording in self._closing:
            recording.write(piece.batches)
        if self.current:
            self._write(self.current, piece.batches)

    def _write(self, recording: Recording, batches: list[Batch]) -> None:
        for dropped in recording.write(batches):
            self.health.count(dropped.topic, Counters(overflow=len(dropped.payloads)))

    def _obey(self, command: Command) -> None:
        reply = Reply(id=command.id, line=command.line[:200], verb=command.verb[:20])
        try:
            done = self.session.handle(command)
        except AnnotateError as error:
            self.replies.append(replace(reply, message=str(error)[:2000]))
            return
        if self.session.take and not self.current:
            self._open(self.session.take)
        recording = self.current or (self.ended[-1] if self.ended else None)
        sink = None
        if recording and done.take is recording.take and done.tags:
            sink = recording.sink
            recording.tag(done.tags)
            self.accepted += done.tags
        if self.current and not self.session.take:
            self.end("discard" if command.verb == "discard" else "stop", command.received_ns + 1)

        def acknowledge() -> None:
            error = sink.error if sink else ""
            self.replies.append(replace(reply, accepted=not error, message=error or done.message))

        self.disk.submit(acknowledge)

    def _open(self, take: Take) -> Recording:
        earliest_ns = take.started_ns if self._first_ns is None else self._first_ns
        begin_ns = min(max(take.started_ns - self.pre_roll.length_ns, earliest_ns), take.started_ns)
        planned = take.planned
        header, names = self._naming(
            Header(
                uuid=str(uuid.uuid4()),
                begin_ns=begin_ns,
                labelled_from_ns=min(max(begin_ns, self._free_ns), take.started_ns),
                config=msgspec.to_builtins(self._config),
                ontology=msgspec.to_builtins(self.session.ontology),
                context=take.context,
                planned=self.session.progress.subtasks(planned, planned.task) if planned else (),
            )
        )
        sink = EpisodeSink(self.disk, names, header, self._config.recording)
        self.current = Recording(take, header, sink, self.session.ontology, self.health.counters())
        self._write(self.current, self.pre_roll.since(header.begin_ns))
        self.on_open(self.current)
        return self.current
