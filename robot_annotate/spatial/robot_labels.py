"""The labels that follow from the robot's geometry and its events, with no human work."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from robot_annotate.model.annotations import Event
from robot_annotate.model.config import ArmConfig
from robot_annotate.model.labels import Label
from robot_annotate.model.time import MILLISECOND, NEVER
from robot_annotate.spatial.camera import Camera
from robot_annotate.spatial.shapes import moved
from robot_annotate.streams.samples import Floats, Mask, Times
from robot_annotate.sync.geometry import to_poses
from robot_annotate.sync.transforms import TransformBuffer

_PATH_NS = np.arange(0, 1001, 100) * MILLISECOND
_LOOK_BACK_NS = np.arange(0, 4000, 50) * MILLISECOND
_APPROACH_M = 0.03
_HOLD_ENDS = ("release", "drop", "grasp", "grasp_miss")


class _Span(NamedTuple):
    """A point that stays fixed to the tool for a while."""

    category: str
    begin_ns: int
    end_ns: int
    point: Floats
    track: str
    confidence: float


class ArmLabels:
    """One arm that has a tool pose."""

    def __init__(
        self, name: str, config: ArmConfig, events: Sequence[Event], transforms: TransformBuffer
    ) -> None:
        self._name, self._transforms = name, transforms
        self._base, self._tool = config.base_frame or "", config.tool_frame or ""
        points = {"tool": (0.0,) * 3, **config.keypoints}
        self._keypoints = np.array(list(points.values()))
        self._grasp_point = np.array(points.get("grasp", points["tool"]))
        self._events = [event for event in events if event.arm == name]
        self._spans = list(self._find_spans())

    def in_camera(self, topic: str, camera: Camera, stamps: Times, times: Times) -> list[Label]:
        """For images with these stamps, taken at these times. With no TF then, there is none."""
        lookup = self._transforms.lookup
        to_camera, placed = lookup(camera.frame_id, self._base, times)
        future, _ = lookup(self._base, self._tool, (times[:, None] + _PATH_NS).ravel())
        future = future.reshape(len(times), -1, 4, 4)
        tools, posed = lookup(camera.frame_id, self._tool, times)
        paths = (to_camera[:, None] @ future @ np.append(self._grasp_point, 1))[..., :3]
        path_pixels, _ = camera.project(paths)
        labels: list[Label] = []
        for row in np.flatnonzero(posed).tolist():
            stamp_ns, time_ns = stamps.item(row), times.item(row)
            spans = [span for span in self._spans if span.begin_ns <= time_ns < span.end_ns]
            points = np.vstack([self._keypoints, *(span.point for span in spans)])
            pixels, seen = camera.project(moved(tools[row], points))
            triples = np.column_stack((np.where(seen[:, None], pixels, 0).round(2), 2 * seen))
            count = len(self._keypoints)
            shapes = [("keypoints", "gripper", f"{self._name}/gripper", triples[:count], 1.0)]
            shapes += [
                ("keypoints", span.category, span.track, triple, span.confidence)
                for span, triple in zip(spans, triples[count:], strict=True)
            ]
            path = path_pixels[row][
                : np.append(np.isfinite(path_pixels[row, :, 0]), False).argmin()
            ]
            if placed[row] and len(path) > 1:
                shapes.append(("polyline", "tool_path", f"{self._name}/path", path.round(2), 1.0))
            labels += (
                Label(
                    shape=shape,  # type: ignore[arg-type]
                    category=category,
                    stamp_ns=stamp_ns,
                    values=values.ravel().tolist(),
                    topic=topic,
                    track=track,
                    confidence=confidence,
                    id=f"{track}{topic}/{stamp_ns}",
                )
                for shape, category, track, values, confidence in shapes
            )
        return labels

    def grasps(self) -> Iterator[Label]:
        """Each grasp's pose in the base frame, with its approach direction and width."""
        for event in (event for event in self._events if event.type == "grasp"):
            poses, valid = self._poses(event.stamp_ns - _LOOK_BACK_NS)
            if not valid[0]:
                continue
            attributes = {k: v for k, v in event.evidence.items() if k in ("width_m", "opening")}
            ways = poses[0, :3] - poses[valid, :3]
            lengths = np.linalg.norm(ways, axis=1)
            if len(far := np.flatnonzero(lengths > _APPROACH_M)):
                attributes["approach"] = (ways[far[0]] / lengths[far[0]]).round(3).tolist()
            track = self._held_track(event)
            yield self._pose("grasp", track, event.stamp_ns, poses[0], event.confidence, attributes)

    def held(self, times: Times) -> Iterator[Label]:
        """The held object's pose at those of these times when there is one."""
        for span in (span for span in self._spans if span.category == "held_object"):
            during = times[(times >= span.begin_ns) & (times < span.end_ns)]
            poses, valid = self._poses(during)
            for time_ns, pose in zip(during[valid].tolist(), poses[valid], strict=True):
                yield self._pose(span.category, span.track, time_ns, pose, span.confidence, {})

    def _poses(self, times: Times) -> tuple[Floats, Mask]:
        tools, valid = self._transforms.lookup(self._base, self._tool, times)
        tools[:, :3, 3] += tools[:, :3, :3] @ self._grasp_point
        poses = np.full((len(times), 7), np.nan)
        poses[valid] = to_poses(tools[valid])
        return poses, valid

    def _pose(
        self,
        category: str,
        track: str,
        time_ns: int,
        pose: Floats,
        confidence: float,
        attributes: dict[str, str | float | list[float]],
    ) -> Label:
        return Label(
            shape="pose",
            category=category,
            stamp_ns=time_ns,
            values=pose.round(6).tolist(),
            frame_id=self._base,
            track=track,
            confidence=confidence,
            attributes=attributes,
            id=f"{track}/{category}/{time_ns}",
        )

    def _held_track(self, grasp: Event) -> str:
        number = [event for event in self._events if event.type == "grasp"].index(grasp) + 1
        return f"{self._name}/held{number}"

    def _find_spans(self) -> Iterator[_Span]:
        contacts = 0
        for index, event in enumerate(self._events):
            later = self._events[index + 1 :]
            if event.type == "grasp":
                end = next((e for e in later if e.type in _HOLD_ENDS), None)
                # Fingers that went on to close had only paused.
                if end is None or end.type in ("release", "drop"):
                    end_ns, track = end.stamp_ns if end else NEVER, self._held_track(event)
                    yield _Span(
                        "held_object",
                        event.stamp_ns,
                        end_ns,
                        self._grasp_point,
                        track,
                        event.confidence,
                    )
            elif event.type == "contact_start":
                end = next((e for e in later if e.type == "contact_end"), None)
                if end and end.evidence.get("point_frame") == "tool":
                    contacts += 1
                    point, track = (
                        np.array(end.evidence["point_m"]),
                        f"{self._name}/contact{contacts}",
                    )
                    yield _Span("contact", event.stamp_ns, end.stamp_ns, point, track, 0.6)
