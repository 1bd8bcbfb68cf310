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
from robot_annotate.core.config import Config
from robot_annotate.core.findings import Finding
from robot_annotate.core.messages import Topic
from robot_annotate.core.problems import Problem
from robot_annotate.core.resources import DDS_PROFILE
from robot_annotate.core.status import StreamHealth
from robot_annotate.preflight.arm_checks import arm_findings
from robot_annotate.preflight.observation import Observation
from robot_annotate.robot.camera import info_topic
from robot_annotate.robot.camera_info import camera_for
from robot_annotate.robot.config_mistakes import topic_mistakes
from robot_annotate.robot.inventory import is_description
from robot_annotate.robot.mounting import camera_outside_tf

_LEAST_HZ = {
    topics.WRENCH: 100,
    topics.JOINT_STATE: 10,
    **dict.fromkeys(topics.CAMERA_TYPES, 5),
}
_LAG_WORTH_FIXING_S = 0.025
_FRAGMENTED_BYTES = 400_000
"""Larger messages are easily lost with Fast DDS's default buffers."""
_TRIAL_BYTES = 64 << 20


def findings(seen: Observation, output: Path) -> Iterator[Finding]:
    """Every check. `output` is the folder that would be recorded into."""
    types = {name: topic.type for name, topic in seen.source.topics.items()}
    yield from (_finding("config", mistake) for mistake in topic_mistakes(seen.given, types))
    yield from (_finding("setup", problem) for problem in seen.problems)
    if not seen.health.required:
        yield Finding("fail", "topics", "no sensor was found", "start the robot's drivers")
    for stream in seen.health.report():
        if topic := seen.source.topics.get(stream.topic):
            yield from _stream(seen, topic, stream)
    for name, arm in seen.config.arms.items():
        yield from arm_findings(seen, name, arm)
        if arm.wrench:
            yield _clock(seen.config, arm.wrench, seen.motion.wrench_lag(name))
    for camera in seen.config.cameras or ():
        if camera in seen.latest:
            yield from _calibration(seen, camera)
            yield _clock(
                seen.config, camera, seen.motion.camera_lag(camera, list(seen.config.arms))
            )
    yield _disk(output, seen.health.bytes / seen.seconds)


def _stream(seen: Observation, topic: Topic, stream: StreamHealth) -> Iterator[Finding]:
    name = topic.name
    must_latch = topics.is_static_tf(name) or is_description(name, topic.type)
    if must_latch and not all(qos.latched for qos in topic.offered_qos):
        advice = "publish it with transient_local durability, or a late recorder misses it"
        yield Finding("warn", "qos", f"{name} is not latched", advice)
    if not stream.required:
        return
    if stream.problem:
        yield Finding("fail", "topics", stream.problem, "restart its driver, or leave it out")
        return
    rate, least_hz = f"{name}: {stream.rate_hz:.0f} Hz", _LEAST_HZ.get(topic.type, 0)
    if stream.rate_hz < 0.9 * least_hz:
        yield Finding(
            "warn", "rates", rate, f"raise it to {least_hz} Hz or more, or events will be late"
        )
    else:
        yield Finding("pass", "rates", rate)
    fragmented = len(seen.latest[name].payloads[0]) > _FRAGMENTED_BYTES
    use_profile = f"start its driver with FASTRTPS_DEFAULT_PROFILES_FILE={DDS_PROFILE}"
    if (lost := seen.source.losses.get(name, 0)) > 0 or seen.stalls[name]:
        what = f"lost {lost} messages" if lost > 0 else f"stalled {seen.stalls[name]} times"
        advice = use_profile if fragmented else "check its driver, the network and the CPU load"
        yield Finding("warn", "losses", f"{name} {what}", advice)
    if not all(qos.reliable for qos in topic.offered_qos):
        message = f"{name} is best effort"
        if fragmented:
            yield Finding("warn", "qos", message, f"publish it reliably, and {use_profile}")
        else:
            yield Finding("pass", "qos", message)


def _calibration(seen: Observation, name: str) -> Iterator[Finding]:
    info = seen.latest.get(info_topic(name, seen.latest) or "")
    try:
        camera = camera_for(name, info, seen.latest[name])
    except ValueError as error:
        advice = "calibrate it and publish camera_info; it gets no spatial labels until then"
        yield Finding("warn", "calibration", f"{name}: {error}", advice)
        return
    yield Finding("pass", "calibration", f"{name}: {camera.width}x{camera.height}")
    connects = seen.pipeline.store.transforms.chain
    if problem := camera_outside_tf(seen.config, camera.frame_id, connects):
        yield Finding("warn", "tf", f"{name}: {problem.message}", problem.advice)


def _clock(config: Config, topic: str, lag: float | None) -> Finding:
    if lag is None:
        message = f"{topic} saw too little of the arm's motion to compare their clocks"
        return Finding("not assessed", "clocks", message, "move the arm briskly while this runs")
    side = "late" if lag >= 0 else "early"
    message = f"{topic} is stamped {abs(lag) * 1000:.0f} ms {side} against the joints"
    if abs(lag) < _LAG_WORTH_FIXING_S:
        return Finding("pass", "clocks", message)
    offset = config.sync.offsets.get(topic, 0.0) - lag
    return Finding("warn", "clocks", message, f"set sync.offsets: {{{topic}: {offset:.3f}}}")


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
