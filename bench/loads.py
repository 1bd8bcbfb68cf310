"""The benchmark loads, as serialised messages ready to publish or to write as a bag.

signals  wrench and joint states at 1 kHz and TF at 200 Hz, all times a multiplier
cell     signals, two 640x480 rgb8 cameras at 30 Hz with CameraInfo, and a 1 MiB cloud at 10 Hz

A six-joint arm sways, its gripper closes every four seconds, and its tool is pressed once a second.

    python bench/loads.py cell --seconds 60 -o BAG
"""

import argparse
import heapq
import json
import math
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import (
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

LOADS = ("signals", "cell")
SECOND = 1_000_000_000
CYCLE_SECONDS = 8  # the signals repeat after this long
NOISY_CYCLE = 7  # images and clouds repeat after this many
BAG_START_NS = 1_700_000_000 * SECOND
CAMERA_DELAY_NS = 30_000_000

GRIPPER = "robotiq_85_left_knuckle_joint"
# A UR5e's joint, child link, origin (m), origin's roll, pitch and yaw, and mean position (rad).
CHAIN = (
    ("shoulder_pan_joint", "shoulder_link", (0, 0, 0.163), (0, 0, 0), 0.0),
    ("shoulder_lift_joint", "upper_arm_link", (0, 0, 0), (math.pi / 2, 0, 0), -1.3),
    ("elbow_joint", "forearm_link", (-0.425, 0, 0), (0, 0, 0), 1.6),
    ("wrist_1_joint", "wrist_1_link", (-0.392, 0, 0.133), (0, 0, 0), -1.87),
    ("wrist_2_joint", "wrist_2_link", (0, -0.1, 0), (math.pi / 2, 0, 0), -1.57),
    ("wrist_3_joint", "tool0", (0, 0.1, 0), (-math.pi / 2, 0, 0), 0.0),
)

TYPES = get_typestore(Stores.ROS2_JAZZY)
STAMP = struct.Struct("<iI")
# Each message is serialised once with these marks, which show where to write stamps and values.
STAMP_MARK = (0x7A6B5C4D, 0x3A2B1C0D)
VALUE_MARK = 1.2345678912345e300


@dataclass(frozen=True)
class Stream:
    """One topic. `payloads` is a cycle of CDR messages, a row each. A rate of 0 is latched."""

    topic: str
    msgtype: str
    rate_hz: float
    payloads: np.ndarray
    stamp_offsets: Sequence[int]
    delay_ns: int = 0  # from a message's stamp to its sending

    @property
    def depth(self) -> int:
        return 1 if not self.rate_hz else 10 if self.rate_hz < 100 else 100

    @property
    def is_large(self) -> bool:
        return self.payloads.shape[1] > 100_000

    def stamps(self, start_ns: int, seconds: float) -> range:
        if not self.rate_hz:
            return range(start_ns, start_ns + 1)
        return range(start_ns, start_ns + round(seconds * SECOND), math.ceil(SECOND / self.rate_hz))

    def messages(self, start_ns: int, seconds: float) -> Iterator[tuple[int, str, bytes]]:
        """When to send each message, its topic and its bytes."""
        for index, stamp in enumerate(self.stamps(start_ns, seconds)):
            payload = self.payloads[index % len(self.payloads)].data
            for offset in self.stamp_offsets:
                STAMP.pack_into(payload, offset, *divmod(stamp, SECOND))
            yield stamp + self.delay_ns, self.topic, payload.tobytes()

    def stamp_of(self, payload: bytes) -> int:
        seconds, nanoseconds = STAMP.unpack_from(payload, self.stamp_offsets[0])
        return seconds * SECOND + nanoseconds


def message(name: str, *fields: Any) -> Any:
    return TYPES.types[name.replace("/", "/msg/")](*fields)


def header(frame: str) -> Any:
    return message("std_msgs/Header", message("builtin_interfaces/Time", *STAMP_MARK), frame)


def transform(parent: str, child: str, xyz: Sequence[float], xyzw: Sequence[float]) -> Any:
    pose = message(
        "geometry_msgs/Transform",
        message("geometry_msgs/Vector3", *xyz),
        message("geometry_msgs/Quaternion", *xyzw),
    )
    return message("geometry_msgs/TransformStamped", header(parent), child, pose)


def offsets_of(mark: bytes, payload: bytes) -> list[int]:
    offsets = [payload.find(mark)]
    while offsets[-1] >= 0:
        offsets.append(payload.find(mark, offsets[-1] + len(mark)))
    return offsets[:-1]


def stream(
    topic: str, rate_hz: float, template: Any, values: np.ndarray | None = None, delay_ns: int = 0
) -> Stream:
    """A stream of copies of `template`, its marked fields taking one row of `values` each."""
    payload = bytes(TYPES.serialize_cdr(template, template.__msgtype__))
    values = np.empty((1, 0)) if values is None else np.ascontiguousarray(values, "<f8")
    payloads = np.tile(np.frombuffer(payload, np.uint8), (len(values), 1))
    offsets = np.array(offsets_of(struct.pack("<d", VALUE_MARK), payload), int)
    payloads[:, (offsets[:, None] + np.arange(8)).ravel()] = values.view(np.uint8)
    stamp_offsets = offsets_of(STAMP.pack(*STAMP_MARK), payload)
    return Stream(topic, template.__msgtype__, rate_hz, payloads, stamp_offsets, delay_ns)


def cycle_times(rate_hz: float) -> np.ndarray:
    return np.arange(round(CYCLE_SECONDS * rate_hz)) / rate_hz


def joint_positions(times: np.ndarray) -> np.ndarray:
    phases = 2 * np.pi * times[:, None] / CYCLE_SECONDS + np.arange(len(CHAIN))
    return np.array([mean for *_, mean in CHAIN]) + 0.2 * np.sin(phases)


def wrench_stream(rate_hz: float, arm: str) -> Stream:
    """Compensated for the tool's weight, as a UR's is, with a bias, noise and a 20 N press."""
    times = cycle_times(rate_hz)
    press = np.interp(times % 1, [0.6, 0.62, 0.85, 0.87], [0, 1, 1, 0])
    noise = np.random.default_rng(0).normal(0, [0.15] * 3 + [0.01] * 3, (len(times), 6))
    bias = np.array([0.8, -0.5, 1.2, 0.02, -0.03, 0.01])
    values = bias + noise + np.outer(press, [2, 1, -20, 0.1, 0.2, 0])
    vector = message("geometry_msgs/Vector3", *[VALUE_MARK] * 3)
    wrench = message("geometry_msgs/Wrench", vector, vector)
    template = message("geometry_msgs/WrenchStamped", header(f"{arm}tool0"), wrench)
    return stream(f"/{arm}wrench", rate_hz, template, values)


def joint_stream(rate_hz: float, arm: str) -> Stream:
    times = cycle_times(rate_hz)
    gripper = np.interp(times % 4, [1, 1.5, 3, 3.5], [0, 0.5, 0.5, 0])
    position = np.column_stack([joint_positions(times), gripper])
    velocity = np.gradient(position, 1 / rate_hz, axis=0)
    effort = 2 * np.cos(position) + np.random.default_rng(1).normal(0, 0.05, position.shape)
    effort[:, -1] = 0
    names = [arm + joint for joint, *_ in CHAIN] + [arm + GRIPPER]
    marks = np.full(len(names), VALUE_MARK)
    template = message("sensor_msgs/JointState", header(""), names, marks, marks, marks)
    values = np.hstack([position, velocity, effort])
    return stream(f"/{arm}joint_states", rate_hz, template, values)


def tf_stream(rate_hz: float, arm: str) -> Stream:
    angles = joint_positions(cycle_times(rate_hz))
    parent, transforms, quaternions = "base_link", [], []
    for (_, link, xyz, rpy, _), angle in zip(CHAIN, angles.T, strict=True):
        transforms.append(transform(parent, arm + link, xyz, [VALUE_MARK] * 4))
        turn = Rotation.from_rotvec(np.outer(angle, [0, 0, 1]))
        quaternions.append((Rotation.from_euler("xyz", rpy) * turn).as_quat())
        parent = arm + link
    return stream("/tf", rate_hz, message("tf2_msgs/TFMessage", transforms), np.hstack(quaternions))


def picture(height: int, width: int, seed: int) -> np.ndarray:
    """Shaded, with sensor noise, so that it compresses no better than a real one."""
    shade = np.add.outer(np.arange(height), np.arange(width))[..., None] * [0.1, 0.15, 0.2]
    return (shade + np.random.default_rng(seed).integers(0, 16, shade.shape)).astype(np.uint8)


def camera_streams(name: str, seed: int, height: int = 480, width: int = 640) -> list[Stream]:
    frame = header(f"{name}_optical_frame")
    pixels = picture(height, width, seed).ravel()
    image = message("sensor_msgs/Image", frame, height, width, "rgb8", 0, 3 * width, pixels)
    return [
        noisy(stream(f"/{name}/image_raw", 30, image, delay_ns=CAMERA_DELAY_NS)),
        info_stream(name, 30, height, width),
    ]


def noisy(still: Stream) -> Stream:
    """A real sensor never repeats itself: the lowest bits of its data differ each time."""
    payloads = np.tile(still.payloads, (NOISY_CYCLE, 1))
    data = payloads[:, 256:-4:4]
    data ^= np.random.default_rng(0).integers(0, 2, data.shape, np.uint8)
    return replace(still, payloads=payloads)


def info_stream(name: str, rate_hz: float, height: int, width: int) -> Stream:
    frame, focal = header(f"{name}_optical_frame"), width * 15 / 16
    projection = np.array([[focal, 0, width / 2, 0], [0, focal, height / 2, 0], [0, 0, 1, 0]])
    whole_image = message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    matrices = (np.zeros(5), projection[:, :3].ravel(), np.eye(3).ravel(), projection.ravel())
    info = message(
        "sensor_msgs/CameraInfo", frame, height, width, "plumb_bob", *matrices, 0, 0, whole_image
    )
    return stream(f"/{name}/camera_info", rate_hz, info, delay_ns=CAMERA_DELAY_NS)


def cloud_stream() -> Stream:
    count, names, float32 = 65536, ("x", "y", "z", "intensity"), 7
    points = np.random.default_rng(4).uniform(-2, 2, 4 * count).astype("<f4").view(np.uint8)
    fields = [message("sensor_msgs/PointField", n, 4 * i, float32, 1) for i, n in enumerate(names)]
    layout = (1, count, fields, False, 16, 16 * count)
    cloud = message("sensor_msgs/PointCloud2", header("lidar"), *layout, points, True)
    return noisy(stream("/lidar/points", 10, cloud, delay_ns=CAMERA_DELAY_NS))


def signal_streams(multiplier: float, arm: str = "") -> list[Stream]:
    """`arm` begins the names of the topics, joints and frames."""
    return [
        wrench_stream(1000 * multiplier, arm),
        joint_stream(1000 * multiplier, arm),
        tf_stream(200 * multiplier, arm),
    ]


def sensor_streams() -> list[Stream]:
    mounts = [
        transform("base_link", "front_optical_frame", (-0.55, -0.13, 1.4), (1, 0, 0, 0)),
        transform("tool0", "wrist_optical_frame", (0, -0.06, -0.05), (0, 0, 0, 1)),
        transform("base_link", "lidar", (0.3, 0, 0.5), (0, 0, 0, 1)),
    ]
    return [
        stream("/tf_static", 0, message("tf2_msgs/TFMessage", mounts)),
        *camera_streams("front", seed=2),
        *camera_streams("wrist", seed=3),
        cloud_stream(),
    ]


def streams_by_process(load: str, multiplier: float = 1) -> list[list[Stream]]:
    """The streams of a load, grouped by the process that publishes them."""
    return [signal_streams(multiplier), *([sensor_streams()] if load == "cell" else [])]


def streams_of(load: str, multiplier: float = 1) -> list[Stream]:
    return [each for group in streams_by_process(load, multiplier) for each in group]


def in_order(
    streams: Sequence[Stream], start_ns: int, seconds: float
) -> Iterator[tuple[int, str, bytes]]:
    """When to send each message of the streams, its topic and its bytes."""
    return heapq.merge(*(each.messages(start_ns, seconds) for each in streams))


def offered_qos(source: Stream) -> Qos:
    never = QosTime(0, 0)
    return Qos(
        QosHistory.KEEP_LAST,
        source.depth,
        QosReliability.RELIABLE,
        QosDurability.VOLATILE if source.rate_hz else QosDurability.TRANSIENT_LOCAL,
        deadline=never,
        lifespan=never,
        liveliness=QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=never,
        avoid_ros_namespace_conventions=False,
    )


def write_bag(path: Path, streams: Sequence[Stream], seconds: float) -> dict[str, int]:
    """Write an uncompressed MCAP bag. Returns the number of messages of each topic."""
    counts: Counter[str] = Counter()
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        connections = {
            each.topic: writer.add_connection(
                each.topic, each.msgtype, typestore=TYPES, offered_qos_profiles=[offered_qos(each)]
            )
            for each in {each.topic: each for each in streams}.values()
        }
        for sent_ns, topic, payload in in_order(streams, BAG_START_NS, seconds):
            writer.write(connections[topic], sent_ns, payload)
            counts[topic] += 1
    return dict(counts)


def load_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("load", choices=LOADS)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--multiplier", type=float, default=1, help="of the signals' rates")
    return parser


if __name__ == "__main__":
    parser = load_parser(__doc__)
    parser.add_argument("-o", "--output", type=Path, required=True, help="the new bag")
    args = parser.parse_args()
    print(json.dumps(write_bag(args.output, streams_of(args.load, args.multiplier), args.seconds)))
