"""Brings labels made in another tool, on a COCO export's images, back to their frames."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.labels import Label, Shape, refuse_malformed
from robot_annotate.dataset.export.format import short_names
from robot_annotate.dataset.index import Index
from robot_annotate.dataset.scene import Scene
from robot_annotate.episode import journal
from robot_annotate.episode.reader import Episode

MAX_BYTES = 1 << 30
_NAME = re.compile(r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})_(\w+?)_(\d+)(?:[._]\w+)*$")
_UNCHANGED_PX = 0.06


class _Named(Struct):
    id: int | str
    file_name: str = ""
    name: str = ""


class _Runs(Struct):
    size: tuple[int, int]
    counts: list[int] | str


class _Annotation(Struct):
    image_id: int | str
    category_id: int | str
    bbox: list[float] | None = None
    segmentation: list[list[float]] | _Runs | None = None
    keypoints: list[float] | None = None
    score: float | None = None
    attributes: dict[str, Any] | None = None


class _File(Struct):
    images: list[_Named]
    annotations: list[_Annotation]
    categories: list[_Named]


def import_coco(file: Path, index: Index, author: str) -> tuple[int, list[str]]:
    """Add the labels that the episodes do not have yet. Returns how many, and what was left out."""
    coco = _read(file)
    images = {image.id: image.file_name for image in coco.images}
    categories = {category.id: category.name for category in coco.categories}
    folders = {summary.uuid: index.path(summary) for summary in index.summaries}
    wanted: dict[str, list[tuple[str, Label]]] = {}
    unmatched: dict[str, None] = {}
    for number, note in enumerate(coco.annotations):
        if note.image_id not in images or note.category_id not in categories:
            raise AnnotateError(
                f"{file}: annotation {number} names an image or category that is not listed"
            )
        match = _NAME.search(images[note.image_id])
        if match is None or match[1] not in folders:
            unmatched[images[note.image_id]] = None
            continue
        for shape, values in _shapes(note):
            label = _label(note, shape, values, categories[note.category_id], int(match[3]))
            refuse_malformed(label, f"{file}: annotation {number}")
            wanted.setdefault(match[1], []).append((match[2], label))
    count = sum(_add(Episode(folders[key]), own, author, unmatched) for key, own in wanted.items())
    return count, list(unmatched)


def _read(file: Path) -> _File:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise AnnotateError(f"{file} is larger than the limit of 1 GiB; import it in parts")
        return msgspec.json.decode(file.read_text("utf-8-sig"), type=_File)
    except OSError as error:
        raise AnnotateError(f"cannot read {file}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise AnnotateError(f"{file} is not COCO JSON in UTF-8: {error}") from None


def _shapes(note: _Annotation) -> Iterator[tuple[Shape, list[float]]]:
    if note.keypoints:
        yield "keypoints", note.keypoints
    elif isinstance(note.segmentation, _Runs):
        counts = note.segmentation.counts
        yield (
            "mask",
            [*note.segmentation.size, *(_unpacked(counts) if isinstance(counts, str) else counts)],
        )
    elif note.segmentation:
        yield from (("polygon", [value - 0.5 for value in part]) for part in note.segmentation)
    elif note.bbox and len(note.bbox) == 4:
        left, top, width, height = note.bbox
        yield "box", [left - 0.5, top - 0.5, left + width - 0.5, top + height - 0.5]


def _unpacked(text: str) -> list[int]:
    """COCO's compressed run lengths.

    Each character holds five bits of a signed number, low bits first, and a sixth that says whether
    more follow. From the fourth on, a number is the difference from the run two before it.
    """
    runs: list[int] = []
    value = bits = 0
    for group in (ord(character) - 48 for character in text):
        value |= (group & 31) << bits
        bits = min(bits + 5, 60)
        if group & 32:
            continue
        if group & 16:  # the sign
            value -= 1 << bits
        runs.append(value + runs[-2] if len(runs) > 2 else value)
        value = bits = 0
    return runs


def _label(
    note: _Annotation, shape: Shape, values: list[float], category: str, stamp_ns: int
) -> Label:
    given = dict(note.attributes or {})
    track = given.pop("track_id", "")
    attributes = {k: str(v) for k, v in given.items() if k not in ("source", "corners", "cuboid")}
    return Label(
        shape=shape,
        category=category,
        stamp_ns=stamp_ns,
        values=values,
        track=str(track),
        source="reviewer",
        confidence=1.0 if note.score is None else note.score,
        attributes=dict(attributes),
    )


def _add(
    episode: Episode, own: list[tuple[str, Label]], author: str, unmatched: dict[str, None]
) -> int:
    scene, changes = Scene(episode), []
    topics = {name: topic for topic, name in short_names(scene.cameras).items()}
    by_image: dict[tuple[str, int], list[Label]] = {}
    for name, label in own:
        by_image.setdefault((name, label.stamp_ns), []).append(label)
    for name, topic in topics.items():
        stamps = scene.messages(topic).stamp_ns.tolist()
        rows = [row for row, stamp_ns in enumerate(stamps) if (name, stamp_ns) in by_image]
        for row, there in zip(rows, scene.each_image(topic, rows), strict=True):
            for label in by_image.pop((name, stamps[row]), ()):
                if not any(_same(label, other) for other in there):
                    label = replace(label, topic=topic)
                    key = hashlib.sha256(msgspec.json.encode(label)).hexdigest()[:16]
                    changes.append(journal.added(replace(label, id=key)))
    unmatched.update({f"{episode.uuid}_{name}_{stamp_ns}": None for name, stamp_ns in by_image})
    if changes:
        episode.edit(author, changes)
    return len(changes)


def _same(a: Label, b: Label) -> bool:
    alike = (a.shape, a.category, len(a.values)) == (b.shape, b.category, len(b.values))
    return alike and all(
        abs(x - y) <= _UNCHANGED_PX for x, y in zip(a.values, b.values, strict=True)
    )
