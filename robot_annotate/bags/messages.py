"""Random access to the messages of one topic of an episode."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from robot_annotate.bags.mcap_file import McapFile
from robot_annotate.codec.cdr import header_frame, header_stamps
from robot_annotate.codec.readers import frame_name
from robot_annotate.codec.typestore import deserialize
from robot_annotate.core.frames import Times
from robot_annotate.core.messages import Batch, Topic, single

_WHOLE = 2**31 - 4096
_STAMP_BYTES = 12
_HEADER_BYTES = 1024


class Messages:
    """In receive order. Only the index is read until a message is asked for."""

    def __init__(self, topic: Topic, files: Sequence[McapFile]) -> None:
        self.topic = topic
        self._files = files
        tables = [np.insert(f.locate(topic.name), 1, n, axis=1) for n, f in enumerate(files)]
        table = np.concatenate(tables)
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
        """The same, of several."""
        rows = self._table[indexes, 1:].tolist()
        runs = (
            (self._files[file], [row[1:] for row in run])
            for file, run in groupby(rows, itemgetter(0))
        )
        return [payload for file, places in runs for payload in file.payloads(places, limit)]

    @cached_property
    def stamp_ns(self) -> Times:
        """The header stamp of every message, for types that begin with a header."""
        return header_stamps(self.many(slice(None), _STAMP_BYTES))

    @cached_property
    def frame_id(self) -> str:
        """That of the first message."""
        return frame_name(header_frame(self.raw(0, _HEADER_BYTES))) if len(self) else ""

    def batch(self, index: int) -> Batch:
        """One message, as the pipeline takes it."""
        return single(self.topic, self.received_ns.item(index), self.raw(index))
