"""Replays a bag through the annotator and the recorder, as fast as it can be read."""

from __future__ import annotations

import hashlib
import logging
import shutil
import tempfile
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from pathlib import Path

import msgspec
from msgspec.structs import replace

from robot_annotate.bags.bag import Bag
from robot_annotate.bags.stray_times import LONGEST_PAUSE_NS
from robot_annotate.bags.timeline import Timeline, on_its_timeline
from robot_annotate.codec.documents import encode_document
from robot_annotate.codec.own_messages import decode_batch, encode_batch
from robot_annotate.core import topics
from robot_annotate.core.annotations import Tag
from robot_annotate.core.config import Config
from robot_annotate.core.damage import Damage
from robot_annotate.core.episode import DISCARDED, Ending, Header
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.messages import Arrivals, Batch, Topic
from robot_annotate.core.ontology import load_ontology
from robot_annotate.core.plan import load_plan
from robot_annotate.core.release import code_digest
from robot_annotate.core.status import Command
from robot_annotate.core.time import SECOND
from robot_annotate.episode import journal, marker
from robot_annotate.episode.carry_edits import carry_edits
from robot_annotate.episode.clocks import stepped_before
from robot_annotate.episode.reader import Episode
from robot_annotate.episode.records import read_header
from robot_annotate.episode.settle import initial_models
from robot_annotate.record.annotator import Annotator
from robot_annotate.record.derived import joined
from robot_annotate.record.disk import Disk
from robot_annotate.record.recorder import Recorder
from robot_annotate.record.recording import Recording
from robot_annotate.record.sink import EpisodeSink, timestamp
from robot_annotate.robot.profiles import load_config
from robot_annotate.signals.survey import refuse_wrong_names
from robot_annotate.tagging.command_messages import carries_commands, commands_in

_log = logging.getLogger(__name__)
_NAMESPACE = uuid.UUID("6f0c6f52-5a0e-4c59-9d0b-0b6a1f0f7c11")
_STALE_S = 60
"""A scratch folder that has not changed for this long belongs to a replay that was killed."""
_DAY_NS = 24 * 3600 * SECOND
_BUSY_MESSAGES = 1000
_OVERLAYS = f"{topics.PREFIX}overlays/"
_RECORDERS_INCIDENTS = ("lost", "overflow", "left_out", "clock")
"""These cannot be found again from the messages of an episode."""


@dataclass(slots=True)
class Replayed:
    """What came of one bag."""

    episodes: list[Path]
    warnings: list[str] = field(default_factory=list)
    already_done: bool = False


def replay(bag: str | Path, output: str | Path, config: str | Path | None = None) -> list[Path]:
    """Annotate a bag into episodes in the folder `output`, and return their paths.

    If that bag was already replayed there by the same code and with the same config, those
    episodes are returned.
    """
    return replay_bag(Path(bag), Path(output), load_config(config) if config else None).episodes


def replay_bag(
    path: Path,
    output: Path,
    config: Config | None,
    progress: Callable[[float], object] = lambda _: None,
) -> Replayed:
    """`replay`, with warnings. `progress` is told the share done. Episodes appear whole or not."""
    bag = Bag(path)
    if not bag.counts.total():
        raise AnnotateError("; ".join((f"{path} is empty: it has no messages", *bag.warnings)))
    key = _fingerprint(bag, config)
    suffix = f"_{key[:8]}"
    done = [*output.glob(f"*{suffix}"), *output.glob(f"{DISCARDED}/*{suffix}")]
    if any(episode.name.endswith(f"_0001{suffix}") for episode in done):
        done.sort(key=lambda episode: episode.name)
        stored = [damage for folder in done for damage in Episode(folder).damage]
        return Replayed(done, _warnings(bag, stored), already_done=True)
    parent = Episode(bag) if read_header(bag) else None
    if marker.is_recording(bag.path if bag.path.is_dir() else bag.path.parent):
        raise AnnotateError(f"{path} is still being recorded")
    if config:
        refuse_wrong_names(bag, config)
    try:
        output.mkdir(parents=True, exist_ok=True)
        for left in output.glob(f".replay{suffix}_*"):
            if time.time() - max(p.stat().st_mtime for p in (left, *left.rglob("*"))) > _STALE_S:
                shutil.rmtree(left, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=f".replay{suffix}_", dir=output) as scratch:
            run = _Run(bag, parent, config, Path(scratch), key)
            folders = run.play(progress)
            # The first is published last, so that finding it means that all are there.
            episodes = [_publish(folder, Path(scratch), output) for folder in reversed(folders)]
    except OSError as error:
        raise AnnotateError(f"cannot use {error.filename or output}: {error.strerror}") from None
    return Replayed(
        episodes[::-1], [*_warnings(bag, parent.damage if parent else []), *run.warnings]
    )


def _warnings(bag: Bag, other_damage: list[Damage]) -> list[str]:
    damage = dict.fromkeys((*bag.damage, *other_damage))
    warnings = [each.describe(bag.start_ns) for each in damage]
    if undefined := [n for n, topic in bag.topics.items() if bag.counts[n] and not topic.schema]:
        names = ", ".join(undefined)
        warnings.append(
            f"these topics are copied, but have no definition to decode them by: {names}"
        )
    return warnings


def _fingerprint(bag: Bag, config: Config | None) -> str:
    """A digest of everything that the episodes depend on."""
    sources = [*bag.sources, *(bag.path.glob(journal.NAME) if bag.path.is_dir() else ())]
    files = [(str(p.resolve()), p.stat().st_size, p.stat().st_mtime_ns) for p in sources]
    vocabulary = (load_ontology(config.ontology), load_plan(config.plan)) if config else ()
    inputs = code_digest(), files, msgspec.json.encode((config, vocabulary))
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()


def _publish(folder: Path, scratch: Path, output: Path) -> Path:
    target = output / folder.relative_to(scratch)
    target.parent.mkdir(exist_ok=True)
    if not target.exists():  # an interrupted replay of the same bag may have published it
        folder.rename(target)
    return target


def _is_break(silence_ns: int, messages: int) -> bool:
    """Whether a silence of every topic means that the clock was set or the recorder paused.

    `messages` counts those since the last long silence. A sparse log often has such silences.
    """
    return silence_ns > (LONGEST_PAUSE_NS if messages >= _BUSY_MESSAGES else _DAY_NS)


def _due(commands: deque[Command], until_ns: int) -> list[Command]:
    """Take the commands that were received before a time."""
    due = []
    while commands and commands[0].received_ns < until_ns:
        due.append(commands.popleft())
    return due


class _Run:
    """One replay, into a scratch folder. `parent` is the bag as an episode, if it is one."""

    def __init__(
        self, bag: Bag, parent: Episode | None, config: Config | None, scratch: Path, key: str
    ) -> None:
        self._timeline = Timeline(bag, bag.start_ns) if parent else on_its_timeline(bag)
        self.warnings = [f"{step.topic}: {step.detail}" for step in self._timeline.steps]
        self._bag, self._parent, self._key = self._timeline.bag, parent, key
        self._sinks: list[EpisodeSink] = []
        if parent and (config is None or config.ontology is None):
            ontology = parent.ontology
        else:
            ontology = load_ontology(config.ontology if config else None)
        config = config or (parent.config if parent else Config())
        plan = load_plan(None if parent else config.plan)
        self._resume = initial_models(parent, config) if parent else {}
        self._annotator = Annotator(config, self._resume)
        if parent:
            self._annotator.pipeline.store.stepped = stepped_before(parent)
        self._recorder = Recorder(
            config,
            ontology,
            plan,
            Disk(scratch, config.recording, live=False),
            self._name,
            self._annotator,
            self._with_damage,
            on_open=lambda recording: self._sinks.append(recording.sink),
        )

    def play(self, progress: Callable[[float], object]) -> list[Path]:
        bag, recorder = self._bag, self._recorder
        command_topics = [name for name, t in bag.topics.items() if carries_commands(name, t.type)]
        commands = [] if self._parent else commands_in(bag.batches(*command_topics))
        raw = {name for name, topic in bag.topics.items() if not self._is_derived(topic)}
        for name in raw:
            if bag.counts[name]:
                self._annotator.announce(bag.topics[name])
        try:
            is_one_take = not any(command.verb.endswith("start") for command in commands)
            if is_one_take:
                self._begin_whole(keep_tags=not commands)
            self._feed(bag.steps(raw), deque(commands), is_one_take, progress)
        finally:
            recorder.close(self._parent.ending.reason if self._parent else "end of input")
        self.warnings += map(str, self._annotator.problems())
        self.warnings += (
            f"the command {reply.line!r} was refused: {reply.message}"
            for reply in recorder.take_replies()
            if not reply.accepted
        )
        for sink in self._sinks:
            if sink.error:
                raise AnnotateError(sink.error)
        folders = [sink.folder for sink in self._sinks if sink.folder]
        if self._parent:
            carry_edits(self._parent, Episode(folders[0]))
        return folders

    def _is_derived(self, topic: Topic) -> bool:
        """Whether the product made this topic, so that a replay must not copy it."""
        is_overlay = self._parent is not None and topic.name.startswith(_OVERLAYS)
        return is_overlay or topics.is_own(topic.name, topic.type)

    def _feed(
        self,
        steps: Iterable[Arrivals],
        commands: deque[Command],
        is_one_take: bool,
        progress: Callable[[float], object],
    ) -> None:
        bag, recorder, annotator = self._bag, self._recorder, self._annotator
        until_ns = bag.start_ns
        busy = 0
        for step in steps:
            silence_ns = step.until_ns - until_ns
            if self._parent is None and _is_break(silence_ns, busy):
                self._end_input(until_ns, _due(commands, until_ns + LONGEST_PAUSE_NS))
                recorder.reset()
                annotator.reset()
                length = timedelta(seconds=silence_ns // SECOND)
                self.warnings.append(f"a take ends where its log time jumps ahead by {length}")
                if is_one_take:
                    recorder.begin(step.until_ns, endless=True)
            arrived = sum(len(batch.payloads) for batch in step.batches)
            busy = 0 if silence_ns > LONGEST_PAUSE_NS else busy + arrived
            clock_steps = (
                s for s in self._timeline.steps if until_ns <= s.start_ns < step.until_ns
            )
            derived = annotator.step(step)
            derived.batches.extend(encode_batch(topics.INCIDENTS, clock_steps))
            until_ns = step.until_ns
            recorder.step(step, derived, _due(commands, until_ns))
            progress((until_ns - bag.start_ns) / (bag.end_ns - bag.start_ns))
            if self._sinks and self._sinks[-1].error:
                return
        end_ns = max(until_ns, bag.end_ns, self._parent.end_ns if self._parent else 0)
        self._end_input(end_ns, list(commands))

    def _end_input(self, end_ns: int, commands: list[Command]) -> None:
        """Carry out the last commands, and record the frames that still wait for later data."""
        last = Arrivals([], max([end_ns, *(command.received_ns + 1 for command in commands)]))
        derived = joined([self._annotator.step(last), self._annotator.finish()])
        self._recorder.step(last, derived, commands)

    def _begin_whole(self, keep_tags: bool) -> None:
        """A bag with no `start` is one episode; an episode keeps what people said about it."""
        recording: Recording = self._recorder.begin(self._bag.start_ns, endless=True)
        kept: list[Batch] = []
        tags: list[Tag] = []
        if parent := self._parent:
            tags = parent.recorded_tags
            losses = (i for i in parent.incidents if i.kind in _RECORDERS_INCIDENTS)
            kept += encode_batch(topics.INCIDENTS, losses)
            if parent.header.baked:
                human = [e for e in parent.recorded_events if e.source != "detector"]
                kept += encode_batch(topics.EVENTS, human) + parent.bag.batches(topics.LABELS)
                by_people = (s for s in parent.recorded_segments if s.source != "detector")
                kept += encode_batch(topics.SEGMENTS, by_people)
        elif keep_tags:
            tags = self._tags_in_bag()
        if self._resume:
            kept += encode_document(topics.MODEL, self._resume, recording.header.begin_ns)
        recording.write(kept)
        recording.take.tags += tags
        recording.tag(tags)

    def _tags_in_bag(self) -> list[Tag]:
        """Those that another recorder, such as `ros2 bag record`, took from a running suite."""
        try:
            return [
                tag
                for batch in self._bag.batches(topics.TAGS)
                if topics.is_own(batch.topic.name, batch.topic.type)
                for tag in decode_batch(batch, Tag)
            ]
        except ValueError as error:
            _log.debug("the tags of %s do not decode", self._bag.path, exc_info=True)
            self.warnings.append(f"the tags on {topics.TAGS} are left out: {error}")
            return []

    def _with_damage(self, header: Header, ending: Ending) -> Ending:
        """The ending of a take, with what its source lacks. Reading is ahead, so all is known."""
        found = self._parent.damage if self._parent else self._bag.damage
        begin_ns = header.begin_ns - self._timeline.shift_ns
        lasting = [
            damage
            for damage in found
            if damage.kind not in ("index", "journal")
            and (self._parent or damage.overlaps(begin_ns, ending.end_ns))
        ]
        return replace(ending, damage=lasting)

    def _name(self, header: Header) -> tuple[Header, list[str]]:
        number = len(self._sinks) + 1
        date_ns = header.labelled_from_ns - self._bag.start_ns + self._timeline.logged_start_ns
        when = datetime.fromtimestamp(date_ns // SECOND, timezone.utc)
        header = replace(
            header,
            uuid=str(uuid.uuid5(_NAMESPACE, f"{self._key}/{number}")),
            family=str(uuid.uuid5(_NAMESPACE, ascii((str(self._bag.path.resolve()), number)))),
            source=self._bag.path.absolute().name.encode(errors="replace").decode(),
            recorded_at=when.isoformat(),
        )
        if parent := self._parent:
            header = replace(
                parent.header,
                uuid=header.uuid,
                parent=parent.uuid,
                family=parent.family,
                source=header.source,
                config=header.config,
                ontology=header.ontology,
                context=parent.header.context | header.context,
            )
        return header, [f"{timestamp(date_ns)}_{number:04d}_{self._key[:8]}"]
