"""The MCAP metadata records that make a bag an episode."""

from __future__ import annotations

import logging
import zlib
from typing import TypeVar

import msgspec

from robot_annotate.bags.bag import Bag
from robot_annotate.bags.mcap_file import McapFile
from robot_annotate.bags.mcap_layout import EPISODE_RECORD
from robot_annotate.bags.mcap_writer import McapWriter
from robot_annotate.core.episode import FORMAT_VERSION, Ending, Header
from robot_annotate.core.errors import AnnotateError

_log = logging.getLogger(__name__)
T = TypeVar("T")
_ENDING = "robot_annotate_end"


def write_header(writer: McapWriter, header: Header) -> None:
    """Begin a file."""
    _write(writer, EPISODE_RECORD, header)


def write_ending(writer: McapWriter, ending: Ending) -> None:
    """End the last file."""
    _write(writer, _ENDING, ending)


def read_header(bag: Bag) -> Header | None:
    """None if the bag is not an episode, or if no file has a header that is whole."""
    return _read(bag, EPISODE_RECORD, Header)


def files_of_other_episodes(bag: Bag, header: Header) -> list[str]:
    """The names of the files whose header is whole, and is not this episode's."""
    names = []
    for file in bag.files[1:]:
        if isinstance(file, McapFile) and (record := file.index.metadata.get(EPISODE_RECORD)):
            try:
                if _decode(bag, record, Header).uuid != header.uuid:
                    names.append(file.path.name)
            except ValueError:
                _log.debug("the header of %s is damaged", file.path, exc_info=True)
    return names


def read_ending(bag: Bag) -> Ending | None:
    """None if the episode was never finished, or if its ending is lost."""
    return _read(bag, _ENDING, Ending)


def _write(writer: McapWriter, name: str, value: Header | Ending) -> None:
    # MCAP gives metadata records no checksum of their own.
    text = msgspec.json.encode(value).decode()
    fields = {"format_version": str(FORMAT_VERSION), "json": text, "crc32": _checksum(text)}
    writer.metadata(name, fields)


def _checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"


def _read(bag: Bag, name: str, kind: type[T]) -> T | None:
    for file in bag.files:
        if isinstance(file, McapFile) and name in file.index.metadata:
            try:
                return _decode(bag, file.index.metadata[name], kind)
            except ValueError:
                _log.debug("the %s record of %s is damaged", name, file.path, exc_info=True)
                file.report("record", f"its {name} record is damaged")
    return None


def _decode(bag: Bag, record: dict[str, str], kind: type[T]) -> T:
    version, text = int(record.get("format_version", "1")), record.get("json", "")
    if version > FORMAT_VERSION:
        raise AnnotateError(
            f"{bag.path} is in episode format {version}, but this release reads formats up to "
            f"{FORMAT_VERSION}: upgrade robot_annotate"
        )
    if (version > 1 or "crc32" in record) and record.get("crc32") != _checksum(text):
        raise ValueError("its checksum fails")
    return msgspec.json.decode(text, type=kind)
