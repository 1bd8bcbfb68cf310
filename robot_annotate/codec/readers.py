"""For each message type, how the messages of one layout become numbers."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from robot_annotate.codec import effector_types
from robot_annotate.codec.cdr import Layout, Words
from robot_annotate.core import topics
from robot_annotate.core.samples import Floats, Times

JOINT_FIELDS = ("position", "velocity", "effort")


class Reader(NamedTuple):
    """How to read the messages of one layout."""

    keys: tuple[Any, ...]
    """Joint names, or (parent, child) frames; empty for a signal that has no parts."""
    stamp_columns: Times | None
    values: Callable[[Words], Floats]


@lru_cache(maxsize=4096)
def reader_for(message_type: str, layout: Layout) -> Reader:
    """The reader for one of the decodable types."""
    return _READERS[message_type](layout)


def frame_name(frame_id: str) -> str:
    """A frame id as tf2 compares it: ROS 1's leading slash does not count."""
    return frame_id.lstrip("/")


def _stamp(header: str) -> tuple[str, str]:
    return f"{header}.stamp.sec", f"{header}.stamp.nanosec"


def _wrench(layout: Layout) -> Reader:
    columns = layout.columns(path for path in layout.fields if path.startswith("wrench."))
    return Reader((), layout.columns(_stamp("header")), lambda w: layout.floats(w, columns))


def _joints(layout: Layout) -> Reader:
    # A name with no value at all says nothing, and must not hide another publisher's values.
    count = min(layout.lengths["name"], max(layout.lengths[field] for field in JOINT_FIELDS))
    names = tuple(layout.strings[f"name.{index}"] for index in range(count))
    # An array that is shorter than the names, usually empty, leaves the rest missing.
    columns = np.zeros((count, len(JOINT_FIELDS), 2), np.int64)
    missing = np.ones((count, len(JOINT_FIELDS)), bool)
    for index, field in enumerate(JOINT_FIELDS):
        given = layout.columns([field]).reshape(-1, 2)[:count]
        columns[: len(given), index] = given
        missing[: len(given), index] = False
    flat, absent = columns.ravel(), np.flatnonzero(missing)

    def values(words: Words) -> Floats:
        numbers = layout.floats(words, flat)
        if len(absent):
            numbers[:, absent] = np.nan
        return numbers

    return Reader(names, layout.columns(_stamp("header")), values)


def _transforms(layout: Layout) -> Reader:
    paths = [f"transforms.{index}" for index in range(layout.lengths["transforms"])]
    edges = tuple(
        (
            frame_name(layout.strings[f"{path}.header.frame_id"]),
            frame_name(layout.strings[f"{path}.child_frame_id"]),
        )
        for path in paths
    )
    stamps = layout.columns(name for path in paths for name in _stamp(f"{path}.header"))
    columns = layout.columns(path for path in layout.fields if ".transform." in path)
    return Reader(edges, stamps, lambda words: layout.floats(words, columns))


def _array(layout: Layout) -> Reader:
    return Reader((), None, lambda words: layout.numbers(words, "data"))


def _gripper_command(layout: Layout) -> Reader:
    return Reader((), None, lambda words: layout.numbers(words, "position"))


def _pressure(layout: Layout) -> Reader:
    stamp = layout.columns(_stamp("header"))
    return Reader((), stamp, lambda words: layout.numbers(words, "fluid_pressure"))


_READERS = {
    topics.WRENCH: _wrench,
    topics.JOINT_STATE: _joints,
    topics.TF: _transforms,
    effector_types.GRIPPER_COMMAND: _gripper_command,
    effector_types.FLUID_PRESSURE: _pressure,
} | dict.fromkeys(effector_types.NUMBER_TYPES, _array)
DECODABLE = frozenset(_READERS)
