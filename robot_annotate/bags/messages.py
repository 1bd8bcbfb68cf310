"""Random access to the messages of one topic of an episode."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from robot_annotate.bags.mcap_file import McapFile
from robot_annotate.codec.camera_header import read_camera_header
from robot_annotate.codec.cdr import header_frame, header_stamps
from robot_annotate.codec.readers import frame_name
from robot_annotate.codec.typestore import deserialize
from robot_annotate.core import topics
from robot_annotate.core.frames import Times
from robot_annotate.core.messages import Batch, Topic, single

_WHOLE = 2**31 - 4096
_STAMP_BYTES = 12
_HEADER_BYTES = 1024
_READ_AT_ONCE = 64


class Messages:
    """In receive order. Only the index is read until a message is asked for."""

    def __init__(self, topic: Topic, files: Sequence[McapFile]) -> None:
        self.topic = topic
        self._files = files
        tables = [np.insert(f.locate(topic.name), 1, n, axis=1) for n, f in enumerate(files)]
        table = np.concatenate(self._without_lead_ins(tables))
        self._table = table[table[:, 0].argsort(kind="stable")]
        self.received_ns: Times = self._table[:, 0]

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, index: int) -> Any:
        """A message, deserialised by rosbags. Raises ValueError if it is damaged."""
        return deserialize(self.topic, self.raw(index))

    def raw(self, index: int, limit: int = _WHOLE) -> bytes:
        """A message's CDR bytes, or the first `limit` of them."""
        return self.many([index], limit)[0]

    def many(self, indexes: Sequence[int] | slice, limit: int = _WHOLE) -> list[bytes]:
        """The bytes of several messages, or the first `limit` of each."""
        rows = self._table[indexes, 1:].tolist()
        runs = (
            (self._files[file], [row[1:] for row in run])
            for file, run in groupby(rows, itemgetter(0))
        )
        return [payload for file, places in runs for payload in file.payloads(places, limit)]

    def each(self) -> Iterator[bytes]:
        """Every message's bytes, with only a few in memory at once."""
        for first in range(0, len(self), _READ_AT_ONCE):
            yield from self.many(slice(first, first + _READ_AT_ONCE))

    @cached_property
    def stamp_ns(self) -> Times:
        """The header stamp of every message, for types that begin with a header."""
        return header_stamps(self.many(slice(None), _STAMP_BYTES))

    @cached_property
    def frame_id(self) -> str:
        """The frame in the first message's header."""
        return frame_name(header_frame(self.raw(0, _HEADER_BYTES))) if len(self) else ""

    def batch(self, index: int) -> Batch:
        """One message, as the pipeline takes it."""
        return single(self.topic, self.received_ns.item(index), self.raw(index))

    def _without_lead_ins(self, tables: list[Times]) -> list[Times]:
        """Each later file repeats a video's packets since its last keyframe, to stand alone."""
        if self.topic.type not in topics.VIDEO_TYPES:
            return tables
        kept, last_ns = [], -1
        for file, table in zip(self._files, tables, strict=True):
            repeated = table[:, 0] <= last_ns
            is_lead_in = repeated.any() and self._is_video(file, table[-1, 2:].tolist())
            kept.append(table[~repeated] if is_lead_in else table)
            last_ns = int(table[:, 0].max(initial=last_ns))
        return kept

    def _is_video(self, file: McapFile, place: list[int]) -> bool:
        (payload,) = file.payloads([place], _WHOLE)
        try:
            return read_camera_header(self.topic.type, payload).codec is not None
        except ValueError:
            return self.topic.type != topics.COMPRESSED_IMAGE
