"""What is missing from a recording, or wrong with its files."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from robot_annotate.core.errors import printable
from robot_annotate.core.topics import COMMANDS, SETTLED, SETUP, TAGS

DamageKind = Literal[
    "hole",  # some messages cannot be read
    "truncated",  # a file ends before its messages do
    "missing file",
    "count",  # there are fewer messages than were written, and it is not known which
    "record",  # an episode's header, ending or marker cannot be read
    "journal",  # a line of the edits cannot be read
    "recording",  # the recorder has not finished yet
    "index",  # an index or metadata.yaml is absent or wrong, but every message is there
    "stray time",  # messages with an impossible log time were given that of a neighbour
    "foreign",  # channels that do not hold ROS messages were left out
]
_HARMLESS = ("index", "stray time", "foreign")
_ABOUT_THE_WHOLE = frozenset((TAGS, SETUP, SETTLED, *COMMANDS))


class Damage(Struct, frozen=True, omit_defaults=True):
    """One fault of a recording. Its times are receive times, and None is no bound."""

    kind: DamageKind
    file: str
    detail: str
    topics: tuple[str, ...] = ()
    """The topics that it may affect; empty if they are not known."""
    start_ns: int | None = None
    end_ns: int | None = None
    count: int = 0
    """The number of messages affected; 0 if it is not known."""

    @property
    def is_loss(self) -> bool:
        """Whether messages or annotations are missing, or may be."""
        return self.kind not in _HARMLESS

    @property
    def affects_all(self) -> bool:
        """Whether no trim can avoid it: it has no time, or may have held a command or the setup."""
        unbounded = self.start_ns is None and self.end_ns is None
        return unbounded or not _ABOUT_THE_WHOLE.isdisjoint(self.topics)

    def overlaps(self, begin_ns: int, end_ns: int) -> bool:
        """Whether it may affect what was received in [begin_ns, end_ns)."""
        begins_before = self.start_ns is None or self.start_ns < end_ns
        return begins_before and (self.end_ns is None or self.end_ns > begin_ns)

    def describe(self, origin_ns: int) -> str:
        """A sentence, with the times in seconds since `origin_ns`."""
        if self.start_ns is None:
            return str(self)
        start = f"{max(self.start_ns - origin_ns, 0) / 1e9:.1f} s"
        end = "the end" if self.end_ns is None else f"{(self.end_ns - origin_ns) / 1e9:.1f} s"
        return f"{self}, from {start} to {end}"

    def __str__(self) -> str:
        count = f"{self.count} message{'s' * (self.count > 1)}" if self.count else ""
        affected = " on ".join(filter(None, (count, ", ".join(self.topics))))
        return printable(f"{self.file}: {self.detail}" + (f" ({affected})" if affected else ""))
