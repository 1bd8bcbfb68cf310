"""A session plan: the tasks to demonstrate, and how many times each."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from robot_annotate.core.config import Section
from robot_annotate.core.yaml_file import load_yaml


class PlannedTask(Section, frozen=True):
    """One task of a plan."""

    task: str
    instruction: str = ""
    paraphrases: tuple[str, ...] = ()
    subtasks: tuple[str, ...] = ()
    """What `next` steps through; by default the task's subtasks in the ontology."""
    context: dict[str, str] = {}
    target: Annotated[int, Meta(ge=1, le=1_000_000)] = 1
    """How many takes are wanted, not counting failed or discarded ones."""


class Plan(Section, frozen=True):
    """The tasks of a session, in order."""

    context: dict[str, str] = {}
    tasks: tuple[PlannedTask, ...] = ()


def load_plan(path: str | Path | None) -> Plan:
    """The plan at `path`, or an empty plan if there is no path."""
    return Plan() if path is None else load_yaml(Path(path), Plan)
