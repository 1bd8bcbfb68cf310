"""The annotator and the recorder on the ROS graph: either alone, or both in one node."""

from __future__ import annotations

import ctypes
import gc
import logging
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile

from robot_annotate.codec.own_messages import encode
from robot_annotate.codec.typestore import own_topic
from robot_annotate.core import topics
from robot_annotate.core.messages import Batch
from robot_annotate.core.status import Status
from robot_annotate.nodes import diagnostics
from robot_annotate.nodes.graph import Graph
from robot_annotate.nodes.interfaces import message_class
from robot_annotate.nodes.runtime import spinning
from robot_annotate.nodes.services import Services
from robot_annotate.record.live import Live
from robot_annotate.record.wall_clock import read_clocks
from robot_annotate.robot.profiles import load_config, with_topics_renamed

logger = logging.getLogger(__name__)

_PROMPT_EVERY_S = 0.012
"""Between drains, while another node is waiting for events or frames."""
_ANNOTATE_EVERY_S = 0.03
_RECORD_EVERY_S = 0.05
"""Fewer and larger drains are cheaper, and what is recorded is the same."""
_POLL_EVERY_S = 0.2


@dataclass(frozen=True, slots=True)
class Options:
    """What the command line or the node's parameters ask for."""

    config: str | None = None
    output: Path | None = None
    """None for the annotator alone."""
    annotate: bool = True
    start: bool = False
    page: tuple[str, int] | None = None
    """Where the live page listens."""


def run_suite(node: Any, options: Options, stop: threading.Event) -> bool:
    """Run until `stop` is set. Returns whether every episode was written whole."""
    config = with_topics_renamed(load_config(options.config), node.resolve_topic_name)
    with ExitStack() as stack:
        live = Live(config, options.output, options.annotate, options.start)
        suite = _Suite(node, live)
        stack.enter_context(spinning(node))
        if options.page:
            from robot_annotate.web.live.server import LivePage
            from robot_annotate.web.server import serving

            link = stack.enter_context(serving(LivePage(live).app, *options.page, next_free=True))
            logger.info("the live page is at %s", link)
        stack.callback(suite.close)
        _reuse_large_blocks()
        # A full collection, now and then, would otherwise walk all that was imported.
        gc.collect()
        gc.freeze()
        while not stop.is_set():
            began = time.monotonic()
            suite.tick(began)
            time.sleep(max(began + suite.period_s - time.monotonic(), 0.001))
    return not (live.recorder and live.recorder.failed)


class _Suite:
    def __init__(self, node: Any, live: Live) -> None:
        self._node, self._live = node, live
        self._graph = Graph(node, live.config, everything=live.recorder is not None)
        self._polled = self._diagnosed = 0.0
        self.period_s = _RECORD_EVERY_S
        published = list(topics.DERIVED if live.annotator else ())
        if live.recorder:
            published += topics.STATUS, topics.TAGS, topics.SEGMENTS, topics.INCIDENTS
            for name in (*topics.COMMANDS, *(() if live.annotator else topics.DERIVED)):
                self._graph.listen_to_own(name)
            Services(node, live)
        self._publishers = {name: self._publisher(name) for name in set(published)}
        self._diagnostics = node.create_publisher(
            message_class(diagnostics.TYPE), "/diagnostics", 5
        )
        live.listen(self._publish_status)

    def tick(self, now: float) -> None:
        if now - self._polled >= _POLL_EVERY_S:
            self._polled = now
            self._poll()
        batches, clock = self._graph.drain()
        self._publish(self._live.tick(batches, clock, *read_clocks()))

    def close(self) -> None:
        try:
            self.tick(time.monotonic())
        finally:
            self._publish(self._live.close())
            self._graph.close()

    def _poll(self) -> None:
        graph, live = self._graph, self._live
        for intake in graph.intakes:
            if intake.heard and live.recorder and intake.topic.name not in topics.OWN_TYPES:
                live.recorder.health.count(intake.topic, intake.take_counts())
        if live.annotator:
            frames, events = (
                self._publishers[name].get_subscription_count()
                for name in (topics.FRAMES, topics.EVENTS)
            )
            live.annotator.hurry_frames(frames > 0)
            self.period_s = _PROMPT_EVERY_S if frames or events else _ANNOTATE_EVERY_S
        if graph.poll():
            live.time.told = self._node.get_parameter("use_sim_time").value
            live.time.offered = graph.has_clock
            live.see_graph((i.topic for i in graph.intakes), graph.hints, graph.left_out)

    def _publisher(self, name: str) -> Any:
        topic = own_topic(name)
        qos = QoSProfile(depth=1 if topic.latched else 1000)
        if topic.latched:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        return self._node.create_publisher(message_class(topic.type), name[1:], qos)

    def _publish(self, batches: list[Batch]) -> None:
        for topic, _, payloads in batches:
            for payload in payloads:
                self._publishers[topic.name].publish(payload)

    def _publish_status(self, status: Status) -> None:
        if publisher := self._publishers.get(topics.STATUS):
            publisher.publish(encode(topics.OWN_TYPES[topics.STATUS], status))
        if time.monotonic() - self._diagnosed > 0.9:
            self._diagnosed = time.monotonic()
            self._diagnostics.publish(diagnostics.encode_diagnostics(status, self._node.get_name()))


def _reuse_large_blocks() -> None:
    """By default glibc gives each freed image back to the kernel, and faults the next one in."""
    trim_threshold, mmap_threshold = -1, -3
    with suppress(AttributeError):  # Only glibc has mallopt.
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 32 << 20)
