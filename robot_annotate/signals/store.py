"""The decoded recent past of every stream that the pipeline understands."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from robot_annotate.codec import effector_types
from robot_annotate.codec.camera_header import Kind, read_camera_header
from robot_annotate.codec.cdr import BatchDecoder, Group, Layout, header_frame, header_stamps
from robot_annotate.codec.readers import DECODABLE, JOINT_FIELDS, frame_name, reader_for
from robot_annotate.core import topics
from robot_annotate.core.config import GripperConfig
from robot_annotate.core.messages import Batch, Topic, single
from robot_annotate.core.samples import Floats, Samples, Times
from robot_annotate.core.status import Incident
from robot_annotate.core.time import SECOND, to_ns
from robot_annotate.signals.clock import Clocks, Run, Span, StampFault, StreamClock, StreamKind
from robot_annotate.signals.gripper_action import GripperAction
from robot_annotate.signals.keyed import KeyedSeries, interleaved
from robot_annotate.signals.pressure import AmbientPressure
from robot_annotate.signals.series import Series, VideoSeries
from robot_annotate.signals.transforms import TransformBuffer

_STAMP_ONLY = frozenset((*topics.CAMERA_TYPES, *topics.LIDAR_TYPES))
_ON_REQUEST = frozenset(
    (*effector_types.VACUUM_TYPES, effector_types.GRIPPER_COMMAND, *effector_types.ACTION_TYPES)
)
"""These types may mean anything, so only the topics that the config names are decoded."""
_MOST_LAYOUTS = 4096
Keys = tuple[Any, ...]
"""Joint names, or (parent, child) frames; empty for any other signal."""


class _Part(NamedTuple):
    """The messages of one step that have the same topic and keys."""

    topic: Topic
    keys: Keys
    samples: Samples
    stream: StreamClock | None
    """None for messages with no header."""


class Decoded(NamedTuple):
    """A batch, with its messages grouped by layout; no groups where only the stamps are read."""

    batch: Batch
    groups: list[Group]


class SignalStore:
    """Decodes batches into series, by topic."""

    def __init__(self, offsets: Mapping[str, float]) -> None:
        self.types: dict[str, str] = {}
        """Every topic that is known to exist, whether or not it has sent anything."""
        self.frame_ids: dict[str, str] = {}
        self.camera_kinds: dict[str, Kind] = {}
        """What each camera shows, by its first readable message."""
        self.series: dict[str, Series] = {}
        """Wrenches and plain numbers. For a camera or LiDAR, its stamp's sec and nanosec."""
        self.joints: dict[str, KeyedSeries[str]] = {}
        """Position, velocity and effort by joint name."""
        self.transforms = TransformBuffer()
        self.actions: dict[str, GripperAction] = {}
        self._requested: set[str] = set()
        self._last_unrequested: dict[str, Batch] = {}
        self._action_of: dict[str, GripperAction] = {}
        self._ambient: dict[str, AmbientPressure] = {}
        self.images: dict[str, Samples] = {}
        """Every camera and LiDAR message of the latest step, even those out of order."""
        self.arrivals: list[Times] = []
        """The receive times of the latest step, topic by topic."""
        self.stepped: set[str] = set()
        """Topics whose clock was set before their first message here, for a reader to fill in."""
        self._offsets = offsets
        self._decoders: dict[str, BatchDecoder] = {}
        self._clocks = Clocks()
        self._streams: dict[tuple[str, Keys], StreamClock] = {}
        self._layouts: set[Layout] = set()
        self._incidents: list[Incident] = []

    def announce(self, topic: Topic) -> None:
        """Say that a topic exists, ahead of its first message."""
        self.types.setdefault(topic.name, topic.type)

    def request(self, name: str) -> None:
        """Decode a topic of plain numbers from now on, beginning with the last that it sent."""
        self._requested.add(name)
        if (last := self._last_unrequested.pop(name, None)) is not None:
            self._add_signals(self.decode([last]))

    def request_effector(self, config: GripperConfig) -> None:
        """Decode an end effector's topics from now on.

        The series of a suction cup's sensor has two columns: its reading and the ambient pressure.
        """
        if config.sensor:
            self._ambient.setdefault(config.sensor, AmbientPressure())
        if config.action and config.action not in self.actions:
            action = self.actions[config.action] = GripperAction()
            for name in filter(None, (config.status_topic, config.feedback_topic)):
                self._action_of[name] = action
        for name in config.topics:
            self.request(name)

    def decode(self, batches: Iterable[Batch]) -> list[Decoded]:
        """Decode what is understood of `batches`, without adding it yet."""
        decoded = []
        for batch in batches:
            name, kind = batch.topic.name, batch.topic.type
            if self.types.get(name, kind) != kind:
                continue
            if (
                kind in _STAMP_ONLY
                or kind in effector_types.ACTION_TYPES
                or self._ignores(batch.topic)
            ):
                decoded.append(Decoded(batch, []))
            elif kind in DECODABLE:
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
        if len(self._layouts) > _MOST_LAYOUTS:
            self._layouts.clear()
            self._streams.clear()
        self._add_signals(decoded)
        incidents, self._incidents = self._incidents, []
        return incidents

    def forget(self, before_ns: int) -> None:
        """Drop what was received before `before_ns`."""
        for series in self.series.values():
            series.forget(before_ns)
        for joints in self.joints.values():
            joints.forget(before_ns)
        for action in self.actions.values():
            action.forget(before_ns)
        self.transforms.forget(before_ns)

    def _ignores(self, topic: Topic) -> bool:
        return topic.type in _ON_REQUEST and topic.name not in self._requested

    def _add_signals(self, decoded: Iterable[Decoded]) -> None:
        parts: list[_Part] = []
        reports: dict[GripperAction, list[Batch]] = {}
        for batch, groups in decoded:
            topic, received, payloads = batch
            name, kind = topic.name, topic.type
            self.types[name] = kind
            if self._ignores(topic):
                self._last_unrequested[name] = single(topic, received.item(-1), bytes(payloads[-1]))
            elif kind in effector_types.ACTION_TYPES:
                if name in self._action_of:
                    reports.setdefault(self._action_of[name], []).append(batch)
            else:
                if kind not in _ON_REQUEST:
                    self.arrivals.append(received)
                parts += (
                    self._read_stamps(batch) if kind in _STAMP_ONLY else self._read(batch, groups)
                )
        if parts:
            self._append(self._on_one_clock(parts))
        for action, batches in reports.items():
            self._incidents += [
                _undecodable(topic, np.array([received_ns]))
                for topic, received_ns in action.add(batches)
            ]

    def _read(self, batch: Batch, groups: list[Group]) -> list[_Part]:
        topic = batch.topic
        if sum(len(group.words) for group in groups) < len(batch.payloads):
            self._incidents.append(_undecodable(topic, _damaged(batch, groups)))
        self._layouts.update(group.layout for group in groups)
        if topic.type == topics.TF and topics.is_static_tf(topic.name):
            self._add_static(batch, groups)
            return []
        if topic.type == topics.JOINT_STATE and topic.name not in self.joints:
            self.joints[topic.name] = KeyedSeries(len(JOINT_FIELDS))
        parts = []
        for layout, rows, words in groups:
            keys, stamp_columns, read = reader_for(topic.type, layout)
            received, values = batch.received_ns[rows], read(words)
            if not values.size:
                continue
            if not keys and topic.name not in self.frame_ids:
                self.frame_ids[topic.name] = frame_name(layout.strings.get("header.frame_id", ""))
            if stamp_columns is None:
                parts.append(_Part(topic, keys, Samples(received, received, values), None))
                continue
            for own_keys, samples in _by_stamp(
                keys, layout.stamps(words, stamp_columns), received, values
            ):
                parts.append(_Part(topic, own_keys, samples, self._clock_of(topic.name, own_keys)))
        return parts

    def _read_stamps(self, batch: Batch) -> list[_Part]:
        topic, received, payloads = batch
        name = topic.name
        if topic.type in topics.CAMERA_TYPES and name not in self.camera_kinds:
            self._learn_camera(batch)
        if name not in self.series:
            self.series[name] = Series(2)
            self.frame_ids[name] = header_frame(payloads[0])
        stamps = header_stamps(payloads)
        halves = np.empty((len(stamps), 2))
        halves[:, 0], halves[:, 1] = np.divmod(stamps, SECOND)
        is_video = isinstance(self.series[name], VideoSeries)
        clock = self._clock_of(name, (), StreamKind.VIDEO if is_video else StreamKind.IMAGES)
        return [_Part(topic, (), Samples(stamps, received, halves), clock)]

    def _clock_of(self, name: str, keys: Keys, kind: StreamKind = StreamKind.SIGNAL) -> StreamClock:
        # Publishers that share a topic may have clocks of their own. Their keys tell them apart.
        stream = self._streams.get((name, keys))
        if stream is None:
            stream = StreamClock(
                self._offset_of(name), kind, self._clocks, f"{name} {keys}", name in self.stepped
            )
            self._streams[name, keys] = stream
        return stream

    def _on_one_clock(self, parts: list[_Part]) -> list[_Part]:
        """The parts with the pipeline's time in place of their stamps, and one for each stream."""
        by_stream: dict[StreamClock, list[_Part]] = {}
        for part in parts:
            if part.stream:
                by_stream.setdefault(part.stream, []).append(part)
        joined = {s: interleaved([part.samples for part in own]) for s, own in by_stream.items()}
        runs = [Run(stream, each.stamp_ns, each.received_ns) for stream, each in joined.items()]
        timed = [part for part in parts if part.stream is None]
        for stream, times in zip(joined, self._clocks.times(runs), strict=True):
            topic, keys, _, _ = by_stream[stream][0]
            _, received, values = joined[stream]
            timed.append(_Part(topic, keys, Samples(times, received, values), stream))
            if stream.faults:
                faults, stream.faults = stream.faults, {}
                self._incidents += [
                    _incident(topic.name, "stamps", span, _describe(fault, topic, stream))
                    for fault, span in faults.items()
                ]
        return timed

    def _append(self, parts: list[_Part]) -> None:
        by_topic: dict[str, list[_Part]] = {}
        moving = []
        for part in parts:
            if part.topic.type == topics.TF:
                moving.append((part.keys, part.samples))
            else:
                by_topic.setdefault(part.topic.name, []).append(part)
        if moving:
            self.transforms.add_moving(moving)
        for name, own in by_topic.items():
            topic = own[0].topic
            if topic.type in _STAMP_ONLY:
                self.images[name] = own[0].samples
                self.series[name].append(own[0].samples)
            elif topic.type == topics.JOINT_STATE:
                self.joints[name].append([(part.keys, part.samples) for part in own])
            else:
                self._add_plain(topic, [part.samples for part in own])

    def _add_plain(self, topic: Topic, runs: list[Samples]) -> None:
        name = topic.name
        ambient = self._ambient.get(name)
        if name not in self.series:
            self.series[name] = Series(2 if ambient else runs[0].values.shape[1])
        series = self.series[name]
        if ambient:
            runs = [run._replace(values=run.values[:, :1]) for run in runs]
        else:
            runs = [run for run in runs if run.values.shape[1] == series.columns]
        if not runs:
            return
        samples = interleaved(runs)
        if not (finite := np.isfinite(samples.values)).all():
            samples = samples.select(finite.all(axis=1))
        if ambient and samples.size:
            readings = samples.values[:, 0]
            samples = samples._replace(values=np.column_stack((readings, ambient.update(readings))))
        if topic.type in (topics.WRENCH, effector_types.FLUID_PRESSURE):
            series.append(samples)
        else:
            series.append_unstamped(samples.received_ns, samples.values, self._offset_of(name))

    def _offset_of(self, name: str) -> int:
        return to_ns(self._offsets.get(name, 0.0))

    def _learn_camera(self, batch: Batch) -> None:
        """Find out what a camera shows, and whether it is video, from its first whole message."""
        topic = batch.topic
        for payload, received_ns in zip(batch.payloads, batch.received_ns.tolist(), strict=True):
            try:
                header = read_camera_header(topic.type, payload)
            except ValueError:
                self._incidents.append(_undecodable(topic, np.array([received_ns])))
                continue
            self.camera_kinds[topic.name] = header.kind
            self.frame_ids[topic.name] = header.frame_id
            self.series[topic.name] = VideoSeries(2) if header.codec else Series(2)
            return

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


def _damaged(batch: Batch, groups: list[Group]) -> Times:
    """The receive times of the messages that are in no group."""
    damaged = np.ones(len(batch.payloads), bool)
    for group in groups:
        damaged[group.rows] = False
    return batch.received_ns[damaged]


def _by_stamp(
    keys: Keys, stamps: Times, received: Times, values: Floats
) -> list[tuple[Keys, Samples]]:
    """Splits the messages whose transforms have different stamps into one part a transform."""
    mixed = (stamps != stamps[:, :1]).any(axis=1) if stamps.shape[1] > 1 else None
    whole = Samples(stamps[:, 0], received, values)
    if mixed is None or not mixed.any():
        return [(keys, whole)]
    parts = [] if mixed.all() else [(keys, whole.select(~mixed))]
    for index, pose in enumerate(np.split(values[mixed], len(keys), axis=1)):
        parts.append(
            (keys[index : index + 1], Samples(stamps[mixed, index], received[mixed], pose))
        )
    return parts


def _describe(fault: StampFault, topic: Topic, stream: StreamClock) -> str:
    if fault is not StampFault.AHEAD:
        return str(fault.value)
    line = f"sync: {{offsets: {{{topic.name}: {stream.suggested_offset_ns / SECOND:.2f}}}}}"
    return f"{fault.value}; set that clock, or put this in the config: {line}"


def _undecodable(topic: Topic, received: Times) -> Incident:
    detail = f"not valid {topic.type} messages; recorded, but not annotated"
    return _incident(topic.name, "undecodable", Span.of(received), detail)


def _incident(topic: str, kind: str, span: Span, detail: str) -> Incident:
    return Incident(
        topic=topic,
        kind=kind,
        start_ns=span.first_ns,
        end_ns=span.last_ns + 1,
        count=span.messages,
        detail=detail,
        received_ns=span.first_ns,
    )
