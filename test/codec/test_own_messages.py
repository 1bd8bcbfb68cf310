"""The product's own messages, to CDR and back."""

import numpy as np
import pytest
from msgspec.structs import replace

from robot_annotate.codec.frames import decode_frames, encode_frames
from robot_annotate.codec.own_messages import Document, decode, decode_batch, encode, encode_batch
from robot_annotate.codec.typestore import typestore
from robot_annotate.core import topics
from robot_annotate.core.annotations import Event, Segment, Tag
from robot_annotate.core.frames import Frames, no_arm, no_match
from robot_annotate.core.status import Command, Incident, Reply, Status, StreamHealth
from robot_annotate.core.time import SECOND

NOW = 1_800_000_000 * SECOND + 123_456_789
OPEN = Segment(tier="action", label="reach", start_ns=NOW, id="a", pressed_ns=NOW + 1)
EVIDENCE = {"peak_force_N": 4.5, "kind": "touch", "direction": [0.0, 0.6, -0.8], "zero_m": 0.0}
VALUES = [
    (topics.EVENTS, Event(type="grasp", stamp_ns=NOW, decided_ns=NOW + 5, evidence=EVIDENCE)),
    (topics.EVENTS, Event(type="drop", stamp_ns=0, decided_ns=0, arm="левая", confidence=0.25)),
    (topics.SEGMENTS, OPEN),
    (topics.SEGMENTS, replace(OPEN, end_ns=NOW + SECOND, known=False, source="operator")),
    (topics.TAGS, Tag(verb="say", stamp_ns=-1, text='"déplace" le bol\n🙂')),
    (topics.TYPED_COMMAND, Command(verb="start", argument="pick", id="7")),
    (topics.INCIDENTS, Incident(topic="/wrench", kind="silent", start_ns=NOW, count=2**40)),
    (topics.SETUP, Document(json='{"a": 1}', stamp_ns=NOW)),
]


@pytest.mark.parametrize(("topic", "value"), VALUES)
def test_values_round_trip_in_receive_order(topic, value):
    late, early = replace(value, received_ns=NOW + 1), replace(value, received_ns=NOW)
    (batch,) = encode_batch(topic, [late, early])
    assert decode_batch(batch, type(value)) == [early, late]


def test_a_status_round_trips():
    status = Status(
        stamp_ns=NOW,
        state="recording",
        started_ns=NOW - SECOND,
        open_segments=[OPEN],
        reply=Reply(sequence=3, line="start", accepted=True),
        streams=[StreamHealth(topic="/wrench", state="silent", rate_hz=2.5)],
        problems=["one", "two"],
    )
    kind = topics.OWN_TYPES[topics.STATUS]
    assert decode(kind, encode(kind, status), Status) == status


@pytest.mark.parametrize(("topic", "value"), VALUES)
def test_a_damaged_message_raises_value_error(topic, value):
    kind = topics.OWN_TYPES[topic]
    payload = encode(kind, value)
    cut_short = [payload[:length] for length in range(len(payload))]
    for damaged in (*cut_short, payload + bytes(8), payload[:4] + b"\xff" * 200):
        with pytest.raises(ValueError):
            decode(kind, damaged, type(value))


def random_frames(count, streams, arms, begin_ns=NOW):
    random = np.random.default_rng(count)
    stamps = begin_ns + np.arange(count) * (SECOND // 3)
    frames = Frames(
        "/camera/image",
        "optical",
        stamps,
        stamps + 1,
        stamps + 2,
        {topic: no_match(count) for topic in streams},
        {name: no_arm(count, joints) for name, joints in arms.items()},
    )
    for match in frames.streams.values():
        match.stamp_ns[:], match.received_ns[:] = stamps - 7, stamps + 9
        match.skew_ns[:], match.valid[:] = -8, random.integers(2, size=count)
    for arm in frames.arms.values():
        for array in arm[1:]:
            array[:] = random.normal(size=array.shape) * random.integers(2, size=array.shape)
        arm.effort[0] = np.nan
    return frames


@pytest.mark.parametrize("count", [1, 7])
@pytest.mark.parametrize("streams", [(), ("/side/image", "/scan")])
@pytest.mark.parametrize(
    "arms", [{}, {"arm": ()}, {"arm": ("j",)}, {"left": ("a", "bb", "épaule"), "r": ("c", "d")}]
)
def test_frames_round_trip(count, streams, arms):
    frames = random_frames(count, streams, arms)
    np.testing.assert_equal(decode_frames([encode_frames(frames)]), frames)


def test_rosbags_reads_the_same_frames():
    frames = random_frames(3, ["/scan"], {"arm": ("a", "b", "c")})
    batch, arm = encode_frames(frames), frames.arms["arm"]
    for row, payload in enumerate(batch.payloads):
        message = typestore().deserialize_cdr(payload, batch.topic.type)
        stamp, (match,), (state,) = message.header.stamp, message.streams, message.arms
        assert stamp.sec * SECOND + stamp.nanosec == frames.stamp_ns[row]
        assert (match.topic, match.skew_ns) == ("/scan", -8)
        assert state.joint_names == ["a", "b", "c"]
        assert state.position.tolist() == arm.position[row].tolist()
        assert state.wrench.torque.y == arm.wrench[row, 4]
        assert state.tool_pose.orientation.w == arm.tool_pose[row, 6]
        assert state.gripper_valid == arm.gripper_valid[row]


def test_what_appears_later_is_invalid_in_earlier_frames():
    early = random_frames(2, [], {"arm": ("b",)})
    late = random_frames(3, ["/scan"], {"arm": ("a", "b"), "other": ()}, NOW + SECOND)
    frames = decode_frames(map(encode_frames, (early, late)))
    arm = frames.arms["arm"]
    a, b = map(arm.joint_names.index, "ab")
    assert np.isnan(arm.position[:2, a]).all() and not arm.joint_valid[:2, a].any()
    assert arm.position[:2, b].tolist() == early.arms["arm"].position[:, 0].tolist()
    assert arm.position[2:, [a, b]].tolist() == late.arms["arm"].position.tolist()
    assert not (frames.streams["/scan"].valid | frames.arms["other"].pose_valid)[:2].any()


def test_a_damaged_frame_is_left_out():
    frames = random_frames(3, ["/scan"], {"arm": ("a",)})
    batch = encode_frames(frames)
    batch.payloads[1] = batch.payloads[1][:20]
    assert decode_frames([batch]).stamp_ns.tolist() == frames.stamp_ns[::2].tolist()


def test_no_messages_are_no_frames():
    assert not len(decode_frames([]).stamp_ns)
    assert encode_batch(topics.EVENTS, []) == []
