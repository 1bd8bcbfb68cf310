"""Cameras of every kind, from a bag through `replay` and `check` to an export."""

import json

import av
import cv2
import numpy as np
import pytest

import constructed_streams as streams
import footage
from robot_annotate import Scene, Segment, check_episode, find_episodes, open_episode, replay
from robot_annotate.bags.pictures import Pictures
from robot_annotate.core import topics
from robot_annotate.core.messages import Batch, Topic
from robot_annotate.episode.journal import added
from support import DATA, cli, commands, needs_recordings, write_mcap

pq = pytest.importorskip("pyarrow.parquet")

JOINTS = streams.joint_states(streams.instants(50, end=4.1))
STAMPS = [footage.START_NS + number * footage.PERIOD_NS for number in range(40)]


def replayed(tmp_path, *batches, config=""):
    (tmp_path / "config.yaml").write_text(config or "{}")
    bag = write_mcap(tmp_path / "bag.mcap", [JOINTS, *batches])
    return replay(bag, tmp_path / "episodes", tmp_path / "config.yaml")


def camera(payloads, name="/cam/image_raw", message_type=topics.IMAGE):
    return Batch(Topic(name, message_type), np.array(STAMPS) + 20_000_000, payloads)


def raw(number, picture=None):
    picture = footage.picture(number) if picture is None else picture
    height, width, _ = picture.shape
    data = picture.tobytes()
    return footage.raw_image("rgb8", width, height, 3 * width, data, stamp_ns=STAMPS[number])


def export(folder, format, *options):
    """The export's folder, and what it warned of."""
    out = folder.parent / format
    return out, cli("export", folder, "--format", format, "-o", out, *options).stderr


def in_lerobot(out):
    """The number that each frame of the only camera shows, and whether it is valid."""
    (path,) = out.glob("videos/*/*/*.mp4")
    with av.open(str(path)) as video:
        numbers = [footage.number_of(frame.to_ndarray(format="rgb24")) for frame in video.decode()]
    table = pq.read_table(out / "data/chunk-000/file-000.parquet").to_pydict()
    (valid,) = (values for name, values in table.items() if name.startswith("valid.images."))
    return numbers, valid


def about_pictures(episode):
    return [finding for finding in check_episode(episode) if finding.check == "pictures"]


@pytest.mark.parametrize(
    ("codec", "message_type", "encoding"),
    [
        ("h264", topics.COMPRESSED_IMAGE, {"b_frames": 2}),
        ("h265", topics.FFMPEG_PACKET, {"sets_once": True}),
        ("av1", topics.COMPRESSED_VIDEO, {}),
    ],
    ids=str,
)
def test_a_take_of_video_that_starts_between_keyframes_is_exported_exactly(
    tmp_path, codec, message_type, encoding
):
    video = footage.video(codec, message_type, **encoding)
    take = commands((1.55, "start"), (3.5, "stop"))
    (folder,) = replayed(tmp_path, video, take, config="recording: {pre_roll: 0.1}")
    assert not [f for f in check_episode(folder) if f.level == "fail"]
    assert not about_pictures(folder)
    out, warned = export(folder.parent, "lerobot")
    numbers, valid = in_lerobot(out)
    assert numbers[:16] == list(range(15, 31)) and all(valid[:16]) and "bad" not in warned
    out, _ = export(folder.parent, "coco")
    for image in json.loads((out / "annotations.json").read_text())["images"]:
        picture = cv2.imread(str(out / image["file_name"]))
        assert STAMPS[footage.number_of(picture)] == image["stamp_ns"]


def test_hdf5_and_the_tables_have_video_too(tmp_path):
    h5py = pytest.importorskip("h5py")
    (folder,) = replayed(tmp_path, footage.video("h264", name="/cam/image_raw/ffmpeg"))
    with h5py.File(export(folder.parent, "hdf5")[0] / "episode_0.hdf5") as file:
        shown = [STAMPS[footage.number_of(picture)] for picture in file["observations/images/cam"]]
        assert shown == file["time_ns"][:].tolist() and len(shown) > 35
    frames = pq.read_table(export(folder.parent, "parquet")[0] / "frames.parquet")
    assert set(frames["stamp_ns"].to_pylist()) >= set(STAMPS[1:])
    document = json.loads(
        (export(folder.parent, "openlabel")[0] / "episode_000000.json").read_text()
    )
    assert document["openlabel"]["streams"]["/cam/image_raw/ffmpeg"]["type"] == "camera"


def numbers_in(episode):
    pictures = Pictures(episode.messages("/cam/video"))
    return [footage.number_of(pictures.rgb(row)) for row in range(len(pictures.messages))]


def test_a_trimmed_mcap_export_begins_at_the_keyframe_before_it(tmp_path):
    (folder,) = replayed(tmp_path, footage.video("h264", sets_once=True))
    span = {"start_ns": STAMPS[25], "end_ns": STAMPS[33]}
    trim = Segment(tier="clip", label="", id="part", source="reviewer", **span)
    open_episode(folder).edit("ada", [added(trim)])
    (baked,) = find_episodes(export(folder.parent, "mcap")[0])
    assert numbers_in(open_episode(baked)) == [0, *range(20, 33)]


def test_each_file_of_a_split_episode_decodes_alone_and_no_packet_is_read_twice(tmp_path):
    config = "recording: {split_gb: 0.00002}"
    (folder,) = replayed(tmp_path, footage.video("h264", sets_once=True), config=config)
    episode = open_episode(folder)
    assert len(episode.bag.sources) > 2 and numbers_in(episode) == list(range(40))
    alone = [numbers_in(open_episode(path)) for path in episode.bag.sources]
    assert set().union(*alone) == set(range(40)) and not about_pictures(folder)


def lost_packet():
    whole = footage.video("h264")
    rows = [row for row in range(40) if row != 17]
    return Batch(whole.topic, whole.received_ns[rows], [whole.payloads[row] for row in rows])


def torn_jpeg():
    files = [cv2.imencode(".jpg", footage.picture(n))[1].tobytes() for n in range(40)]
    files[18] = files[18][:-300]
    payloads = [footage.compressed("jpeg", *pair) for pair in zip(files, STAMPS, strict=True)]
    return camera(payloads, "/cam/image_raw/compressed", topics.COMPRESSED_IMAGE)


def one_odd(payload):
    return camera([payload if number == 18 else raw(number) for number in range(40)])


@pytest.mark.parametrize(
    ("make", "invalid", "reason"),
    [
        (lost_packet, [17, 18, 19], "lost"),
        (torn_jpeg, [18], "cut short"),
        (
            lambda: one_odd(footage.raw_image("rgb8", 64, 64, 192, bytes(99), False, STAMPS[18])),
            [18],
            "has 99 bytes",
        ),
        (lambda: one_odd(raw(18, footage.picture(18, width=32))), [18], "32x64"),
    ],
    ids=["lost packet", "torn JPEG", "short frame", "other size"],
)
def test_a_bad_frame_is_named_and_invalid_and_the_export_goes_on(tmp_path, make, invalid, reason):
    batch = make()
    (folder,) = replayed(tmp_path, batch)
    (finding,) = about_pictures(folder)
    assert finding.start_ns == STAMPS[18] and finding.level in ("warn", "fail")
    out, warned = export(folder.parent, "lerobot")
    for text in (finding.message, warned):
        assert batch.topic.name in text and "1.80" in text and reason in text
    numbers, valid = in_lerobot(out)
    expected = range(numbers[0], numbers[0] + len(numbers))
    assert [n for n, good in zip(expected, valid, strict=True) if not good] == invalid
    assert all(shown == n for shown, n, good in zip(numbers, expected, valid, strict=True) if good)


def test_a_camera_with_no_picture_at_all_fails_and_is_named(tmp_path):
    payloads = [footage.raw_image("rgb9", 2, 2, 6, bytes(12), False, stamp) for stamp in STAMPS]
    (folder,) = replayed(tmp_path, camera(payloads))
    assert [finding.level for finding in about_pictures(folder)] == ["fail"]
    said = cli("export", folder, "--format", "lerobot", "-o", tmp_path / "out", status=1).stderr
    assert "/cam/image_raw: no picture can be decoded: the encoding 'rgb9'" in said


def test_the_encoding_and_not_the_name_says_what_is_colour(tmp_path):
    depths = [footage.raw_image("16UC1", 2, 2, 4, bytes(8), False, stamp) for stamp in STAMPS]
    colour = camera([raw(number) for number in range(40)], "/depth_cam/rgb/image_raw")
    (folder,) = replayed(tmp_path, colour, camera(depths, "/a/range/image_raw"))
    episode = open_episode(folder)
    assert episode.frames.reference == "/depth_cam/rgb/image_raw"
    assert Scene(episode).depth_cameras == ["/a/range/image_raw"]
    out, _ = export(folder.parent, "lerobot")
    assert [path.name for path in out.glob("videos/*")] == ["observation.images.depth_cam"]


def test_a_take_that_is_too_short_is_named_and_left_out(tmp_path):
    takes = commands((0.5, "start"), (0.6, "stop"), (1.5, "start"), (3.5, "stop"))
    images = camera([raw(number) for number in range(40)])
    short, whole = replayed(tmp_path, images, takes, config="recording: {pre_roll: 0}")
    assert any("lasts only 0.10 s" in finding.message for finding in check_episode(short))
    out, warned = export(whole.parent, "lerobot")
    entries = json.loads((out / "manifest.json").read_text())["episodes"]
    assert [(entry["index"], entry["episode"]) for entry in entries] == [(0, whole.name)]
    assert short.name in warned and "too short" in warned


@needs_recordings
@pytest.mark.parametrize("case", ["h264_ffmpeg_packet", "step_zero", "yuyv"])
def test_awkward_recordings_give_their_bars_and_their_numbers(tmp_path, case):
    source = DATA / "awkward" / case
    (folder,) = replay(source / "bag", tmp_path, source / "config.yaml")
    scene = Scene(open_episode(folder))
    picture = scene.pictures(*scene.colour_cameras).rgb(17).astype(int)
    assert np.abs(picture[4, [8, 32, 56]] - 220 * np.eye(3)).max() < 12
    assert footage.number_of(picture) == 17
