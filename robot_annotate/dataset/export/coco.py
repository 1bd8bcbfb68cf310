"""COCO: images with their boxes, polygons, masks and keypoints."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from robot_annotate.bags.pictures import BadPicture
from robot_annotate.core.episode import Clip
from robot_annotate.core.labels import Label
from robot_annotate.dataset.bad_frames import bad_spans
from robot_annotate.dataset.export.format import Format, Item, Part, short_names
from robot_annotate.dataset.scene import Scene
from robot_annotate.episode.reader import Episode
from robot_annotate.spatial.shapes import bounds


class Coco(Format):
    """An image's file name has its episode, camera and stamp, by which `import` finds its frame."""

    def write(self, item: Item, episode: Episode, clip: Clip) -> Part:
        scene, folder = Scene(episode), item.file("images/_").parent
        names = short_names(scene.cameras)
        bad: dict[str, list[BadPicture]] = {topic: [] for topic in scene.colour_cameras}
        categories: dict[str, Any] = {}
        with item.scratch("jsonl").open("wb") as lines:
            for window, topic in product(scene.windows(clip), scene.colour_cameras):
                pictures, rows = scene.pictures(topic), scene.rows_in(topic, window, item.fps)
                for row, labels in zip(rows, scene.each_image(topic, rows), strict=True):
                    try:
                        width, height = pictures.size_at(row)
                        jpeg = pictures.jpeg(row)
                    except ValueError as error:
                        bad[topic].append(BadPicture(row, str(error)))
                        continue
                    stamp_ns = pictures.messages.stamp_ns.item(row)
                    name = f"{episode.uuid}_{names[topic]}_{stamp_ns}.jpg"
                    (folder / name).write_bytes(jpeg)
                    shown = [label for label in labels if label.shape != "polyline"]
                    for label in shown:
                        if "keypoints" not in categories.setdefault(label.category, {}):
                            categories[label.category] = _skeleton(scene, label)
                    image = {
                        "file_name": f"images/{name}",
                        "width": width,
                        "height": height,
                        "episode": item.name,
                        "topic": topic,
                        "stamp_ns": stamp_ns,
                        "split": item.split,
                    }
                    lines.write(msgspec.json.encode((image, [*map(_annotation, shown)])) + b"\n")
        spans = (span for topic, own in bad.items() for span in bad_spans(scene, topic, own))
        left_out = [f"{item.name}: {span.text}, left out" for span in spans]
        return {"categories": categories, "warnings": [*scene.problems.values(), *left_out]}

    def finish(self, stage: Path, items: Sequence[Item], part: Callable[[Item], Part]) -> Part:
        categories: dict[str, Any] = {}
        for own in map(part, items):
            categories |= {
                n: about or categories.get(n, {}) for n, about in own["categories"].items()
            }
        numbers = {name: number for number, name in enumerate(sorted(categories), 1)}

        def images() -> Iterator[Any]:
            for item in items:
                with item.scratch("jsonl").open("rb") as lines:
                    yield from map(msgspec.json.decode, lines)

        notes = ((number, note) for number, (_, own) in enumerate(images(), 1) for note in own)
        lists = {
            "categories": (
                {"id": n, "name": name, **categories[name]} for name, n in numbers.items()
            ),
            "images": ({"id": number, **image} for number, (image, _) in enumerate(images(), 1)),
            "annotations": (
                {"id": n, "image_id": image, "category_id": numbers[note.pop("category")], **note}
                for n, (image, note) in enumerate(notes, 1)
            ),
        }
        with (stage / "annotations.json").open("w") as file:
            file.write('{"info": {"description": "Exported by robot_annotate"}, "licenses": []')
            for name, values in lists.items():
                _write_list(file, name, values)
            file.write("}\n")
        return {}


def _write_list(file: IO[str], name: str, values: Iterable[Any]) -> None:
    """Write one value at a time, since the whole list may not fit in memory."""
    file.write(f',\n"{name}": [')
    for number, value in enumerate(values):
        file.write((",\n" if number else "\n") + json.dumps(value))
    file.write("]")


def _skeleton(scene: Scene, label: Label) -> dict[str, Any]:
    if label.shape != "keypoints":
        return {}
    entry = scene.episode.ontology.objects.get(label.category)
    bones = [[a + 1, b + 1] for a, b in entry.bones()] if entry else []
    return {"keypoints": scene.keypoint_names(label), "skeleton": bones}


def _annotation(label: Label) -> dict[str, Any]:
    """COCO's boxes and polygons count from a pixel's corner, its keypoints from its centre."""
    left, top, right, bottom = bounds(label.shape, label.values) or (-0.5,) * 4
    note: dict[str, Any] = {
        "category": label.category,
        "bbox": [round(x, 2) for x in (left + 0.5, top + 0.5, right - left, bottom - top)],
        "area": round((right - left) * (bottom - top), 2),
        "iscrowd": 0,
        "segmentation": [],
        "score": label.confidence,
        "attributes": {"track_id": label.track, "source": label.source, **label.attributes},
    }
    if label.shape == "keypoints":
        values = [int(v) if place % 3 == 2 else v for place, v in enumerate(label.values)]
        note |= {"keypoints": values, "num_keypoints": sum(v > 0 for v in values[2::3])}
    elif label.shape == "polygon":
        x, y = np.reshape(label.values, (-1, 2)).T
        area = abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2
        note |= {"segmentation": [[value + 0.5 for value in label.values]], "area": round(area, 2)}
    elif label.shape == "mask":
        height, width, *runs = map(int, label.values)
        note |= {"segmentation": {"size": [height, width], "counts": runs}, "area": sum(runs[1::2])}
    return note
