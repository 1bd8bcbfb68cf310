"""Wrenches and poses built from the habits of real sensors, and a way to run `ContactSense`."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from robot_annotate.core.config import ArmConfig, GripperConfig
from robot_annotate.core.samples import Samples
from robot_annotate.core.time import SECOND
from robot_annotate.physics.contact.sense import ContactSense
from robot_annotate.physics.evidence import Grip, GripChange, GripPhase
from robot_annotate.signals.arm_signals import ArmSignals

START = 1_800_000_000 * SECOND
T = np.arange(0, 10, 0.002)
BARE = ArmConfig(wrench="/wrench")
JAWS = ArmConfig(wrench="/wrench", gripper=GripperConfig(joint="finger", open=1, closed=0))


class Result(NamedTuple):
    sense: ContactSense
    live: list
    """Events, then loads."""
    settled: list


def at(seconds):
    return START + round(seconds * SECOND)


def samples(seconds, values):
    stamps = START + (seconds * SECOND).astype(np.int64)
    return Samples(stamps, stamps + 10**6, np.reshape(values, (len(seconds), -1)))


def wrench(seconds, z, noise=0.05):
    """A reading of `z` newtons along the sensor's z."""
    values = np.random.default_rng(0).normal(0, noise, (len(seconds), 6)) * [1, 1, 1, 0.1, 0.1, 0.1]
    values[:, 2] += z
    return samples(seconds, values)


def pose(seconds, x=0.0, y=0.0, z=0.0, turn=(0.0, 0.0, 0.0)):
    """The tool at a position, turned by a rotation vector; each part may vary with time."""
    columns = np.column_stack(np.broadcast_arrays(seconds, x, y, z, *turn))
    rotations = Rotation.from_rotvec(columns[:, 4:]).as_matrix()
    return samples(seconds, np.concatenate((rotations, columns[:, 1:4, None]), axis=2))


def loaded(seconds, poses, mass, up=(0, 0, 1), lag=0.0, push=0.0):
    """What a raw sensor reads of a mass that moves so, and of a `push` in the base frame."""
    matrices = poses.values.reshape(-1, 3, 4)
    acceleration = np.gradient(np.gradient(matrices[:, :, 3], seconds, axis=0), seconds, axis=0)
    force = push - np.reshape(mass, (-1, 1)) * (9.81 * np.array(up) + acceleration)
    felt = wrench(seconds, 0.0)
    for axis, column in enumerate(np.einsum("nij,ni->jn", matrices[:, :, :3], force)):
        felt.values[:, axis] += np.interp(seconds - lag, seconds, column)
    return felt


def between(seconds, begin, end):
    return (seconds >= begin) & (seconds < end)


def stroke(seconds, begin, end):
    """A smooth move from 0 to 1."""
    share = np.clip((seconds - begin) / (end - begin), 0, 1)
    return share**3 * (10 - 15 * share + 6 * share**2)


def feel(config=BARE, grip=None, cuts=(), sense=None, mounted=True, **signals):
    """Run the signals in steps cut at these times. `grip` is when jaws close, shut and open."""
    sense = sense or ContactSense(config)
    phases = zip((GripPhase.CLOSING, GripPhase.SHUT, GripPhase.OPEN), grip or (), strict=False)
    changes = [GripChange(phase, at(time), at(time + 0.03)) for phase, time in phases if time]
    events, loads = [], []
    for begin, end in pairwise(map(at, (0, *cuts, 10_000))):
        step = {
            name: value.select(slice(*value.received_ns.searchsorted((begin, end))))
            if isinstance(value, Samples)
            else value
            for name, value in signals.items()
        }
        grips = [change for change in changes if begin <= change.received_ns < end]
        sensor = np.eye(4) if mounted else None
        felt = sense.update(ArmSignals(end, sensor_in_tool=sensor, **step), [], grips)
        events += felt.events
        loads += felt.loads
    grips = [Grip(*(time and at(time) for time in grip))] if grip else []
    settled = sense.hindsight(0, at(10_000))(grips)
    return Result(sense, events + loads, settled.events + settled.loads)


def timeline(found):
    """Each event's type, or load's news, with its time in seconds."""
    return [
        (getattr(item, "type", None) or item.news.value, (item.stamp_ns - START) / SECOND)
        for item in found
    ]


def near(*expected, within=0.05):
    return [(kind, pytest.approx(time, abs=within)) for kind, time in expected]


def contact(start, end, within=0.05):
    return near(("contact_start", start), ("contact_end", end), within=within)


def both(result):
    """The timeline, which must be of the same kinds live and settled."""
    live, settled = timeline(result.live), timeline(result.settled)
    assert near(*sorted(live), within=0.1) == sorted(settled), f"{live} live, {settled} settled"
    return live
