"""The annotator and the recorder, run against the clock. The node adds only the ROS graph."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

from msgspec.structs import replace

from robot_annotate.codec.own_messages import encode, encode_batch
from robot_annotate.codec.typestore import own_topic
from robot_annotate.core import topics
from robot_annotate.core.annotations import Segment
from robot_annotate.core.config import Config
from robot_annotate.core.episode import Header
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.messages import Arrivals, Batch, Topic, merged, single
from robot_annotate.core.ontology import load_ontology
from robot_annotate.core.plan import load_plan
from robot_annotate.core.status import Command, Reply, Status
from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.episode.recover import abandoned, recover
from robot_annotate.record.annotator import Annotator
from robot_annotate.record.disk import Disk
from robot_annotate.record.recorder import Recorder
from robot_annotate.record.reporter import Reporter
from robot_annotate.record.sink import numbered_names
from robot_annotate.record.timekeeper import Timekeeper
from robot_annotate.robot.config_mistakes import wrong_topics
from robot_annotate.robot.discovery import resolve
from robot_annotate.signals.store import SignalStore
from robot_annotate.tagging.command_messages import commands_in

_RECORD_EVERY_NS = 200 * MILLISECOND
_WATCH_EVERY_NS = 100 * MILLISECOND
_STATUS_EVERY_NS = 500 * MILLISECOND
_PAUSED_NS = 500 * MILLISECOND
_SETTLING_NS = 3 * SECOND
"""After the first data, a topic, joint or frame has this long to appear before it is missed."""
_NO_CLOCK = "waiting for /clock: start the simulator or the player"


class Live:
    """`submit`, `status` and `watchers` are for other threads; the rest is for one."""

    def __init__(
        self,
        config: Config,
        output: Path | None,
        annotate: bool,
        start: bool,
        say: Callable[[str], object],
    ) -> None:
        self.config = config
        self.ontology = load_ontology(config.ontology)
        self.time = Timekeeper()
        self.annotator = Annotator(config) if annotate else None
        self.recorder = self._recorder_on(output) if output else None
        self.status = Status(stamp_ns=0, state="waiting")
        self.watchers: list[Callable[[list[Batch]], object]] = []
        """Each is given every message, raw or derived, several times a second. None may block."""
        self.watched = False
        """Whether a person is looking at what the watchers get."""
        self.listeners: list[Callable[[Status], object]] = []
        """Each is given every status."""
        self._reporter = Reporter(say)
        self._auto_start = self._armed = start
        self._submitted: deque[bytes] = deque()
        self._refusals: list[Reply] = []
        self._raw: list[Batch] = []
        self._derived: list[Batch] = []
        self._commands: list[Command] = []
        self._out: list[Batch] = []
        self._shown: dict[str, Segment] = {}
        self._types: dict[str, str] = {}
        self._graph_problems: list[str] = []
        self._has_setup = False
        self._until_ns = self._recorded_ns = self._status_ns = self._moved_ns = 0
        self._flowing_ns: int | None = None
        self._recovery = threading.Thread(target=self._recover, args=(output,), name="recover")
        self._recovery.start()

    def submit(self, command: Command, age_ns: int = 0) -> None:
        """Take a command that did not come on a topic, and was meant so long ago."""
        if age_ns:
            command = replace(command, stamp_ns=max(self._until_ns - age_ns, 0))
        self._submitted.append(encode(topics.OWN_TYPES[topics.TYPED_COMMAND], command))

    def see_graph(
        self, subscribed: Iterable[Topic], hints: Mapping[str, str], problems: list[str]
    ) -> None:
        """Say which topics are subscribed to, why some may be silent, and what cannot be had."""
        self._graph_problems = problems
        new = [t for t in subscribed if t.name not in self._types and not topics.own_name(t.name)]
        self._types.update({topic.name: topic.type for topic in new})
        if self.annotator:
            for topic in new:
                self.annotator.announce(topic)
        if self.recorder:
            self.recorder.health.hints = hints
            if new and not self._has_setup:
                self.recorder.follow(self._guess_setup())

    def tick(self, batches: list[Batch], clock: Batch | None, now_ns: int) -> list[Batch]:
        """Take what arrived, under its wall-clock times; return what there is to publish."""
        while self._submitted:
            batches.append(
                single(own_topic(topics.TYPED_COMMAND), now_ns, self._submitted.popleft())
            )
        for step in self.time.steps(batches, clock, now_ns):
            if step is None:
                self._jump()
            else:
                self._step(step, now_ns)
        if self.time.waiting:
            late = commands_in(b for b in self.time.expired if b.topic.name in topics.COMMANDS)
            self._refusals += (Reply(id=c.id, line=c.line[:200], message=_NO_CLOCK) for c in late)
        every_ns = _WATCH_EVERY_NS if self.watched else _RECORD_EVERY_NS
        if self._commands or abs(now_ns - self._recorded_ns) >= every_ns:
            self._recorded_ns = now_ns
            paused = self._moved_ns and now_ns - self._moved_ns > _PAUSED_NS
            self._record(final=bool(paused))
            self._moved_ns *= not paused
        self._publish_status(now_ns)
        out, self._out = self._out, []
        return out

    def close(self) -> list[Batch]:
        """End the take, wait for the disk, and return the last things to publish."""
        self._record(final=True)
        if self.recorder:
            self.recorder.end("shutdown")
            self.recorder.settle()
            self.recorder.disk.close()
        self._status_ns = 0
        self._publish_status(time.time_ns())
        self._recovery.join()
        return self._out

    def _recorder_on(self, output: Path) -> Recorder:
        plan = load_plan(self.config.plan)
        try:
            output.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise AnnotateError(f"cannot record into {output}: {error.strerror}") from None
        disk = Disk(output.absolute(), self.config.recording.reserve_gb, live=True)
        disk.probe()

        def name(header: Header) -> tuple[Header, Iterable[str]]:
            now = datetime.now(timezone.utc).isoformat(timespec="seconds")
            return replace(header, recorded_at=now), numbered_names(disk.folder, time.time_ns())

        recorder = Recorder(self.config, self.ontology, plan, disk, name)
        recorder.session.obstacles = lambda: [
            *filter(None, [disk.problem]),
            *(stream.problem for stream in recorder.health.silent(recorder.health.required)),
        ]
        return recorder

    def _recover(self, output: Path | None) -> None:
        for folder in abandoned(output) if output else ():
            try:
                if recover(folder):
                    self._reporter.say(f"recovered the interrupted episode {folder.name}")
            except AnnotateError as error:
                self._reporter.say(str(error))

    def _guess_setup(self) -> Config:
        store = SignalStore({})
        store.types.update(self._types)
        return resolve(self.config, store).config

    def _step(self, step: Arrivals, now_ns: int) -> None:
        if step.until_ns > self._until_ns:
            self._until_ns, self._moved_ns = step.until_ns, now_ns
        raw = []
        for batch in step.batches:
            if not batch.topic.name.startswith(topics.PREFIX):
                raw.append(batch)
            elif batch.topic.name in topics.COMMANDS:
                self._commands += commands_in([batch])
            else:
                self._derived.append(batch)
        self._raw += raw
        if self._flowing_ns is None and any(_is_data(batch.topic) for batch in raw):
            self._flowing_ns = now_ns
        if self.annotator:
            self._derive(self.annotator.step(Arrivals(raw, step.until_ns)))

    def _derive(self, derived: list[Batch]) -> None:
        self._derived += derived
        self._out += derived

    def _jump(self) -> None:
        self._record(final=True)
        if self._flowing_ns is not None:
            self._reporter.say("the clock jumped: any episode has ended, and the state is reset")
        if self.recorder:
            self._armed |= self._auto_start and self.recorder.current is not None
            self.recorder.reset()
        if self.annotator:
            self.annotator.restart()
        self._until_ns, self._flowing_ns = 0, None

    def _record(self, final: bool) -> None:
        """Hand over what has gathered; `final` if no more of this time may be coming."""
        if final and self.annotator and self._until_ns:
            self._derive(self.annotator.finish())
        raw, derived = merged(self._raw), merged(self._derived)
        commands = sorted(self._commands, key=lambda command: command.received_ns)
        self._raw, self._derived, self._commands = [], [], []
        if (recorder := self.recorder) and self._until_ns:
            self._has_setup |= any(batch.topic.name == topics.SETUP for batch in derived)
            flowing = [int(b.received_ns[0]) for b in raw if self._armed and _is_data(b.topic)]
            if flowing:
                self._armed = False
                recorder.auto_start_ns = min(flowing)
            if incidents := recorder.step(Arrivals(raw, self._until_ns), derived, commands):
                self._out += incidents
                self._status_ns = 0  # the operator should hear of them at once
            if final:
                recorder.settle()
            self._publish_labels(recorder)
        self._reporter.tell_events(derived)
        for watcher in self.watchers:
            with suppress(Exception):
                watcher(raw + derived)

    def _publish_labels(self, recorder: Recorder) -> None:
        self._out += encode_batch(topics.TAGS, recorder.accepted)
        recorder.accepted.clear()
        recordings = (*list(recorder.ended)[-1:], *filter(None, [recorder.current]))
        segments = {segment.id: segment for r in recordings for segment in r.segments}
        changed = [segment for key, segment in segments.items() if self._shown.get(key) != segment]
        self._shown = segments
        self._out += encode_batch(topics.SEGMENTS, changed)

    def _publish_status(self, now_ns: int) -> None:
        replies, self._refusals = self._refusals, []
        while self.recorder and self.recorder.replies:
            replies.append(self.recorder.replies.popleft())
        if not replies and abs(now_ns - self._status_ns) < _STATUS_EVERY_NS:
            return
        self._status_ns = now_ns
        flowing = self._flowing_ns is not None
        problems = [_NO_CLOCK] if self.time.waiting else []
        if self._flowing_ns is not None and now_ns - self._flowing_ns > _SETTLING_NS:
            problems += wrong_topics(self.config, self._types)
            if self.annotator:
                self.annotator.withdraw_silent_cameras()
                problems += self.annotator.problems()
        status = self._reporter.status(
            self.recorder, self._until_ns, flowing, problems + self._graph_problems
        )
        numbered = [self._reporter.acknowledge(reply) for reply in replies]
        for reply in numbered or [self.status.reply]:
            self.status = replace(status, reply=reply)
            for listener in self.listeners:
                listener(self.status)


def _is_data(topic: Topic) -> bool:
    return not topic.latched and topic.name != "/diagnostics"
