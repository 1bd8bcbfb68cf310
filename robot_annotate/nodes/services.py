"""The recorder's services. Each answers once its command has been acknowledged."""

from __future__ import annotations

import uuid
from concurrent.futures import Future, TimeoutError
from functools import partial
from typing import Any

from msgspec.structs import replace
from std_srvs.srv import Trigger

from robot_annotate.core.status import Command, Reply, Status
from robot_annotate.core.time import SECOND
from robot_annotate.record.live import Live
from robot_annotate.srv import Submit
from robot_annotate.tagging.grammar import normalised

_TIMEOUT_S = 10


class Services:
    """annotate/start, stop and discard, and annotate/submit for any command."""

    def __init__(self, node: Any, live: Live) -> None:
        self._live = live
        self._waiting: dict[str, Future[Reply]] = {}
        live.listen(self._hear)
        for verb in ("start", "stop", "discard"):
            node.create_service(Trigger, f"annotate/{verb}", partial(self._trigger, verb))
        node.create_service(Submit, "annotate/submit", self._submit)

    def _hear(self, status: Status) -> None:
        if waiting := self._waiting.pop(status.reply.id, None):
            waiting.set_result(status.reply)

    def _ask(self, command: Command) -> Reply:
        key = uuid.uuid4().hex
        answer = self._waiting[key] = Future[Reply]()
        self._live.submit(replace(command, id=key))
        try:
            return answer.result(_TIMEOUT_S)
        except TimeoutError:
            self._waiting.pop(key, None)
            return Reply(message=f"not yet on the disk after {_TIMEOUT_S} s; see annotate/status")

    def _trigger(self, verb: str, _: Any, response: Any) -> Any:
        reply = self._ask(Command(verb=verb))
        response.success, response.message = reply.accepted, reply.message
        return response

    def _submit(self, request: Any, response: Any) -> Any:
        sent, stamp = request.command, request.command.header.stamp
        stamp_ns = stamp.sec * SECOND + stamp.nanosec
        command = Command(verb=sent.verb, argument=sent.argument, arm=sent.arm, stamp_ns=stamp_ns)
        reply = replace(self._ask(normalised(command)), id=sent.id)
        for name in Reply.__struct_fields__:
            setattr(response.reply, name, getattr(reply, name))
        return response
