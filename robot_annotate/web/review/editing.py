"""Turns what a reviewer did on the page into journal changes."""

from __future__ import annotations

import uuid
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from robot_annotate.core.annotations import CLIP, PRIMITIVE, TIERS
from robot_annotate.core.episode import Change
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.labels import Shape, refuse_malformed
from robot_annotate.episode import journal
from robot_annotate.tagging.grammar import MAX_LENGTH
from robot_annotate.web.review.episode_view import EpisodeView

Text = Annotated[str, Meta(max_length=MAX_LENGTH)]
Verb = Literal["say", "note", "flag", "instruction", "paraphrase", "outcome", "review", "link"]


class Operation(Struct, omit_defaults=True):
    """One change. What is left out stays as it is. Times are seconds from the episode's start."""

    op: Literal["add", "update", "delete"]
    kind: Literal["event", "segment", "tag", "label"]
    id: Text = ""
    start: float | None = None
    end: float | None = None
    tier: Text | None = None
    label: Text | None = None
    type: Text | None = None
    arm: Text | None = None
    verb: Verb | None = None
    text: Text | None = None
    shape: Shape | None = None
    category: Text | None = None
    values: list[float] | None = None
    topic: Text | None = None
    track: Text | None = None
    keyframe: bool | None = None


class Request(Struct):
    """One edit: either a list of steps, or an undo or redo of this author's latest edit."""

    author: Annotated[str, Meta(min_length=1, max_length=100)]
    steps: Annotated[list[Operation], Meta(max_length=1000)] = []
    history: Literal["undo", "redo"] | None = None


def apply(view: EpisodeView, request: Request) -> None:
    """Append to the journal. Raises AnnotateError, having changed nothing, if it cannot be done."""
    episode = view.episode
    if request.history is None:
        episode.edit(request.author, [_change(view, step) for step in request.steps])
        return
    undoable, redoable = _history(view, request.author)
    stack = undoable if request.history == "undo" else redoable
    if not stack:
        raise AnnotateError(f"nothing of yours to {request.history}")
    episode.edit(request.author, undoes=stack[-1])


def _history(view: EpisodeView, author: str) -> tuple[list[str], list[str]]:
    """The ids of an author's undo stack and redo stack. A redo is stored as the undo of an undo."""
    undoable: list[str] = []
    redoable: list[str] = []
    for edit in view.episode.edits:
        if edit.author != author:
            continue
        if not edit.undoes:
            undoable.append(edit.id)
            redoable.clear()
        elif undoable and undoable[-1] == edit.undoes:
            undoable.pop()
            redoable.append(edit.id)
        else:
            undoable.append(edit.id)
            del redoable[-1:]
    return undoable, redoable


def _change(view: EpisodeView, step: Operation) -> Change:
    episode = view.episode
    value = {
        k: v
        for k, v in msgspec.to_builtins(step).items()
        if k not in ("op", "kind", "id", "start", "end")
    }
    value |= _times(view, step) | {"source": "reviewer"}
    if step.kind == "segment" and step.tier not in (None, *TIERS, PRIMITIVE, CLIP):
        raise AnnotateError(f"there is no tier {step.tier!r}")
    before: dict[str, Any] = {"id": uuid.uuid4().hex}
    target = None
    if step.op != "add":
        found = _find(view, step)
        target = journal.target_of(found)
        if step.op == "delete":
            return Change("delete", step.kind, target)
        before = msgspec.to_builtins(found)
    tier = value.get("tier", before.get("tier"))
    if step.label is not None and tier in TIERS:
        spelling = episode.ontology.find(tier, step.label)
        value |= {"label": spelling or step.label, "known": spelling is not None}
    item = msgspec.convert(before | value, journal.KINDS[step.kind])
    if step.kind == "segment" and (item.end_ns or 0) <= item.start_ns:
        raise AnnotateError("a segment must end after it starts")
    if step.kind == "label":
        refuse_malformed(item, "the label")
    return Change("update", step.kind, target, value) if target else journal.added(item)


def _times(view: EpisodeView, step: Operation) -> dict[str, Any]:
    def exact(seconds: float) -> int:
        """The page rounds to microseconds, so a time that close to an event takes its stamp."""
        time_ns = view.time_ns(seconds)
        return next(
            (e.stamp_ns for e in view.episode.events if abs(e.stamp_ns - time_ns) < 1000), time_ns
        )

    if step.kind == "segment":
        given = {"start_ns": step.start, "end_ns": step.end}
        return {key: exact(seconds) for key, seconds in given.items() if seconds is not None}
    frame = (
        {"frame_id": view.scene.base_frame or _lidar_frame(view)} if step.shape == "cuboid" else {}
    )
    if step.start is None or (step.kind == "label" and step.op != "add"):
        return frame
    time_ns = exact(step.start)
    if step.kind == "label" and step.topic:
        time_ns = view.scene.messages(step.topic).stamp_ns.item(view.row_at(step.topic, time_ns))
    return {"stamp_ns": time_ns} | frame | ({"decided_ns": time_ns} if step.kind == "event" else {})


def _lidar_frame(view: EpisodeView) -> str:
    return next((view.scene.messages(topic).frame_id for topic in view.scene.lidars), "")


def _find(view: EpisodeView, step: Operation) -> Any:
    episode, scene = view.episode, view.scene
    items: list[Any] = scene.stored if step.kind == "label" else getattr(episode, f"{step.kind}s")
    if step.kind == "label" and step.topic and step.start is not None:
        items = (
            items
            + scene.in_image(step.topic, [view.row_at(step.topic, view.time_ns(step.start))])[0]
        )
    for item in items:
        if item.id == step.id:
            return item
    raise AnnotateError("someone else has just deleted that")
