"""A recorder as the rclpy tutorials would have it: an executor, deserialised callbacks, `mcap`.

It only records, uncompressed, until Ctrl-C.

    python bench/baseline.py OUTPUT.mcap /wrench:geometry_msgs/msg/WrenchStamped ...
"""

import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import rclpy
from mcap.writer import CompressionType, Writer
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import serialize_message
from rosbags.typesys import Stores, get_typestore


def message_class(msgtype: str) -> Any:
    package, _, name = msgtype.split("/")
    return getattr(import_module(f"{package}.msg"), name)


class Recorder(Node):
    def __init__(self, writer: Writer, types: dict[str, str]) -> None:
        super().__init__("baseline_recorder")
        self.writer = writer
        typestore = get_typestore(Stores.ROS2_JAZZY)
        for topic, msgtype in types.items():
            definition, _ = typestore.generate_msgdef(msgtype, ros_version=2)
            schema = writer.register_schema(msgtype, "ros2msg", definition.encode())
            channel = writer.register_channel(topic, "cdr", schema)
            qos = QoSProfile(depth=100)
            if topic == "/tf_static":
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            self.create_subscription(
                message_class(msgtype), topic, partial(self.save, channel), qos
            )

    def save(self, channel: int, message: Any) -> None:
        now = self.get_clock().now().nanoseconds
        self.writer.add_message(channel, now, serialize_message(message), now)


def main(output: str, *topics: str) -> None:
    rclpy.init()
    with Path(output).open("xb") as file:
        writer = Writer(file, compression=CompressionType.NONE)
        writer.start("ros2")
        try:
            with suppress(KeyboardInterrupt, ExternalShutdownException):
                rclpy.spin(Recorder(writer, dict(topic.split(":") for topic in topics)))
        finally:
            writer.finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
