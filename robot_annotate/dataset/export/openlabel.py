"""ASAM OpenLABEL 1.0: one file a clip, with cuboids, tracks, calibration, actions and events."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from robot_annotate.dataset.export.format import Format, Item, Part
from robot_annotate.dataset.scene import Scene
from robot_annotate.dataset.signals import nearest
from robot_annotate.model.annotations import CLIP
from robot_annotate.model.episode import Clip
from robot_annotate.model.frames import Times
from robot_annotate.model.labels import Label
from robot_annotate.model.time import SECOND
from robot_annotate.spatial.shapes import bounds
from robot_annotate.storage.episode import Episode


class OpenLabel(Format):
    """Frames are the synced ones. Each sensor's labels go to the frame nearest in time."""

    def write(self, item: Item, episode: Episode, clip: Clip) -> Part:
        scene, times = Scene(episode), np.unique(episode.frames.time_ns)
        times = times[(times >= clip.start_ns) & (times < clip.end_ns)]
        if not len(times):
            raise ValueError("it has no frames")
        document = _Document(scene, times)
        for label in scene.poses(times):
            if clip.start_ns <= label.stamp_ns < clip.end_ns:
                document.add(label, document.frame_of(label.stamp_ns))
        solids = scene.solids(times)
        for frame, labels in enumerate(solids):
            for label in labels:
                document.add(label, frame)
        for topic in (*scene.cameras, *scene.lidars):
            document.add_sensor(topic, scene.rows_in(topic, clip, None), solids)
        text = json.dumps({"openlabel": document.whole(clip, item.name)})
        item.file(f"episode_{item.number:06d}.json").write_text(text)
        return {"warnings": list(scene.problems.values())}

    def finish(self, stage: Path, items: Sequence[Item], part: Callable[[Item], Part]) -> Part:
        return {"warnings": list({text: 0 for item in items for text in part(item)["warnings"]})}


class _Document:
    def __init__(self, scene: Scene, times: Times) -> None:
        self._scene, self._times, self._base = scene, times, scene.base_frame
        self._frames: list[dict[str, Any]] = [
            {
                "frame_properties": {
                    "timestamp": f"{t // SECOND}.{t % SECOND:09d}",
                    "streams": {},
                    "transforms": {},
                },
                "objects": {},
            }
            for t in times.tolist()
        ]
        self._objects: dict[str, tuple[str, str, list[int]]] = {}
        """By track: its uid, class and frames."""
        self._streams: dict[str, Any] = {}
        self._systems: dict[str, Any] = (
            {self._base: {"type": "local_cs", "parent": ""}} if self._base else {}
        )

    def frame_of(self, time_ns: int) -> int:
        return int(nearest(self._times, np.array([time_ns]))[0])

    def add_sensor(self, topic: str, rows: list[int], solids: list[list[Label]]) -> None:
        scene, is_camera = self._scene, topic in self._scene.cameras
        self._streams[topic] = {"type": "camera" if is_camera else "lidar"}
        if is_camera and (camera := scene.camera(topic)):
            intrinsics = {
                "width_px": camera.width,
                "height_px": camera.height,
                "camera_matrix_3x4": (camera.matrix @ camera.rectification).ravel().tolist(),
                "distortion_coeffs_1xN": camera.distortion[: 4 if camera.fisheye else 8].tolist(),
            }
            kind = "intrinsics_custom" if camera.fisheye else "intrinsics_pinhole"
            self._streams[topic]["stream_properties"] = {kind: intrinsics}
        self._systems[topic] = {"type": "sensor_cs", "parent": self._base}
        messages, times = scene.messages(topic), scene.times(topic)
        seen = scene.in_image(topic, rows) if is_camera else [[] for _ in rows]
        for row, labels in zip(rows, seen, strict=True):
            frame = self.frame_of(times.item(row))
            properties = self._frames[frame]["frame_properties"]
            if topic in properties["streams"]:
                continue
            properties["streams"][topic] = {
                "stream_properties": {"stamp_ns": str(messages.stamp_ns[row])}
            }
            if (
                pose := scene.transform(self._base, messages.frame_id, times.item(row))
            ) is not None:
                matrix = {"matrix4x4": pose.round(7).ravel().tolist()}
                link = {"src": topic, "dst": self._base, "transform_src_to_dst": matrix}
                properties["transforms"][f"{topic}_to_{self._base}"] = link
            if not is_camera and solids[frame]:
                labels = list(scene.points_in(solids[frame], topic, row))
            for label in labels:
                self.add(label, frame)

    def add(self, label: Label, frame: int) -> None:
        fresh = str(len(self._objects)), label.category, list[int]()
        uid, _, frames = self._objects.setdefault(label.track or label.id, fresh)
        frames.append(frame)
        if label.frame_id:
            self._systems.setdefault(label.frame_id, {"type": "local_cs", "parent": self._base})
        kind, entry = _data(label)
        texts = {k: v for k, v in label.attributes.items() if isinstance(v, str)} | {
            "source": label.source
        }
        numbers = {k: v for k, v in label.attributes.items() if isinstance(v, float)} | {
            "confidence": label.confidence
        }
        vectors = {k: v for k, v in label.attributes.items() if isinstance(v, list)}
        groups: dict[str, Any] = {"text": texts, "num": numbers, "vec": vectors}
        entry |= {
            "name": f"{label.category}_{label.shape}{label.topic}",
            "coordinate_system": label.topic or label.frame_id,
            "attributes": {
                group: [{"name": name, "val": value} for name, value in own.items()]
                for group, own in groups.items()
                if own
            },
        }
        data = self._frames[frame]["objects"].setdefault(uid, {"object_data": {}})["object_data"]
        data.setdefault(kind, []).append(entry)

    def whole(self, clip: Clip, name: str) -> dict[str, Any]:
        episode = self._scene.episode

        def span(start_ns: int, end_ns: int) -> dict[str, Any]:
            return {
                "frame_intervals": _intervals(
                    range(self.frame_of(start_ns), self.frame_of(end_ns) + 1)
                )
            }

        segments = (s for s in clip.cut(episode.segments) if s.tier != CLIP)
        events = (e for e in episode.events if clip.start_ns <= e.stamp_ns < clip.end_ns)
        links = {tag.label: tag.text for tag in episode.tags if tag.verb == "link"}
        return {
            "metadata": {"schema_version": "1.0.0", "name": name, "comment": clip.instruction},
            "coordinate_systems": self._systems,
            "streams": self._streams,
            "frame_intervals": _intervals(range(len(self._frames))),
            "frames": dict(enumerate(self._frames)),
            "objects": {
                uid: {"name": track, "type": kind, "frame_intervals": _intervals(frames)}
                | (
                    {"object_data": {"text": [{"name": "phrase", "val": links[track]}]}}
                    if track in links
                    else {}
                )
                for track, (uid, kind, frames) in self._objects.items()
            },
            "actions": {
                n: {"name": s.label, "type": s.tier, **span(s.start_ns, s.end_ns or 0)}
                for n, s in enumerate(segments)
            },
            "events": {
                n: {"name": e.id, "type": e.type, **span(e.stamp_ns, e.stamp_ns)}
                for n, e in enumerate(events)
            },
        }


def _data(label: Label) -> tuple[str, dict[str, Any]]:
    if label.shape == "cuboid":
        return "cuboid", {"val": label.values}
    if label.shape == "box":
        left, top, right, bottom = bounds("box", label.values) or (0,) * 4
        return "bbox", {"val": [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]}
    if label.shape in ("polygon", "polyline"):
        return "poly2d", {
            "val": label.values,
            "mode": "MODE_POLY2D_ABSOLUTE",
            "closed": label.shape == "polygon",
        }
    return "vec", {"val": label.values}


def _intervals(frames: Sequence[int]) -> list[dict[str, int]]:
    ordered = np.unique(frames)
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    return [{"frame_start": int(run[0]), "frame_end": int(run[-1])} for run in runs]
