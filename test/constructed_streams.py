"""Streams whose true values are known at every instant, and a way to run them through."""

import numpy as np
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from robot_annotate.codec.frames import decode_frames, encode_frames
from robot_annotate.core import topics
from robot_annotate.core.config import ArmConfig, Config, GripperConfig, SyncConfig
from robot_annotate.core.messages import Arrivals, Batch, Topic, merged
from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.pipeline import Annotations, Pipeline

STORE = get_typestore(Stores.ROS2_JAZZY)
START = 1_800_000_000 * SECOND
JOINTS = ("shoulder", "elbow", "finger")
ARM = ArmConfig(
    wrench="/wrench",
    joint_states=("/joint_states",),
    joints=JOINTS[:2],
    base_frame="base_link",
    tool_frame="tool0",
    gripper=GripperConfig("finger", open=0.0, closed=20.0),
)
TOOL_LENGTH = 0.2


def config(**sync):
    return Config(arms={"arm": ARM}, sync=SyncConfig(**sync))


def signal(times):
    """Rises by at least 0.7 a second, so an error in value bounds the error in time."""
    seconds = (np.asarray(times) - START) / SECOND
    return seconds + 0.1 * np.sin(3 * seconds)


def time_error(values, times):
    """The most, in seconds, by which `values` are ahead of or behind the signal at `times`."""
    assert len(times)
    return np.abs(np.transpose(values) - signal(times)).max() / 0.7


def instants(rate, begin=0.0, end=3.0, jitter=0.2):
    """Sample times that wander by `jitter` of a period."""
    seconds = np.arange(begin, end, 1 / rate)
    seconds += np.random.default_rng(rate).uniform(0, jitter / rate, len(seconds))
    return START + (seconds * SECOND).astype(np.int64)


def message(kind, *fields):
    return STORE.types[kind if "/" in kind else f"geometry_msgs/msg/{kind}"](*fields)


def header(stamp, frame=""):
    time = message("builtin_interfaces/msg/Time", *divmod(int(stamp), SECOND))
    return message("std_msgs/msg/Header", time, frame)


def transform(stamp, parent, child, pose):
    rigid = message("Transform", message("Vector3", *pose[:3]), message("Quaternion", *pose[3:]))
    return message("TransformStamped", header(stamp, parent), child, rigid)


def batch(name, kind, received, messages):
    payloads = [bytes(STORE.serialize_cdr(each, kind)) for each in messages]
    return Batch(Topic(name, kind), np.asarray(received, np.int64), payloads)


def stream(name, kind, fields, times, stamps=None, latency_ms=1):
    """Messages sampled at `times`; `fields` makes each from its stamp and the signal's value."""
    pairs = zip(times if stamps is None else stamps, signal(times).tolist(), strict=True)
    messages = (message(kind, *fields(stamp, value)) for stamp, value in pairs)
    return batch(name, kind, times + latency_ms * MILLISECOND, messages)


def wrenches(times, frame="tool0", **timing):
    def fields(stamp, value):
        vector = message("Vector3", value, value, value)
        return header(stamp, frame), message("Wrench", vector, vector)

    return stream("/wrench", topics.WRENCH, fields, times, **timing)


def joint_states(times, names=JOINTS, arrays=3, **timing):
    """Each joint is the signal plus its index in JOINTS, in the first `arrays` of its arrays."""

    def fields(stamp, value):
        values = np.array([value + JOINTS.index(name) for name in names])
        return header(stamp), list(names), *[values] * arrays, *[np.empty(0)] * (3 - arrays)

    return stream("/joint_states", topics.JOINT_STATE, fields, times, **timing)


def flange_poses(times, **timing):
    """The flange moves along x, and turns about z, by the signal."""

    def fields(stamp, value):
        pose = (value, 0.0, 0.0, 0.0, 0.0, np.sin(value / 2), np.cos(value / 2))
        return [[transform(stamp, "base_link", "flange", pose)]]

    return stream("/tf", topics.TF, fields, times, **timing)


def tool_mount():
    mount = transform(0, "flange", "tool0", (0.0, 0.0, TOOL_LENGTH, 0.0, 0.0, 0.0, 1.0))
    return batch("/tf_static", topics.TF, [START], [message(topics.TF, [mount])])


def images(times, name="/camera/image", latency_ms=30, **timing):
    def fields(stamp, _):
        return header(stamp, "optical"), "jpeg", np.zeros(8, np.uint8)

    return stream(name, topics.COMPRESSED_IMAGE, fields, times, latency_ms=latency_ms, **timing)


def scans(times, **timing):
    def fields(stamp, _):
        return header(stamp, "laser"), *[0.0] * 7, *np.zeros((2, 4), np.float32)

    return stream("/scan", topics.LASER_SCAN, fields, times, **timing)


FRAME_TIMES = instants(30, 0.1, 2.8)
WRENCH_TIMES, JOINT_TIMES, POSE_TIMES = instants(500), instants(250), instants(100)
_ROBOT = {
    "camera": images(FRAME_TIMES),
    "wrench": wrenches(WRENCH_TIMES),
    "joints": joint_states(JOINT_TIMES, latency_ms=3),
    "pose": flange_poses(POSE_TIMES, latency_ms=8),
    "mount": tool_mount(),
}


def robot(**replaced):
    """Three seconds of a well-behaved robot, with some streams replaced, added or None."""
    return merged(each for each in (_ROBOT | replaced).values() if each)


def steps(batches, cuts=None):
    """`batches` in steps that end at `cuts`, or every 100 ms."""
    until = max(int(each.received_ns[-1]) for each in batches) + 1
    return Arrivals(batches, until).cut(
        range(START, until, 100 * MILLISECOND) if cuts is None else cuts
    )


def run(batches, settings=None, cuts=None, policy=None, announce=True):
    """Everything that a pipeline makes of `batches`."""
    pipeline, whole = Pipeline(settings or config(), policy), Annotations()
    for each in batches if announce else ():
        pipeline.announce(each.topic)
    for out in (*map(pipeline.step, steps(batches, cuts)), pipeline.finish()):
        for name in Annotations.__slots__:
            getattr(whole, name).extend(getattr(out, name))
    return whole


def joined(runs):
    return decode_frames(map(encode_frames, runs))


def frames_of(*arguments, **options):
    return joined(run(*arguments, **options).frames)


def worst_errors(frames, rows=slice(None)):
    """Seconds by which each of the arm's signals is off the frames' instants, at the worst."""
    arm, times = frames.arms["arm"], frames.time_ns[rows]
    turn = np.unwrap(Rotation.from_quat(arm.tool_pose[rows, 3:]).as_euler("zyx")[:, 0])
    signals = {
        "position": arm.position[rows] - np.arange(len(JOINTS)),
        "wrench": arm.wrench[rows],
        "translation": arm.tool_pose[rows, 0],
        "rotation": turn,
    }
    return {name: time_error(values, times) for name, values in signals.items()}


def assert_on_time(frames, rows=slice(None), within=1e-4):
    errors = worst_errors(frames, rows)
    assert all(error < within for error in errors.values()), errors
