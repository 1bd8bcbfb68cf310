"""Commands from the messages that carry them."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from robot_annotate.codec.cdr import Layout
from robot_annotate.codec.own_messages import decode
from robot_annotate.core import topics
from robot_annotate.core.messages import Batch
from robot_annotate.core.status import Command
from robot_annotate.tagging.grammar import parse


def carries_commands(name: str, message_type: str) -> bool:
    """Whether this is a command topic, in any namespace."""
    own = topics.own_name(name)
    return own in topics.COMMANDS and topics.OWN_TYPES[own] == message_type


def commands_in(batches: Iterable[Batch]) -> list[Command]:
    """The commands of command topics, in receive order. A damaged one is an empty command."""
    commands = []
    for topic, times, payloads in batches:
        for received_ns, payload in zip(times.tolist(), payloads, strict=True):
            command = parse("", received_ns=received_ns)
            with suppress(ValueError):
                if topic.type == topics.STRING:
                    line = Layout(topic.type, payload).strings["data"]
                    command = parse(line, received_ns=received_ns)
                else:
                    typed = decode(topic.type, payload, Command)
                    command = parse(typed.line, typed.id, typed.stamp_ns, received_ns)
            commands.append(command)
    return sorted(commands, key=lambda command: command.received_ns)
