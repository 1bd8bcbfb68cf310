"""Video is read frame-exactly in any order, and no picture that a loss spoiled is given out."""

import random
from fractions import Fraction

import av
import numpy as np
import pytest

import footage
from robot_annotate.bags.mcap_file import McapFile
from robot_annotate.bags.messages import Messages
from robot_annotate.bags.pictures import Pictures
from robot_annotate.codec.bitstream import codec_named
from robot_annotate.codec.camera_header import read_camera_header
from robot_annotate.codec.video import Decoder, StreamDecoder, losses_show
from robot_annotate.core import topics
from support import write_mcap

STREAMS = [
    ("h264", {}),
    ("h264", {"sets_once": True}),
    ("h264", {"b_frames": 3}),
    ("h264", {"b_frames": 2, "open_gop": True}),
    ("h264", {"gop": 17}),
    ("h265", {}),
    ("h265", {"sets_once": True}),
    ("h265", {"b_frames": 3}),
    ("h265", {"b_frames": 2, "open_gop": True}),
    ("av1", {}),
    ("av1", {"b_frames": 2}),
]
each_stream = pytest.mark.parametrize(("codec", "encoding"), STREAMS, ids=str)


def pictures_of(tmp_path, batch):
    path = write_mcap(tmp_path / "video.mcap", [batch])
    return Pictures(Messages(batch.topic, [McapFile(path)]))


def without(batch, lost):
    rows = [row for row in range(len(batch.payloads)) if row not in lost]
    return batch._replace(
        received_ns=batch.received_ns[rows], payloads=[batch.payloads[row] for row in rows]
    )


def truth(codec, encoding):
    """By number, the pictures as FFmpeg decodes the whole stream."""
    decoder = av.CodecContext.create({"h265": "hevc", "av1": "libdav1d"}.get(codec, codec), "r")
    packets = [av.Packet(data) for _, data in footage.encoded(codec, **encoding)]
    frames = [frame for packet in (*packets, None) for frame in decoder.decode(packet)]
    return [frame.to_ndarray(format="rgb24") for frame in frames]


def read(pictures, rows, expected):
    """The numbers of the pictures that were given. Each must be exactly right."""
    given = set()
    for row in rows:
        number = (pictures.messages.stamp_ns[row] - footage.START_NS) // footage.PERIOD_NS
        try:
            picture = pictures.rgb(row)
        except ValueError:
            continue
        exact = np.array_equal(picture, expected[number])
        assert exact, f"picture {number} is wrong"
        given.add(int(number))
    return given


def shuffled(count, seed=0):
    return random.Random(seed).sample(range(count), count)


@pytest.fixture
def small_cache(monkeypatch):
    monkeypatch.setattr("robot_annotate.bags.video_reader._MOST_KEPT_FRAMES", 3)


@each_stream
@pytest.mark.usefixtures("small_cache")
def test_every_picture_is_exact_in_any_order(tmp_path, codec, encoding):
    expected = truth(codec, encoding)
    assert [footage.number_of(picture) for picture in expected] == list(range(40))
    pictures = pictures_of(tmp_path, footage.video(codec, **encoding))
    for rows in (shuffled(40), range(39, -1, -1), range(40)):
        assert read(pictures, rows, expected) == set(range(40))
    assert pictures.size == (64, 64) and not list(pictures.bad(range(40), (64, 64)))


@each_stream
def test_reading_in_order_decodes_each_packet_once(tmp_path, codec, encoding, monkeypatch):
    decoded, decode = [], Decoder.decode
    monkeypatch.setattr(
        Decoder, "decode", lambda self, data, pts: decoded.append(pts) or decode(self, data, pts)
    )
    pictures = pictures_of(tmp_path, footage.video(codec, **encoding))
    for row in pictures.messages.stamp_ns.argsort().tolist():
        pictures.rgb(row)
    assert decoded == list(range(40))


@each_stream
def test_no_picture_that_needs_a_lost_packet_is_given(tmp_path, codec, encoding):
    whole, expected = footage.video(codec, **encoding), truth(codec, encoding)
    gop = encoding.get("gop", 10)
    losses = [[row] for row in (*range(1, 5), *range(gop - 2, gop + 3))]
    losses += [range(3, 3 + gop), range(2, 18), range(gop - 1, gop + 2)]
    for seed, lost in enumerate(losses):
        pictures = pictures_of(tmp_path, without(whole, lost))
        count = len(pictures.messages)
        given = read(pictures, shuffled(count, seed) if seed % 2 else range(count), expected)
        assert given >= {0, *range(35, 40)}, lost


# FFmpeg's H.265 decoder does not notice that a slice is cut short.
@pytest.mark.parametrize(("codec", "encoding"), [s for s in STREAMS if s[0] != "h265"], ids=str)
def test_a_torn_packet_spoils_pictures_only_up_to_the_next_keyframe(tmp_path, codec, encoding):
    batch, expected = footage.video(codec, **encoding), truth(codec, encoding)
    header = read_camera_header(batch.topic.type, batch.payloads[1])
    half = header.data[: len(header.data) // 2]
    batch.payloads[1] = footage.compressed(codec, half, header.stamp_ns, batch.topic.type)
    given = read(pictures_of(tmp_path, batch), shuffled(40), expected)
    assert given >= {0, *range(20, 40)} and len(given) < 40


@each_stream
def test_a_recording_that_begins_between_keyframes_is_right_from_the_next(
    tmp_path, codec, encoding
):
    pictures = pictures_of(tmp_path, without(footage.video(codec, **encoding), range(4)))
    given = read(pictures, range(36), truth(codec, encoding))
    if encoding.get("sets_once"):
        assert not given
        with pytest.raises(ValueError, match="parameter sets were not recorded"):
            pictures.rgb(20)
    else:
        assert given >= set(range(encoding.get("gop", 10), 40)) and 5 not in given


@pytest.mark.parametrize(
    ("codec", "message_type"),
    [
        ("h264", topics.COMPRESSED_VIDEO),
        ("h265", topics.COMPRESSED_IMAGE),
        ("av1", topics.FFMPEG_PACKET),
    ],
)
def test_a_frame_that_the_camera_skipped_before_the_encoder_spoils_nothing(
    tmp_path, codec, message_type
):
    if message_type != topics.FFMPEG_PACKET and not losses_show(codec_named(codec)):
        pytest.skip("needs FFmpeg 8")
    batch = footage.video(codec, message_type)
    for number, data in footage.encoded(codec)[13:]:
        stamp_ns = footage.START_NS + (number + 1) * footage.PERIOD_NS
        batch.payloads[number] = footage.compressed(codec, data, stamp_ns, message_type, number)
    assert not list(pictures_of(tmp_path, batch).bad(range(40), (64, 64)))


@pytest.mark.parametrize("open_gop", [False, True])
@pytest.mark.parametrize("codec", ["h264", "h265"])
@pytest.mark.usefixtures("small_cache")
def test_b_frames_stamped_as_they_were_sent_are_shown_in_order(tmp_path, codec, open_gop):
    encoding = {"b_frames": 3, "open_gop": open_gop}
    batch = footage.video(codec, **encoding)
    for row, (_, data) in enumerate(footage.encoded(codec, **encoding)):
        stamp_ns = footage.START_NS + row * footage.PERIOD_NS
        batch.payloads[row] = footage.compressed(codec, data, stamp_ns, batch.topic.type)
    assert len(read(pictures_of(tmp_path, batch), shuffled(40), truth(codec, encoding))) == 40


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_parameter_sets_may_come_in_a_message_of_their_own(tmp_path, codec):
    batch, expected = footage.video(codec, sets_once=True), truth(codec, {"sets_once": True})
    header = read_camera_header(batch.topic.type, batch.payloads[0])
    sets = b"".join(header.packet.parameter_sets.values())
    rest = bytes(header.data).split(sets[-6:], 1)[1]
    parts = [
        footage.compressed(codec, data, message_type=batch.topic.type) for data in (sets, rest)
    ]
    batch = batch._replace(
        received_ns=np.insert(batch.received_ns, 0, footage.START_NS),
        payloads=parts + batch.payloads[1:],
    )
    assert len(read(pictures_of(tmp_path, batch), shuffled(41), expected)) == 40
    decoder = StreamDecoder(batch.topic.type)
    assert sum(len(decoder.feed(payload)) for payload in batch.payloads) == 40


def test_a_live_stream_gives_nothing_from_a_loss_to_the_next_keyframe():
    batch = without(footage.video("h264"), [0, 14])
    decoder = StreamDecoder(batch.topic.type)
    shown = [pair for payload in batch.payloads for pair in decoder.feed(payload)]
    assert [footage.number_of(picture) for _, picture in shown] == [10, 11, 12, 13, *range(20, 40)]
    assert shown[0][0] == footage.START_NS + 10 * footage.PERIOD_NS


@pytest.mark.parametrize(
    ("signalled", "red"),
    [
        ("colormatrix=bt709", (63, 102, 240)),
        ("colormatrix=bt470bg", (81, 90, 240)),
        ("colormatrix=bt470bg:fullrange=on", (76, 85, 255)),
        ("colormatrix=bt709:fullrange=on", (54, 99, 255)),
    ],
)
def test_colours_follow_the_matrix_and_range_that_the_stream_names(signalled, red):
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 64, 64, "yuv420p"
    encoder.time_base = Fraction(1, 10)
    encoder.options = {"x264-params": f"{signalled}:qp=4", "tune": "zerolatency"}
    planes = np.repeat(np.array(red, np.uint8), (4096, 1024, 1024)).reshape(96, 64)
    (packet,) = encoder.encode(av.VideoFrame.from_ndarray(planes, "yuv420p"))
    picture = StreamDecoder(topics.COMPRESSED_IMAGE).latest([footage.compressed("h264", packet)])
    assert picture[9, 9].tolist() == pytest.approx([255, 0, 0], abs=3)
