"""One take, as the operator has labelled it so far."""

from __future__ import annotations

from dataclasses import dataclass, field

from robot_annotate.core.annotations import Event, Tag
from robot_annotate.core.plan import PlannedTask
from robot_annotate.tagging.fold import Facts, facts, standing


@dataclass(slots=True, eq=False)
class Take:
    """The span from `start` to `stop`, with its tags. Its times are receive times."""

    started_ns: int
    context: dict[str, str]
    planned: PlannedTask | None = None
    endless: bool = False
    """Whether it is a whole bag, which no command ends."""
    ended_ns: int | None = None
    tags: list[Tag] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    """The live events, until the settled ones replace them."""

    @property
    def facts(self) -> Facts:
        """What its tags say about it as a whole, such as its instruction and outcome."""
        return facts(standing(self.tags))

    @property
    def counts(self) -> bool:
        """Whether it counts towards the plan's target."""
        found = self.facts
        failed = found.outcome is not None and found.outcome.result == "failure"
        return self.ended_ns is not None and not failed and not found.discarded

    def last(self, verb: str) -> str:
        """The label of the latest standing tag with this verb; empty if there is none."""
        return next((tag.label for tag in reversed(standing(self.tags)) if tag.verb == verb), "")
