"""Checks a live graph or a bag before a session. Each finding says what to do."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from robot_annotate.core import topics
from robot_annotate.core.config import ArmConfig, Config
from robot_annotate.core.findings import Finding
from robot_annotate.core.messages import Batch
from robot_annotate.core.problems import Problem
from robot_annotate.core.resources import DDS_PROFILE
from robot_annotate.core.time import SECOND
from robot_annotate.preflight.motion_log import MotionLog
from robot_annotate.record import recorded_topics
from robot_annotate.record.annotator import Annotator
from robot_annotate.robot.camera import info_topic
from robot_annotate.robot.camera_info import camera_for
from robot_annotate.robot.config_mistakes import topic_mistakes
from robot_annotate.robot.mounting import camera_outside_tf
from robot_annotate.robot.names import is_measured
from robot_annotate.signals.health import HealthMonitor
from robot_annotate.signals.survey import Source

_LEAST_HZ = {
    topics.WRENCH: 100,
    topics.JOINT_STATE: 10,
    **dict.fromkeys(topics.CAMERA_TYPES, 5),
}
_LAG_WORTH_FIXING_S = 0.025
_LARGE_BYTES = 400_000
_TRIAL_BYTES = 64 << 20


class Doctor:
    """Runs the pipeline over a source, and then says what it saw."""

    def __init__(self, source: Source, config: Config, seconds: float) -> None:
        self._source, self._given = source, config
        self._annotator = Annotator(config)
        self._health, self._motion = HealthMonitor(), MotionLog()
        self._latest: dict[str, Batch] = {}
        self._gaps: dict[str, int] = {}
        first_ns = until_ns = 0
        for step in source.steps:
            for topic in list(source.topics.values()):
                if topic.name not in self._annotator.pipeline.store.types:
                    self._annotator.announce(topic)
            self._annotator.step(step)
            self._health.required = recorded_topics.required(self._annotator.pipeline.robot.config)
            for incident in self._health.update(step):
                if incident.kind == "gap" and incident.end_ns is None:
                    self._gaps[incident.topic] = self._gaps.get(incident.topic, 0) + 1
            self._motion.add(step, self._annotator.pipeline)
            self._latest.update({batch.topic.name: batch for batch in step.batches})
            first_ns = first_ns or min((int(b.received_ns[0]) for b in step.batches), default=0)
            until_ns = step.until_ns
            if first_ns and until_ns - first_ns > seconds * SECOND:
                break
        self._seconds = max(until_ns - first_ns, 1) / SECOND
        self._store = self._annotator.pipeline.store
        self._config = self._annotator.pipeline.robot.config

    def findings(self, output: Path) -> Iterator[Finding]:
        """Every check. `output` is the folder that would be recorded into."""
        types = {name: topic.type for name, topic in self._source.topics.items()}
        for mistake in topic_mistakes(self._given, types):
            yield _finding("config", mistake)
        for problem in (*self._annotator.problems(), *self._source.problems):
            yield _finding("setup", problem if isinstance(problem, Problem) else Problem(problem))
        for warning in self._source.bag.warnings if self._source.bag else ():
            yield _finding("setup", Problem(warning))
        if not self._health.required:
            yield Finding("fail", "topics", "no sensor was found", "start the robot's drivers")
        yield from self._streams()
        for name, arm in self._config.arms.items():
            yield from self._arm(name, arm)
        for camera in self._config.cameras or ():
            yield from self._camera(camera)
        yield _disk(output, self._health.bytes / self._seconds)

    def _streams(self) -> Iterator[Finding]:
        self._health.hints = self._source.hints
        for stream in self._health.report():
            name, topic = stream.topic, self._source.topics.get(stream.topic)
            if (
                topic
                and topics.is_static_tf(name)
                and not all(q.latched for q in topic.offered_qos)
            ):
                advice = "publish it with transient_local durability, or a late recorder misses it"
                yield Finding("warn", "qos", f"{name} is not latched", advice)
            if not stream.required or topic is None:
                continue
            if stream.problem:
                yield Finding(
                    "fail", "topics", stream.problem, "restart its driver, or leave it out"
                )
                continue
            seen = f"{name}: {stream.rate_hz:.0f} Hz"
            if stream.rate_hz < 0.9 * _LEAST_HZ.get(topic.type, 0):
                advice = f"raise it to {_LEAST_HZ[topic.type]} Hz or more, or events will be late"
                yield Finding("warn", "rates", seen, advice)
            else:
                yield Finding("pass", "rates", seen)
            large = len(self._latest[name].payloads[0]) > _LARGE_BYTES
            profile = f"start its driver with FASTRTPS_DEFAULT_PROFILES_FILE={DDS_PROFILE}"
            if (lost := self._source.losses.get(name)) or name in self._gaps:
                what = f"lost {lost} messages" if lost else f"stalled {self._gaps[name]} times"
                advice = profile if large else "check its driver, the network and the CPU load"
                yield Finding("warn", "losses", f"{name} {what}", advice)
            if not all(qos.reliable for qos in topic.offered_qos):
                advice = f"publish it reliably, and {profile}" * large
                yield Finding("warn" if large else "pass", "qos", f"{name} is best effort", advice)

    def _arm(self, name: str, arm: ArmConfig) -> Iterator[Finding]:
        if self._motion.signal(name, "pose"):
            yield Finding("pass", "tf", f"{name}: {arm.base_frame} to {arm.tool_frame}")
            sensor = self._store.frame_ids.get(arm.wrench or "")
            if sensor is not None and not self._store.transforms.chain(
                arm.tool_frame or "", sensor
            ):
                advice = "publish it, to get directions in the base frame; contact is found anyway"
                yield Finding("warn", "tf", f"the wrench's frame {sensor!r} is not in TF", advice)
        else:
            advice = f"run robot_state_publisher, and set arms.{name}.base_frame and tool_frame"
            yield Finding("warn", "tf", f"{name} has no tool pose", advice)
        if gripper := self._motion.signal(name, "gripper"):
            low, high = gripper.values[:, 0].min(), gripper.values[:, 0].max()
            seen = f"{name}'s opening ran from {low:.2f} to {high:.2f}"
            if low < -0.1 or high > 1.25:
                yield Finding(
                    "fail", "gripper", seen, f"correct arms.{name}.gripper's open and closed"
                )
            elif high - low < 0.02:
                advice = (
                    "open and close it while this runs; if you did, its driver is not reporting"
                )
                yield Finding("warn", "gripper", f"{name}'s gripper did not move", advice)
            else:
                yield Finding("pass", "gripper", seen)
        elif name in self._given.arms and self._given.arms[name].gripper and not arm.gripper:
            advice = f"correct arms.{name}.gripper's open and closed"
            yield Finding("fail", "gripper", f"{name}'s range does not fit its joint", advice)
        elif arm.gripper is None:
            yield Finding("not assessed", "gripper", f"{name} has none", f"set arms.{name}.gripper")
        if arm.action and arm.action in self._latest:
            yield Finding("pass", "actions", f"{name}: {arm.action}")
        else:
            likely = [n for n in self._latest if not is_measured(n) or "trajectory" in n]
            advice = f"set arms.{name}.action" + f" to one of {', '.join(likely)}" * bool(likely)
            message = f"{name} has no source of actions, so exports will use its next state"
            yield Finding("warn", "actions", message, advice)
        if arm.wrench:
            yield self._lag(arm.wrench, self._motion.wrench_lag(name))

    def _camera(self, name: str) -> Iterator[Finding]:
        if name not in self._latest:
            return
        info = self._latest.get(info_topic(name, self._latest) or "")
        try:
            camera = camera_for(name, info, self._latest[name])
        except ValueError as error:
            advice = "calibrate it and publish camera_info; it gets no spatial labels until then"
            yield Finding("warn", "calibration", f"{name}: {error}", advice)
        else:
            yield Finding("pass", "calibration", f"{name}: {camera.width}x{camera.height}")
            if problem := camera_outside_tf(
                self._config, camera.frame_id, self._store.transforms.chain
            ):
                yield Finding("warn", "tf", f"{name}: {problem.message}", problem.advice)
        yield self._lag(name, self._motion.camera_lag(name, list(self._config.arms)))

    def _lag(self, name: str, lag: float | None) -> Finding:
        if lag is None:
            message = f"{name} saw too little of the arm's motion to compare their clocks"
            return Finding(
                "not assessed", "clocks", message, "move the arm briskly while this runs"
            )
        side = "late" if lag >= 0 else "early"
        message = f"{name} is stamped {abs(lag) * 1000:.0f} ms {side} against the joints"
        if abs(lag) < _LAG_WORTH_FIXING_S:
            return Finding("pass", "clocks", message)
        offset = self._config.sync.offsets.get(name, 0.0) - lag
        return Finding("warn", "clocks", message, f"set sync.offsets: {{{name}: {offset:.3f}}}")


def _finding(check: str, problem: Problem) -> Finding:
    if problem.mistake:
        return Finding("fail", check, problem.message, problem.advice or "correct the config")
    return Finding("warn", check, problem.message, problem.advice or "see docs/guarantees.md")


def _disk(output: Path, bytes_per_s: float) -> Finding:
    folder = next(path for path in (output.absolute(), *output.absolute().parents) if path.exists())
    noise = np.random.default_rng().bytes(1 << 20)
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            began = time.monotonic()
            file.writelines([noise] * (_TRIAL_BYTES // len(noise)))
            file.flush()
            os.fsync(file.fileno())
            speed = _TRIAL_BYTES / (time.monotonic() - began)
    except OSError as error:
        return Finding(
            "fail", "disk", f"cannot write in {folder}: {error.strerror}", "choose another -o"
        )
    minutes = shutil.disk_usage(folder).free / max(bytes_per_s, 1) / 60
    message = (
        f"{folder} writes {speed / 1e6:.0f} MB/s for {bytes_per_s / 1e6:.1f} MB/s of data, "
        f"with room for {minutes:.0f} min"
    )
    if speed > 2 * bytes_per_s and minutes > 30:
        return Finding("pass", "disk", message)
    advice = "use a faster or larger disk, compressed image topics, or recording.compression"
    return Finding("fail" if speed < bytes_per_s else "warn", "disk", message, advice)
