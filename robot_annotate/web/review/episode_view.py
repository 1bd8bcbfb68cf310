"""An episode as the review page needs it. Its times are seconds from the episode's start."""

from __future__ import annotations

import base64
import io
import logging
from typing import Any

import numpy as np
from msgspec.structs import asdict
from PIL import Image

from robot_annotate.core import topics
from robot_annotate.core.frames import Floats, Times
from robot_annotate.core.geometry import to_matrices, to_poses
from robot_annotate.core.labels import Label
from robot_annotate.core.nearest import Nearest
from robot_annotate.core.time import SECOND, to_ns
from robot_annotate.dataset.episode_signals import load_signals
from robot_annotate.dataset.scene import Scene
from robot_annotate.episode.reader import Episode
from robot_annotate.spatial import shapes
from robot_annotate.spatial.drawing import colour, strokes

_log = logging.getLogger(__name__)
_PLACEHOLDER_SIZE = 640, 480
_RAW_WRENCH_S = 120
"""Longer episodes are plotted from their frames."""
_MOST_PLOTTED = 20_000
_MOST_POINTS = 20_000


class EpisodeView:
    """Answers the page's requests about one episode. It is not thread-safe."""

    def __init__(self, episode: Episode) -> None:
        self.episode, self.scene = episode, Scene(episode)

    def seconds(self, time_ns: Any) -> Any:
        """A time, or an array of times, as seconds from the episode's start."""
        seconds = (time_ns - self.episode.start_ns) / SECOND
        return round(seconds, 6) if isinstance(time_ns, int) else seconds.round(6).tolist()

    def time_ns(self, seconds: float) -> int:
        """Seconds from the start as a time in nanoseconds, clamped to the episode."""
        return min(
            max(self.episode.start_ns + to_ns(seconds), self.episode.start_ns), self.episode.end_ns
        )

    def recording(self) -> dict[str, Any]:
        """The sensors, signals and incidents, which edits never change."""
        episode, scene = self.episode, self.scene
        cameras = sorted(
            scene.cameras,
            key=lambda name: (name != episode.config.sync.reference, name in scene.depth_cameras),
        )
        sensors = [self._sensor(topic) | {"size": self._size(topic)} for topic in cameras]
        clouds = scene.lidars or scene.depth_cameras[:1]
        sensors += (self._sensor(topic) | {"cloud": True} for topic in clouds)
        return {
            "duration": episode.duration_s,
            "frames": [time for time in self.seconds(episode.frames.time_ns) if time >= 0],
            "sensors": sensors,
            "arms": self._signals(),
            "ontology": episode.ontology,
            "incidents": [
                {
                    "start": self.seconds(i.start_ns),
                    "end": self.seconds(i.end_ns),
                    "text": f"{i.topic} {i.kind}",
                }
                for i in episode.incidents
            ],
            "unobservable": episode.unobservable,
        }

    def notes(self) -> dict[str, Any]:
        """The annotations, with edits applied."""
        episode = self.episode
        facts = (
            "instruction",
            "paraphrases",
            "outcome",
            "proposed_outcome",
            "review",
            "context",
            "warnings",
        )
        return {name: getattr(episode, name) for name in facts} | {
            "version": len(episode.edits),
            "segments": [
                self._timed(s, s.start_ns, "tier", "label", "known")
                | {"end": self.seconds(s.end_ns or episode.end_ns)}
                for s in episode.segments
            ],
            "events": [
                self._timed(e, e.stamp_ns, "type") | {"brief": e.brief()} for e in episode.events
            ],
            "tags": [self._timed(t, t.stamp_ns, "verb", "label", "text") for t in episode.tags],
            "clips": [
                {"start": self.seconds(c.start_ns), "outcome": c.outcome} for c in episode.clips
            ],
            "proposals": sorted(
                {self.seconds(x.stamp_ns) for x in episode.labels if x.source == "model"}
            ),
        }

    def row_at(self, topic: str, time_ns: int) -> int:
        """The message of a sensor that is shown at a time."""
        return Nearest(self.scene.times(topic)).row(time_ns)

    def labels(self, seconds: float) -> dict[str, Any]:
        """The labels to draw at a time, by camera. Cuboids in the base frame are under ""."""
        scene, time_ns = self.scene, self.time_ns(seconds)
        found = {
            topic: [self._drawn(x) for x in scene.in_image(topic, [self.row_at(topic, time_ns)])[0]]
            for topic in scene.cameras
        }
        solids = (
            self._in_base(x) for x in scene.solids(np.array([time_ns]))[0] if x.shape == "cuboid"
        )
        return {
            "labels": found | {"": list(filter(None, solids))},
            "problems": list(scene.problems.values()),
        }

    def jpeg(self, topic: str, place: int) -> bytes:
        """A camera's picture, by its place in time. Several threads may ask for these at once."""
        return self.scene.pictures(topic).jpeg(self._in_time_order(topic).item(place))

    def cloud(self, topic: str, place: int) -> bytes:
        """A thinned cloud as float32 x, y, z. It is in the base frame where TF allows."""
        row = self._in_time_order(topic).item(place)
        cloud, frame = self.scene.cloud(topic, row)
        cloud = cloud[np.isfinite(cloud[:, 0])]
        placed = self.scene.transform(
            self.scene.base_frame, frame, self.scene.times(topic).item(row)
        )
        cloud = cloud[:: len(cloud) // _MOST_POINTS + 1]
        return (cloud if placed is None else shapes.moved(placed, cloud)).astype("<f4").tobytes()

    def _sensor(self, topic: str) -> dict[str, Any]:
        times = self.scene.times(topic)[self._in_time_order(topic)]
        return {"topic": topic, "times": self.seconds(times)}

    def _in_time_order(self, topic: str) -> Times:
        """A sensor's rows. Video with B-frames is not sent in the order in which it was taken."""
        return self.scene.times(topic).argsort(kind="stable")

    def _size(self, topic: str) -> tuple[int, int]:
        """A camera with no picture at all still gets a view, which says what is wrong."""
        try:
            return self.scene.pictures(topic).size
        except ValueError:
            _log.debug("%s has no picture", topic, exc_info=True)
            return _PLACEHOLDER_SIZE

    def _timed(self, item: object, start_ns: int, *fields: str) -> dict[str, Any]:
        shown = {name: getattr(item, name) for name in ("id", "arm", "source", *fields)}
        return shown | {"start": self.seconds(start_ns)}

    def _drawn(self, label: Label) -> dict[str, Any]:
        ink = colour(label.category)
        drawn = asdict(label) | {"colour": "#{:02x}{:02x}{:02x}".format(*ink)}
        if label.topic:
            drawn["strokes"] = strokes(label, self.episode.ontology)
        if label.shape == "mask":
            picture = io.BytesIO()
            tinted = shapes.decode_mask(label.values)[..., None] * np.array([*ink, 110], np.uint8)
            Image.fromarray(tinted).save(picture, "PNG", compress_level=1)
            drawn |= {"values": [], "png": base64.b64encode(picture.getvalue()).decode()}
        return drawn

    def _in_base(self, cuboid: Label) -> dict[str, Any] | None:
        base = self.scene.base_frame or cuboid.frame_id
        placed = self.scene.transform(base, cuboid.frame_id, cuboid.stamp_ns)
        if placed is None:
            return None
        pose = to_poses((placed @ to_matrices(np.array(cuboid.values[:7])))[None])[0].tolist()
        values = pose + cuboid.values[7:]
        return self._drawn(cuboid) | {"values": values, "corners": shapes.corners(values).tolist()}

    def _signals(self) -> dict[str, Any]:
        episode, frames = self.episode, self.episode.frames
        raw = (
            load_signals(episode, (topics.WRENCH,)).series
            if episode.duration_s < _RAW_WRENCH_S
            else {}
        )
        arms = {}
        for name, arm in frames.arms.items():
            config = episode.config.arms.get(name)
            series = raw.get(config.wrench or "") if config else None
            times, wrench = frames.time_ns, arm.wrench
            if series:
                times, wrench = series.samples.stamp_ns, series.samples.values
            arms[name] = {
                "force": self._plot(times, wrench[:, :3]),
                "gripper": self._plot(frames.time_ns, arm.gripper[:, None]),
            }
        return arms

    def _plot(self, times: Times, values: Floats) -> dict[str, Any] | None:
        if not np.isfinite(values).any():
            return None
        # From each run of samples, keep the one furthest from the median, so that impacts show.
        every = len(times) // _MOST_PLOTTED + 1
        known = np.nan_to_num(values)
        apart = np.abs(known - np.median(known, axis=0)).sum(axis=1)
        runs = np.pad(apart, (0, -len(apart) % every)).reshape(-1, every)
        rows = np.arange(len(runs)) * every + runs.argmax(axis=1)
        return {"times": self.seconds(times[rows]), "lines": values[rows].T.round(3).tolist()}
