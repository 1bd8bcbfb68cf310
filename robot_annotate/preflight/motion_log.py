"""Keeps what each stream saw of the arm's motion, to compare their clocks."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress

import numpy as np

from robot_annotate.codec.images import pixels
from robot_annotate.core.messages import Arrivals
from robot_annotate.core.samples import Floats, Samples
from robot_annotate.core.time import SECOND
from robot_annotate.pipeline import Pipeline
from robot_annotate.preflight.offsets import camera_lag, wrench_lag
from robot_annotate.signals.keyed import interleaved

_THUMBNAIL_WIDTH = 80


class MotionLog:
    """Reads a pipeline after each of its steps. Times are those after any configured offsets."""

    def __init__(self) -> None:
        self._runs: dict[tuple[str, str], list[Samples]] = defaultdict(list)
        self._last: dict[str, Floats] = {}
        self._until_ns = 0

    def add(self, step: Arrivals, pipeline: Pipeline) -> None:
        """Take the step that the pipeline has just taken."""
        for name, source in pipeline.sources.items():
            signals = source.signals(self._until_ns, step.until_ns)
            for kind in ("wrench", "pose", "joints", "gripper"):
                if (samples := getattr(signals, kind)).size:
                    self._runs[name, kind].append(samples)
        for batch in step.batches:
            name = batch.topic.name
            if name in (pipeline.robot.config.cameras or ()) and name in pipeline.store.series:
                known = pipeline.store.series[name].received_between(self._until_ns, step.until_ns)
                rows = batch.received_ns.searchsorted(known.received_ns).tolist()
                with suppress(ValueError):
                    thumbnails = (
                        pixels(batch.topic.type, batch.payloads[r], _THUMBNAIL_WIDTH) for r in rows
                    )
                    changes = np.array([self._change(name, image) for image in thumbnails])
                    self._runs[name, "change"].append(known._replace(values=changes[:, None]))
        self._until_ns = step.until_ns

    def signal(self, name: str, kind: str) -> Samples | None:
        """All of an arm's `wrench`, `pose`, `joints` or `gripper`, or a camera's `change`."""
        runs = self._runs.get((name, kind))
        if not runs:
            return None
        return interleaved([r for r in runs if r.values.shape[1] == runs[-1].values.shape[1]])

    def camera_lag(self, camera: str, arms: list[str]) -> float | None:
        """How late a camera is against the first arm whose motion explains its pictures."""
        seen = self.signal(camera, "change")
        for arm in arms if seen and seen.size else ():
            joints, pose = self.signal(arm, "joints"), self.signal(arm, "pose")
            if seen and (moved := joints or pose):
                values = (
                    np.unwrap(np.nan_to_num(moved.values[:, ::3]), axis=0)
                    if joints
                    else moved.values
                )
                zero = int(seen.stamp_ns[0])
                lag = camera_lag(
                    _seconds(seen, zero), seen.values[:, 0], _seconds(moved, zero), values
                )
                if lag is not None:
                    return lag
        return None

    def wrench_lag(self, arm: str) -> float | None:
        """How late an arm's wrench is against its TF, which carries the joints' stamps."""
        wrench, pose = self.signal(arm, "wrench"), self.signal(arm, "pose")
        if not wrench or not pose:
            return None
        zero = int(wrench.stamp_ns[0])
        return wrench_lag(
            _seconds(wrench, zero), wrench.values[:, :3], _seconds(pose, zero), pose.values
        )

    def _change(self, name: str, image: Floats) -> float:
        image = np.nan_to_num(image.astype(float), posinf=0, neginf=0)
        before, self._last[name] = self._last.get(name, image), image
        return float(np.abs(image - before).mean()) if before.shape == image.shape else 0.0


def _seconds(samples: Samples, zero_ns: int) -> Floats:
    return (samples.stamp_ns - zero_ns) / SECOND
