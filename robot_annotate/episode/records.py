"""The MCAP metadata records that make a bag an episode."""

from __future__ import annotations

from typing import TypeVar

import msgspec

from robot_annotate.bags.bag import Bag
from robot_annotate.bags.mcap_file import McapFile
from robot_annotate.bags.mcap_writer import McapWriter
from robot_annotate.core.episode import FORMAT_VERSION, Ending, Header
from robot_annotate.core.errors import AnnotateError

T = TypeVar("T")
_HEADER = "robot_annotate"
_ENDING = "robot_annotate_end"


def write_header(writer: McapWriter, header: Header) -> None:
    """Begin a file."""
    text = msgspec.json.encode(header).decode()
    writer.metadata(_HEADER, {"format_version": str(FORMAT_VERSION), "json": text})


def write_ending(writer: McapWriter, ending: Ending) -> None:
    """End the last file."""
    writer.metadata(_ENDING, {"json": msgspec.json.encode(ending).decode()})


def read_header(bag: Bag) -> Header | None:
    """None if the bag is not an episode."""
    return _read(bag, _HEADER, Header)


def read_ending(bag: Bag) -> Ending | None:
    """None if the episode was never finished."""
    return _read(bag, _ENDING, Ending)


def _read(bag: Bag, name: str, kind: type[T]) -> T | None:
    for file in bag.files:
        if isinstance(file, McapFile) and (record := file.index.metadata.get(name)):
            version = record.get("format_version", str(FORMAT_VERSION))
            if version != str(FORMAT_VERSION):
                raise AnnotateError(
                    f"{bag.path} is in episode format {version}, but this release reads format "
                    f"{FORMAT_VERSION}: upgrade robot_annotate"
                )
            try:
                return msgspec.json.decode(record.get("json", ""), type=kind)
            except ValueError:
                file.warn(f"its {name} record is damaged")
    return None
