"""rosbag2's metadata.yaml."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from robot_annotate.bags.qos import qos_to_yaml
from robot_annotate.core.messages import Topic

_log = logging.getLogger(__name__)
NAME = "metadata.yaml"
_ROOT = "rosbag2_bagfile_information"
_VERSION = 8
"""The last that every distro from Humble on can read."""


class Claims(NamedTuple):
    """What a metadata.yaml says. The storage files are believed over it."""

    files: list[str]
    message_count: int
    compressed_messages: bool


class FileSummary(NamedTuple):
    """One storage file."""

    name: str
    first_ns: int
    last_ns: int
    counts: Mapping[Topic, int]


def read_claims(folder: Path) -> Claims | None:
    """None if the folder has no usable metadata.yaml."""
    try:
        # Loading the values of every topic as well would double the time to open an episode.
        document = yaml.compose((folder / NAME).read_bytes(), yaml.CSafeLoader)
        bag = _fields(_fields(document)[_ROOT])
        mode = bag.get("compression_mode")
        return Claims(
            [Path(path.value).name for path in bag["relative_file_paths"].value],
            int(bag["message_count"].value),
            mode is not None and mode.value.lower() == "message",
        )
    except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError, AttributeError):
        _log.debug("%s has no usable %s", folder, NAME, exc_info=True)
        return None


def _fields(mapping: Any) -> dict[str, Any]:
    return {key.value: value for key, value in mapping.value}


def write_metadata(folder: Path, files: Sequence[FileSummary]) -> None:
    """Describe MCAP files, so that the folder is a rosbag2 bag. It appears whole or not at all."""
    counts: Counter[tuple[str, str]] = Counter()
    topics: dict[tuple[str, str], Topic] = {}
    for file in files:
        for topic, count in file.counts.items():
            counts[topic.name, topic.type] += count
            topics.setdefault((topic.name, topic.type), topic)
    bag = {
        "version": _VERSION,
        "storage_identifier": "mcap",
        **_span(files),
        "topics_with_message_count": [
            {
                "topic_metadata": {
                    "name": topic.name,
                    "type": topic.type,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": qos_to_yaml(topic.offered_qos),
                    "type_description_hash": topic.type_hash,
                },
                "message_count": counts[key],
            }
            for key, topic in topics.items()
        ],
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": [file.name for file in files],
        "files": [{"path": file.name, **_span([file])} for file in files],
        "custom_data": None,
        "ros_distro": "",
    }
    partial = folder / f".{NAME}"
    with partial.open("w", encoding="utf-8") as out:
        yaml.dump({_ROOT: bag}, out, yaml.CSafeDumper, sort_keys=False)
    partial.replace(folder / NAME)


def _span(files: Sequence[FileSummary]) -> dict[str, Any]:
    filled = [file for file in files if any(file.counts.values())]
    first_ns = min((file.first_ns for file in filled), default=0)
    return {
        "starting_time": {"nanoseconds_since_epoch": first_ns},
        "duration": {"nanoseconds": max((file.last_ns for file in filled), default=0) - first_ns},
        "message_count": sum(sum(file.counts.values()) for file in files),
    }
