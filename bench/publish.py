"""Publish a benchmark load on this machine, once every topic has a subscriber.

scripts/env python bench/publish.py cell --seconds 60
"""

import json
import multiprocessing
import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection

import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from baseline import message_class
from loads import SECOND, Stream, in_order, load_parser, streams_by_process

MATCH_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Sent:
    counts: dict[str, int]
    behind_seconds: float  # how late the last message left; large if the rate was out of reach


def keep_dds_local() -> None:
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


def publish(streams: Sequence[Stream], parent: Connection) -> None:
    """One publishing process: reports its unheard topics, is told when to start, reports `Sent`."""
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node(f"load_{os.getpid()}")
    publishers = {}
    for stream in streams:
        qos = QoSProfile(depth=stream.depth)
        if not stream.rate_hz:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        publishers[stream.topic] = node.create_publisher(
            message_class(stream.msgtype), stream.topic, qos
        )

    deadline = time.monotonic() + MATCH_TIMEOUT_SECONDS
    unheard = list(publishers)
    while unheard and time.monotonic() < deadline:
        time.sleep(0.05)
        unheard = [topic for topic in unheard if not publishers[topic].get_subscription_count()]
    parent.send(unheard)

    counts: Counter[str] = Counter()
    early_ns = 0
    for due_ns, topic, payload in in_order(streams, *parent.recv()):
        if (early_ns := due_ns - time.time_ns()) > 0:
            time.sleep(early_ns / SECOND)
        publishers[topic].publish(payload)
        counts[topic] += 1
    parent.send(Sent(dict(counts), max(0, -early_ns / SECOND)))
    parent.recv()  # stay, so that what is still unacknowledged can be sent again
    rclpy.shutdown()


class Publishers:
    def __init__(self, pipes: Sequence[Connection]) -> None:
        self._pipes = pipes

    def start(self, seconds: float) -> int:
        """Wait for subscribers, then begin. Returns the first stamp, in wall-clock nanoseconds."""
        if unheard := [topic for pipe in self._pipes for topic in pipe.recv()]:
            raise TimeoutError(f"nothing subscribed to {', '.join(unheard)}")
        start_ns = time.time_ns() + SECOND // 10
        for pipe in self._pipes:
            pipe.send((start_ns, seconds))
        return start_ns

    def wait(self) -> Sent:
        reports = [pipe.recv() for pipe in self._pipes]
        counts = {topic: count for report in reports for topic, count in report.counts.items()}
        return Sent(counts, max(report.behind_seconds for report in reports))


@contextmanager
def publishing(groups: Sequence[Sequence[Stream]]) -> Iterator[Publishers]:
    """A process for each group of streams."""
    context = multiprocessing.get_context("spawn")
    pipes, processes = [], []
    for streams in groups:
        ours, theirs = context.Pipe()
        process = context.Process(target=publish, args=(streams, theirs), daemon=True)
        process.start()
        theirs.close()
        pipes.append(ours)
        processes.append(process)
    yield Publishers(pipes)
    for pipe, process in zip(pipes, processes, strict=True):
        pipe.send(None)
        process.join()


if __name__ == "__main__":
    args = load_parser(__doc__).parse_args()
    keep_dds_local()
    with publishing(streams_by_process(args.load, args.multiplier)) as publishers:
        publishers.start(args.seconds)
        print(json.dumps(publishers.wait().counts))
        time.sleep(1)  # for the last retransmissions
