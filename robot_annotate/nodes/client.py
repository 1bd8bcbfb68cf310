"""The operator's side of the recorder: sends commands, and hears the replies."""

from __future__ import annotations

import time
from typing import Any

import rclpy

from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.status import Command, Reply
from robot_annotate.core.time import SECOND
from robot_annotate.srv import Submit

_ANSWER_S = 15.0


def ask(node: Any, command: Command, wait_s: float) -> Reply:
    """Send one command to the recorder, and return its reply."""
    client = node.create_client(Submit, "annotate/submit")
    deadline = time.monotonic() + wait_s
    while not client.service_is_ready():
        if time.monotonic() > deadline:
            raise AnnotateError(
                f"no recorder answers at {node.resolve_service_name('annotate/submit')}: start one "
                "with `robot-annotate run`, with the same ROS_DOMAIN_ID and namespace"
            )
        time.sleep(0.01)
    request = Submit.Request()
    sent, stamp = request.command, request.command.header.stamp
    sent.verb, sent.argument, sent.arm = command.verb, command.argument, command.arm
    stamp.sec, stamp.nanosec = divmod(command.stamp_ns, SECOND)
    answer = client.call_async(request)
    rclpy.spin_until_future_complete(node, answer, timeout_sec=_ANSWER_S)
    if not answer.done():
        raise AnnotateError("the recorder did not answer; the command may not have been taken")
    reply = answer.result().reply
    return Reply(**{name: getattr(reply, name) for name in Reply.__struct_fields__})
