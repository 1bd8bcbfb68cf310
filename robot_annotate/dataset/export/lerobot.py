"""LeRobot datasets, v3.0 and v2.1. Each episode has a video file of its own."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robot_annotate.core.episode import Clip
from robot_annotate.core.errors import AnnotateError
from robot_annotate.dataset.export import statistics
from robot_annotate.dataset.export.format import Format, Item, Part
from robot_annotate.dataset.export.lerobot_table import (
    clip_table,
    lasting_language,
    numbers,
    with_lasting_language,
)
from robot_annotate.dataset.export.timeline import Timeline
from robot_annotate.dataset.export.video import encode_video
from robot_annotate.episode.reader import Episode

_CHUNK = 1000
_EPISODES_A_FILE = 100
_INDEXES = ("episode_index", "index", "task_index")
_TASKS_INDEX = {
    "index_columns": ["task"],
    "column_indexes": [],
    "columns": [
        {
            "name": name,
            "field_name": name,
            "pandas_type": kind,
            "numpy_type": held,
            "metadata": None,
        }
        for name, kind, held in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ],
}
"""LeRobot reads the instruction from pandas' index; without this it would read a number."""
Row = tuple[Item, Part, pa.Table]


class LeRobot(Format):
    """Writes version 3.0."""

    uniform = True
    version = "v3.0"
    data_path = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
    video_path = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"

    def write(self, item: Item, episode: Episode, clip: Clip) -> Part:
        fps = item.fps or 30
        timeline = Timeline(episode, clip, fps)
        videos, histograms = {}, {}
        for name, footage in timeline.footage.items():
            key = f"observation.images.{name}"
            path = item.file(self.video_path.format(video_key=key, **_place(item.number)))
            made = encode_video(path, footage.pictures(), fps)
            videos[key], histograms[key] = _video_feature(made["shape"], fps), made["histogram"]
        # Which frames are valid is known only now that they have been decoded.
        table, features = clip_table(episode, clip, timeline, fps, self.version == "v3.0")
        pq.write_table(table, item.scratch("parquet"))
        return {
            "features": features | videos,
            "warnings": [f"{item.name}: {warning}" for warning in timeline.warnings],
            "histograms": histograms,
            "task": clip.instruction or episode.task,
            "robot": episode.context.get("robot"),
            "action_source": timeline.action_sources,
            "length": len(table),
            "language": lasting_language(episode, clip, timeline, fps),
        }

    def finish(self, stage: Path, items: Sequence[Item], part: Callable[[Item], Part]) -> Part:
        first, tasks, frames = part(items[0]), dict[str, int](), 0
        pixels = {key: np.zeros((3, 256)) for key in first["histograms"]}
        for item in items:
            own = part(item)
            if odd := [k for k, v in own["features"].items() if first["features"].get(k) != v]:
                raise AnnotateError(f"{item} and {items[0]} differ in {odd[0]}; filter them apart")
            tasks.setdefault(own["task"], len(tasks))
            frames += own["length"]
            for key, histogram in own["histograms"].items():
                pixels[key] += histogram

        def rows() -> Iterator[Row]:
            start = 0
            for item in items:
                own, table = part(item), pq.read_table(item.scratch("parquet"))
                values: tuple[Any, ...] = (
                    item.number,
                    start + np.arange(len(table)),
                    tasks[own["task"]],
                )
                for name, value in zip(_INDEXES, values, strict=True):
                    table = table.append_column(name, pa.array(np.broadcast_to(value, len(table))))
                start += len(table)
                yield item, own, table

        (stage / "meta").mkdir(exist_ok=True)
        self._write_episodes(stage, rows(), list(tasks))
        stats = statistics.overall(lambda: (numbers(table) for _, _, table in rows()))
        stats |= {key: statistics.of_pixels(counts, frames) for key, counts in pixels.items()}
        train = Counter(item.split for item in items)["train"]
        splits = {"train": (0, train), "validation": (train, len(items))}
        indexes = {name: {"dtype": "int64", "shape": [1], "names": None} for name in _INDEXES}
        if "action" in first["features"]:
            first["features"]["action"]["info"] = {"source": first["action_source"]}
        info = {
            "codebase_version": self.version,
            "robot_type": first["robot"],
            "fps": items[0].fps,
            "total_episodes": len(items),
            "total_frames": frames,
            "total_tasks": len(tasks),
            "chunks_size": _CHUNK,
            "splits": {name: f"{low}:{high}" for name, (low, high) in splits.items() if low < high},
            "data_path": self.data_path,
            "video_path": self.video_path,
            "features": first["features"] | indexes,
        }
        for name, value in (
            ("info", info | self._more_info(len(items), len(pixels))),
            ("stats", stats),
        ):
            (stage / f"meta/{name}.json").write_text(json.dumps(value, indent=2))
        return {"fps": items[0].fps, "action_source": first["action_source"]}

    def _more_info(self, episodes: int, cameras: int) -> dict[str, Any]:
        return {"data_files_size_in_mb": 100, "video_files_size_in_mb": 200}

    def _write_episodes(self, stage: Path, rows: Iterable[Row], tasks: list[str]) -> None:
        listing = pa.table({"task_index": range(len(tasks)), "task": tasks})
        pandas = {"pandas": json.dumps(_TASKS_INDEX)}
        pq.write_table(listing.replace_schema_metadata(pandas), stage / "meta/tasks.parquet")
        for number, group in groupby(rows, lambda row: row[0].number // _EPISODES_A_FILE):
            place, described, writer = _place(number), [], None
            for item, part, bare in group:
                table = with_lasting_language(bare, part["language"])
                writer = writer or pq.ParquetWriter(
                    item.file(self.data_path.format(**place)), table.schema
                )
                writer.write_table(table)
                described.append(_described(item, part, table, place))
            assert writer
            writer.close()
            path = item.file(self.data_path.replace("data", "meta/episodes").format(**place))
            pq.write_table(pa.Table.from_pylist(described), path)


class LeRobotV21(LeRobot):
    """Writes version 2.1, which has no language columns."""

    version = "v2.1"
    data_path = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
    video_path = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"

    def _more_info(self, episodes: int, cameras: int) -> dict[str, Any]:
        return {"total_videos": episodes * cameras, "total_chunks": -(-episodes // _CHUNK)}

    def _write_episodes(self, stage: Path, rows: Iterable[Row], tasks: list[str]) -> None:
        lines = (json.dumps({"task_index": n, "task": task}) + "\n" for n, task in enumerate(tasks))
        (stage / "meta/tasks.jsonl").write_text("".join(lines))
        with (
            (stage / "meta/episodes.jsonl").open("w") as episodes,
            (stage / "meta/episodes_stats.jsonl").open("w") as stats,
        ):
            for item, part, table in rows:
                pq.write_table(table, item.file(self.data_path.format(**_place(item.number))))
                which = {"episode_index": item.number}
                print(
                    json.dumps(which | {"tasks": [part["task"]], "length": len(table)}),
                    file=episodes,
                )
                print(json.dumps(which | {"stats": _episode_stats(part, table)}), file=stats)


def _place(number: int) -> dict[str, int]:
    chunk, file = divmod(number, _CHUNK)
    return {
        "chunk_index": chunk,
        "file_index": file,
        "episode_chunk": chunk,
        "episode_index": number,
    }


def _episode_stats(part: Part, table: pa.Table) -> dict[str, statistics.Stats]:
    stats = {key: statistics.exact(values) for key, values in numbers(table).items()}
    counts = part["histograms"].items()
    return stats | {key: statistics.of_pixels(np.array(c), len(table)) for key, c in counts}


def _described(item: Item, part: Part, table: pa.Table, place: dict[str, int]) -> dict[str, Any]:
    first = table["index"][0].as_py()
    row = {"episode_index": item.number, "tasks": [part["task"]], "length": len(table)}
    row |= {"dataset_from_index": first, "dataset_to_index": first + len(table)}
    homes = {"data": place, "meta/episodes": place}
    for key in part["histograms"]:
        homes[f"videos/{key}"] = _place(item.number)
        row[f"videos/{key}/from_timestamp"] = 0.0
        row[f"videos/{key}/to_timestamp"] = len(table) / (item.fps or 1)
    row |= {
        f"{home}/{k}": at[k] for home, at in homes.items() for k in ("chunk_index", "file_index")
    }
    stats = _episode_stats(part, table).items()
    return row | {f"stats/{key}/{name}": value for key, own in stats for name, value in own.items()}


def _video_feature(shape: Sequence[int], fps: int) -> dict[str, Any]:
    details = {"height": shape[0], "width": shape[1], "channels": 3, "fps": fps, "codec": "h264"}
    details |= {"pix_fmt": "yuv420p", "is_depth_map": False}
    info = {f"video.{name}": value for name, value in details.items()} | {"has_audio": False}
    return {
        "dtype": "video",
        "shape": shape,
        "names": ["height", "width", "channels"],
        "info": info,
    }
