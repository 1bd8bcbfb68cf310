"""From the arrival of the sample that decided an event to the event's, at one subscriber."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from baseline import message_class
from loads import SECOND, Stream
from publish import publishing
from trial import DRAIN_SECONDS, WARM_UP_SECONDS, listening, running, suite


def drain(subscription: Any) -> Iterator[tuple[Any, int]]:
    """Waiting messages, with the time that DDS received them, which our polling cannot delay."""
    while taken := subscription.handle.take_message(subscription.msg_type, subscription.raw):
        message, info = taken
        yield message, info["received_timestamp"]


def event_latencies(groups: Sequence[Sequence[Stream]], seconds: float) -> np.ndarray:
    """Milliseconds, for each event of one run of the suite. Needs Fast DDS, Jazzy or later."""
    streams = [stream for group in groups for stream in group]
    wrench = next(stream for stream in streams if stream.topic == "/wrench")
    samples, events = [], []
    with (
        tempfile.TemporaryDirectory(prefix="robot_annotate_bench_") as folder,
        publishing(groups) as publishers,
        running(suite(Path(folder), streams), Path(folder, "log")),
        listening() as (node, announced),
    ):
        start_ns = publishers.start(WARM_UP_SECONDS + seconds)
        wrenches = node.create_subscription(
            message_class(wrench.msgtype), wrench.topic, lambda _: None, 2000, raw=True
        )
        while time.time_ns() < start_ns + (WARM_UP_SECONDS + seconds + DRAIN_SECONDS) * SECOND:
            time.sleep(0.1)
            samples += [(wrench.stamp_of(data), arrival) for data, arrival in drain(wrenches)]
            for event, arrival in drain(announced):
                events.append((event.decided.sec * SECOND + event.decided.nanosec, arrival))
        publishers.wait()

    # Joint states share the wrench's stamps and are sent with it, so it stands for both.
    stamps, sample_arrivals = np.array(samples).T
    first_ns = max(stamps[0], start_ns + WARM_UP_SECONDS * SECOND)
    decided, arrivals = np.array([e for e in events if e[0] >= first_ns], int).reshape(-1, 2).T
    return (arrivals - sample_arrivals[np.searchsorted(stamps, decided, "right") - 1]) / 1e6
