"""Reads any bag as steps in receive order: MCAP, SQLite or ROS 1, a folder or a bare file."""

from __future__ import annotations

import copy
import heapq
import os
import re
import tempfile
from collections import Counter
from collections.abc import Container, Iterator
from operator import itemgetter
from pathlib import Path

import zstandard

from robot_annotate.bags import bag_metadata
from robot_annotate.bags.bag_file import BagFile, Run
from robot_annotate.bags.mcap_file import McapFile
from robot_annotate.bags.mcap_layout import MAGIC
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.messages import Arrivals, Batch, Topic, merged, within
from robot_annotate.core.paths import require_path
from robot_annotate.core.time import NEVER, SECOND

_STORAGE = re.compile(r"\.(mcap|db3)(\.zstd?)?$")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_STEP_NS = 4 * SECOND
_STEP_BYTES = 32 << 20


class Bag:
    """A bag's topics and messages. Damage is read up to, and reported in `warnings`."""

    def __init__(self, path: str | Path) -> None:
        path = Path(path)
        self.path = path = path.parent if path.name == bag_metadata.NAME else path
        self._scratch: list[tempfile.TemporaryDirectory[str]] = []
        self._warnings: list[str] = []
        require_path(path)
        claims = bag_metadata.read_claims(path if path.is_dir() else path.parent)
        self.sources = self._storage_files(claims) if path.is_dir() else [path]
        """The storage files."""
        listed = claims is not None and self.sources[0].name in claims.files
        self._compressed = claims is not None and listed and claims.compressed_messages
        try:
            self.files = [self._open(source) for source in self.sources]
        except OSError as error:
            raise AnnotateError(f"cannot read {error.filename or path}: {error.strerror}") from None
        self.topics: dict[str, Topic] = {}
        self.counts: Counter[str] = Counter()
        for file in self.files:
            for topic, count in file.counts.items():
                self.topics.setdefault(topic.name, topic)
                self.counts[topic.name] += count
        filled = [file for file in self.files if file.counts.total()]
        self.start_ns = min((file.start_ns for file in filled), default=0)
        self.end_ns = max((file.end_ns + 1 for file in filled), default=0)
        if path.is_dir() and claims and claims.message_count != self.counts.total():
            self._warnings.append(
                f"{bag_metadata.NAME} counts {claims.message_count} messages, "
                f"but the files hold {self.counts.total()}"
            )

    @property
    def warnings(self) -> list[str]:
        """What is wrong with the bag, as far as it has been read."""
        return [*(warning for file in self.files for warning in file.warnings), *self._warnings]

    def during(self, begin_ns: int, end_ns: int) -> Bag:
        """The same bag, but reading it skips most of what was received outside this time."""
        part = copy.copy(self)
        part.files = [file.during(begin_ns, end_ns) for file in self.files]
        return part

    def batches(self, *topics: str) -> list[Batch]:
        """Every message of these topics, in memory at once: one batch a topic that has any."""
        runs = (run for file in self.files for run in self._runs(file, topics))
        return merged(batch for _, batches in runs for batch in batches)

    def steps(self, topics: Container[str] | None = None) -> Iterator[Arrivals]:
        """The messages of these topics, or of all, a few seconds or megabytes at a time."""
        wanted = self.topics if topics is None else topics
        sources = [self._runs(file, wanted) for file in self.files]
        pending: list[Batch] = []
        size, begin_ns = 0, self.start_ns
        for floor_ns, batches in heapq.merge(*sources, [(NEVER, [])], key=itemgetter(0)):
            last = floor_ns == NEVER
            if last or size > _STEP_BYTES or floor_ns - begin_ns > _STEP_NS:
                pending, size = merged(pending), 0
                while pending and (first_ns := _first_ns(pending)) < floor_ns:
                    if first_ns - begin_ns > _STEP_NS:
                        begin_ns = first_ns
                        yield Arrivals([], begin_ns)
                    end_ns = max(self.end_ns, first_ns + 1) if last else floor_ns
                    begin_ns = max(min(end_ns, begin_ns + _STEP_NS), begin_ns, first_ns + 1)
                    yield Arrivals(within(pending, -NEVER, begin_ns), begin_ns)
                    pending = within(pending, begin_ns, NEVER)
            pending += batches
            size += sum(len(batch.payloads) * len(batch.payloads[0]) for batch in batches)

    def _runs(self, file: BagFile, wanted: Container[str]) -> Iterator[Run]:
        yield file.start_ns, []  # so that a merge opens the file only when it is due
        for floor_ns, batches in file.runs(wanted):
            yield floor_ns, [_unzipped(b, file) for b in batches] if self._compressed else batches

    def _storage_files(self, claims: bag_metadata.Claims | None) -> list[Path]:
        present = _storage_names(self.path)
        if claims and any(name in present for name in claims.files):
            self._warnings += [f"{name} is missing" for name in claims.files if name not in present]
            # A recorder that was killed has started files that it never listed.
            stems = {_natural(name)[:-2] for name in claims.files} - {()}
            present = [n for n in present if n in claims.files or _natural(n)[:-2] in stems]
        if not present:
            raise AnnotateError(f"{self.path} is not a bag: it has no .mcap or .db3 file")
        return [self.path / name for name in present]

    def _open(self, path: Path) -> BagFile:
        with path.open("rb") as file:
            magic = file.read(16)
        if magic.startswith(MAGIC) or (path.suffix == ".mcap" and MAGIC.startswith(magic)):
            return McapFile(path)
        if magic.startswith(b"SQLite format 3"):
            from robot_annotate.bags.sqlite_file import SqliteFile

            return SqliteFile(path, self._scratch_path)
        if magic.startswith(b"#ROSBAG V"):
            from robot_annotate.bags.ros1_file import Ros1File

            return Ros1File(path)
        if magic.startswith(_ZSTD_MAGIC) and _STORAGE.search(path.stem):
            plain = self._scratch_path(path.stem)
            with path.open("rb") as source, plain.open("wb") as target:
                try:
                    zstandard.ZstdDecompressor().copy_stream(source, target)
                except zstandard.ZstdError as error:
                    self._warnings.append(f"{path.name}: {error}; read up to the damage")
            return self._open(plain)
        raise AnnotateError(f"{path} is not a bag: it is not an MCAP, rosbag2 SQLite or ROS 1 file")

    def _scratch_path(self, name: str) -> Path:
        self._scratch.append(tempfile.TemporaryDirectory(prefix="robot_annotate_"))
        return Path(self._scratch[-1].name, name)


def find_bags(path: str | Path) -> list[Path]:
    """The bag at `path`, or every bag below it. Hidden folders are left out."""
    path = Path(path)
    require_path(path)
    if not path.is_dir():
        return [path.parent if path.name == bag_metadata.NAME else path]
    found: list[Path] = []
    seen: set[str] = set()
    for root, folders, names in os.walk(path, followlinks=True):
        real = os.path.realpath(root)
        storage = sorted(filter(_is_storage, names), key=_natural)
        is_bag = bag_metadata.NAME in names or len({_natural(name)[:-2] for name in storage}) == 1
        is_bag = is_bag and bool(storage) and (bag_metadata.NAME in names or _is_series(storage))
        if real not in seen:
            found += [Path(root)] if is_bag else [Path(root, name) for name in storage]
            found += [Path(root, name) for name in sorted(names) if name.endswith(".bag")]
        folders[:] = [] if real in seen else sorted(f for f in folders if not f.startswith("."))
        seen.add(real)
    return found


def _is_series(names: list[str]) -> bool:
    """Whether these are the parts of one recording: rosbag2 numbers them NAME_0, NAME_1, ..."""
    return all(re.search(rf"_{number}\.\w+(\.zstd?)?$", name) for number, name in enumerate(names))


def _is_storage(name: str) -> bool:
    return bool(_STORAGE.search(name)) and not name.startswith(".")


def _storage_names(folder: Path) -> list[str]:
    try:
        return sorted(filter(_is_storage, (entry.name for entry in folder.iterdir())), key=_natural)
    except OSError as error:
        raise AnnotateError(f"cannot read {folder}: {error.strerror}") from None


def _natural(name: str) -> tuple[str | int, ...]:
    """Sorts by the number at the end of a name; all but the last two items are its stem."""
    match = re.fullmatch(r"(.*)_(\d+)(\..*)", name, re.DOTALL)
    return (match[1], int(match[2]), match[3]) if match else (name, -1)


def _first_ns(batches: list[Batch]) -> int:
    return min(int(batch.received_ns[0]) for batch in batches)


def _unzipped(batch: Batch, file: BagFile) -> Batch:
    payloads = list(batch.payloads)
    decompressor = zstandard.ZstdDecompressor()
    for row, payload in enumerate(payloads):
        try:
            payloads[row] = decompressor.decompressobj().decompress(payload)
        except zstandard.ZstdError:
            file.warn(f"messages on {batch.topic.name} will not decompress and are kept as stored")
    return batch._replace(payloads=payloads)
