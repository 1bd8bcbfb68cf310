"""The last few seconds, kept so that an episode can begin before its `start`."""

from __future__ import annotations

from collections import deque

from robot_annotate.core.messages import Arrivals, Batch, within
from robot_annotate.core.time import NEVER
from robot_annotate.episode.latched import Latched


class PreRoll:
    """Of what is older than `length_ns`, only the latched messages are kept."""

    def __init__(self, length_ns: int) -> None:
        self.length_ns = length_ns
        self.latched = Latched()
        self._steps: deque[Arrivals] = deque()

    def add(self, step: Arrivals) -> None:
        """Take the next step."""
        self._steps.append(step)
        self.forget(step.until_ns - self.length_ns)

    def forget(self, before_ns: int) -> None:
        """Drop the steps that ended by this time."""
        while self._steps and self._steps[0].until_ns <= before_ns:
            self.latched.update(self._steps.popleft().batches)

    def since(self, begin_ns: int) -> list[Batch]:
        """What still held at `begin_ns`, then everything received since."""
        self.forget(begin_ns)
        if self._steps:
            batches, until_ns = self._steps[0]
            self.latched.update(within(batches, -NEVER, begin_ns))
            self._steps[0] = Arrivals(within(batches, begin_ns, NEVER), until_ns)
        recent = (batch for step in self._steps for batch in step.batches)
        return self.latched.at(begin_ns) + within(recent, begin_ns, NEVER)
