"""The pass with hindsight over one arm's take."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TypeVar

from msgspec.structs import replace

from robot_annotate.core.annotations import Event, Segment, Settled, between
from robot_annotate.core.time import MILLISECOND
from robot_annotate.physics.contact.sense import Felt
from robot_annotate.physics.evidence import Grip
from robot_annotate.physics.holding.tracker import HoldingTake
from robot_annotate.physics.motion import Motion, Vector
from robot_annotate.physics.primitives.labeller import Opening, settled_primitives

_SAME_EVENT_NS = 500 * MILLISECOND
Annotation = TypeVar("Annotation", Event, Segment)


@dataclass(frozen=True, slots=True)
class ArmTake:
    """A copy of what an arm's detectors remember of a take. A stage that has failed is None."""

    arm: str
    begin_ns: int
    end_ns: int
    """Receive times."""
    contact: Callable[[Sequence[Grip]], Felt] | None
    holding: HoldingTake | None
    motions: list[Motion]
    openings: list[Opening]
    up: Vector
    live_events: list[Event]
    """Those of the built-in detectors."""
    kept: list[Event | Segment]
    """What stands as it was decided: the results of plug-ins, and of stages that later failed."""

    def settle(self) -> tuple[list[Event], list[Segment]]:
        """The take's events in time order, and its segments.

        The effector's stops say when something may have been held. With those spans the wrench
        tells weight from contact, and with the weights the stops are judged again.
        """
        grips = self.holding.grips(self.up) if self.holding else []
        felt = self.contact(grips) if self.contact else None
        contacts, loads = (felt.events, felt.loads) if felt else ([], [])
        found = [
            *contacts,
            *(self.holding.events(contacts, loads, self.up) if self.holding else ()),
        ]
        live = sorted(self.live_events, key=attrgetter("stamp_ns"))
        events = [self._with_times_of_decision(event, live) for event in found]
        events += [item for item in self.kept if isinstance(item, Event)]
        events.sort(key=attrgetter("stamp_ns"))

        # A plug-in's segment replaces its earlier ones that begin at the same time.
        segments = {(s.tier, s.start_ns): s for s in self.kept if isinstance(s, Segment)}
        primitives = settled_primitives(self.motions, self.openings, events, self.up)
        spans = (self._within_take(segment) for segment in (*primitives, *segments.values()))
        return (
            [event for event in events if self.begin_ns <= event.stamp_ns < self.end_ns],
            [span for span in spans if span.start_ns < (span.end_ns or 0)],
        )

    def _with_times_of_decision(self, event: Event, live: Sequence[Event]) -> Event:
        """An event that was also found live was known by then; any other, when the take ended."""
        near = between(live, event.stamp_ns - _SAME_EVENT_NS, event.stamp_ns + _SAME_EVENT_NS)
        twins = (other for other in near if other.type == event.type)
        twin = min(twins, key=lambda other: abs(other.stamp_ns - event.stamp_ns), default=None)
        return replace(
            event,
            arm=self.arm,
            decided_ns=max(twin.decided_ns if twin else self.end_ns - 1, event.stamp_ns),
            received_ns=twin.received_ns if twin else self.end_ns - 1,
        )

    def _within_take(self, segment: Segment) -> Segment:
        return replace(
            segment,
            arm=self.arm,
            start_ns=max(segment.start_ns, self.begin_ns),
            end_ns=min(segment.end_ns or self.end_ns, self.end_ns),
            received_ns=self.end_ns - 1,
        )


def settle(takes: Sequence[ArmTake], unobservable: dict[str, dict[str, str]]) -> Settled:
    """Settle each arm's take."""
    settled = [take.settle() for take in takes]
    events = [with_id(event) for events, _ in settled for event in events]
    segments = [with_id(segment) for _, segments in settled for segment in segments]
    events.sort(key=attrgetter("stamp_ns", "arm"))
    return Settled(events=events, segments=segments, unobservable=unobservable)


def with_id(item: Annotation) -> Annotation:
    """An event or segment with its id, which is the same whenever the input is."""
    if isinstance(item, Event):
        return replace(item, id=f"{item.arm}/{item.type}/{item.stamp_ns}")
    return replace(item, id=f"{item.arm}/{item.tier}/{item.start_ns}")
