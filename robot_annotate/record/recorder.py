"""Turns messages and commands into episodes."""

from __future__ import annotations

import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial

import msgspec
from msgspec.structs import replace

from robot_annotate.codec.own_messages import encode_batch
from robot_annotate.core import topics
from robot_annotate.core.annotations import Event, Tag
from robot_annotate.core.config import Config
from robot_annotate.core.episode import Ending, EndReason, Header
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.messages import Arrivals, Batch
from robot_annotate.core.ontology import Ontology
from robot_annotate.core.plan import Plan
from robot_annotate.core.status import Command, Incident, Reply
from robot_annotate.core.time import SECOND, to_ns
from robot_annotate.record import recorded_topics
from robot_annotate.record.derived import Derived
from robot_annotate.record.disk import Disk
from robot_annotate.record.pre_roll import PreRoll
from robot_annotate.record.recording import Recording
from robot_annotate.record.settling import Hindsight, Settling
from robot_annotate.record.sink import EpisodeSink
from robot_annotate.signals.health import Counters, HealthMonitor
from robot_annotate.tagging.session import ALSO_AFTER_STOP, Session
from robot_annotate.tagging.take import Take

Naming = Callable[[Header], tuple[Header, Iterable[str]]]
"""Completes a new episode's header, and gives names for its folder, best first."""
_TAKES_SHOWN = 8
_FRAMES_GIVEN_UP_NS = 15 * SECOND
"""An episode waits no longer than this for the last frames of an annotator that is behind."""
_POLL_S = 0.01


def reply_to(command: Command, message: str = "") -> Reply:
    """A refusal of a command."""
    return Reply(id=command.id, line=command.line[:200], verb=command.verb[:20], message=message)


class Recorder:
    """All calls must come from one thread.

    `annotator` is None if there is none in this process. `complete_ending` may add to each
    episode's ending, and `on_open` is told of each new episode.
    """

    def __init__(
        self,
        config: Config,
        ontology: Ontology,
        plan: Plan,
        disk: Disk,
        naming: Naming,
        annotator: Hindsight | None = None,
        complete_ending: Callable[[Header, Ending], Ending] = lambda _, ending: ending,
        on_open: Callable[[Recording], object] = lambda _: None,
    ) -> None:
        self.session = Session(ontology, plan, config.context, self._obstacles)
        self.health = HealthMonitor()
        self.disk = disk
        self.current: Recording | None = None
        self.ended: deque[Recording] = deque(maxlen=_TAKES_SHOWN)
        """The latest, oldest first."""
        self._config, self._naming, self._annotator = config, naming, annotator
        self._complete_ending, self._on_open = complete_ending, on_open
        options = config.recording
        self._pre_roll = PreRoll(to_ns(options.pre_roll))
        self._recent_events: deque[Event] = deque()
        self._closing: list[Recording] = []
        self._replies: deque[Reply] = deque()
        self._accepted: list[Tag] = []
        self._left_out: Mapping[str, str] = {}
        self._is_annotated = annotator is not None
        self._failed_earlier = False
        self._incidents: list[Incident] = []
        """Those that the next step must pass on."""
        self._now_ns = self._forgotten_ns = 0
        self._first_ns: int | None = None
        self._previous_end_ns = 0
        self._is_excluded = cache(partial(recorded_topics.matches, patterns=options.exclude))
        self.follow(config)

    @property
    def failed(self) -> bool:
        """Whether any episode could not be written whole."""
        return self._failed_earlier or any(recording.sink.error for recording in self.ended)

    @property
    def busy(self) -> bool:
        """Whether a take is running, or an episode is still to be finished."""
        return bool(self.current or self._closing)

    def report(self, incidents: Iterable[Incident]) -> None:
        """Have the next step store incidents that were found elsewhere."""
        self._incidents += incidents

    def follow(self, config: Config) -> None:
        """Take the arms and the required topics from an effective config."""
        self.session.arms = tuple(config.arms)
        self._pre_roll.hold_last(recorded_topics.held_commands(config))
        self.health.required = recorded_topics.required(
            replace(config, recording=self._config.recording)
        )

    def leave_out(self, reasons: Mapping[str, str]) -> None:
        """Say which topics cannot be recorded, and why. Every episode names them."""
        new = {name: why for name, why in reasons.items() if name not in self._left_out}
        self._left_out = dict(reasons)
        if self.current:
            self.current.note(_left_out(new, max(self._now_ns - 1, self.current.header.begin_ns)))

    def take_replies(self) -> list[Reply]:
        """The new replies. Each comes once what its command changed is on the disk."""
        return [self._replies.popleft() for _ in range(len(self._replies))]

    def take_accepted_tags(self) -> list[Tag]:
        """The tags that were accepted since the last call."""
        tags, self._accepted = self._accepted, []
        return tags

    def step(
        self,
        raw: Arrivals,
        derived: Derived,
        commands: Sequence[Command] = (),
        start_ns: int | None = None,
    ) -> list[Batch]:
        """Record a step, carrying out each command at its time, and return the new incidents.

        If `start_ns` is given and no take is running, one begins then.
        """
        if self._first_ns is None:
            self._first_ns = min((int(b.received_ns[0]) for b in raw.batches), default=None)
        if derived.config:
            self._is_annotated = True
            self.follow(derived.config)
        if start_ns is not None and not self.current:
            self.begin(start_ns)
        waiting, events, incidents = deque(commands), derived.events, []
        times = [command.received_ns for command in commands]
        notes = Arrivals(derived.batches, raw.until_ns)
        pieces = zip(raw.cut(times), notes.cut(times), strict=True) if times else [(raw, notes)]
        for piece, (piece_notes, until_ns) in pieces:
            new = encode_batch(topics.INCIDENTS, self._incidents + self.health.update(piece))
            self._incidents = []
            incidents += new
            kept = [batch for batch in piece.batches if not self._is_excluded(batch.topic.name)]
            due = [event for event in events if event.received_ns < until_ns]
            events = [event for event in events if event.received_ns >= until_ns]
            self._add(Arrivals(kept + piece_notes + new, until_ns), due)
            while waiting and waiting[0].received_ns <= until_ns:
                self._obey_or_hold(waiting.popleft())
        if self.current and self.current.sink.error:
            self.end("disk")
        annotated_ns = max(derived.until_ns, raw.until_ns - _FRAMES_GIVEN_UP_NS)
        for recording in self._closing:
            if recording.end_ns + to_ns(self._config.sync.max_wait) < annotated_ns:
                recording.seal()
        self._forget()
        self.poll()
        return incidents

    def begin(self, now_ns: int, endless: bool = False) -> Recording:
        """Open an episode with no command. No command ends an `endless` one."""
        return self._open(self.session.open(now_ns, endless))

    def end(self, reason: EndReason, end_ns: int | None = None) -> None:
        """End the take, if there is one, and begin to settle it."""
        recording, self.current = self.current, None
        if recording is None:
            return
        header = recording.header
        self._previous_end_ns = end_ns = end_ns or self._now_ns
        recording.note(replace(each, received_ns=end_ns - 1) for each in self.health.lasting)
        ending = Ending(
            end_ns=end_ns, reason=reason, streams=self.health.report(recording.counters)
        )
        written, settling = recording.sink.flush(), None
        if self._is_annotated:
            begin_ns = header.labelled_from_ns
            settling = Settling(self._annotator, written, begin_ns, end_ns, self.disk.live)
        recording.end(self._complete_ending(header, ending), settling)
        self.session.close(end_ns)
        self._closing.append(recording)
        self._failed_earlier = self.failed
        self.ended.append(recording)
        self.poll()

    def poll(self) -> bool:
        """Finish the episodes that are complete, and return whether a take was just settled."""
        settled = False
        for recording in list(self._closing):
            if recording.poll_settling(self.session.arms):
                settled = True
                while recording.held:
                    self._obey(recording.held.pop(0), about=recording)
            if recording.is_complete:
                self._closing.remove(recording)
                recording.close()
        return settled

    def reset(self) -> None:
        """End the take and forget all but the latched messages, after a jump in time."""
        self._end_for_good("clock")
        self._pre_roll.reset()
        self._recent_events.clear()
        self._incidents = []
        self.health.reset()
        self._first_ns, self._previous_end_ns, self._forgotten_ns = None, 0, 0

    def close(self, reason: EndReason, while_waiting: Callable[[], object] = lambda: None) -> None:
        """End the take, and wait until every episode is settled and on the disk."""
        try:
            self._end_for_good(reason)
            while self._closing:
                time.sleep(_POLL_S)
                while_waiting()
                self.poll()
        finally:
            self.disk.close()

    def _end_for_good(self, reason: EndReason) -> None:
        self.end(reason)
        for recording in self._closing:
            recording.seal()
        self.poll()

    def _obstacles(self) -> list[str]:
        """Why a take should not start now. A replayed `start` is never refused."""
        if not self.disk.live:
            return []
        silent = [stream.problem for stream in self.health.silent(self.health.required)]
        return [problem, *silent] if (problem := self.disk.problem) else silent

    def _add(self, piece: Arrivals, events: list[Event]) -> None:
        self._now_ns = piece.until_ns
        # The other half of the room is for what arrives while a pre-roll is being written.
        room = self.disk.large.room if self.disk.live else self._config.recording.buffer_mb * 1e6
        self._pre_roll.add(piece, max_bytes=int(room // 2))
        self._recent_events += events
        for recording in (*self._closing, self.current) if self.current else self._closing:
            recording.add_events(events)
            self._write(recording, piece.batches)

    def _write(self, recording: Recording, batches: list[Batch]) -> None:
        dropped = recording.write(batches)
        for batch in dropped:
            self.health.count(batch.topic, Counters(overflow=len(batch.payloads)))
        if dropped:
            # Counted at once, since the take may end before the next step.
            self._incidents += self.health.update(Arrivals([], self._now_ns))

    def _forget(self) -> None:
        """Let go of the annotations that no take can need any more."""
        needed_ns = self._pre_roll.earliest_before(self._now_ns - 1)
        while self._recent_events and self._recent_events[0].received_ns < needed_ns:
            self._recent_events.popleft()
        if self.current:
            needed_ns = min(needed_ns, self.current.header.labelled_from_ns)
        if self._annotator and needed_ns > self._forgotten_ns + SECOND:
            self._forgotten_ns = needed_ns
            self._annotator.forget_before(needed_ns)

    def _obey_or_hold(self, command: Command) -> None:
        """`confirm` waits for the settled outcome, and later commands on its take wait too."""
        last = self.ended[-1] if self.ended and not self.current else None
        if last and last.is_settling:
            follows_confirm = last.held and command.verb in (*ALSO_AFTER_STOP, "undo")
            if command.verb == "confirm" or follows_confirm:
                last.held.append(command)
                return
        self._obey(command)

    def _obey(self, command: Command, about: Recording | None = None) -> None:
        try:
            done = self.session.handle(command, about.take if about else None)
        except AnnotateError as error:
            self._replies.append(reply_to(command, str(error)[:2000]))
            return
        if self.session.take and not self.current:
            self._open(self.session.take)
        recordings = (self.current, about, *self.ended)
        tagged = next((r for r in recordings if r and r.take is done.take and done.tags), None)
        if tagged:
            tagged.tag(done.tags)
            self._accepted += done.tags

        def acknowledge() -> None:
            error = tagged.sink.error if tagged else ""
            reply = reply_to(command, error or done.message)
            self._replies.append(replace(reply, accepted=not error))

        if self.current and not self.session.take:
            self.end("discard" if command.verb == "discard" else "stop", command.received_ns + 1)
        self.disk.submit(acknowledge)

    def _open(self, take: Take) -> Recording:
        first_ns = take.started_ns if self._first_ns is None else self._first_ns
        begin_ns = max(self._pre_roll.earliest_before(take.started_ns), first_ns)
        begin_ns = min(begin_ns, take.started_ns)
        planned = take.planned
        header, names = self._naming(
            Header(
                uuid=str(uuid.uuid4()),
                begin_ns=begin_ns,
                labelled_from_ns=min(max(begin_ns, self._previous_end_ns), take.started_ns),
                config=msgspec.to_builtins(self._config),
                ontology=msgspec.to_builtins(self.session.ontology),
                context=take.context,
                planned=self.session.progress.subtasks(planned, planned.task) if planned else (),
            )
        )
        sink = EpisodeSink(self.disk, names, header, self._config.recording)
        recording = Recording(take, header, sink, self.session.ontology, self.health.counters())
        earlier, recent = self._pre_roll.split(header.begin_ns)
        sink.write(earlier)
        recording.note(_left_out(self._left_out, header.begin_ns))
        recording.add_events(self._recent_events)
        self._write(recording, recent)
        if self._annotator:
            self._annotator.restart_failed_detectors()
        self.current = recording
        self._on_open(recording)
        return recording


def _left_out(reasons: Mapping[str, str], from_ns: int) -> list[Incident]:
    return [
        Incident(
            topic=name,
            kind="left_out",
            start_ns=from_ns,
            detail=why,
            id=f"{name}/left_out",
            received_ns=from_ns,
        )
        for name, why in reasons.items()
    ]
