"""Puts a bag's messages on the time line that a live run would have given them.

A recorder logs by the wall clock. That is the wrong clock for a simulation, and it may be set back
during the recording, which would shuffle what came after the step into what came before it.
"""

from __future__ import annotations

import copy
from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from robot_annotate.bags.bag import Bag
from robot_annotate.bags.bag_file import BagFile, Run
from robot_annotate.bags.stray_times import Span
from robot_annotate.codec.cdr import header_stamps
from robot_annotate.core.clock_steps import STAMPED_TYPES, STEP_NS, clock_was_set
from robot_annotate.core.damage import Damage
from robot_annotate.core.messages import Batch
from robot_annotate.core.samples import Times
from robot_annotate.core.status import Incident
from robot_annotate.core.time import MILLISECOND

_CLOCK_TOPIC, _CLOCK_TYPE = "/clock", "rosgraph_msgs/msg/Clock"
_NEIGHBOURS = 9
"""A step moves most of this many messages on either side. One wrong log time does not."""
_SAME_CLOCK_NS = 100 * MILLISECOND


class Timeline(NamedTuple):
    """A bag with the right receive times."""

    bag: Bag
    logged_start_ns: int
    """The log time of its first message, which is its date even if its time is simulated."""
    steps: tuple[Incident, ...] = ()
    """One for each step of the recorder's clock that was taken out."""
    shift_ns: int = 0
    """The sum of those steps. The times of the bag's damage may be early by this much."""


def on_its_timeline(bag: Bag) -> Timeline:
    """Take the steps out of a bag's log times, and use simulated time if it has that."""
    steady = _without_steps(bag)
    clock = _simulated_clock(steady.bag)
    if clock is None:
        return steady
    files: list[BagFile] = [_SimulatedFile(file, clock) for file in steady.bag.files]
    return steady._replace(bag=_with_files(bag, files), steps=())


def _with_files(bag: Bag, files: list[BagFile]) -> Bag:
    twin, filled = copy.copy(bag), [file for file in files if file.counts.total()]
    twin.files = files
    twin.start_ns = min(file.start_ns for file in filled)
    twin.end_ns = max(file.end_ns for file in filled) + 1
    return twin


def _without_steps(bag: Bag) -> Timeline:
    files, incidents, shift_ns = [], [], 0
    for file in bag.files:
        channels, times = file.written_times()
        steps = _steps_back(channels, times)
        if not len(times) or not (steps or shift_ns):
            files.append(file)
            continue
        shifted = times + shift_ns
        for row, step_ns in steps:
            shifted[_after_step(times, row, step_ns)] += step_ns
            shift_ns += step_ns
            incidents.append(clock_was_set(-step_ns, shifted.item(row)))
        files.append(file.retimed(shifted))
    steady = _with_files(bag, files) if incidents else bag
    return Timeline(steady, steady.start_ns, tuple(incidents), shift_ns)


def _steps_back(channels: Times, times: Times) -> list[tuple[int, int]]:
    """The first row after each step back of the recorder's clock, and the size of the step."""
    if not (np.diff(times) < -STEP_NS).any():
        return []
    # A tool may write one topic after another, so time has gone back only if it has on one topic.
    order = channels.argsort(kind="stable")
    goes_back = (np.diff(times[order]) < -STEP_NS) & (np.diff(channels[order]) == 0)
    steps: list[tuple[int, int]] = []
    for row in np.sort(order[1:][goes_back]).tolist():
        if row < _NEIGHBOURS or (steps and row - steps[-1][0] < _NEIGHBOURS):
            continue
        before, after = (
            np.sort(times[row - _NEIGHBOURS : row]),
            np.sort(times[row : row + _NEIGHBOURS]),
        )
        if len(after) < _NEIGHBOURS or before[_NEIGHBOURS // 2] - after[_NEIGHBOURS // 2] < STEP_NS:
            continue
        # A slower topic may have shown the same step first, without going back.
        first = row
        while times[first - 1] <= after[_NEIGHBOURS // 2]:
            first -= 1
        interval_ns = (before.item(-1) - before.item(_NEIGHBOURS // 2)) // (_NEIGHBOURS // 2)
        steps.append((first, before.item(-1) + interval_ns - times.item(first)))
    return steps


def _after_step(times: Times, row: int, step_ns: int) -> Times:
    """The rows received after a step. A few that were received before it may be written later."""
    is_straggler = times[row : row + _NEIGHBOURS] > times[row] + step_ns * 3 // 4
    return np.delete(np.arange(row, len(times)), np.flatnonzero(is_straggler))


class _SimulatedClock:
    """The simulated time at each log time, interpolated between the messages on /clock."""

    def __init__(self, ticks: Batch) -> None:
        values = header_stamps(ticks.payloads)
        self._first_logged_ns, self._first_ns = ticks.received_ns.item(0), values.item(0)
        self._logged = ticks.received_ns - self._first_logged_ns
        # When the simulation is reset, time goes on from where it was.
        self._elapsed = np.maximum(np.diff(values, prepend=values[0]), 0).cumsum()
        self._rate = self._elapsed[-1] / max(self._logged[-1], 1)

    def at(self, logged_ns: Times) -> Times:
        since = logged_ns - self._first_logged_ns
        outside = since - since.clip(0, self._logged[-1])
        elapsed = np.interp(since, self._logged, self._elapsed) + outside * self._rate
        times: Times = np.maximum(self._first_ns + elapsed.round().astype(np.int64), 0)
        return times

    def at_one(self, logged_ns: int) -> int:
        return self.at(np.array([logged_ns])).item()


def _simulated_clock(bag: Bag) -> _SimulatedClock | None:
    """The bag's /clock, if it was not logged by that clock and its sensors are stamped by it."""
    if not bag.counts[_CLOCK_TOPIC] or bag.topics[_CLOCK_TOPIC].type != _CLOCK_TYPE:
        return None
    ticks = next(iter(bag.batches(_CLOCK_TOPIC)), None)
    if (
        ticks is None
        or np.abs(header_stamps(ticks.payloads) - ticks.received_ns).max() < _SAME_CLOCK_NS
    ):
        return None
    clock = _SimulatedClock(ticks)
    sensors = {name for name, topic in bag.topics.items() if topic.type in STAMPED_TYPES}
    votes = 0
    for _, logged, payloads in next((s.batches for s in bag.steps(sensors) if s.batches), []):
        stamp_ns, logged_ns = header_stamps(payloads[-1:]).item(), logged.item(-1)
        votes += 1 if abs(stamp_ns - clock.at_one(logged_ns)) < abs(stamp_ns - logged_ns) else -1
    return clock if votes >= 0 else None


class _SimulatedFile(BagFile):
    """A file whose messages are read under simulated time."""

    def __init__(self, file: BagFile, clock: _SimulatedClock) -> None:
        super().__init__(file.path)
        self._file, self._clock = file, clock
        self.counts = file.counts
        self.start_ns, self.end_ns = clock.at_one(file.start_ns), clock.at_one(file.end_ns)

    @property
    def damage(self) -> list[Damage]:
        def simulated(logged_ns: int | None) -> int | None:
            return None if logged_ns is None else self._clock.at_one(logged_ns)

        return [
            replace(each, start_ns=simulated(each.start_ns), end_ns=simulated(each.end_ns))
            for each in self._file.damage
        ] + super().damage

    def runs(self, wanted: Container[str]) -> Iterator[Run]:
        for floor_ns, batches in self._file.runs(wanted):
            timed = [b._replace(received_ns=self._clock.at(b.received_ns)) for b in batches]
            yield self._clock.at_one(floor_ns), timed

    def spans(self) -> list[Span]:
        at_one = self._clock.at_one
        return [
            Span(at_one(first), at_one(last), count) for first, last, count in self._file.spans()
        ]

    def confine(self, first_ns: int, last_ns: int) -> None:
        """Stray log times were dealt with when the bag was opened."""
