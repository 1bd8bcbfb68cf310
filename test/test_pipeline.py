"""The pipeline's output does not depend on where its input is cut."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rosbags.highlevel import AnyReader

from constructed_streams import (
    FRAME_TIMES,
    JOINT_TIMES,
    JOINTS,
    POSE_TIMES,
    START,
    WRENCH_TIMES,
    config,
    flange_poses,
    images,
    instants,
    joint_states,
    robot,
    run,
    scans,
    wrenches,
)
from robot_annotate.codec.frames import encode_frames
from robot_annotate.core.config import Config
from robot_annotate.core.messages import Topic, merged, single
from robot_annotate.core.time import MILLISECOND, SECOND

SAMPLE = Path(__file__).parents[1] / "sample"
SEEDS = st.integers(0, 2**32)


def quick(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


def outcome(*arguments, **options):
    """A pipeline's output, with its frames as the bytes that would be recorded."""
    out = run(*arguments, **options)
    frames = [payload for each in out.frames for payload in encode_frames(each).payloads]
    return {
        "frames": frames,
        "events": out.events,
        "segments": out.segments,
        "models": out.models,
        "setups": out.setups,
        "damaged": sum(incident.count for incident in out.incidents),
    }


def random_cuts(batches, random):
    """Cuts anywhere, on and just after messages, and around every message of one stretch."""
    received = np.sort(np.concatenate([each.received_ns for each in batches]))
    count = int(2 ** random.uniform(0, 7))
    anywhere = random.integers(received[0] + 1, received[-1], count)
    at_messages = random.choice(received, count) + random.integers(0, 2, count)
    stretch = received[random.integers(len(received)) :][:40]
    cuts = np.concatenate((anywhere, at_messages, stretch))
    return cuts[cuts > received[0]].tolist()


def assert_same(actual, expected):
    for name, values in expected.items():
        assert actual[name] == values, name


@cache
def sample():
    with AnyReader([SAMPLE]) as reader:
        batches = merged(
            single(Topic(connection.topic, connection.msgtype), received, payload)
            for connection, received, payload in reader.messages()
        )
    return batches, outcome(batches, Config(), cuts=[])


@quick(4)
@given(SEEDS)
def test_on_the_sample(seed):
    batches, whole = sample()
    assert {"grasp", "release"} <= {event.type for event in whole["events"]}
    cuts = random_cuts(batches, np.random.default_rng(seed))
    assert_same(outcome(batches, Config(), cuts), whole)


def unruly_robot(random):
    def unruly(make, times, *arguments):
        """A stream that starts late, has a gap, and has some stamps wrong and messages damaged."""
        seconds = (times - START) / SECOND
        begin, gap = random.uniform(0, 0.6), random.uniform(1, 3)
        times = times[(seconds > begin) & (np.abs(seconds - gap) > random.uniform(0, 0.3))]
        errors = random.choice([-(10**8), -2, -0.02, 0.02, 0.2, 2, 10**8], len(times)) * SECOND
        wrong = random.random(len(times)) < random.choice([0, 0.02, 0.3])
        stamps = times + errors.astype(np.int64) * wrong
        made = make(times, *arguments, stamps=stamps, latency_ms=int(random.choice([1, 20, 260])))
        row = random.integers(len(times))
        made.payloads[row] = made.payloads[row][:-8]
        return made

    return robot(
        camera=unruly(images, FRAME_TIMES) if random.random() < 0.7 else None,
        scan=unruly(scans, instants(12)),
        wrench=unruly(wrenches, WRENCH_TIMES[::2]),
        pose=unruly(flange_poses, POSE_TIMES),
        joints=unruly(joint_states, JOINT_TIMES[::2], JOINTS),
        positions=unruly(joint_states, instants(20), JOINTS, 1),
        gripper=unruly(joint_states, instants(40), JOINTS[2:]),
    )


@quick(25)
@given(SEEDS)
def test_on_unruly_streams(seed):
    random = np.random.default_rng(seed)
    batches = unruly_robot(random)
    options = {"settings": config() if seed % 2 else Config(), "announce": seed % 3 > 0}
    whole = outcome(batches, cuts=[], **options)
    assert whole["frames"]
    assert_same(outcome(batches, cuts=random_cuts(batches, random), **options), whole)


@pytest.mark.parametrize("step_ms", [700, 45_000])
def test_across_a_long_silence(step_ms):
    batches = [wrenches(np.concatenate((instants(50, 0, 20), instants(50, 200, 201))))]
    cuts = range(START + SECOND, START + 201 * SECOND, step_ms * MILLISECOND)
    assert_same(outcome(batches, cuts=cuts), outcome(batches, cuts=[]))
