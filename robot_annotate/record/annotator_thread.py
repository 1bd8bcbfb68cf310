"""Runs the annotator on a thread of its own, so that recording never waits for a detector."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, TimeoutError
from importlib.metadata import entry_points
from types import FrameType
from typing import NamedTuple

from robot_annotate.core.annotations import Settled
from robot_annotate.core.config import Config
from robot_annotate.core.messages import Arrivals, Batch, Payload, Topic, memory_of
from robot_annotate.core.problems import Problem
from robot_annotate.physics.plugins import EFFECTOR_GROUP, GROUP
from robot_annotate.record.annotator import Annotator, MissedTakeError, describes_robot
from robot_annotate.record.derived import Derived
from robot_annotate.record.stuck_threads import Abandoned, formatted, raise_in, stack_of

logger = logging.getLogger(__name__)

HUNG_AFTER_S = 5.0
"""A plug-in that takes this long over one step is turned off."""
_LOADING_FACTOR = 12
"""A plug-in that is being imported or constructed gets this many times as long."""
_BEHIND_AFTER_S = 1.0
_SEARCH_EVERY_S = 1.0
"""Reading the installed entry points is too slow to do at every tick."""
_LONGEST_LOOK_S = 0.5
"""A longer time between two looks means that the whole process was stopped."""
_WHOLE_IMAGES_BYTES = 32 << 20
"""With more than this queued, only the start of each image is queued: it has the stamp."""
_IMAGE_START_BYTES = 1024
_COMPRESSED_BYTES = 256 << 10
"""Smaller pictures stay whole, since some video messages have their format at the end."""
MAX_QUEUED_BYTES = 96 << 20
_FELL_BEHIND = "it fell too far behind the messages, and skipped some"


class _Job(NamedTuple):
    run: Callable[[Annotator], Derived | None]
    size: int
    timeline: int


class AnnotatorThread:
    """An Annotator whose calls are queued. All of them must come from one thread."""

    def __init__(self, config: Config, hung_after_s: float = HUNG_AFTER_S) -> None:
        self._annotator = Annotator(config)
        self._hung_after_s = hung_after_s
        self._changed = threading.Condition()
        self._jobs: deque[_Job] = deque()
        """The first is the one that is running."""
        self._results: list[Derived] = []
        self._problems: list[Problem] = []
        self._queued_bytes = 0
        self._seen: set[str] = set()
        self._timeline = 0
        """Counts the jumps of the clock. Results from before a jump are of no use after it."""
        self._busy_s = 0.0
        """How long the running job has taken so far."""
        self._looked = time.monotonic()
        self._searched = 0.0
        self._behind = self._skipping = self._interrupted = self._closed = False
        self._hurry: bool | None = None
        self._thread = self._start()

    @property
    def config(self) -> Config:
        """The config in use, which lacks the plug-ins that have hung."""
        return self._annotator.config

    def announce(self, topic: Topic) -> None:
        """Say that a topic exists."""
        self._submit(lambda annotator: annotator.announce(topic))

    def hurry_frames(self, wanted: bool) -> None:
        """Say whether anyone wants each frame as soon as it can be built."""
        if wanted != self._hurry:
            self._hurry = wanted
            self._submit(lambda annotator: annotator.hurry_frames(wanted))

    def step(self, step: Arrivals) -> None:
        """Queue a step. It is skipped if the queue is full."""
        self._behind = self._queued_bytes > 0
        full = self._queued_bytes > MAX_QUEUED_BYTES
        if full or self._skipping:
            skipped = Arrivals(describes_robot(step.batches), step.until_ns)
            if skipped.batches or full != self._skipping:
                self._submit(lambda annotator: annotator.skip(skipped, _FELL_BEHIND))
            self._skipping = full
            return
        if self._queued_bytes > _WHOLE_IMAGES_BYTES:
            step = Arrivals([self._shortened(batch) for batch in step.batches], step.until_ns)
        self._seen.update(batch.topic.name for batch in step.batches)
        # One step with many images must not fill the queue by itself.
        size = min(memory_of(step.batches), MAX_QUEUED_BYTES // 2)
        self._submit(lambda annotator: annotator.step(step), size)

    def finish(self) -> None:
        """Ask for the frames that are still waiting."""
        self._submit(Annotator.finish)

    def collect(self, wait_s: float) -> list[Derived]:
        """The results so far, after up to `wait_s` for the queue to empty.

        There is no wait while the annotator is behind, or the caller would fall behind too.
        """
        with self._changed:
            self._changed.wait_for(lambda: not self._jobs, 0 if self._behind else wait_s)
            self._watch()
            results, self._results = self._results, []
        return results

    @property
    def idle(self) -> bool:
        """Whether every queued call has been carried out."""
        return not self._jobs

    def problems(self) -> list[Problem]:
        """The annotator's problems as of the previous call, since they are found on its thread."""

        def review(annotator: Annotator) -> None:
            annotator.withdraw_silent_cameras()
            self._problems = annotator.problems()

        if self._busy_s > _BEHIND_AFTER_S:
            return [Problem("the annotator is stuck; recording goes on"), *self._problems]
        self._submit(review)
        return self._problems

    def hindsight(self, begin_ns: int, end_ns: int) -> Callable[[], Settled]:
        """The work that settles a take. It first waits for the annotator to get there."""
        answer = Future[Callable[[], Settled]]()

        def ask(annotator: Annotator) -> None:
            try:
                answer.set_result(annotator.hindsight(begin_ns, end_ns))
            except Exception as error:
                answer.set_exception(error)

        def work() -> Settled:
            try:
                settle = answer.result(2 * self._hung_after_s)
            except TimeoutError:
                raise MissedTakeError("the annotator is stuck") from None
            return settle()

        self._submit(ask)
        return work

    def forget_before(self, time_ns: int) -> None:
        """Say that no take that is still to be settled begins before this receive time."""
        if not self._skipping:
            self._submit(lambda annotator: annotator.forget_before(time_ns))

    def restart_failed_detectors(self) -> None:
        """Give the detectors that have raised another chance, as a take begins."""
        self._submit(Annotator.restart_failed_detectors)

    def reset(self) -> None:
        """Begin anew after a jump in time."""
        with self._changed:
            self._timeline += 1
            self._results = []
        self._submit(Annotator.reset)

    def close(self) -> None:
        """Let the thread end. A stuck one is left behind, and does not hold up the exit."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _shortened(self, batch: Batch) -> Batch:
        # A camera's first image must be whole, since the annotator learns its kind from it.
        if not batch.topic.large or batch.topic.name not in self._seen:
            return batch
        payloads: list[Payload] = [
            bytes(payload[:_IMAGE_START_BYTES]) if len(payload) > _COMPRESSED_BYTES else payload
            for payload in batch.payloads
        ]
        return batch._replace(payloads=payloads)

    def _submit(self, run: Callable[[Annotator], Derived | None], size: int = 0) -> None:
        with self._changed:
            self._jobs.append(_Job(run, size, self._timeline))
            self._queued_bytes += size
            self._changed.notify_all()

    def _start(self) -> threading.Thread:
        thread = threading.Thread(
            target=self._work, args=(self._annotator,), name="annotator", daemon=True
        )
        thread.start()
        return thread

    def _work(self, annotator: Annotator) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._jobs or self._closed)
                if self._closed:
                    return
                job = self._jobs[0]
            result = None
            try:
                result = job.run(annotator)
            except Abandoned:
                return
            except (Exception, SystemExit):
                logger.exception("a call to the annotator failed")
            with self._changed:
                if annotator is not self._annotator:
                    return
                self._jobs.popleft()
                self._queued_bytes -= job.size
                self._busy_s, self._interrupted = 0.0, False
                if result and job.timeline == self._timeline:
                    self._results.append(result)
                if not self._jobs:
                    self._changed.notify_all()

    def _watch(self) -> None:
        """If a plug-in has hung, hand the queue to a new annotator that runs without it."""
        now = time.monotonic()
        if self._jobs:
            self._busy_s += min(now - self._looked, _LONGEST_LOOK_S)
        self._looked = now
        if self._busy_s < self._hung_after_s or now - self._searched < _SEARCH_EVERY_S:
            return
        self._searched = now
        stack = stack_of(self._thread)
        loading = any(frame.f_code.co_name in ("<module>", "__init__") for frame in stack)
        if loading and self._busy_s < _LOADING_FACTOR * self._hung_after_s:
            return
        running = self.config.detectors
        if plugins := [n for n in _plugins_in(stack, GROUP) if running is None or n in running]:
            logger.error("the plug-in %s has hung at:\n%s", ", ".join(plugins), formatted(stack))
            raise_in(self._thread, Abandoned)
            why = f"it did not return for {self._busy_s:.0f} s, and is off until the next launch"
            self._annotator, self._busy_s = self._annotator.without(plugins, why), 0.0
            self._thread = self._start()
        elif not self._interrupted and _plugins_in(stack, EFFECTOR_GROUP):
            # An arm cannot do without its end effector, so it is made to fail like any detector.
            logger.error("an end effector plug-in has hung at:\n%s", formatted(stack))
            raise_in(self._thread, TimeoutError)
            self._interrupted = True


def _plugins_in(stack: list[FrameType], group: str) -> list[str]:
    """The plug-ins of an entry point group whose package has code on a stack."""
    packages = {frame.f_globals.get("__name__", "").partition(".")[0] for frame in stack}
    return [p.name for p in entry_points(group=group) if p.module.partition(".")[0] in packages]
