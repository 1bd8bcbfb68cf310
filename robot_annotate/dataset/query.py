"""Chooses episodes, and puts those most worth a look first."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from robot_annotate.core.annotations import EVENT_TYPES
from robot_annotate.core.errors import AnnotateError, unknown
from robot_annotate.dataset.index import Index
from robot_annotate.dataset.summary import Summary

Rank = Literal["unusual", "uncertain", "disagreement", "diverse"]


class Query(Struct, frozen=True, kw_only=True):
    """Every filter must hold. Any one of a filter's values will do, but events are all required."""

    task: tuple[str, ...] = ()
    outcome: tuple[str, ...] = ()
    """`success`, `failure` or `none`."""
    event: tuple[str, ...] = ()
    without_event: tuple[str, ...] = ()
    text: str = ""
    """Words that must all be among the instruction, labels and remarks, or in the name."""
    operator: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    """Each `KEY=VALUE`."""
    since: str = ""
    until: str = ""
    """Dates as YYYY-MM-DD, in UTC; both days are included."""
    check: tuple[str, ...] = ()
    review: tuple[str, ...] = ()
    """`accepted`, `rejected` or `none`."""
    include_discarded: bool = False
    rank: Rank | None = None
    limit: int | None = None


def select(index: Index, query: Query) -> list[tuple[Summary, str]]:
    """The episodes that fit, each with the reason for its rank."""
    everything = index.summaries
    if query.event or query.without_event:
        known = {*EVENT_TYPES, *(kind for summary in everything for kind in summary.events)}
        for kind in (*query.event, *query.without_event):
            if kind not in known:
                raise AnnotateError(unknown("event type", kind, known))
    wanted: dict[str, set[str]] = {}
    for pair in (*query.context, *(f"operator={name}" for name in query.operator)):
        key, equals, value = pair.partition("=")
        if not equals:
            raise AnnotateError(f"a context filter is KEY=VALUE, not {pair!r}")
        wanted.setdefault(key.strip().lower(), set()).add(value.strip().casefold())
    words = query.text.casefold().split()
    tasks = {task.casefold() for task in query.task}
    found = [
        s
        for s in everything
        if (query.include_discarded or not s.discarded)
        and (not tasks or s.task.casefold() in tasks)
        and (not query.outcome or (s.outcome or "none") in query.outcome)
        and (not query.review or (s.review or "none") in query.review)
        and query.since <= s.recorded_at[:10]
        and (not query.until or s.recorded_at[:10] <= query.until)
        and all(kind in s.events for kind in query.event)
        and not any(kind in s.events for kind in query.without_event)
        and all(word in s.text or word in s.episode.casefold() for word in words)
        and all(s.context.get(key, "").casefold() in values for key, values in wanted.items())
    ]
    if query.check:
        index.check(found)
        found = [summary for summary in found if summary.check in query.check]
    if query.rank and found:
        from robot_annotate.dataset.ranking import ranked

        return ranked(found, query.rank, query.limit or len(found))
    return [(summary, "") for summary in found[: query.limit]]


def chosen(index: Index, query: Query) -> list[Summary]:
    """The episodes that fit, in order. Raises AnnotateError if there is none."""
    if found := [summary for summary, _ in select(index, query)]:
        return found
    if index.summaries:
        raise AnnotateError(f"none of the {len(index.summaries)} episodes fits the filters")
    raise AnnotateError("; ".join((f"there is no episode in {index.root}", *index.errors)))


def find(path: str | Path, **filters: str | int | bool | Sequence[str]) -> list[Path]:
    """The episodes below `path` that fit the filters, which are the fields of `Query`."""
    blank = Query()
    values = {
        key: (value,) if isinstance(value, str) and getattr(blank, key, None) == () else value
        for key, value in filters.items()
    }
    index = Index(path)
    return [index.path(summary) for summary, _ in select(index, Query(**values))]  # type: ignore[arg-type]
