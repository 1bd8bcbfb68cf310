"""What is read of a camera's message without decoding it, and what a file must begin with."""

import av
import pytest

import footage
from robot_annotate.codec.camera_header import read_camera_header
from robot_annotate.codec.lead_in import LeadIn
from robot_annotate.core import topics


@pytest.mark.parametrize("message_type", topics.VIDEO_TYPES)
@pytest.mark.parametrize(("name", "codec"), [("h264", "h264"), ("h265", "hevc"), ("av1", "av1")])
def test_codec_stamp_and_keyframes_are_read(name, codec, message_type):
    payloads = footage.video(name, message_type).payloads
    headers = [read_camera_header(message_type, payload) for payload in payloads]
    assert {(h.codec, h.kind, h.frame_id) for h in headers} == {(codec, "colour", "camera")}
    assert headers[3].stamp_ns == footage.START_NS + 3 * footage.PERIOD_NS
    assert [n for n, h in enumerate(headers) if h.packet.keyframe] == [0, 10, 20, 30]
    assert [n for n, h in enumerate(headers) if h.packet.parameter_sets] == [0, 10, 20, 30]


@pytest.mark.parametrize(
    ("encoding", "kind"),
    [
        ("rgb8", "colour"),
        ("mono16", "colour"),
        ("32FC3", "colour"),
        ("16UC1", "depth"),
        ("32FC1", "depth"),
        ("32SC1", "labels"),
    ],
)
def test_the_kind_comes_from_the_encoding(encoding, kind):
    raw = footage.raw_image(encoding, 1, 1, 12, bytes(12))
    assert read_camera_header(topics.IMAGE, raw).kind == kind
    png = footage.compressed(f"{encoding}; png compressed ", b"")
    assert read_camera_header(topics.COMPRESSED_IMAGE, png).kind == kind


@pytest.mark.parametrize("message_type", topics.VIDEO_TYPES)
def test_a_message_cut_short_is_refused(message_type):
    payload = footage.video("h264", message_type).payloads[1]
    for length in range(len(payload)):
        with pytest.raises(ValueError, match="not a whole"):
            read_camera_header(message_type, payload[:length])


@pytest.mark.parametrize(
    ("codec", "encoding"),
    [
        ("h264", {}),
        ("h264", {"sets_once": True}),
        ("h264", {"b_frames": 2, "open_gop": True}),
        ("h265", {"sets_once": True}),
        ("h265", {"b_frames": 2, "open_gop": True}),
        ("av1", {"b_frames": 2}),
    ],
)
def test_a_file_that_begins_with_the_lead_in_decodes_from_its_first_frame(codec, encoding):
    whole = footage.video(codec, **encoding)
    numbers = [number for number, _ in footage.encoded(codec, **encoding)]
    for begin in (1, 14, 19, 20, 21, 35):
        lead_in = LeadIn()
        lead_in.update([whole.between(0, whole.received_ns[begin])])
        (first,) = lead_in.batches()
        assert len(first.payloads) <= 21
        assert first.received_ns[-1] == whole.received_ns[begin - 1]
        decoder = av.CodecContext.create({"h265": "hevc", "av1": "libdav1d"}.get(codec, codec), "r")
        frames = []
        for payload in first.payloads + whole.payloads[begin:]:
            frames += decoder.decode(
                av.Packet(bytes(read_camera_header(whole.topic.type, payload).data))
            )
        frames += decoder.decode(None)
        shown = {footage.number_of(frame.to_ndarray(format="rgb24")) for frame in frames}
        assert shown >= set(numbers[begin:])
