"""ASAM OpenLABEL 1.0: one file a clip, with cuboids, tracks, calibration, actions and events."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np

from robot_annotate.core.annotations import CLIP, between
from robot_annotate.core.episode import Clip
from robot_annotate.core.frames import Times
from robot_annotate.core.labels import Label
from robot_annotate.core.nearest import Nearest
from robot_annotate.core.time import SECOND
from robot_annotate.dataset.export.format import Format, Item, Part
from robot_annotate.dataset.scene import Scene
from robot_annotate.episode.reader import Episode
from robot_annotate.spatial.shapes import bounds

_FRAMES_AT_ONCE = 512


class OpenLabel(Format):
    """Frames are the synced ones. Each sensor's labels go to the frame nearest in time."""

    def write(self, item: Item, episode: Episode, clip: Clip) -> Part:
        scene, times = Scene(episode), np.unique(episode.frames.time_ns)
        times = times[(times >= clip.start_ns) & (times < clip.end_ns)]
        if not len(times):
            raise ValueError("it has no frames")
        document = _Document(scene, clip, times)
        with item.file(f"episode_{item.number:06d}.json").open("wb") as file:
            # The frames of a long clip would not fit in memory.
            file.write(b'{"openlabel":{"frames":{')
            for number, frame in document.frames():
                separator = b"," if number else b""
                file.write(b'%b"%d":%b' % (separator, number, msgspec.json.encode(frame)))
            file.write(b"}," + msgspec.json.encode(document.rest(item.name))[1:] + b"}")
        return {"warnings": list(scene.problems.values())}


class _Document:
    def __init__(self, scene: Scene, clip: Clip, times: Times) -> None:
        self._scene, self._clip, self._times, self._base = scene, clip, times, scene.base_frame
        self._nearest = Nearest(times)
        self._frames: dict[int, dict[str, Any]] = {}
        self._objects: dict[str, tuple[str, str, set[int]]] = {}
        """By track: its uid, class and frames."""
        self._streams: dict[str, Any] = {}
        self._systems: dict[str, Any] = (
            {self._base: {"type": "local_cs", "parent": ""}} if self._base else {}
        )

    def frames(self) -> Iterator[tuple[int, dict[str, Any]]]:
        scene, sensors = self._scene, {}
        for topic in (*scene.cameras, *scene.lidars):
            self._describe(topic)
            rows = np.array(scene.rows_in(topic, self._clip, None), np.int64)
            sensors[topic] = rows, self._nearest.rows(scene.times(topic)[rows])
        # Each part takes the labels that are nearer to its frames than to any other.
        edges = [self._clip.start_ns, *(np.diff(self._times) // 2 + self._times[:-1] + 1).tolist()]
        edges.append(self._clip.end_ns)
        for first in range(0, len(self._times), _FRAMES_AT_ONCE):
            times = self._times[first : first + _FRAMES_AT_ONCE]
            end = first + len(times)
            self._frames = dict(enumerate(map(_empty_frame, times.tolist()), first))
            for label in scene.poses(times, edges[first], edges[end]):
                self._add(label, self._nearest.row(label.stamp_ns))
            solids = dict(enumerate(scene.solids(times), first))
            for frame, labels in solids.items():
                for label in labels:
                    self._add(label, frame)
            for topic, (rows, frames) in sensors.items():
                here = (frames >= first) & (frames < end)
                self._add_sensor(topic, rows[here].tolist(), frames[here].tolist(), solids)
            yield from self._frames.items()

    def _describe(self, topic: str) -> None:
        scene, is_camera = self._scene, topic in self._scene.cameras
        self._streams[topic] = {"type": "camera" if is_camera else "lidar"}
        if is_camera and (camera := scene.camera(topic)):
            intrinsics = {
                "width_px": camera.width,
                "height_px": camera.height,
                "camera_matrix_3x4": camera.projection.ravel().tolist(),
                "distortion_coeffs_1xN": camera.distortion.tolist(),
            }
            kind = "intrinsics_custom" if camera.fisheye else "intrinsics_pinhole"
            self._streams[topic]["stream_properties"] = {kind: intrinsics}
        self._systems[topic] = {"type": "sensor_cs", "parent": self._base}

    def _add_sensor(
        self, topic: str, rows: list[int], frames: list[int], solids: dict[int, list[Label]]
    ) -> None:
        scene, is_camera = self._scene, topic in self._scene.cameras
        messages, times = scene.messages(topic), scene.times(topic)[rows]
        seen = scene.in_image(topic, rows) if is_camera else [[] for _ in rows]
        poses, placed = scene.placements(self._base, messages.frame_id, times)
        matrices = poses.round(7).reshape(-1, 16).tolist()
        for place, (row, frame, labels) in enumerate(zip(rows, frames, seen, strict=True)):
            properties = self._frames[frame]["frame_properties"]
            if topic in properties["streams"]:
                continue
            properties["streams"][topic] = {
                "stream_properties": {"stamp_ns": str(messages.stamp_ns[row])}
            }
            if placed[place]:
                matrix = {"matrix4x4": matrices[place]}
                link = {"src": topic, "dst": self._base, "transform_src_to_dst": matrix}
                properties["transforms"][f"{topic}_to_{self._base}"] = link
            if not is_camera and solids[frame]:
                labels = list(scene.points_in(solids[frame], topic, row))
            for label in labels:
                self._add(label, frame)

    def _add(self, label: Label, frame: int) -> None:
        fresh = str(len(self._objects)), label.category, set[int]()
        uid, _, frames = self._objects.setdefault(label.track or label.id, fresh)
        frames.add(frame)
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

    def rest(self, name: str) -> dict[str, Any]:
        """The rest of the document. Call it after `frames`, which finds the objects."""
        episode, clip = self._scene.episode, self._clip

        def span(start_ns: int, end_ns: int) -> dict[str, Any]:
            first, last = self._nearest.rows(np.array([start_ns, end_ns])).tolist()
            return {"frame_intervals": [{"frame_start": first, "frame_end": last}]}

        segments = (s for s in clip.cut(episode.segments) if s.tier != CLIP)
        events = between(episode.events, clip.start_ns, clip.end_ns)
        links = {tag.label: tag.text for tag in episode.tags if tag.verb == "link"}
        return {
            "metadata": {"schema_version": "1.0.0", "name": name, "comment": clip.instruction},
            "coordinate_systems": self._systems,
            "streams": self._streams,
            "frame_intervals": _intervals(range(len(self._times))),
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


def _empty_frame(time_ns: int) -> dict[str, Any]:
    timestamp = f"{time_ns // SECOND}.{time_ns % SECOND:09d}"
    properties = {"timestamp": timestamp, "streams": {}, "transforms": {}}
    return {"frame_properties": properties, "objects": {}}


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


def _intervals(frames: Iterable[int]) -> list[dict[str, int]]:
    ordered = np.array(sorted(frames))
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    return [{"frame_start": int(run[0]), "frame_end": int(run[-1])} for run in runs]
