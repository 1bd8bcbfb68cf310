"""Keeps what each stream saw of the arm's motion, to compare their clocks."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from robot_annotate.codec.video import StreamDecoder
from robot_annotate.core.messages import Arrivals, Batch
from robot_annotate.core.samples import Floats, Samples
from robot_annotate.core.time import SECOND
from robot_annotate.pipeline import Pipeline
from robot_annotate.preflight.offsets import camera_lag, wrench_lag
from robot_annotate.signals.keyed import interleaved
from robot_annotate.signals.store import header_stamps_of

_THUMBNAIL_WIDTH = 80
_ARM_SIGNALS = ("wrench", "pose", "joints", "gripper", "gripper_command", "vacuum")


class _PictureChanges:
    """How much each of a camera's pictures differs from the one before."""

    def __init__(self, message_type: str) -> None:
        self._decoder = StreamDecoder(message_type, _THUMBNAIL_WIDTH)
        self._awaited: dict[int, tuple[int, int]] = {}
        """By header stamp, the instant and receive time of each picture still to be decoded."""
        self._previous: Floats | None = None

    def add(self, batch: Batch, known: Samples) -> Samples:
        """The changes that `batch` makes known. `known` is what the store holds of it."""
        headers = header_stamps_of(known).tolist() if known.size else []
        rows = {received_ns: row for row, received_ns in enumerate(known.received_ns.tolist())}
        times, changes = [], []
        for received_ns, payload in zip(batch.received_ns.tolist(), batch.payloads, strict=True):
            if (row := rows.get(received_ns)) is not None:
                self._awaited[headers[row]] = known.stamp_ns.item(row), received_ns
            # A video's picture may come out of the decoder some messages after its own.
            for header_ns, picture in self._decoder.feed(payload):
                if header_ns in self._awaited:
                    times.append(self._awaited.pop(header_ns))
                    changes.append(self._change(picture.astype(float)))
        stamps, received = np.array(times, np.int64).reshape(-1, 2).T
        return Samples(stamps, received, np.array(changes)[:, None])

    def _change(self, picture: Floats) -> float:
        picture = np.nan_to_num(picture, posinf=0, neginf=0)
        previous, self._previous = self._previous, picture
        if previous is None or previous.shape != picture.shape:
            return 0.0
        return float(np.abs(picture - previous).mean())


class MotionLog:
    """Reads a pipeline after each of its steps. Times are those after any configured offsets."""

    def __init__(self) -> None:
        self._runs: dict[tuple[str, str], list[Samples]] = defaultdict(list)
        self._cameras: dict[str, _PictureChanges] = {}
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
                if name not in self._cameras:
                    self._cameras[name] = _PictureChanges(batch.topic.type)
                if (changes := self._cameras[name].add(batch, known)).size:
                    self._runs[name, "change"].append(changes)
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
        if changes is None:
            return None
        changes = changes.select(changes.stamp_ns.argsort(kind="stable"))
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


def _seconds(samples: Samples, zero_ns: int) -> Floats:
    return (samples.stamp_ns - zero_ns) / SECOND
