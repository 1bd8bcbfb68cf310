"""The decoded recent past of every stream that the pipeline understands."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from robot_annotate.codec.cdr import BatchDecoder, Group, Layout, header_frame, header_stamps
from robot_annotate.codec.readers import DECODABLE, JOINT_FIELDS, frame_name, reader_for
from robot_annotate.core import topics
from robot_annotate.core.messages import Batch, Topic
from robot_annotate.core.samples import Samples, Times
from robot_annotate.core.status import Incident
from robot_annotate.core.time import SECOND, to_ns
from robot_annotate.signals.clock import StreamClock
from robot_annotate.signals.keyed import KeyedSeries, interleaved
from robot_annotate.signals.series import Series
from robot_annotate.signals.transforms import TransformBuffer

_STAMP_ONLY = frozenset((*topics.CAMERA_TYPES, *topics.LIDAR_TYPES))
_MOST_LAYOUTS = 4096
Part = tuple[tuple[Any, ...], Samples]


class Decoded(NamedTuple):
    """A batch, with its messages grouped by layout; no groups where only the stamps are read."""

    batch: Batch
    groups: list[Group]


class SignalStore:
    """Decodes batches into series, by topic."""

    def __init__(self, offsets: Mapping[str, float], arrays: Iterable[str] = ()) -> None:
        self.types: dict[str, str] = {}
        """Every topic that is known to exist, whether or not it has sent anything."""
        self.frame_ids: dict[str, str] = {}
        self.series: dict[str, Series] = {}
        """Wrenches and arrays; for cameras and LiDARs, the header stamp's sec and nanosec."""
        self.joints: dict[str, KeyedSeries[str]] = {}
        """Position, velocity and effort by joint name."""
        self.transforms = TransformBuffer()
        self.arrays = set(arrays)
        """The unstamped array topics that are wanted; the others are not decoded."""
        self.images: dict[str, Samples] = {}
        """Every camera and LiDAR message of the latest step, even those out of order."""
        self.arrivals: list[Times] = []
        """The receive times of the latest step, topic by topic."""
        self._offsets = offsets
        self._decoders: dict[str, BatchDecoder] = {}
        self._clocks: dict[tuple[str, tuple[Any, ...]], StreamClock] = {}
        self._layouts: set[Layout] = set()
        self._incidents: list[Incident] = []

    def announce(self, topic: Topic) -> None:
        """Say that a topic exists, ahead of its first message."""
        self.types.setdefault(topic.name, topic.type)

    def decode(self, batches: Iterable[Batch]) -> list[Decoded]:
        """Decode what is understood of `batches`, without adding it yet."""
        decoded = []
        for batch in batches:
            name, kind = batch.topic.name, batch.topic.type
            if self.types.get(name, kind) != kind:
                continue
            if kind in _STAMP_ONLY:
                decoded.append(Decoded(batch, []))
            elif kind in DECODABLE and (kind not in topics.ARRAY_TYPES or name in self.arrays):
                if name not in self._decoders:
                    self._decoders[name] = BatchDecoder(kind)
                decoded.append(Decoded(batch, self._decoders[name].decode(batch.payloads)))
        return decoded

    def novelties(self, decoded: Iterable[Decoded]) -> list[int]:
        """The receive times of messages that may show a new topic, joint or frame."""
        times: list[int] = []
        for (topic, received, _), groups in decoded:
            if topic.type == topics.TF and topics.is_static_tf(topic.name):
                times.extend(received.tolist())
            elif topic.type in _STAMP_ONLY and topic.name not in self.series:
                times.append(int(received[0]))
            times.extend(int(received[g.rows][0]) for g in groups if g.layout not in self._layouts)
        return times

    def add(self, decoded: Iterable[Decoded]) -> list[Incident]:
        """Add one step's messages; report those that would not decode or had bad stamps."""
        self.images, self.arrivals = {}, []
        incidents = self._incidents = []
        moving: list[Part] = []
        if len(self._layouts) > _MOST_LAYOUTS:
            self._layouts.clear()
            self._clocks.clear()
        for batch, groups in decoded:
            name, kind = batch.topic.name, batch.topic.type
            self.types[name] = kind
            if kind not in topics.ARRAY_TYPES:
                self.arrivals.append(batch.received_ns)
            if kind in _STAMP_ONLY:
                self._add_stamps(batch)
                continue
            if sum(len(group.words) for group in groups) < len(batch.payloads):
                incidents.append(_undecodable(batch, groups))
            self._layouts.update(group.layout for group in groups)
            if kind == topics.TF and topics.is_static_tf(name):
                self._add_static(batch, groups)
                continue
            parts = self._read(batch, groups)
            if kind == topics.TF:
                moving += parts
            elif kind == topics.JOINT_STATE:
                if name not in self.joints:
                    self.joints[name] = KeyedSeries(len(JOINT_FIELDS))
                self.joints[name].append(parts)
            elif parts:
                self._add_plain(name, groups[0].layout, [samples for _, samples in parts])
        if moving:
            self.transforms.add_moving(moving)
        return incidents

    def forget(self, before_ns: int) -> None:
        """Drop what was received before `before_ns`."""
        for series in self.series.values():
            series.forget(before_ns)
        for joints in self.joints.values():
            joints.forget(before_ns)
        self.transforms.forget(before_ns)

    def _times(self, name: str, keys: tuple[Any, ...], stamps: Times, received: Times) -> Times:
        # Publishers that share a topic have clocks of their own, and are told apart by layout.
        if (name, keys) not in self._clocks:
            self._clocks[name, keys] = StreamClock(to_ns(self._offsets.get(name, 0.0)))
        clock = self._clocks[name, keys]
        times = clock.times(stamps, received)
        if clock.replaced is not None:
            detail = "its stamps are unset or on another clock, so receive time is used"
            self._incidents.append(_incident(name, "stamps", clock.replaced, detail))
            clock.replaced = None
        return times

    def _read(self, batch: Batch, groups: list[Group]) -> list[Part]:
        name = batch.topic.name
        parts: list[Part] = []
        for layout, rows, words in groups:
            keys, stamp_columns, read = reader_for(batch.topic.type, layout)
            received, values = batch.received_ns[rows], read(words)
            if not values.size:
                continue
            if stamp_columns is None:
                times = received + to_ns(self._offsets.get(name, 0.0))
                parts.append((keys, Samples(times, received, values)))
                continue
            stamps = layout.stamps(words, stamp_columns)
            if stamps.shape[1] == 1 or not np.count_nonzero(stamps != stamps[:, :1]):
                times = self._times(name, (layout,), stamps[:, 0], received)
                parts.append((keys, Samples(times, received, values)))
                continue
            for index, pose in enumerate(np.split(values, len(keys), axis=1)):
                key = keys[index : index + 1]
                times = self._times(name, (layout, index), stamps[:, index], received)
                parts.append((key, Samples(times, received, pose)))
        return parts

    def _add_plain(self, name: str, layout: Layout, runs: list[Samples]) -> None:
        if name not in self.series:
            self.series[name] = Series(runs[0].values.shape[1])
            self.frame_ids[name] = frame_name(layout.strings.get("header.frame_id", ""))
        series = self.series[name]
        runs = [run for run in runs if run.values.shape[1] == series.columns]
        if runs:
            samples = interleaved(runs)
            finite = np.isfinite(samples.values)
            series.append(samples if finite.all() else samples.select(finite.all(axis=1)))

    def _add_stamps(self, batch: Batch) -> None:
        name = batch.topic.name
        if name not in self.series:
            self.series[name] = Series(2)
            self.frame_ids[name] = header_frame(batch.payloads[0])
        stamps = header_stamps(batch.payloads)
        halves = np.empty((len(stamps), 2))
        halves[:, 0], halves[:, 1] = np.divmod(stamps, SECOND)
        times = self._times(name, (), stamps, batch.received_ns)
        self.images[name] = Samples(times, batch.received_ns, halves)
        self.series[name].append(self.images[name])

    def _add_static(self, batch: Batch, groups: list[Group]) -> None:
        places = np.arange(len(batch.payloads))
        messages = []
        for layout, rows, words in groups:
            edges, _, read = reader_for(topics.TF, layout)
            messages += [
                (row, edges, poses) for row, poses in zip(places[rows], read(words), strict=True)
            ]
        for _, edges, poses in sorted(messages, key=lambda message: message[0]):
            self.transforms.add_static(edges, poses.reshape(-1, 7))


def header_stamps_of(samples: Samples) -> Times:
    """The original header stamps of a camera's or LiDAR's samples."""
    halves = samples.values.astype(np.int64)
    return halves[:, 0] * SECOND + halves[:, 1]


def stamp_rows(samples: Samples) -> Times:
    """A camera's or LiDAR's samples as three rows: header stamp, instant and receive time."""
    return np.array((header_stamps_of(samples), samples.stamp_ns, samples.received_ns))


def _undecodable(batch: Batch, groups: list[Group]) -> Incident:
    damaged = np.ones(len(batch.payloads), bool)
    for group in groups:
        damaged[group.rows] = False
    detail = f"not valid {batch.topic.type} messages; recorded, but not annotated"
    return _incident(batch.topic.name, "undecodable", batch.received_ns[damaged], detail)


def _incident(topic: str, kind: str, received: Times, detail: str) -> Incident:
    return Incident(
        topic=topic,
        kind=kind,
        start_ns=int(received[0]),
        end_ns=int(received[-1]) + 1,
        count=len(received),
        detail=detail,
        received_ns=int(received[0]),
    )
