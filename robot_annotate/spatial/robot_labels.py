"""The labels that follow from the robot's geometry and its events, with no human work."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import compress, pairwise, zip_longest
from typing import Any, NamedTuple

import numpy as np

from robot_annotate.core.annotations import Event
from robot_annotate.core.config import ArmConfig
from robot_annotate.core.geometry import to_poses
from robot_annotate.core.labels import Label, Shape
from robot_annotate.core.samples import Floats, Mask, Times
from robot_annotate.core.time import MILLISECOND, NEVER
from robot_annotate.robot.camera import Camera

_PATH_NS = np.arange(0, 1001, 100) * MILLISECOND
_LOOK_BACK_NS = np.arange(0, 4000, 50) * MILLISECOND
_APPROACH_M = 0.03
_ALONG_LINE_M = np.linspace(-0.06, 0.06, 5)[:, None]
_CONTACT_CONFIDENCE = 0.6
_HOLD_ENDS = ("release", "drop", "grasp", "grasp_miss")
Lookup = Callable[[str, str, Times], tuple[Floats, Mask]]
"""The 4x4 pose of the second frame in the first at each time, and which of them are valid."""


class _Span(NamedTuple):
    """Points that stay fixed to the tool for a while."""

    category: str
    begin_ns: int
    end_ns: int
    points: Floats
    track: str
    confidence: float
    shape: Shape = "keypoints"


class ArmLabels:
    """The labels of one arm, which must have a tool pose."""

    def __init__(
        self, name: str, config: ArmConfig, events: Sequence[Event], lookup: Lookup
    ) -> None:
        self._name, self._lookup = name, lookup
        self._base, self._tool = config.base_frame or "", config.tool_frame or ""
        points = {"tool": (0.0,) * 3, **config.keypoints}
        self._keypoints = np.array(list(points.values()))
        self._grasp_point = np.array(points.get("grasp", points["tool"]))
        own = [event for event in events if event.arm == name]
        self._grasps = [event for event in own if event.type == "grasp"]
        self._spans = self._find_spans(own)
        self._extents = np.array([span[1:3] for span in self._spans], np.int64).reshape(-1, 2)

    def in_camera(self, topic: str, camera: Camera, stamps: Times, times: Times) -> list[Label]:
        """The labels of images with these stamps, taken at these times; none where TF fails."""
        tools, posed = self._lookup(camera.frame_id, self._tool, times)
        stamps, times, tools = stamps[posed], times[posed], tools[posed]

        def labels(
            shape: Shape, category: str, track: str, rows: Mask, values: Any, confidence: float = 1
        ) -> Iterator[Label]:
            for stamp_ns, own in zip(stamps[rows].tolist(), values, strict=True):
                yield Label(
                    shape=shape,
                    category=category,
                    stamp_ns=stamp_ns,
                    values=own,
                    topic=topic,
                    track=track,
                    confidence=float(confidence),
                    id=f"{track}{topic}/{stamp_ns}",
                )

        gripper = _Span("gripper", -NEVER, NEVER, self._keypoints, f"{self._name}/gripper", 1.0)
        found: list[Label] = []
        for span, rows in ((gripper, times < NEVER), *self._spans_at(times)):
            points = span.points @ tools[rows, :3, :3].swapaxes(1, 2) + tools[rows, None, :3, 3]
            pixels, seen = camera.project(points)
            if span.shape == "polyline":
                whole = np.isfinite(pixels).all(axis=(1, 2))
                rows[np.flatnonzero(rows)] = whole
                values = pixels[whole].round(2).reshape(-1, 2 * len(span.points)).tolist()
            else:
                triples = np.dstack((np.where(seen[..., None], pixels, 0).round(2), 2 * seen))
                values = triples.reshape(-1, span.points.size).tolist()
            found += labels(span.shape, span.category, span.track, rows, values, span.confidence)
        paths = self._paths(camera, times)
        drawn = np.array([len(path) > 2 for path in paths], bool)
        found += labels(
            "polyline", "tool_path", f"{self._name}/path", drawn, compress(paths, drawn)
        )
        return found

    def _spans_at(self, times: Times) -> Iterator[tuple[_Span, Mask]]:
        """The spans that hold any of these times, and which."""
        begins, ends = self._extents.T
        near = (begins <= times.max(initial=-NEVER)) & (ends > times.min(initial=NEVER))
        for span in compress(self._spans, near.tolist()):
            yield span, (times >= span.begin_ns) & (times < span.end_ns)

    def _paths(self, camera: Camera, times: Times) -> list[list[float]]:
        """From each time, the pixels that the grasp point will pass, as far as they are known."""
        to_camera, _ = self._lookup(camera.frame_id, self._base, times)
        future, _ = self._lookup(self._base, self._tool, (times[:, None] + _PATH_NS).ravel())
        points = future.reshape(-1, len(_PATH_NS), 4, 4) @ np.append(self._grasp_point, 1)
        pixels, _ = camera.project((points @ to_camera.swapaxes(1, 2))[..., :3])
        counts = np.isfinite(pixels[..., 0]).cumprod(axis=1).sum(axis=1).tolist()
        paths = pixels.round(2).reshape(-1, 2 * len(_PATH_NS)).tolist()
        return [path[: 2 * count] for path, count in zip(paths, counts, strict=True)]

    def grasps(self, begin_ns: int, end_ns: int) -> Iterator[Label]:
        """The pose of each grasp in this time, in the base frame, with its approach and width."""
        for number, event in enumerate(self._grasps, 1):
            if not begin_ns <= event.stamp_ns < end_ns:
                continue
            poses, valid = self._poses(event.stamp_ns - _LOOK_BACK_NS)
            if not valid[0]:
                continue
            attributes = {k: v for k, v in event.evidence.items() if k in ("width_m", "opening")}
            ways = poses[0, :3] - poses[valid, :3]
            lengths = np.linalg.norm(ways, axis=1)
            if len(far := np.flatnonzero(lengths > _APPROACH_M)):
                attributes["approach"] = (ways[far[0]] / lengths[far[0]]).round(3).tolist()
            track = f"{self._name}/held{number}"
            yield self._pose("grasp", track, event.stamp_ns, poses[0], event.confidence, attributes)

    def held(self, times: Times) -> Iterator[Label]:
        """The held object's pose at those of these times when there is one."""
        for span, rows in self._spans_at(times):
            if span.category != "held_object":
                continue
            during = times[rows]
            poses, valid = self._poses(during)
            for time_ns, pose in zip(during[valid].tolist(), poses[valid], strict=True):
                yield self._pose(span.category, span.track, time_ns, pose, span.confidence, {})

    def _poses(self, times: Times) -> tuple[Floats, Mask]:
        tools, valid = self._lookup(self._base, self._tool, times)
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

    def _find_spans(self, events: Sequence[Event]) -> list[_Span]:
        holds = [event for event in events if event.type in _HOLD_ENDS]
        pairs = [pair for pair in zip_longest(holds, holds[1:]) if pair[0].type == "grasp"]
        spans = [
            _Span(
                "held_object",
                grasp.stamp_ns,
                end.stamp_ns if end else NEVER,
                self._grasp_point[None],
                f"{self._name}/held{number}",
                grasp.confidence,
            )
            for number, (grasp, end) in enumerate(pairs, 1)
            # A grasp that ends in a miss or another grasp was only a pause in closing.
            if end is None or end.type in ("release", "drop")
        ]
        touches = (event for event in events if event.type in ("contact_start", "contact_end"))
        contacts = (
            (start, end)
            for start, end in pairwise(touches)
            if start.type == "contact_start" and end.evidence.get("point_frame") == "tool"
        )
        spans += (
            _contact(start, end, f"{self._name}/contact{number}")
            for number, (start, end) in enumerate(contacts, 1)
        )
        return sorted(spans, key=lambda span: span.begin_ns)


def _contact(start: Event, end: Event, track: str) -> _Span:
    """A contact's point; or, where the wrench gives no more, the line on which that lies."""
    times, evidence = (start.stamp_ns, end.stamp_ns), end.evidence
    if "point_m" in evidence:
        return _Span("contact", *times, np.array([evidence["point_m"]]), track, _CONTACT_CONFIDENCE)
    line = np.array(evidence["line_point_m"]) + _ALONG_LINE_M * np.array(evidence["line_direction"])
    return _Span("contact", *times, line, track, _CONTACT_CONFIDENCE, "polyline")
