"""Commands from the messages that carry them."""

from __future__ import annotations

import logging
from collections.abc import Iterable

from robot_annotate.codec.cdr import Layout
from robot_annotate.codec.own_messages import decode
from robot_annotate.core import topics
from robot_annotate.core.messages import Batch, Payload
from robot_annotate.core.status import Command
from robot_annotate.tagging.grammar import normalised, parse

logger = logging.getLogger(__name__)


def carries_commands(name: str, message_type: str) -> bool:
    """Whether this is a command topic, in any namespace."""
    own = topics.own_name(name)
    return own in topics.COMMANDS and topics.OWN_TYPES[own] == message_type


def commands_in(batches: Iterable[Batch]) -> list[Command]:
    """The commands of command topics, in receive order. A damaged one is an empty command."""
    commands = [
        _command(topic.type, payload, received_ns)
        for topic, times, payloads in batches
        for received_ns, payload in zip(times.tolist(), payloads, strict=True)
    ]
    return sorted(commands, key=lambda command: command.received_ns)


def _command(message_type: str, payload: Payload, received_ns: int) -> Command:
    try:
        if message_type == topics.STRING:
            return parse(Layout(message_type, payload).strings["data"], received_ns=received_ns)
        return normalised(decode(message_type, payload, Command, received_ns))
    except ValueError:
        logger.debug("a command is damaged", exc_info=True)
        return Command(verb="", received_ns=received_ns)
