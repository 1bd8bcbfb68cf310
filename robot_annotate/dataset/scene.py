"""Every spatial label of an episode: from the robot, its perception, models and reviewers."""

from __future__ import annotations

import logging
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from operator import attrgetter

import numpy as np
from msgspec.structs import replace

from robot_annotate.bags.pictures import Pictures
from robot_annotate.codec.clouds import points
from robot_annotate.codec.images import metres
from robot_annotate.codec.readers import frame_name
from robot_annotate.core.episode import Clip
from robot_annotate.core.frames import Floats, Mask, Times
from robot_annotate.core.labels import Label
from robot_annotate.core.time import NEVER, SECOND, to_ns
from robot_annotate.dataset.episode_signals import Transforms, times_of
from robot_annotate.dataset.perceived import Perceived
from robot_annotate.episode import journal
from robot_annotate.episode.reader import Episode
from robot_annotate.robot.camera import Camera, info_topic
from robot_annotate.robot.camera_info import calibrated_camera
from robot_annotate.robot.mounting import camera_outside_tf
from robot_annotate.spatial import perception, shapes
from robot_annotate.spatial.robot_labels import ArmLabels
from robot_annotate.spatial.tracks import between_keyframes, keyframes_of

logger = logging.getLogger(__name__)

_IMAGES_AT_ONCE = 1024
_WINDOW_NS = 30 * SECOND


class Scene:
    """Derived labels are worked out when asked for: they follow edits, and cost nothing live.

    A `row` is a message's index in `messages(topic)`.
    """

    def __init__(self, episode: Episode) -> None:
        self.episode = episode
        config, counts = episode.config, episode.bag.counts
        images = [name for name in config.cameras or () if counts[name]]
        self.pictures = cache(self._pictures)
        masks = [name for name in images if perception.is_mask(self.pictures(name))]
        self.cameras = [name for name in images if name not in masks]
        self.lidars = [name for name in config.lidars or () if counts[name]]
        self.messages = episode.messages
        self.times = cache(self._times)
        self.camera = cache(self._camera)
        self.problems: dict[str, str] = {}
        """Why a camera gets no projected labels, for those asked about so far."""
        self._tolerance_ns = to_ns(config.sync.tolerance)
        self._perceived = Perceived(episode, self.cameras, masks, self.pictures, self.problems)
        self._arms: dict[str, ArmLabels] = {}
        self._arms_of: object = None

    @property
    def colour_cameras(self) -> list[str]:
        """The cameras whose encoding is that of a picture, in colour or grey."""
        return [name for name in self.cameras if self.pictures(name).kind == "colour"]

    @property
    def depth_cameras(self) -> list[str]:
        """The cameras whose encoding is that of depth."""
        return [name for name in self.cameras if self.pictures(name).kind == "depth"]

    @cached_property
    def transforms(self) -> Transforms:
        """The episode's TF."""
        return Transforms(self.episode)

    @property
    def base_frame(self) -> str:
        """Where new cuboids are placed; empty if no arm has one."""
        return next(filter(None, (arm.base_frame for arm in self.episode.config.arms.values())), "")

    @property
    def arms(self) -> dict[str, ArmLabels]:
        """The arms that have a tool pose."""
        if self._arms_of is not (events := self.episode.events):  # edits make a new list
            self._arms_of = events
            self._arms = {
                name: ArmLabels(name, arm, events, self.transforms.lookup)
                for name, arm in self.episode.config.arms.items()
                if arm.base_frame and arm.tool_frame
            }
        return self._arms

    def in_image(self, topic: str, rows: Sequence[int] | None = None) -> list[list[Label]]:
        """For each of these images, or for all, its labels in pixels."""
        return list(
            self.each_image(topic, range(len(self.messages(topic))) if rows is None else rows)
        )

    def each_image(self, topic: str, rows: Sequence[int]) -> Iterator[list[Label]]:
        """As `in_image`, but worked out a few images at a time, to bound the memory."""
        for at in range(0, len(rows), _IMAGES_AT_ONCE):
            yield from self._in_images(topic, np.array(rows[at : at + _IMAGES_AT_ONCE], np.int64))

    def _in_images(self, topic: str, chosen: Times) -> list[list[Label]]:
        stamps, times = self.messages(topic).stamp_ns[chosen], self.times(topic)[chosen]
        camera, derived = self.camera(topic), []
        if camera:
            for arm in self.arms.values():
                derived += arm.in_camera(topic, camera, stamps, times)
        for stamp_ns in stamps.tolist() if self._perceived.masks else ():
            derived += self._perceived.regions(topic, stamp_ns)
        by_stamp: dict[int, list[Label]] = {}
        for label in self._edited(derived):
            if label.topic == topic:
                by_stamp.setdefault(label.stamp_ns, []).append(label)
        keyframes = keyframes_of(label for labels in by_stamp.values() for label in labels)
        solids = self.solids(times) if camera else [[] for _ in times]
        return [
            [
                *by_stamp.get(stamp_ns, ()),
                *between_keyframes(keyframes, stamp_ns),
                *(self._projections(topic, camera, here, stamp_ns, time_ns) if camera else ()),
            ]
            for stamp_ns, time_ns, here in zip(stamps.tolist(), times.tolist(), solids, strict=True)
        ]

    def rows_in(self, topic: str, clip: Clip, fps: int | None) -> list[int]:
        """A sensor's messages in a clip: all of them, or at most so many a second."""
        times = self.times(topic)
        rows = np.flatnonzero((times >= clip.start_ns) & (times < clip.end_ns))
        slots = (times[rows] - clip.start_ns) // (SECOND // fps if fps else 1)
        return [int(row) for row in rows[np.unique(slots, return_index=True)[1]]]

    def windows(self, clip: Clip) -> Iterator[Clip]:
        """A clip in parts whose labels are few enough to hold in memory."""
        for begin_ns in range(clip.start_ns, clip.end_ns, _WINDOW_NS):
            yield replace(clip, start_ns=begin_ns, end_ns=min(begin_ns + _WINDOW_NS, clip.end_ns))

    def keypoint_names(self, label: Label) -> list[str]:
        """The name of each point of a keypoints label."""
        arm = self.episode.config.arms.get(label.track.removesuffix("/gripper"))
        entry = self.episode.ontology.objects.get(label.category)
        names = ["tool", *arm.keypoints] if arm else list(entry.keypoints if entry else ())
        count = len(label.values) // 3
        return names if len(names) == count else [f"point_{n + 1}" for n in range(count)]

    def solids(self, times: Times) -> list[list[Label]]:
        """For each of these times, the cuboids and poses that were perceived or drawn then."""
        stored = [label for label in self.stored if label.shape in ("cuboid", "pose")]
        stamp = attrgetter("stamp_ns")
        stored = sorted((label for label in stored if label.source != "detector"), key=stamp)
        keyframes, found = keyframes_of(stored), []
        for time_ns in times.tolist():
            first = bisect_left(stored, time_ns - self._tolerance_ns, key=stamp)
            near = stored[first : bisect_right(stored, time_ns + self._tolerance_ns, key=stamp)]
            near.sort(key=lambda label: abs(label.stamp_ns - time_ns))
            candidates = (*reversed(near), *between_keyframes(keyframes, time_ns))
            found.append(list({label.track or label.id: label for label in candidates}.values()))
        return found

    def poses(self, times: Times, begin_ns: int = -NEVER, end_ns: int = NEVER) -> list[Label]:
        """The held object's pose at these times, and each grasp's, from `begin_ns` to `end_ns`."""
        derived = [
            label
            for arm in self.arms.values()
            for label in (*arm.grasps(begin_ns, end_ns), *arm.held(times))
        ]
        return [
            x
            for x in self._edited(derived)
            if (x.shape, x.source) == ("pose", "detector") and begin_ns <= x.stamp_ns < end_ns
        ]

    @property
    def stored(self) -> list[Label]:
        """What perception, models and reviewers gave, with edits; masks from topics aside."""
        return self._edited([])

    def cloud(self, topic: str, row: int) -> tuple[Floats, str]:
        """The points of a LiDAR message or a depth image, and their frame."""
        messages = self.messages(topic)
        if topic in self.lidars:
            message = messages[row]
            return points(message), frame_name(message.header.frame_id)
        camera, pictures = self.camera(topic), self.pictures(topic)
        if camera is None or pictures.kind != "depth":
            return np.empty((0, 3)), ""
        depth = pictures.pixels(row)
        if depth.shape != (camera.height, camera.width):
            raise ValueError(f"this image of {topic} is not of the size in its camera_info")
        return camera.cloud(metres(depth)), camera.frame_id

    def calibration(self, topic: str) -> Camera:
        """A camera's model. Raises ValueError, saying why, if it cannot be trusted."""
        info = info_topic(topic, +self.episode.bag.counts)
        latest = self.messages(info).batch(-1) if info else None
        try:
            size = self.pictures(topic).size if latest else None
        except ValueError:
            logger.debug("%s has no picture to hold its calibration to", topic, exc_info=True)
            size = None
        return calibrated_camera(topic, latest, size)

    def points_in(self, cuboids: Sequence[Label], topic: str, row: int) -> Iterator[Label]:
        """For each cuboid that TF can place, the points of a cloud or depth image inside it."""
        try:
            cloud, frame = self.cloud(topic, row)
        except ValueError as error:
            self.problems[f"points of {topic}"] = f"messages on {topic} give no points: {error}"
            return
        stamp_ns = self.messages(topic).stamp_ns.item(row)
        for cuboid in cuboids:
            to_cuboid = self.transform(cuboid.frame_id, frame, self.times(topic).item(row))
            if to_cuboid is not None and cuboid.shape == "cuboid":
                chosen = np.flatnonzero(
                    shapes.inside(cuboid.values, shapes.moved(to_cuboid, cloud))
                )
                yield _seen_in(cuboid, topic, stamp_ns, "points", chosen.astype(float).tolist())

    def transform(self, target: str, source: str, time_ns: int) -> Floats | None:
        """The 4x4 pose of `source` in `target`; None if TF does not give it."""
        matrices, valid = self.placements(target, source, np.array([time_ns]))
        return matrices[0] if valid[0] else None

    def placements(self, target: str, source: str, times: Times) -> tuple[Floats, Mask]:
        """`transform` at several times, and at which of them TF gives it."""
        if target == source:
            return np.tile(np.eye(4), (len(times), 1, 1)), np.full(len(times), bool(source))
        return self.transforms.lookup(target, source, times)

    def _times(self, topic: str) -> Times:
        return times_of(self.episode, self.messages(topic))

    def _pictures(self, topic: str) -> Pictures:
        return Pictures(self.episode.messages(topic))

    def _camera(self, topic: str) -> Camera | None:
        try:
            camera = self.calibration(topic)
            if problem := camera_outside_tf(
                self.episode.config, camera.frame_id, self.transforms.connects
            ):
                raise ValueError(problem.message)
        except ValueError as error:
            self.problems[topic] = f"{topic} gets no projected labels: {error}"
            return None
        if not self.base_frame:
            self.problems[topic] = f"{topic} gets no projected labels of the robot: TF has no tool"
        return camera

    def _edited(self, derived: list[Label]) -> list[Label]:
        recorded = self.episode.recorded_labels
        # An episode with labels baked in has no need of them derived again.
        originals = recorded or [*derived, *self._perceived.detections]
        return journal.Edited("label", originals, journal.in_force(self.episode.edits)).items

    def _projections(
        self, topic: str, camera: Camera, solids: list[Label], stamp_ns: int, time_ns: int
    ) -> Iterator[Label]:
        for solid in (solid for solid in solids if solid.shape == "cuboid"):
            # It stands where it was seen, though the camera may have moved since.
            fixed = self.base_frame or solid.frame_id
            placed = self.transform(fixed, solid.frame_id, solid.stamp_ns)
            to_camera = self.transform(camera.frame_id, fixed, time_ns)
            if placed is None or to_camera is None:
                continue
            ends = shapes.moved(to_camera @ placed, shapes.corners(solid.values))
            if box := shapes.projected_box(camera, ends):
                label = _seen_in(solid, topic, stamp_ns, "box", np.round(box, 2).tolist())
                if np.isfinite(outline := camera.project(ends)[0]).all():
                    label.attributes["corners"] = outline.round(2).ravel().tolist()
                yield label


def _seen_in(solid: Label, topic: str, stamp_ns: int, shape: str, values: list[float]) -> Label:
    """What a sensor sees of a cuboid."""
    return replace(
        solid,
        shape=shape,
        values=values,
        topic=topic,
        stamp_ns=stamp_ns,
        frame_id="",
        keyframe=False,
        attributes=solid.attributes | {"cuboid": solid.id},
        id=f"{solid.id}{topic}/{stamp_ns}",
    )
