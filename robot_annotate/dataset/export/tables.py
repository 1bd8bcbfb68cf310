"""Tables of episodes, frames, events and segments, as Parquet or CSV."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from robot_annotate.core.annotations import CLIP, PRIMITIVE, TIERS, between
from robot_annotate.core.episode import Clip
from robot_annotate.dataset.export.format import Format, Item, Part
from robot_annotate.dataset.export.timeline import POSE_AXES, STATES, WRENCH_AXES, during, labels_at
from robot_annotate.episode.reader import Episode

_GROUP_BYTES = 16 << 20
_SCHEMAS = {
    "episodes": "name uuid split start_ns end_ns task instruction paraphrases outcome reason "
    "context",
    "events": "id type arm stamp_ns decided_ns confidence source evidence",
    "segments": "id tier label arm start_ns end_ns source",
    "tags": "id verb label text arm stamp_ns source",
}


class Parquet(Format):
    """Frames are the recorded synced ones. What is not valid is null."""

    def write(self, item: Item, episode: Episode, clip: Clip) -> Part:
        def inside(time_ns: int) -> bool:
            return clip.start_ns <= time_ns < clip.end_ns

        about = msgspec.to_builtins(clip) | {
            "name": item.name,
            "split": item.split,
            "task": episode.task,
            "paraphrases": episode.paraphrases,
            "outcome": clip.outcome and clip.outcome.result,
            "reason": clip.outcome and clip.outcome.reason,
            "context": episode.context,
        }
        rows = {
            "episodes": [about],
            "events": between(episode.events, clip.start_ns, clip.end_ns),
            "segments": [s for s in clip.cut(episode.segments) if s.tier != CLIP],
            "tags": [tag for tag in episode.tags if inside(tag.stamp_ns)],
        }
        tables = {name: _table(name, msgspec.to_builtins(own)) for name, own in rows.items()}
        for name, table in (tables | {"frames": _frames(episode, clip)}).items():
            numbered = table.add_column(0, "episode", pa.array(np.full(len(table), item.number)))
            with pa.ipc.new_stream(str(item.scratch(name)), numbered.schema) as scratch:
                scratch.write_table(numbered)
        return {}

    def finish(self, stage: Path, items: Sequence[Item], part: Callable[[Item], Part]) -> Part:
        for name in (*_SCHEMAS, "frames"):
            paths = [item.scratch(name) for item in items]
            schema = pa.schema([])
            for path in paths:
                schema = pa.unify_schemas([schema, _read(path).schema])
            with self._writer(stage, name, schema) as writer:
                for group in _row_groups(paths):
                    whole = pa.concat_tables(
                        [schema.empty_table(), *group], promote_options="default"
                    )
                    writer.write_table(self._safe(whole.combine_chunks()))
        return {}

    def _writer(self, stage: Path, name: str, schema: pa.Schema) -> Any:
        return pq.ParquetWriter(stage / f"{name}.parquet", schema)

    def _safe(self, table: pa.Table) -> pa.Table:
        return table


class Csv(Parquet):
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""

    def _writer(self, stage: Path, name: str, schema: pa.Schema) -> Any:
        return pyarrow.csv.CSVWriter(stage / f"{name}.csv", schema)

    def _safe(self, table: pa.Table) -> pa.Table:
        for place, field in enumerate(table.schema):
            if field.type == pa.string():
                text = pc.replace_substring_regex(table[place], r"^([=+\-@\t\r])", r"'\1")
                table = table.set_column(place, field, text)
        return table


def _read(path: Path) -> pa.Table:
    with pa.ipc.open_stream(path.read_bytes()) as scratch:
        return scratch.read_all()


def _row_groups(paths: Sequence[Path]) -> Iterator[list[pa.Table]]:
    """Short episodes share a row group, since one each would be slow to write and to query."""
    group, size = [], 0
    for path in paths:
        group.append(_read(path))
        size += path.stat().st_size
        if size > _GROUP_BYTES or path == paths[-1]:
            yield group
            group, size = [], 0


def _table(name: str, rows: list[dict[str, Any]]) -> pa.Table:
    columns = {}
    for key in _SCHEMAS[name].split():
        kind = pa.float64() if key == "confidence" else pa.string()
        if key.endswith("_ns"):
            kind = pa.int64()
        values = (row[key] for row in rows)
        plain = [
            msgspec.json.encode(v).decode() if isinstance(v, dict | list) else v for v in values
        ]
        columns[key] = pa.array(plain, kind)
    return pa.table(columns)


def _frames(episode: Episode, clip: Clip) -> pa.Table:
    frames = episode.frames
    times = frames.time_ns
    columns: dict[str, Any] = {"time_ns": times, "stamp_ns": frames.stamp_ns}
    for tier in (*TIERS, PRIMITIVE):
        columns[tier] = pa.array(labels_at(episode.segments, tier, times), pa.string())
    for topic, match in frames.streams.items():
        columns[f"stamp_ns{topic}"] = pa.array(match.stamp_ns, mask=~match.valid)
    for name, arm in frames.arms.items():
        groups = {
            key: (arm.joint_names, getattr(arm, key)) for key in ("position", "velocity", "effort")
        }
        groups |= {"wrench": (WRENCH_AXES, arm.wrench), "tool": (POSE_AXES, arm.tool_pose)}
        groups["opening"] = ("gripper",), arm.gripper[:, None]
        for key, (parts, values) in groups.items():
            for part, column in zip(parts, values.T, strict=True):
                columns[f"{key}.{name}.{part}"] = pa.array(column, from_pandas=True)
        for state, kinds in STATES.items():
            unseen = np.full(len(times), kinds[0] in episode.unobservable.get(name, {}))
            columns[f"{state}.{name}"] = pa.array(
                during(episode.events, name, kinds, times), mask=unseen
            )
    return pa.table(columns).filter((times >= clip.start_ns) & (times < clip.end_ns))
