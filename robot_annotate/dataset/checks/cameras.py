"""Checks of the cameras: every picture, the calibration, and the camera's place in TF."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from robot_annotate.core.findings import Finding, Level
from robot_annotate.dataset.bad_frames import bad_spans
from robot_annotate.dataset.scene import Scene
from robot_annotate.robot.mounting import camera_outside_tf

_MOST_LISTED = 20
_MOST_BAD_SHARE = 0.05
_MARKED = "exports mark such frames invalid; or trim that part in `robot-annotate review`"


def check(scene: Scene) -> Iterator[Finding]:
    """A few bad frames are a warning, since exports mark them. More than 5% fail."""
    for topic in scene.cameras:
        yield from _pictures(scene, topic)
        yield from _geometry(scene, topic)


def _pictures(scene: Scene, topic: str) -> Iterator[Finding]:
    pictures = scene.pictures(topic)
    rows = [row for clip in scene.episode.clips for row in scene.rows_in(topic, clip, None)]
    if not rows:
        return
    try:
        size = pictures.usual_size(rows)
    except ValueError as error:
        advice = "have its driver send a sensor_msgs encoding, JPEG, PNG, H.264, H.265 or AV1"
        yield Finding("fail", "pictures", f"{topic}: {error}", advice)
        return
    bad = list(pictures.bad(rows, size))
    level: Level = "fail" if len(bad) > _MOST_BAD_SHARE * len(rows) else "warn"
    for span in islice(bad_spans(scene, topic, bad), _MOST_LISTED):
        yield Finding(level, "pictures", span.text, _MARKED, span.start_ns, span.end_ns)


def _geometry(scene: Scene, topic: str) -> Iterator[Finding]:
    try:
        camera = scene.calibration(topic)
    except ValueError as error:
        yield Finding("warn", "calibration", f"{topic}: {error}", "calibrate the camera")
        return
    if problem := camera_outside_tf(
        scene.episode.config, camera.frame_id, scene.transforms.connects
    ):
        yield Finding("warn", "tf", problem.message, problem.advice)
