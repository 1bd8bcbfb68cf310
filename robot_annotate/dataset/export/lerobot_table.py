"""One clip's rows of a LeRobot dataset."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from robot_annotate.core.episode import Clip
from robot_annotate.core.frames import Floats
from robot_annotate.core.nearest import Nearest
from robot_annotate.dataset.export.timeline import Timeline, labels_at
from robot_annotate.episode.reader import Episode

_KEYS = {"state": "observation.state", "wrench": "observation.wrench", "action": "action"}
_KEYS |= {"contact": "annotation.contact", "grasp": "annotation.grasp"}
_ROLE = pa.field("role", pa.string(), False)
_TEXTS = [("content", pa.string()), ("style", pa.string())]
_REST = [("camera", pa.string()), ("tool_calls", pa.list_(pa.json_()))]
_PERSISTENT = pa.list_(
    pa.struct([_ROLE, *_TEXTS, pa.field("timestamp", pa.float32(), False), *_REST])
)
_EVENTS = pa.list_(pa.struct([_ROLE, *_TEXTS, *_REST]))
NO_SUBTASK = "none"
_SHARED_ROWS = 256


def clip_table(
    episode: Episode, clip: Clip, timeline: Timeline, fps: int, language: bool
) -> tuple[pa.Table, dict[str, Any]]:
    """The columns that do not depend on other episodes, and their features for info.json."""
    count = len(timeline.times)
    arrays: dict[str, tuple[Any, list[str] | None]] = {}
    for name, key in _KEYS.items():
        if column := timeline.columns.get(name):
            arrays[key] = column.values.astype(np.float32), column.names
            arrays[f"valid.{name}"] = column.valid, None
    arrays |= {f"valid.images.{name}": (v.valid, None) for name, v in timeline.footage.items()}
    result = {"success": 1, "failure": 0}[clip.outcome.result] if clip.outcome else -1
    last = np.arange(count) == count - 1
    stamps = (np.arange(count) / fps).astype(np.float32)
    plain = {
        "annotation.outcome": np.full(count, result),
        "next.success": last & (result == 1),
        "next.done": last,
        "timestamp": stamps,
        "frame_index": np.arange(count),
    }
    columns, features = {}, {}
    for key, (values, names) in (arrays | {k: (v, None) for k, v in plain.items()}).items():
        width = values.size // count
        flat = pa.array(values.ravel())
        columns[key] = flat if width == 1 else pa.FixedSizeListArray.from_arrays(flat, width)
        features[key] = {"dtype": values.dtype.name, "shape": [width], "names": names}
    if language:
        columns["language_events"] = _remarks(episode, clip, timeline)
        for key in ("language_persistent", "language_events"):
            features[key] = {"dtype": "language", "shape": [1], "names": None}
    return pa.table(columns), features


def numbers(table: pa.Table) -> dict[str, Floats]:
    """The numeric columns, each of shape (frames, width)."""
    found = {}
    for key in (name for name in table.column_names if not name.startswith("language_")):
        array = table[key].combine_chunks()
        flat = array.flatten() if pa.types.is_fixed_size_list(array.type) else array
        found[key] = flat.to_numpy(zero_copy_only=False).astype(float).reshape(len(table), -1)
    return found


def lasting_language(episode: Episode, clip: Clip, timeline: Timeline, fps: int) -> list[Any]:
    """Paraphrases and subtasks. LeRobot has one subtask at a time, so two arms' share a row."""
    own = episode.paraphrases if clip.instruction == episode.instruction else []
    rows = [
        {"role": "user", "content": text, "style": "task_aug", "timestamp": 0.0} for text in own
    ]
    labels = ["", *labels_at(episode.segments, "subtask", timeline.times)]
    return rows + [
        {
            "role": "assistant",
            "content": label or NO_SUBTASK,
            "style": "subtask",
            "timestamp": row / fps,
        }
        for row, (before, label) in enumerate(pairwise(labels))
        if label != before
    ]


def with_lasting_language(table: pa.Table, rows: list[Any]) -> pa.Table:
    """Add the column `language_persistent`. Every frame has the same rows, so they share memory."""
    copies = min(_SHARED_ROWS, len(table))
    block = _typed([rows], _PERSISTENT).take(np.zeros(copies, np.int64))
    column = pa.chunked_array([block] * math.ceil(len(table) / copies))[: len(table)]
    return table.add_column(
        table.column_names.index("language_events"), "language_persistent", column
    )


def _remarks(episode: Episode, clip: Clip, timeline: Timeline) -> pa.Array:
    said: dict[int, list[str]] = {}
    nearest = Nearest(timeline.times)
    for tag in episode.tags:
        if tag.verb == "say" and clip.start_ns <= tag.stamp_ns < clip.end_ns:
            said.setdefault(nearest.row(tag.stamp_ns), []).append(tag.text)
    remarks = [
        [{"role": "user", "content": " ".join(said[row]), "style": "interjection"}]
        if row in said
        else []
        for row in range(len(timeline.times))
    ]
    return _typed(remarks, _EVENTS)


def _typed(rows: list[list[Any]], kind: pa.ListType) -> pa.Array:
    """pyarrow builds no nested JSON type from Python values, but it casts to one."""
    plain = [
        f.with_type(pa.list_(pa.string())) if f.name == "tool_calls" else f for f in kind.value_type
    ]
    return pa.array(rows, pa.list_(pa.struct(plain))).cast(kind)
