"""Video cameras on real DDS: found, previewed, watched for stalls, and recorded from a keyframe."""

import re
from types import SimpleNamespace

import pytest

pytest.importorskip("foxglove_msgs.msg")

import footage
from cell import Driver, wrench
from robot_annotate import Scene
from robot_annotate.codec.camera_header import read_camera_header
from robot_annotate.core import topics

CAMERAS = {
    "/chest/video": (topics.COMPRESSED_VIDEO, "h264"),
    "/head/image_raw/ffmpeg": (topics.FFMPEG_PACKET, "h265"),
}


class VideoDriver(Driver):
    """Sends 40 pictures over and over, with one keyframe among them."""

    def __init__(self, cell, name, message_type, codec):
        self._codec, self._packets = codec, footage.encoded(codec, gop=40)
        super().__init__(cell, name, lambda *_: SimpleNamespace(__msgtype__=message_type), 30)

    def send(self):
        count = len(self.sent)
        data = self._packets[count % 40][1]
        payload = footage.compressed(self._codec, data, self._cell.now(), self.kind, count)
        self.publisher.publish(payload + bytes(-len(payload) % 4))
        self.sent.append(payload)


def test_video_cameras_are_cameras_like_any_other(cell, new_page):
    cell.drive("/wrench", wrench, 100)
    drivers = {name: VideoDriver(cell, name, *kind) for name, kind in CAMERAS.items()}
    for driver in drivers.values():
        cell.callback(driver.stop)
    suite = cell.run(config="recording: {pre_roll: 0.1}")
    cell.hears(*CAMERAS)
    suite.says("the live page is at")
    page = new_page()
    page.goto(re.search(r"http://\S+", suite.output)[0])
    for name in CAMERAS:
        page.wait_for_selector(f"#cameras figure:has-text('{name}') canvas[data-drawn]")
    cell.send("start")
    drivers["/chest/video"].flow(20)
    drivers["/head/image_raw/ffmpeg"].paused = True
    page.wait_for_selector("#problems:has-text('/head/image_raw/ffmpeg')")
    cell.send("stop")
    suite.interrupt()
    (episode,) = cell.episodes()
    scene = Scene(episode)
    assert scene.colour_cameras == list(CAMERAS) and len(episode.frames.time_ns) >= 20
    for name in CAMERAS:
        pictures, messages = scene.pictures(name), scene.messages(name)
        assert read_camera_header(messages.topic.type, messages.raw(0)).packet.keyframe
        numbers = [footage.number_of(pictures.rgb(row)) for row in range(len(messages))]
        assert numbers == [row % 40 for row in range(len(messages))]
