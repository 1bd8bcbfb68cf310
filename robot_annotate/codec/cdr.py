"""Decodes CDR messages a batch at a time.

Messages of one topic nearly always share their strings and array lengths, so their numbers sit at
the same offsets. Those strings and lengths are a message's skeleton. One message is parsed to find
the offsets. The others are checked against its skeleton, and read as the rows of a matrix of
four-byte words.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
from rosbags.interfaces import Nodetype

from robot_annotate.codec.effector_types import GRIPPER_COMMAND
from robot_annotate.codec.typestore import typestore
from robot_annotate.core.messages import Payload
from robot_annotate.core.samples import Floats, Times
from robot_annotate.core.time import SECOND

Words = npt.NDArray[np.uint32]

_ORDERS = {b"\x00\x00": ">", b"\x00\x01": "<"}
ENCAPSULATION = 4
"""The bytes before a message's first field."""
_NUMPY_NAMES = {"byte": "uint8", "char": "uint8"}
_MOST_LAYOUTS = 512
_MOST_PASSES = 16
"""After this many layouts in one batch, messages are read one by one, to keep the time linear."""


def byte_order(payload: Payload) -> str:
    """`<` or `>`, as struct and numpy spell it. Raises ValueError if this is not plain CDR."""
    if (order := _ORDERS.get(bytes(payload[:2]))) is None:
        raise ValueError("not plain CDR")
    return order


def _fields_of(message_type: str) -> Any:
    if message_type == GRIPPER_COMMAND:  # neither rosbags nor every bag has its definition
        return [(name, (Nodetype.BASE, ("float64", 0))) for name in ("position", "max_effort")]
    return typestore().fielddefs[message_type][1]


class Field(NamedTuple):
    """Where a number, or an array of them, is."""

    offset: int
    dtype: np.dtype[Any]
    length: int | None
    """None for a single number."""


class Layout:
    """The offsets of one message's fields, by dotted path, such as `transforms.0.header.stamp.sec`.

    Raises ValueError if the payload is not a whole message of the type; with `prefix`, more
    may follow it.
    """

    def __init__(self, message_type: str, payload: Payload, *, prefix: bool = False) -> None:
        self.fields: dict[str, Field] = {}
        self.strings: dict[str, str] = {}
        self.lengths: dict[str, int] = {}
        self.size = len(payload)
        self._payload = payload
        self._skeleton_spans = [(0, 2)]
        self.order = byte_order(payload)
        try:
            end = self._walk((Nodetype.NAME, message_type), "", ENCAPSULATION)
        except struct.error:
            raise ValueError("cut short") from None
        if end > self.size or (not prefix and end + 3 < self.size):
            raise ValueError(f"{self.size} bytes long, where its fields take {end}")
        self._payload = bytes(payload[:end])
        self.skeleton = b"".join(self._payload[begin:end] for begin, end in self._skeleton_spans)

    @cached_property
    def record(self) -> np.dtype[Any]:
        """A structured dtype over whole messages, with a field for each path."""
        formats = [
            field.dtype if field.length is None else (field.dtype, (field.length,))
            for field in self.fields.values()
        ]
        offsets = [field.offset for field in self.fields.values()]
        return np.dtype(
            {"names": [*self.fields], "formats": formats, "offsets": offsets, "itemsize": self.size}
        )

    def columns(self, paths: Iterable[str]) -> Times:
        """The words that hold these fields of 4 or 8 bytes, for `floats` and `stamps`."""
        words: list[int] = []
        for path in paths:
            offset, dtype, length = self.fields[path]
            size = dtype.itemsize * (1 if length is None else length)
            words.extend(range(offset // 4, (offset + size) // 4))
        return np.array(words, np.int64)

    def floats(self, words: Words, columns: Times) -> Floats:
        """The 64-bit floats in `columns`, one row a message."""
        values = words.take(columns, axis=1).view(f"{self.order}f8")
        return values.astype(np.float64, copy=False)

    def numbers(self, words: Words, path: str) -> Floats:
        """The field at `path` as floats, one row a message, whatever its type and size."""
        offset, dtype, length = self.fields[path]
        end = offset + dtype.itemsize * (1 if length is None else length)
        return words.view(np.uint8)[:, offset:end].copy().view(dtype).astype(np.float64)

    def stamps(self, words: Words, columns: Times) -> Times:
        """The (sec, nanosec) pairs in `columns` as nanoseconds, one row a message."""
        pairs = words.take(columns, axis=1).view(f"{self.order}i4").astype(np.int64)
        return pairs[:, ::2] * SECOND + pairs[:, 1::2]

    def differences(self, words: Words) -> Words:
        """Non-zero wherever a message's strings or lengths are not this layout's."""
        columns, mask, expected = self._check
        return (words.take(columns, axis=1) & mask) ^ expected

    @cached_property
    def _check(self) -> tuple[Times, Words, Words]:
        # Padding after a string is not always zeroed, so it is masked out.
        mask = np.zeros(math.ceil(len(self._payload) / 4) * 4, np.uint8)
        for begin, end in self._skeleton_spans:
            mask[begin:end] = 0xFF
        columns = np.flatnonzero(mask.view(np.uint32))
        used = mask.view(np.uint32)[columns]
        return columns, used, _as_words([self._payload])[0, columns] & used

    def _walk(self, description: Any, path: str, at: int) -> int:
        kind, detail = description
        if kind == Nodetype.NAME:
            for name, field in _fields_of(detail):
                at = self._walk(field, f"{path}.{name}" if path else name, at)
            return at
        if kind == Nodetype.BASE:
            if detail[0] == "string":
                return self._string(path, at)
            return self._numbers(path, detail[0], None, at)
        item, length = detail
        if kind == Nodetype.SEQUENCE:
            length, at = self._length(at)
        self.lengths[path] = length
        if item[0] == Nodetype.BASE and item[1][0] != "string":
            return self._numbers(path, item[1][0], length, at)
        for index in range(length):
            at = self._walk(item, f"{path}.{index}", at)
        return at

    def _length(self, at: int) -> tuple[int, int]:
        at += -at % 4
        (length,) = struct.unpack_from(f"{self.order}I", self._payload, at)
        if length > self.size - at - 4:
            raise ValueError("a length runs past the end")
        self._skeleton_spans.append((at, at + 4))
        return length, at + 4

    def _string(self, path: str, at: int) -> int:
        length, at = self._length(at)
        self._skeleton_spans.append((at, at + length))
        self.strings[path] = str(self._payload[at : at + max(length - 1, 0)], "utf-8", "replace")
        return at + length

    def _numbers(self, path: str, name: str, length: int | None, at: int) -> int:
        dtype = np.dtype(self.order + np.dtype(_NUMPY_NAMES.get(name, name)).str[1:])
        if length != 0:
            at += -(at - ENCAPSULATION) % dtype.itemsize
        self.fields[path] = Field(at, dtype, length)
        return at + int(dtype.itemsize) * (1 if length is None else length)


class Group(NamedTuple):
    """The messages of a batch that share a layout."""

    layout: Layout
    rows: Times | slice
    """Their places in the batch."""
    words: Words
    """One row a message."""

    def records(self) -> npt.NDArray[Any]:
        """The messages as a structured array, with a field for each path."""
        strides = self.words.strides[:1]
        return np.ndarray(len(self.words), self.layout.record, self.words, strides=strides)


class BatchDecoder:
    """Sorts the messages of one topic into groups by layout; those that are damaged are in none."""

    def __init__(self, message_type: str) -> None:
        self._type = message_type
        self._layouts: dict[tuple[int, bytes], Layout] = {}
        self._recent: dict[int, list[Layout]] = {}

    def decode(self, payloads: Sequence[Payload]) -> list[Group]:
        """The groups of a non-empty batch."""
        sizes = set(map(len, payloads))
        if len(sizes) == 1 and (recent := self._recent.get(len(payloads[0]))):
            words = _as_words(payloads)
            if not np.count_nonzero(recent[0].differences(words)):
                return [Group(recent[0], slice(None), words)]
        by_size: dict[int, list[int]] = {size: [] for size in sizes}
        for row, payload in enumerate(payloads):
            by_size[len(payload)].append(row)
        return [
            group
            for size, rows in by_size.items()
            if size > ENCAPSULATION
            for group in self._sort([payloads[row] for row in rows], np.array(rows, np.int64))
        ]

    def _sort(self, payloads: Sequence[Payload], rows: Times) -> list[Group]:
        words = _as_words(payloads)
        known = list(self._recent.get(len(payloads[0]), ()))
        left = np.arange(len(rows))
        groups: list[Group] = []
        while len(left):
            layout = known.pop(0) if known else self._layout_of(payloads[int(left[0])])
            if layout is None:
                left = left[1:]
            elif len(groups) >= _MOST_PASSES:
                known.clear()
                if not layout.differences(words[left[:1]]).any():
                    groups.append(Group(layout, rows[left[:1]], words[left[:1]]))
                    left = left[1:]
            else:
                differs = layout.differences(words[left]).any(axis=1)
                if not differs.all():
                    groups.append(Group(layout, rows[left[~differs]], words[left[~differs]]))
                left = left[differs]
        return groups

    def _layout_of(self, payload: Payload) -> Layout | None:
        try:
            layout = Layout(self._type, payload)
        except ValueError:
            return None
        if len(self._layouts) >= _MOST_LAYOUTS:
            self._layouts.clear()
            self._recent.clear()
        layout = self._layouts.setdefault((layout.size, layout.skeleton), layout)
        recent = self._recent.setdefault(layout.size, [])
        if layout not in recent and len(recent) < _MOST_PASSES:
            recent.append(layout)
        return layout


def _as_words(payloads: Sequence[Payload]) -> Words:
    padding = bytes(-len(payloads[0]) % 4)
    joined = padding.join(payloads) + padding
    return np.frombuffer(joined, np.uint32).reshape(len(payloads), -1)


def header_stamps(payloads: Sequence[Payload]) -> Times:
    """The stamps of messages that begin with a header, reading nothing else; 0 if cut short."""
    heads = b"".join([payload[:12] if len(payload) >= 12 else bytes(12) for payload in payloads])
    stamps = (
        struct.unpack_from("<iI" if heads[at + 1] else ">iI", heads, at + 4)
        for at in range(0, len(heads), 12)
    )
    return np.array([sec * SECOND + nanosec for sec, nanosec in stamps], np.int64)


def header_frame(payload: Payload) -> str:
    """The frame id of a message that begins with a header; empty if it is damaged."""
    try:
        return Layout("std_msgs/msg/Header", payload, prefix=True).strings["frame_id"]
    except ValueError:
        return ""
