"""One HDF5 file an episode, in the layout of ALOHA and ACT."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import h5py
import numpy as np

from robot_annotate.core.episode import Clip
from robot_annotate.dataset.export.format import Format, Item, Part
from robot_annotate.dataset.export.timeline import Timeline, labels_at
from robot_annotate.episode.reader import Episode

_PATHS = {
    "state": "observations/qpos",
    "velocity": "observations/qvel",
    "effort": "observations/effort",
    "wrench": "observations/wrench",
    "action": "action",
    "contact": "annotations/contact",
    "grasp": "annotations/grasp",
}


class Hdf5(Format):
    """`valid/` has the same paths as the data, and marks what is fresh."""

    uniform = True

    def write(self, item: Item, episode: Episode, clip: Clip) -> Part:
        timeline = Timeline(episode, clip, item.fps or 30)
        with h5py.File(item.file(f"episode_{item.number}.hdf5"), "w", locking=False) as file:
            file.attrs.update(
                sim=episode.context.get("domain") == "sim",
                compress=False,
                fps=item.fps,
                instruction=clip.instruction,
                outcome=clip.outcome.result if clip.outcome else "",
                action_source=", ".join(timeline.action_sources.values()),
                uuid=clip.uuid,
            )
            file["time_ns"] = timeline.times
            file["annotations/subtask"] = labels_at(episode.segments, "subtask", timeline.times)
            for name, column in timeline.columns.items():
                file[_PATHS[name]] = column.values.astype(np.float32)
                file[_PATHS[name]].attrs["names"] = column.names
                file[f"valid/{_PATHS[name]}"] = column.valid
            for name, footage in timeline.footage.items():
                path, shape = f"observations/images/{name}", (footage.height, footage.width, 3)
                images = file.create_dataset(
                    path, (len(timeline.times), *shape), np.uint8, chunks=(1, *shape)
                )
                for row, picture in enumerate(footage.pictures()):
                    images.id.write_direct_chunk((row, 0, 0, 0), np.ascontiguousarray(picture))
                file[f"valid/{path}"] = footage.valid
        return {
            "fps": item.fps,
            "action_source": timeline.action_sources,
            "warnings": [f"{item.name}: {warning}" for warning in timeline.warnings],
        }

    def finish(self, stage: Path, items: Sequence[Item], part: Callable[[Item], Part]) -> Part:
        return part(items[0])
