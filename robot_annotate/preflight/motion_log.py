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
_ARM_SIGNALS = ("wrench", "pose", "joints", "gripper", "gripper_command", "vacuum")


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
            for kind in _ARM_SIGNALS:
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
        """All of one of an arm's `_ARM_SIGNALS`, or of a camera's `change` between images."""
        runs = self._runs.get((name, kind))
        if not runs:
            return None
        return interleaved([r for r in runs if r.values.shape[1] == runs[-1].values.shape[1]])

    def camera_lag(self, camera: str, arms: list[str]) -> float | None:
        """How late a camera is against the first arm whose motion explains its pictures."""
        changes = self.signal(camera, "change")
        if changes is None or not changes.size:
            return None
        zero_ns = int(changes.stamp_ns[0])
        for motion in filter(None, map(self._coordinates, arms)):
            lag = camera_lag(
                _seconds(changes, zero_ns),
                changes.values[:, 0],
                _seconds(motion, zero_ns),
                motion.values,
            )
            if lag is not None:
                return lag
        return None

    def wrench_lag(self, arm: str) -> float | None:
        """How late an arm's wrench is against its tool pose, which carries the joints' stamps."""
        wrench, pose = self.signal(arm, "wrench"), self.signal(arm, "pose")
        if not wrench or not pose:
            return None
        zero = int(wrench.stamp_ns[0])
        return wrench_lag(
            _seconds(wrench, zero), wrench.values[:, :3], _seconds(pose, zero), pose.values
        )

    def _coordinates(self, arm: str) -> Samples | None:
        """An arm's joint positions, without jumps at half turns; or else its tool pose."""
        joints = self.signal(arm, "joints")
        if joints is None:
            return self.signal(arm, "pose")
        return joints._replace(values=np.unwrap(np.nan_to_num(joints.values[:, ::3]), axis=0))

    def _change(self, name: str, image: Floats) -> float:
        image = np.nan_to_num(image.astype(float), posinf=0, neginf=0)
        before, self._last[name] = self._last.get(name, image), image
        return float(np.abs(image - before).mean()) if before.shape == image.shape else 0.0


def _seconds(samples: Samples, zero_ns: int) -> Floats:
    return (samples.stamp_ns - zero_ns) / SECOND
