"""Works out whether an episode has all of its files."""

from __future__ import annotations

from robot_annotate.bags.bag import Bag
from robot_annotate.core.damage import Damage
from robot_annotate.core.episode import Ending, Header
from robot_annotate.episode.folders import file_name, file_number
from robot_annotate.episode.records import files_of_other_episodes

CUT_SHORT = ("interrupted", "disk", "clock")
"""The reasons for an ending that nobody asked for."""


def missing_files(
    bag: Bag, header: Header, ending: Ending | None, unfinished: bool
) -> list[Damage]:
    """The files that an episode lacks, beyond what reading it as a bag has found.

    `unfinished` says that its recorder has left a marker, and so has written no ending yet.
    """
    if others := files_of_other_episodes(bag, header):
        detail = "it belongs to another episode than the first file"
        return [Damage("missing file", name, detail) for name in others]
    kinds = {damage.kind for damage in bag.damage}
    if "missing file" in kinds:
        return []
    numbers = [file_number(source.name) for source in bag.sources]
    if numbers[0] not in (0, None):
        return [Damage("missing file", file_name(0), "it is missing")]
    if ending and ending.files > len(numbers):
        detail = f"it is missing: the episode has {ending.files} files, and {len(numbers)} are here"
        return [Damage("missing file", "a file", detail)]
    if ending is None and not unfinished and kinds.isdisjoint(("truncated", "record", "hole")):
        name = file_name((numbers[-1] or 0) + 1)
        detail = "it is missing: the files that are here do not hold the episode's ending"
        return [Damage("missing file", name, detail)]
    return []
