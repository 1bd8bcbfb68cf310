"""The last few seconds, kept so that an episode can begin before its `start`."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

from robot_annotate.core.messages import Arrivals, Batch, memory_of, within
from robot_annotate.core.time import NEVER
from robot_annotate.episode.latched import Latched


class PreRoll:
    """The messages of the last `length_ns`, or of as much of it as fits in memory.

    Of older messages it keeps the latched ones, and each video's packets since a keyframe.
    """

    def __init__(self, length_ns: int) -> None:
        self._length_ns = length_ns
        self._steps: deque[tuple[Arrivals, int]] = deque()
        """Each with its size."""
        self._size = 0
        self._whole_from_ns = -NEVER
        self._latched = Latched()

    def hold_last(self, names: Iterable[str]) -> None:
        """Treat these topics as latched, since their publishers may send only changes."""
        self._latched.hold_last(names)

    def add(self, step: Arrivals, max_bytes: int) -> None:
        """Take the next step, and drop the oldest until the others fit."""
        size = memory_of(step.batches)
        self._steps.append((step, size))
        self._size += size
        self._forget(step.until_ns - self._length_ns)
        while self._steps and self._size > max_bytes:
            self._drop_oldest()

    def earliest_before(self, time_ns: int) -> int:
        """Where an episode can begin, if its take starts at this time."""
        return min(max(time_ns - self._length_ns, self._whole_from_ns), time_ns)

    def split(self, begin_ns: int) -> tuple[list[Batch], list[Batch]]:
        """What an episode needs from before `begin_ns`, and everything received since."""
        self._forget(begin_ns)
        # Any step may hold older messages, since the annotator's results can arrive late.
        for _ in range(len(self._steps)):
            (batches, until_ns), size = self._steps.popleft()
            self._latched.update(within(batches, -NEVER, begin_ns))
            self._steps.append((Arrivals(within(batches, begin_ns, NEVER), until_ns), size))
        recent = [batch for step, _ in self._steps for batch in step.batches]
        return self._latched.at(begin_ns), recent

    def reset(self) -> None:
        """Forget all but the latched messages, after a jump in time."""
        self._forget(NEVER)
        self._latched.drop_intervals()
        self._whole_from_ns = -NEVER

    def _forget(self, before_ns: int) -> None:
        while self._steps and self._steps[0][0].until_ns <= before_ns:
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        step, size = self._steps.popleft()
        self._size -= size
        self._whole_from_ns = step.until_ns
        self._latched.update(step.batches)
