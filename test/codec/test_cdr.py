"""The batch decoder, held to rosbags on random messages and fuzzed with damaged ones."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError

from robot_annotate.codec.cdr import BatchDecoder, Layout, header_frame, header_stamps
from robot_annotate.codec.effector_types import FLUID_PRESSURE, GRIPPER_COMMAND
from robot_annotate.codec.readers import DECODABLE, reader_for
from robot_annotate.codec.typestore import typestore
from robot_annotate.core import topics
from robot_annotate.core.config import Config
from robot_annotate.core.messages import Arrivals, Batch, Topic
from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.pipeline import Pipeline

STORE = typestore()
STAMPED = (topics.IMAGE, topics.COMPRESSED_IMAGE, *topics.LIDAR_TYPES)
# The integer types share their code, so the narrowest and the widest stand for them all.
_ALIKE = {kind for kind in DECODABLE if re.search(r"Int(16|32)|UInt64|/Int8", kind)}
READ = sorted(DECODABLE - _ALIKE - {GRIPPER_COMMAND})
TYPES = sorted({*READ, *STAMPED, topics.CAMERA_INFO, topics.OWN_TYPES[topics.FRAMES]})
WORDS = ("", "a", "b", "/b", "tool0", "tool1", "épaule", "a_rather_long_name")
SEEDS = st.integers(0, 2**32)
quick = settings(max_examples=15, derandomize=True, deadline=None, database=None)


def random_value(description, shape, numbers):
    """`shape` draws the strings and lengths, and `numbers` the rest."""
    kind, detail = description
    if kind == Nodetype.NAME:
        if detail == "builtin_interfaces/msg/Time":
            return STORE.types[detail](*numbers.integers((-(2**31), 0), (2**31, SECOND)).tolist())
        fields = STORE.fielddefs[detail][1]
        return STORE.types[detail](*(random_value(field, shape, numbers) for _, field in fields))
    if kind == Nodetype.BASE:
        if detail[0] == "string":
            return WORDS[shape.integers(len(WORDS))]
        value = numbers.normal() if "float" in detail[0] else numbers.integers(100)
        return np.dtype(detail[0]).type(value).item()
    item, length = detail
    count = shape.integers(4) if kind == Nodetype.SEQUENCE else length
    items = [random_value(item, shape, numbers) for _ in range(count)]
    is_number = item[0] == Nodetype.BASE and item[1][0] != "string"
    return np.array(items, item[1][0]) if is_number else items


def random_payloads(kind, random, count=30):
    """Messages in both byte orders that share a few layouts, or many."""
    shapes = random.integers(2**32, size=random.choice([1, 3, count]))
    payloads = []
    for shape in random.choice(shapes, count):
        message = random_value((Nodetype.NAME, kind), np.random.default_rng(shape), random)
        payload = STORE.serialize_cdr(message, kind, little_endian=bool(random.integers(2)))
        payloads.append(bytes(payload) + bytes(-len(payload) % 4 * int(shape % 2)))
    return payloads


def damaged(payload, random):
    at = int(random.integers(len(payload)))
    return [
        payload[:at],
        payload + random.bytes(at),
        payload[:at] + random.bytes(1) + payload[at + 1 :],
        payload[: at & ~3] + b"\xff\xff\xff\x7f" + payload[(at & ~3) + 4 :],
        payload[:4] + random.bytes(len(payload) - 4),
        payload,
    ][random.integers(6)]


def flattened(value, path=""):
    """A rosbags message's strings and numbers, by dotted path."""
    if isinstance(value, list):
        parts = enumerate(value)
    elif hasattr(value, "__msgtype__"):
        parts = [(name, getattr(value, name)) for name, _ in STORE.fielddefs[value.__msgtype__][1]]
    else:
        return {path[1:]: value}
    return {k: v for name, part in parts for k, v in flattened(part, f"{path}.{name}").items()}


def decoded(decoder, payloads):
    """The same from the batch decoder, by place in the batch."""
    messages = {}
    for group in decoder.decode(payloads):
        rows = np.arange(len(payloads))[group.rows].tolist()
        for row, record in zip(rows, group.records(), strict=True):
            assert row not in messages
            messages[row] = group.layout.strings | {p: record[p] for p in group.layout.fields}
    return messages


def stamp_of(header):
    return header.stamp.sec * SECOND + header.stamp.nanosec


@pytest.mark.parametrize("kind", TYPES)
@settings(quick, max_examples=6)
@given(SEEDS)
def test_every_field_is_what_rosbags_reads(kind, seed):
    payloads = random_payloads(kind, np.random.default_rng(seed))
    decoder = BatchDecoder(kind)
    for part in (payloads[:1], payloads[:1] * 2, [memoryview(each) for each in payloads]):
        expected = [flattened(STORE.deserialize_cdr(payload, kind)) for payload in part]
        np.testing.assert_equal(decoded(decoder, part), dict(enumerate(expected)))


def expected_reading(kind, message):
    """The keys, stamps and values that a message holds."""
    if kind == topics.TF:
        each = message.transforms
        keys = [(t.header.frame_id.lstrip("/"), t.child_frame_id.lstrip("/")) for t in each]
        values = [value for t in each for value in flattened(t.transform).values()]
        return keys, [stamp_of(t.header) for t in each], values
    if kind == topics.WRENCH:
        return [], [stamp_of(message.header)], list(flattened(message.wrench).values())
    if kind == topics.JOINT_STATE:
        arrays = (message.position, message.velocity, message.effort)
        names = message.name[: max(map(len, arrays))]
        values = [a[i] if i < len(a) else np.nan for i in range(len(names)) for a in arrays]
        return names, [stamp_of(message.header)], values
    if kind == FLUID_PRESSURE:
        return [], [stamp_of(message.header)], [message.fluid_pressure]
    return [], [], np.ravel(message.data).tolist()


@pytest.mark.parametrize("kind", READ)
@quick
@given(SEEDS)
def test_readers_give_the_numbers_that_rosbags_reads(kind, seed):
    payloads = random_payloads(kind, np.random.default_rng(seed), 12)
    readings = {}
    for layout, rows, words in BatchDecoder(kind).decode(payloads):
        keys, columns, read = reader_for(kind, layout)
        stamps = [[]] * len(words) if columns is None else layout.stamps(words, columns).tolist()
        for row, stamp, values in zip(rows, stamps, read(words).tolist(), strict=True):
            readings[row] = (list(keys), stamp, values)
    expected = [expected_reading(kind, STORE.deserialize_cdr(each, kind)) for each in payloads]
    np.testing.assert_equal(readings, dict(enumerate(expected)))


@pytest.mark.parametrize("kind", STAMPED)
def test_headers_are_read_without_the_rest(kind):
    payloads = random_payloads(kind, np.random.default_rng(0))
    headers = [STORE.deserialize_cdr(payload, kind).header for payload in payloads]
    assert header_stamps([*payloads, b"\x00\x01"]).tolist() == [*map(stamp_of, headers), 0]
    assert [header_frame(each) for each in payloads] == [each.frame_id for each in headers]


def test_padding_need_not_be_zero():
    message = random_value((Nodetype.NAME, topics.WRENCH), *[np.random.default_rng(0)] * 2)
    message.header.frame_id = "a"
    clean = bytes(STORE.serialize_cdr(message, topics.WRENCH))
    (group,) = BatchDecoder(topics.WRENCH).decode([clean, clean[:18] + b"\xaa\xbb" + clean[20:]])
    assert group.records()["wrench.force.x"].tolist() == [message.wrench.force.x] * 2


@pytest.mark.parametrize("kind", READ)
@quick
@given(SEEDS)
def test_damage_costs_only_the_damaged_message(kind, seed):
    random = np.random.default_rng(seed)
    payloads = [damaged(payload, random) for payload in random_payloads(kind, random, 20)]
    messages = decoded(BatchDecoder(kind), payloads)
    for row, payload in enumerate(payloads):
        try:
            Layout(kind, payload)
        except ValueError:
            assert row not in messages
            continue
        assert row in messages
        try:
            expected = flattened(STORE.deserialize_cdr(payload, kind))
        except SerdeError:  # it is stricter about the text of strings
            continue
        np.testing.assert_equal(messages[row], expected)


@pytest.mark.filterwarnings("error")
@quick
@given(SEEDS)
def test_damaged_messages_do_not_stop_the_pipeline(seed):
    random = np.random.default_rng(seed)
    received = 1_800_000_000 * SECOND + np.arange(20) * 20 * MILLISECOND
    kinds = {
        "/image": topics.IMAGE,
        "/joint_states": topics.JOINT_STATE,
        "/tf": topics.TF,
        "/tf_static": topics.TF,
        "/wrench": topics.WRENCH,
    }
    batches = [
        Batch(
            Topic(name, kind),
            received,
            [damaged(payload, random) for payload in random_payloads(kind, random, len(received))],
        )
        for name, kind in kinds.items()
    ]
    out = Pipeline(Config()).step(Arrivals(batches, int(received[-1]) + SECOND))
    assert np.concatenate([each.received_ns for each in out.frames]).tolist() == received.tolist()
    assert "undecodable" in {incident.kind for incident in out.incidents}
