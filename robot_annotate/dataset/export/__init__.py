"""Writes training sets: atomically, repeatably, and with a manifest."""

from __future__ import annotations

import fcntl
import hashlib
import shutil
from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any, cast

import msgspec

from robot_annotate import __version__
from robot_annotate.core.episode import EXPORT_FORMATS
from robot_annotate.core.errors import AnnotateError, unknown
from robot_annotate.dataset.export.format import Format, Item, Part
from robot_annotate.dataset.export.manifest import (
    NAME,
    Entry,
    Manifest,
    digest,
    entry_for,
    read_manifest,
)
from robot_annotate.dataset.index import Index
from robot_annotate.dataset.jobs import Workers
from robot_annotate.dataset.query import Query, chosen
from robot_annotate.dataset.summary import Summary
from robot_annotate.episode.reader import Episode

_PARTS = ".parts"


def export(
    path: str | Path,
    output: str | Path,
    format: str,
    *,
    query: Query | None = None,
    fps: int | None = None,
    validation: float = 0.1,
    workers: Workers | None = None,
) -> Manifest:
    """Export the episodes below `path` into the new folder `output`, with their edits applied.

    Unless a `query` says otherwise, rejected and discarded episodes are left out. An interrupted
    export goes on from where it was when it is run again.
    """
    if format not in EXPORT_FORMATS:
        raise AnnotateError(unknown("format", format, EXPORT_FORMATS))
    writer, index, output = _writer(format), Index(path, workers), Path(output).absolute()
    summaries = chosen(index, query or Query(review=("accepted", "none")))
    if index.errors:
        raise AnnotateError("\n".join(("some episodes cannot be read:", *index.errors)))
    if writer.uniform:
        _refuse_mixed_robots(summaries)
        fps = fps or max(round(median(summary.rate_hz or 30 for summary in summaries)), 1)
    inputs = [(s.uuid, s.fingerprint[0]) for s in summaries], format, fps, validation, __version__
    key = hashlib.sha256(msgspec.json.encode(inputs)).hexdigest()[:16]
    if (output / NAME).exists() and (before := read_manifest(output)).key == key:
        return before
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise AnnotateError(f"{output} exists, and is never overwritten")
    stage = output.parent / f".{output.name}.{key}.partial"
    (stage / _PARTS).mkdir(parents=True, exist_ok=True)
    with (stage / _PARTS / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AnnotateError(f"the same export is already running into {output}") from None
        items = list(_items(index, summaries, stage, format, fps, validation))
        due = [item for item in items if not _receipt(item).exists()]
        try:
            errors = [str(e) for e in index.workers.map(_write, due, "exporting") if e]
        finally:
            _opened.cache_clear()
        if errors:
            done = "The rest is kept: mend or filter out those episodes, and run this again."
            raise AnnotateError("\n".join((*errors, done)))
        details = writer.finish(stage, items, lambda item: _read(item)[1])
        manifest = Manifest(format, key, __version__, details, [_read(item)[0] for item in items])
        (stage / NAME).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        shutil.rmtree(stage / _PARTS)
        stage.rename(output)
    return manifest


def _writer(format: str) -> Format:
    module, _, name = EXPORT_FORMATS[format].partition(":")
    return cast(Format, getattr(import_module(f"{__name__}.{module}"), name)())


def _refuse_mixed_robots(summaries: Sequence[Summary]) -> None:
    layouts = {summary.layout: summary.episode for summary in reversed(summaries)}
    if len(layouts) > 1:
        kinds = "".join(f"\n  {name}: {layout}" for layout, name in layouts.items())
        raise AnnotateError(
            f"one dataset needs one set of joints and cameras; filter these apart:{kinds}"
        )


def _items(
    index: Index,
    summaries: Sequence[Summary],
    stage: Path,
    format: str,
    fps: int | None,
    share: float,
) -> Iterator[Item]:
    """Training episodes first. An episode's split depends on nothing but its identity."""

    def split(summary: Summary) -> str:
        draw = int.from_bytes(hashlib.sha256(summary.family.encode()).digest()[:8], "big") / 2**64
        return "validation" if draw < share else "train"

    clips = ((s, clip) for s in sorted(summaries, key=split) for clip in range(s.clips))
    for number, (summary, clip) in enumerate(clips):
        yield Item(
            index.path(summary), summary.episode, clip, number, split(summary), stage, format, fps
        )


def _receipt(item: Item) -> Path:
    return item.stage / _PARTS / f"{item.number}.json"


def _read(item: Item) -> tuple[Entry, Part]:
    return msgspec.json.decode(_receipt(item).read_bytes(), type=tuple[Entry, dict[str, Any]])


@lru_cache(maxsize=1)
def _opened(folder: Path, stage: Path) -> tuple[Episode, str]:
    """An episode and its digest, once for all its clips. `stage` changes if the episode does."""
    episode = Episode(folder)
    return episode, digest(episode.bag.sources)


def _write(item: Item) -> None:
    episode, sha256 = _opened(item.folder, item.stage)
    clip = episode.clips[item.clip]
    try:
        part = _writer(item.format).write(item, episode, clip)
    except ValueError as error:
        raise AnnotateError(f"{item.name}: {error}") from None
    partial = _receipt(item).with_suffix(".partial")
    partial.write_bytes(msgspec.json.encode((entry_for(item, episode, clip, sha256), part)))
    partial.replace(_receipt(item))
