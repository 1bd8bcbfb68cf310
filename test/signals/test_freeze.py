import numpy as np

import constructed_streams as streams
from robot_annotate.core import topics
from robot_annotate.core.time import MILLISECOND
from robot_annotate.signals.freeze import Freeze


def spans(*states):
    """What is found in these joint states, 200 ms apart, with the last repeated for two seconds."""
    times = streams.START + 200 * MILLISECOND * np.arange(len(states) + 10)
    payloads = [
        streams.message(
            topics.JOINT_STATE,
            streams.header(int(time)),
            names,
            np.full(len(names), position),
            np.empty(0),
            np.empty(0),
        )
        for time, (names, position) in zip(times, [*states, *states[-1:] * 10], strict=True)
    ]
    batch = streams.batch("/joint_states", topics.JOINT_STATE, times, payloads)
    return list(Freeze(topics.JOINT_STATE).spans(batch))


def test_joints_that_halt_in_mid_motion_are_frozen():
    assert spans((["a", "b", "c"], 0.0), (["a", "b", "c"], 1.0))


def test_another_publishers_joints_are_not_taken_for_motion():
    assert not spans((["a", "b", "c"], 1.0), (["finger"], 0.0))
    assert not spans((["a", "b", "c"], 1.0), (["d", "e", "f"], 0.0))
