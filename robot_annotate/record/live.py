"""The annotator and the recorder, run against the clock. The node adds only the ROS graph."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timezone
from pathlib import Path

from msgspec.structs import replace

from robot_annotate.codec.own_messages import encode_batch
from robot_annotate.core import topics
from robot_annotate.core.annotations import Segment
from robot_annotate.core.config import Config
from robot_annotate.core.episode import Header
from robot_annotate.core.errors import AnnotateError, printable
from robot_annotate.core.messages import Arrivals, Batch, Topic, merged
from robot_annotate.core.ontology import load_ontology
from robot_annotate.core.plan import load_plan
from robot_annotate.core.status import Command, Reply, Status
from robot_annotate.core.time import MILLISECOND, NEVER, SECOND
from robot_annotate.episode.recover import abandoned, recover
from robot_annotate.record import derived
from robot_annotate.record.annotator_thread import HUNG_AFTER_S, AnnotatorThread
from robot_annotate.record.derived import Derived
from robot_annotate.record.disk import Disk
from robot_annotate.record.recorder import Recorder, reply_to
from robot_annotate.record.reporter import Reporter
from robot_annotate.record.sink import numbered_names
from robot_annotate.record.timekeeper import Timekeeper
from robot_annotate.robot.config_mistakes import topic_mistakes
from robot_annotate.robot.discovery import discover
from robot_annotate.robot.inventory import Inventory
from robot_annotate.tagging.command_messages import commands_in

logger = logging.getLogger(__name__)

_RECORD_EVERY_NS = 200 * MILLISECOND
_RECORD_EVERY_BYTES = 24 << 20
_WATCH_EVERY_NS = 100 * MILLISECOND
_STATUS_EVERY_NS = 500 * MILLISECOND
_PAUSED_NS = 500 * MILLISECOND
_DISCOVERY_NS = 3 * SECOND
"""After the first data, a topic, joint or frame has this long to appear before it is missed."""
_REMOTE_DELAY_NS = 100 * MILLISECOND
"""For the frames of an annotator in another process to get here."""
_COMMAND_WAITS_NS = SECOND
"""How long a command waits for the first /clock."""
_ANNOTATOR_WAIT_S = 0.02
"""A tick waits this long for its step's events, so that they are published in the same tick."""
_RECOVERY_WAIT_S = 30.0
_NO_CLOCK = "waiting for /clock: start the simulator or the player"


class Live:
    """`submit` and `status` are for any thread; all other calls must come from one.

    With no `output` it only annotates, and without `annotate` it only records. With `start`, an
    episode opens as soon as data flows.
    """

    def __init__(
        self,
        config: Config,
        output: Path | None,
        annotate: bool = True,
        start: bool = False,
        hung_after_s: float = HUNG_AFTER_S,
    ) -> None:
        self.config = config
        self.ontology = load_ontology(config.ontology)
        self.time = Timekeeper()
        self.annotator = AnnotatorThread(config, hung_after_s) if annotate else None
        self.recorder = self._recorder_on(output) if output else None
        self.status = Status(stamp_ns=0, state="waiting")
        self._watchers: list[Callable[[list[Batch]], object]] = []
        self._listeners: list[Callable[[Status], object]] = []
        self._is_watched: Callable[[], bool] = lambda: False
        self._reporter = Reporter(self.recorder)
        self._auto_start = self._start_pending = start
        self._hung_after_s = hung_after_s
        self._submitted: deque[tuple[Command, int]] = deque()
        """Each with the time of the tick before it came."""
        self._refusals: list[Reply] = []
        # What has gathered for the recorder.
        self._raw: list[Batch] = []
        self._large_bytes = 0
        self._derived: list[Derived] = []
        self._commands: list[Command] = []
        self._to_publish: list[Batch] = []
        self._published_segments: dict[str, Segment] = {}
        self._types: dict[str, str] = {}
        self._left_out: Mapping[str, str] = {}
        self._has_setup = self._status_due = False
        self._until_ns = 0
        # Times since boot, which no setting of the wall clock disturbs.
        self._ticked_ns = self._recorded_ns = self._status_ns = 0
        self._moved_ns: int | None = None
        """When ROS time last advanced; None once a pause has been dealt with."""
        self._flowing_ns: int | None = None
        # Recovery runs the detectors, so it must not be able to hold up the exit.
        self._recovery = threading.Thread(target=_recover, args=(output,), daemon=True)
        self._recovery.start()

    def listen(self, listener: Callable[[Status], object]) -> None:
        """Give every status to `listener`, which must not block."""
        self._listeners.append(listener)

    def watch(self, watcher: Callable[[list[Batch]], object], is_seen: Callable[[], bool]) -> None:
        """Give every message, raw or derived, to `watcher`, which must not block.

        It gets them more often while `is_seen` says that a person is looking.
        """
        self._watchers.append(watcher)
        self._is_watched = is_seen

    def submit(self, command: Command, age_ns: int = 0) -> None:
        """Take a command that did not come on a topic, and that was begun `age_ns` ago."""
        if age_ns:
            command = replace(command, stamp_ns=max(self._until_ns - age_ns, 0))
        self._submitted.append((command, self._ticked_ns))

    def see_graph(
        self, subscribed: Iterable[Topic], hints: Mapping[str, str], left_out: Mapping[str, str]
    ) -> None:
        """Say which topics are subscribed to, why some may be silent, and why others are not."""
        self._left_out = dict(left_out)
        new = [t for t in subscribed if t.name not in self._types and not _is_own(t)]
        self._types.update({topic.name: topic.type for topic in new})
        if self.annotator:
            for topic in new:
                self.annotator.announce(topic)
        if self.recorder:
            self.recorder.health.hints = hints
            self.recorder.leave_out(left_out)
            if new and not self._has_setup:
                self.recorder.follow(discover(self.config, Inventory(types=self._types)).config)

    def tick(
        self, batches: list[Batch], clock: Batch | None, wall_ns: int, uptime_ns: int | None = None
    ) -> list[Batch]:
        """Take what arrived, under its wall-clock times, and return what there is to publish.

        The two times are those of `wall_clock.read_clocks`, read after the messages were taken.
        """
        self._ticked_ns = now_ns = wall_ns if uptime_ns is None else uptime_ns
        self.time.in_take = self.recorder is not None and self.recorder.busy
        for step in self.time.steps(batches, clock, wall_ns, uptime_ns):
            if step is None:
                self._jump()
            else:
                self._step(step, now_ns)
        for incident in self.time.take_incidents():
            logger.warning("%s: %s", incident.topic, incident.detail)
            if self.recorder:
                self.recorder.report([incident])
        self._take_submitted(now_ns)
        paused = self._moved_ns is not None and now_ns - self._moved_ns > _PAUSED_NS
        if paused:
            self._moved_ns = None
            self._flush_annotator()
        self._collect(_ANNOTATOR_WAIT_S)
        every_ns = _WATCH_EVERY_NS if self._is_watched() else _RECORD_EVERY_NS
        due = abs(now_ns - self._recorded_ns) >= every_ns
        if due or paused or self._commands or self._large_bytes > _RECORD_EVERY_BYTES:
            self._recorded_ns = now_ns
            self._record()
        if self.recorder and self.recorder.poll():
            self._status_due = True
        self._publish_status(now_ns)
        to_publish, self._to_publish = self._to_publish, []
        return to_publish

    def close(self) -> list[Batch]:
        """End the take, wait for the disk, and return the last messages to publish."""
        self._flush_annotator()
        deadline = time.monotonic() + 2 * self._hung_after_s
        while self.annotator and not self.annotator.idle and time.monotonic() < deadline:
            time.sleep(0.005)
            self._collect(0)
        self._collect(0)
        self._record()
        if self.recorder:
            self.recorder.close("shutdown", while_waiting=lambda: self._collect(0))
        self._status_due = True
        self._publish_status(self._ticked_ns)
        if self.annotator:
            self.annotator.close()
        self._recovery.join(_RECOVERY_WAIT_S)
        return self._to_publish

    def _recorder_on(self, output: Path) -> Recorder:
        plan = load_plan(self.config.plan)
        try:
            output.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise AnnotateError(f"cannot record into {output}: {error.strerror}") from None
        disk = Disk(output.absolute(), self.config.recording, live=True)
        disk.probe()

        def name(header: Header) -> tuple[Header, Iterable[str]]:
            now = datetime.now(timezone.utc).isoformat(timespec="seconds")
            return replace(header, recorded_at=now), numbered_names(disk.folder, time.time_ns())

        return Recorder(self.config, self.ontology, plan, disk, name, self.annotator)

    def _step(self, step: Arrivals, now_ns: int) -> None:
        if step.until_ns > self._until_ns:
            self._until_ns, self._moved_ns = step.until_ns, now_ns
        raw, remote = [], []
        for batch in step.batches:
            if not _is_own(batch.topic):
                raw.append(batch)
            elif batch.topic.name in topics.COMMANDS:
                self._commands += commands_in([batch])
            else:
                remote.append(batch)
        self._raw += raw
        self._large_bytes += sum(batch.size for batch in raw if batch.topic.large)
        if self._flowing_ns is None and any(_is_data(batch.topic) for batch in raw):
            self._flowing_ns = now_ns
        if self.annotator:
            self.annotator.step(Arrivals(raw, step.until_ns))
        else:
            self._derived.append(derived.received(remote, step.until_ns - _REMOTE_DELAY_NS))

    def _take_submitted(self, now_ns: int) -> None:
        """Date submitted commands at the present, or refuse them if there is no clock."""
        if self.time.waiting:
            late = commands_in(b for b in self.time.expired if b.topic.name in topics.COMMANDS)
            while self._submitted and now_ns - self._submitted[0][1] > _COMMAND_WAITS_NS:
                late.append(self._submitted.popleft()[0])
            self._refusals += (reply_to(command, _NO_CLOCK) for command in late)
            return
        while self._submitted and self._until_ns:
            command, _ = self._submitted.popleft()
            self._commands.append(replace(command, received_ns=self._until_ns - 1))

    def _flush_annotator(self) -> None:
        """Time has stopped, so the frames that wait for later messages would wait for ever."""
        if self.annotator is None:
            self._derived.append(Derived(until_ns=NEVER))
        elif self._until_ns:
            self.annotator.finish()

    def _collect(self, wait_s: float) -> None:
        for result in self.annotator.collect(wait_s) if self.annotator else ():
            self._derived.append(result)
            self._to_publish += result.batches

    def _jump(self) -> None:
        self._flush_annotator()
        self._collect(_ANNOTATOR_WAIT_S)
        self._record()
        if self._flowing_ns is not None:
            logger.info("the clock jumped: any episode has ended, and the state is reset")
        if self.recorder:
            self._start_pending |= self._auto_start and self.recorder.current is not None
            self.recorder.reset()
        if self.annotator:
            self.annotator.reset()
        self._until_ns, self._flowing_ns = 0, None

    def _record(self) -> None:
        """Hand what has gathered to the recorder and the watchers."""
        raw, found = merged(self._raw), derived.joined(self._derived)
        commands = sorted(self._commands, key=lambda command: command.received_ns)
        self._raw, self._large_bytes, self._derived, self._commands = [], 0, [], []
        self._has_setup |= found.config is not None
        if (recorder := self.recorder) and self._until_ns:
            start_ns = None
            if self._start_pending:
                firsts = (int(batch.received_ns[0]) for batch in raw if _is_data(batch.topic))
                start_ns = min(firsts, default=None)
                self._start_pending = start_ns is None
            if incidents := recorder.step(Arrivals(raw, self._until_ns), found, commands, start_ns):
                self._to_publish += incidents
                self._status_due = True
            self._publish_labels(recorder)
        self._reporter.log_events(found.events)
        for watcher in self._watchers:
            try:
                watcher(raw + found.batches)
            except Exception:
                logger.exception("the live page could not take the latest messages")

    def _publish_labels(self, recorder: Recorder) -> None:
        self._to_publish += encode_batch(topics.TAGS, recorder.take_accepted_tags())
        latest = (recorder.ended[-1] if recorder.ended else None, recorder.current)
        segments = {s.id: s for recording in latest if recording for s in recording.segments}
        changed = [s for s in segments.values() if self._published_segments.get(s.id) != s]
        self._published_segments = segments
        self._to_publish += encode_batch(topics.SEGMENTS, changed)

    def _publish_status(self, now_ns: int) -> None:
        replies, self._refusals = self._refusals, []
        if self.recorder:
            replies += self.recorder.take_replies()
        if not (replies or self._status_due or abs(now_ns - self._status_ns) >= _STATUS_EVERY_NS):
            return
        self._status_ns, self._status_due = now_ns, False
        flowing = self._flowing_ns is not None
        status = self._reporter.status(self._until_ns, flowing, self._problems(now_ns))
        numbered = [self._reporter.acknowledge(reply) for reply in replies]
        for reply in numbered or [self.status.reply]:
            self.status = replace(status, reply=reply)
            for listener in self._listeners:
                listener(self.status)

    def _problems(self, now_ns: int) -> list[str]:
        problems = [_NO_CLOCK] if self.time.waiting else []
        if self._flowing_ns is not None and now_ns - self._flowing_ns > _DISCOVERY_NS:
            problems += map(str, topic_mistakes(self.config, self._types))
            if self.annotator:
                problems += map(str, self.annotator.problems())
        return problems + [f"{name} is not recorded: {why}" for name, why in self._left_out.items()]


def _recover(output: Path | None) -> None:
    for folder in abandoned(output) if output else ():
        try:
            if recover(folder):
                logger.info("recovered the interrupted episode %s", printable(folder.name))
        except AnnotateError as error:
            logger.warning("%s", printable(str(error)))


def _is_own(topic: Topic) -> bool:
    """Whether it is one of this node's own topics, which the graph names without a namespace."""
    return topics.OWN_TYPES.get(topic.name) == topic.type


def _is_data(topic: Topic) -> bool:
    return not topic.latched and topic.name != "/diagnostics"
