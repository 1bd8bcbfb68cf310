"""Listens to a live graph for a few seconds, for `init` and `doctor`."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing

from robot_annotate.core import topics
from robot_annotate.core.config import Config
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.messages import Arrivals
from robot_annotate.core.problems import Problem
from robot_annotate.nodes.graph import Graph
from robot_annotate.nodes.runtime import ros_node
from robot_annotate.record.timekeeper import Timekeeper
from robot_annotate.signals.survey import Source

_DISCOVERY_S = 8.0


def listen(config: Config, seconds: float) -> Source:
    """The graph as a source. Its topics fill in as its steps are read."""

    def steps() -> Iterator[Arrivals]:
        with (
            ros_node("robot_annotate_listener") as node,
            closing(Graph(node, config, everything=True)) as graph,
        ):
            keeper = Timekeeper()
            deadline, heard = time.monotonic() + _DISCOVERY_S, False
            while time.monotonic() < deadline:
                time.sleep(0.05)
                graph.poll()
                keeper.offered = graph.has_clock
                source.topics.update({i.topic.name: i.topic for i in graph.intakes})
                batches, clock = graph.drain()
                if not heard and any(batch.topic.type in topics.SENSOR_TYPES for batch in batches):
                    deadline, heard = time.monotonic() + seconds, True
                yield from filter(None, keeper.steps(batches, clock, time.time_ns()))
            source.hints.update(graph.hints)
            source.problems += (
                Problem(f"{name} is not recorded", why) for name, why in graph.left_out.items()
            )
            source.losses.update({i.topic.name: i.take_counts().lost for i in graph.intakes})
            if keeper.waiting:
                source.problems.append(
                    Problem("/clock has a publisher but no messages", "unpause it")
                )
        if not any(topic.type in topics.SENSOR_TYPES for topic in source.topics.values()):
            raise AnnotateError(
                "no camera, LiDAR, joint, wrench or TF topic is on the graph: start the robot's "
                "drivers, and check ROS_DOMAIN_ID. Found: "
                + (", ".join(source.topics) or "nothing")
            )

    source = Source("the live graph", {}, steps())
    return source
