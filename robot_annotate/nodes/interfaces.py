"""Message classes and definitions from the ROS install."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy

from robot_annotate.codec.typestore import describe
from robot_annotate.core.messages import Qos, Topic

logger = logging.getLogger(__name__)

_FIELD_TYPE = re.compile(r"^\s*(\w+/)?([A-Z]\w*)(?:\[[^\]]*\])?\s+\w", re.MULTILINE)


@cache
def message_class(message_type: str) -> Any:
    """None if this machine does not have the type."""
    module, _, name = message_type.replace("/", ".").rpartition(".")
    if not module.endswith((".msg", ".action", ".srv")):
        return None
    try:
        if name.endswith("_FeedbackMessage"):
            found = getattr(import_module(module), name.removesuffix("_FeedbackMessage"))
            found = found.Impl.FeedbackMessage
        else:
            found = getattr(import_module(module), name)
        type(found).__import_type_support__()
    except Exception:
        logger.debug("cannot load the type %s", message_type, exc_info=True)
        return None
    return found


def qos_of(publisher: Any) -> Qos:
    """Whether a publisher is reliable, and whether it is latched."""
    qos = publisher.qos_profile
    return Qos(
        qos.reliability == ReliabilityPolicy.RELIABLE,
        qos.durability == DurabilityPolicy.TRANSIENT_LOCAL,
    )


def topic_of(name: str, message_type: str, offered: Iterable[Qos]) -> Topic:
    """A live topic, with this machine's definition of its type."""
    known = describe(name, message_type)
    schema = _definition(message_type)
    # rosbags knows Jazzy's hashes; another distro's definition may have another.
    same = schema == "" or _fields(schema) == _fields(known.schema)
    return Topic(
        name,
        message_type,
        schema or known.schema,
        offered_qos=tuple(offered),
        type_hash=known.type_hash if same else "",
    )


def _fields(schema: str) -> list[str]:
    names = re.findall(r"^\s*[\w/]+(\S*\s+[a-z]\w*)", schema, re.MULTILINE)
    return sorted(" ".join(name.split()) for name in names)


@cache
def _definition(message_type: str) -> str:
    """A type's text followed by its dependencies', as rosbag2 stores it; empty if unknown."""
    texts: dict[str, str] = {}
    wanted = [message_type]
    try:
        for current in wanted:
            texts[current] = text = _text(current)
            for package, name in _FIELD_TYPE.findall(text):
                kind = "action" if name.endswith("_Feedback") else "msg"
                inner = f"{package or current.partition('/')[0] + '/'}{kind}/{name}"
                if inner not in wanted:
                    wanted.append(inner)
    except (OSError, LookupError, ValueError):
        logger.debug("cannot read the definition of %s", message_type, exc_info=True)
        return ""
    parts = (f"{'=' * 80}\nMSG: {re.sub('/.*/', '/', name)}\n{texts[name]}" for name in wanted[1:])
    return "\n".join((texts[message_type], *parts))


def _text(message_type: str) -> str:
    package, kind, name = message_type.split("/")
    folder = Path(get_package_share_directory(package), kind)
    if kind == "msg":
        return (folder / f"{name}.msg").read_text(encoding="utf-8")
    action, _, part = name.rpartition("_")
    if part == "FeedbackMessage":
        return f"unique_identifier_msgs/UUID goal_id\n{package}/{action}_Feedback feedback\n"
    text = (folder / f"{action}.action").read_text(encoding="utf-8")
    return re.split(r"^---\s*$", text, flags=re.MULTILINE)[2]
