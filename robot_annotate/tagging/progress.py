"""Where a session stands in its plan."""

from __future__ import annotations

from robot_annotate.core.ontology import Ontology
from robot_annotate.core.plan import Plan, PlannedTask
from robot_annotate.core.status import PlanProgress
from robot_annotate.tagging.fold import standing
from robot_annotate.tagging.take import Take


class Progress:
    """Counts takes against the plan's targets, and knows which task and subtask come next."""

    def __init__(self, plan: Plan, ontology: Ontology) -> None:
        self.plan = plan
        self._ontology = ontology
        self._counted: dict[int, set[int]] = {id(task): set() for task in plan.tasks}
        self._first = 0
        """Where in the plan the search for the current task begins."""
        self._chosen = False
        """Whether the operator chose that task, which then holds even if its target is met."""

    @property
    def current(self) -> PlannedTask | None:
        """The task that was chosen, or else the next one that is short of its target."""
        tasks = self.plan.tasks[self._first :] + self.plan.tasks[: self._first]
        wanting = (task for task in tasks if self._chosen or self._done(task) < task.target)
        return next(wanting, None)

    def skip(self) -> PlannedTask:
        """Choose the task after the current one."""
        places = (i + 1 for i, task in enumerate(self.plan.tasks) if task is self.current)
        self._first, self._chosen = next(places, 0) % len(self.plan.tasks), True
        return self.plan.tasks[self._first]

    def choose(self, label: str) -> bool:
        """Choose the task with this label; False if the plan has none."""
        fits = [
            (self._done(task) >= task.target, place)
            for place, task in enumerate(self.plan.tasks)
            if (self._ontology.find("task", task.task) or task.task) == label
        ]
        if fits:
            self._first, self._chosen = min(fits)[1], True
        return bool(fits)

    def count(self, take: Take) -> None:
        """Count a take, or stop counting it, now that it has ended or its outcome has changed."""
        if take.planned is not None:
            counted = self._counted[id(take.planned)]
            if take.counts:
                counted.add(take.started_ns)
            else:
                counted.discard(take.started_ns)
            if len(counted) >= take.planned.target:
                self._chosen = False

    def subtasks(self, planned: PlannedTask | None, task: str) -> tuple[str, ...]:
        """The subtasks that the plan expects, or else the ontology."""
        entry = self._ontology.tasks.get(self._ontology.find("task", task) or "")
        labels = (planned.subtasks if planned else ()) or (entry.subtasks if entry else ())
        return tuple(self._ontology.find("subtask", label) or label for label in labels)

    def upcoming(self, take: Take, arm: str = "") -> tuple[str, ...]:
        """The expected subtasks that a take has not reached."""
        left = self.subtasks(take.planned, take.last("task"))
        for tag in standing(take.tags):
            if tag.verb == "subtask" and tag.arm == arm and tag.label in left:
                left = left[left.index(tag.label) + 1 :]
        return left

    def report(self, take: Take | None) -> list[PlanProgress]:
        """The progress of each task in the plan."""
        current = take.planned if take else self.current
        upcoming = self.upcoming(take) if take else ()
        return [
            PlanProgress(
                task=task.task,
                instruction=task.instruction,
                done=self._done(task),
                target=task.target,
                current=task is current,
                next_subtask=upcoming[0] if upcoming and task is current else "",
            )
            for task in self.plan.tasks
        ]

    def _done(self, task: PlannedTask) -> int:
        return len(self._counted[id(task)])
