"""Writes training sets: atomically, repeatably, and with a manifest."""

from __future__ import annotations

import fcntl
import hashlib
import shutil
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any, cast

import msgspec

from robot_annotate import __version__
from robot_annotate.core.episode import EXPORT_FORMATS
from robot_annotate.core.errors import AnnotateError, printable, unknown
from robot_annotate.core.release import code_digest
from robot_annotate.core.time import SECOND
from robot_annotate.dataset.export.format import Format, Item, Part
from robot_annotate.dataset.export.manifest import (
    NAME,
    Entry,
    Manifest,
    digest,
    entry_for,
    read_manifest,
)
from robot_annotate.dataset.export.timeline import FEWEST_FRAMES, Grid
from robot_annotate.dataset.index import Index
from robot_annotate.dataset.jobs import Workers
from robot_annotate.dataset.query import Query, chosen
from robot_annotate.dataset.scene import Scene
from robot_annotate.dataset.summary import Summary
from robot_annotate.episode.completeness import CUT_SHORT
from robot_annotate.episode.reader import Episode

_PARTS = ".parts"
_SHORT_S = 4.0
"""A longer demonstration that gives no frames has lost its data, and stops the export."""


def export(
    path: str | Path,
    output: str | Path,
    format: str,
    *,
    query: Query | None = None,
    fps: int | None = None,
    validation: float = 0.1,
    allow_damaged: bool = False,
    workers: Workers | None = None,
) -> Manifest:
    """Export the episodes below `path` into the new folder `output`, with their edits applied.

    Unless a `query` says otherwise, rejected and discarded episodes are left out. An interrupted
    export goes on from where it was when it is run again.

    A demonstration that has lost data stops the export. With `allow_damaged` it is exported, and
    its entry in the manifest lists the damage. The manifest's `details["warnings"]` names whatever
    was marked invalid or left out.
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
    sources = [(summary.uuid, summary.fingerprint[0]) for summary in summaries]
    inputs = sources, format, fps, validation, allow_damaged, code_digest()
    key = hashlib.sha256(msgspec.json.encode(inputs)).hexdigest()[:16]
    if (output / NAME).exists() and (before := read_manifest(output)).key == key:
        return before
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise AnnotateError(f"{output} exists, and is never overwritten")
    clips, warnings = _exportable(index, summaries, fps if writer.uniform else None)
    stage = output.parent / f".{output.name}.{key}.partial"
    (stage / _PARTS).mkdir(parents=True, exist_ok=True)
    with (stage / _PARTS / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AnnotateError(f"the same export is already running into {output}") from None
        items = list(_items(index, clips, stage, format, fps, validation))
        write = partial(_write, allow_damaged=allow_damaged)
        due = [item for item in items if not _receipt(item).exists()]
        try:
            errors = [str(e) for e in index.workers.map(write, due, "exporting") if e]
        finally:
            _opened.cache_clear()
        if errors:
            done = "The rest is kept: mend or filter out those episodes, and run this again."
            raise AnnotateError("\n".join((*errors, done)))
        details = writer.finish(stage, items, lambda item: _read(item)[1])
        warnings += (text for item in items for text in _read(item)[1].get("warnings", ()))
        details["warnings"] = list(dict.fromkeys(warnings + list(map(printable, index.warnings))))
        manifest = Manifest(format, key, __version__, details, [_read(item)[0] for item in items])
        (stage / NAME).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        shutil.rmtree(stage / _PARTS)
        stage.rename(output)
    return manifest


def _writer(format: str) -> Format:
    module, _, name = EXPORT_FORMATS[format].partition(":")
    return cast(Format, getattr(import_module(f"{__name__}.{module}"), name)())


def _exportable(
    index: Index, summaries: Sequence[Summary], fps: int | None
) -> tuple[list[tuple[Summary, int]], list[str]]:
    """The clips to write, and a warning for each that is too short to resample at `fps`."""
    clips: list[tuple[Summary, int]] = []
    warnings: list[str] = []
    for summary in summaries:
        may_be_short = summary.clips > 1 or summary.duration_s < _SHORT_S
        short = _too_short(Episode(index.path(summary)), fps) if fps and may_be_short else {}
        clips += [(summary, clip) for clip in range(summary.clips) if clip not in short]
        warnings += (f"{printable(summary.episode)}: {text}" for text in short.values())
    if not clips:
        raise AnnotateError("\n".join(("there is nothing to export:", *warnings)))
    return clips, warnings


def _too_short(episode: Episode, fps: int) -> dict[int, str]:
    short, scene = {}, Scene(episode)
    for number, clip in enumerate(episode.clips):
        begin_s, end_s = ((ns - episode.start_ns) / SECOND for ns in (clip.start_ns, clip.end_ns))
        if end_s - begin_s < _SHORT_S and Grid(scene, clip, fps).kept is None:
            short[number] = (
                f"the demonstration from {begin_s:.2f} to {end_s:.2f} s is too short for "
                f"{FEWEST_FRAMES} frames at {fps} fps, and is left out"
            )
    return short


def _refuse_mixed_robots(summaries: Sequence[Summary]) -> None:
    layouts = {summary.layout: summary.episode for summary in reversed(summaries)}
    if len(layouts) > 1:
        kinds = "".join(f"\n  {name}: {layout}" for layout, name in layouts.items())
        raise AnnotateError(
            f"one dataset needs one set of joints and cameras; filter these apart:{kinds}"
        )


def _items(
    index: Index,
    clips: Sequence[tuple[Summary, int]],
    stage: Path,
    format: str,
    fps: int | None,
    share: float,
) -> Iterator[Item]:
    """Training episodes first. An episode's split depends only on its identity."""

    def split(summary: Summary) -> str:
        draw = int.from_bytes(hashlib.sha256(summary.family.encode()).digest()[:8], "big") / 2**64
        return "validation" if draw < share else "train"

    for number, (summary, clip) in enumerate(sorted(clips, key=lambda clip: split(clip[0]))):
        yield Item(
            index.path(summary),
            printable(summary.episode),
            clip,
            number,
            split(summary),
            stage,
            format,
            fps,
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


def _write(item: Item, allow_damaged: bool) -> None:
    episode, sha256 = _opened(item.folder, item.stage)
    clip = episode.clips[item.clip]
    damage = episode.damage_between(clip.start_ns, clip.end_ns)
    losses = [f"{item.name} is damaged: {loss.describe(episode.start_ns)}" for loss in damage]
    if losses and not allow_damaged:
        advice = "Trim that part away or reject the episode, or pass --allow-damaged."
        if any(loss.affects_all for loss in damage):
            advice = "No trim avoids that. Mend or reject the episode, or pass --allow-damaged."
        raise AnnotateError("\n".join((*losses, advice)))
    try:
        part = _writer(item.format).write(item, episode, clip)
    except ValueError as error:
        raise AnnotateError(f"{item.name}: {error}") from error
    part["warnings"] = losses + part.get("warnings", [])
    if episode.ending.reason in CUT_SHORT and clip.end_ns >= episode.end_ns:
        part["warnings"].append(f"{item.name} was cut short ({episode.ending.reason})")
    unfinished = _receipt(item).with_suffix(".partial")
    entry = entry_for(item, episode, clip, sha256, damage)
    unfinished.write_bytes(msgspec.json.encode((entry, part)))
    unfinished.replace(_receipt(item))
