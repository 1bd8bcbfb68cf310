"""Reads any bag as steps in receive order: MCAP, SQLite or ROS 1, a folder or a bare file."""

from __future__ import annotations

import copy
import heapq
import logging
import tempfile
from collections import Counter
from collections.abc import Container, Iterator
from itertools import pairwise
from operator import itemgetter
from pathlib import Path

import zstandard

from robot_annotate.bags import bag_metadata
from robot_annotate.bags.bag_file import BagFile, Run
from robot_annotate.bags.folders import is_storage, numbered, storage_names
from robot_annotate.bags.mcap_file import McapFile
from robot_annotate.bags.mcap_layout import EPISODE_RECORD, MAGIC
from robot_annotate.bags.stray_times import is_compact, plausible_range
from robot_annotate.core.damage import Damage
from robot_annotate.core.errors import AnnotateError, printable
from robot_annotate.core.messages import Arrivals, Batch, Payload, Topic, merged, within
from robot_annotate.core.paths import require_path
from robot_annotate.core.time import NEVER, SECOND
from robot_annotate.core.topics import VIDEO_TYPES

_log = logging.getLogger(__name__)
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_STEP_NS = 4 * SECOND
_STEP_BYTES = 32 << 20


class Bag:
    """A bag's topics and messages. Reading skips what is damaged, and reports it in `damage`."""

    def __init__(self, path: str | Path) -> None:
        path = Path(path)
        self.path = path = path.parent if path.name == bag_metadata.NAME else path
        self._scratch: list[tempfile.TemporaryDirectory[str]] = []
        self._damage: list[Damage] = []
        require_path(path)
        claims = bag_metadata.read_claims(path if path.is_dir() else path.parent)
        try:
            self.sources = self._storage_files(claims) if path.is_dir() else [path]
            """The storage files."""
            self.files = self._open_all()
        except OSError as error:
            raise AnnotateError(
                f"cannot read {error.filename or path}: {error.strerror}"
            ) from error
        listed = claims is not None and self.sources[0].name in claims.files
        self._compressed = claims is not None and listed and claims.compressed_messages
        self.topics: dict[str, Topic] = {}
        self.counts: Counter[str] = Counter()
        for file in self.files:
            for topic, count in file.counts.items():
                self.topics.setdefault(topic.name, topic)
                self.counts[topic.name] += count
        filled = [file for file in self.files if file.counts.total()]
        _confine_strays(filled)
        self.start_ns = min((file.start_ns for file in filled), default=0)
        self.end_ns = max((file.end_ns + 1 for file in filled), default=0)
        self._repeated_until = _repeated_video(self.files)
        if path.is_dir():
            self._compare_with(claims)

    @property
    def damage(self) -> list[Damage]:
        """What is wrong with the bag, as far as it has been read."""
        return [*(damage for file in self.files for damage in file.damage), *self._damage]

    @property
    def warnings(self) -> list[str]:
        """`damage`, as sentences."""
        return [damage.describe(self.start_ns) for damage in self.damage]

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
        runs = heapq.merge(*(self._runs(file, wanted) for file in self.files), key=itemgetter(0))
        pending: list[Batch] = []
        size, until_ns = 0, self.start_ns
        for floor_ns, batches in runs:
            # No message before the floor is still to come, so those that wait can be given out.
            if size > _STEP_BYTES or floor_ns - until_ns > _STEP_NS:
                pending, size = merged(pending), 0
                for step in _in_steps(within(pending, -NEVER, floor_ns), until_ns, floor_ns):
                    until_ns = step.until_ns
                    yield step
                pending = within(pending, floor_ns, NEVER)
            pending += batches
            size += sum(batch.size for batch in batches)
        yield from _in_steps(merged(pending), until_ns, self.end_ns)

    def _runs(self, file: BagFile, wanted: Container[str]) -> Iterator[Run]:
        yield file.start_ns, []  # so that a merge opens the file only when it is due
        repeated_until = self._repeated_until.get(file.path, {})
        for floor_ns, stored in file.runs(wanted):
            batches = _without_repeats(stored, repeated_until) if repeated_until else stored
            # The first message shows that they are compressed even if metadata.yaml is lost.
            if batches and (self._compressed or batches[0].payloads[0][:4] == _ZSTD_MAGIC):
                yield floor_ns, [part for batch in batches for part in _decompressed(batch, file)]
            else:
                yield floor_ns, batches

    def _storage_files(self, claims: bag_metadata.Claims | None) -> list[Path]:
        present = storage_names(entry.name for entry in self.path.iterdir())
        listed = claims.files if claims else []
        if any(name in present for name in listed):
            # A recorder that was killed has started files that it never listed.
            stems = {numbered(name).stem for name in listed}
            present = [name for name in present if numbered(name).stem in stems]
            missing = [name for name in listed if name not in present]
        else:  # there is no list, or the files have all been renamed
            missing = _skipped_numbers(present)
        if not present and listed:
            raise AnnotateError(f"{self.path} lacks its files: {', '.join(listed)}")
        if not present:
            raise AnnotateError(f"{self.path} is not a bag: it has no .mcap or .db3 file")
        self._damage += [Damage("missing file", printable(n), "it is missing") for n in missing]
        return [self.path / name for name in present]

    def _open_all(self) -> list[BagFile]:
        files, errors = [], []
        for source in self.sources:
            try:
                files.append(self._open(source))
            except AnnotateError as error:
                _log.debug("%s cannot be opened", source, exc_info=True)
                errors.append(error)
                detail = f"it cannot be read, and is left out: {printable(str(error))}"
                self._damage.append(Damage("missing file", printable(source.name), detail))
        if not files:
            raise errors[0]
        return files

    def _open(self, path: Path) -> BagFile:
        with path.open("rb") as file:
            magic = file.read(16)
        if magic.startswith(MAGIC) or (path.suffix == ".mcap" and MAGIC.startswith(magic)):
            return McapFile(path)
        # The other readers are imported only when needed, as opening episodes must be quick.
        if magic.startswith(b"SQLite format 3"):
            from robot_annotate.bags.sqlite_file import SqliteFile

            return SqliteFile(path, self._scratch_path)
        if magic.startswith(b"#ROSBAG V"):
            from robot_annotate.bags.ros1_file import Ros1File

            return Ros1File(path)
        if magic.startswith(_ZSTD_MAGIC) and is_storage(path.stem):
            return self._open(self._decompress(path))
        if path.suffix == ".mcap" and (headless := McapFile(path)).counts.total():
            headless.report("index", "its first bytes are damaged")
            return headless
        raise AnnotateError(f"{path} is not a bag: it is not an MCAP, rosbag2 SQLite or ROS 1 file")

    def _decompress(self, path: Path) -> Path:
        plain = self._scratch_path(path.stem)
        with path.open("rb") as source, plain.open("wb") as target:
            try:
                zstandard.ZstdDecompressor().copy_stream(source, target)
            except zstandard.ZstdError as error:
                _log.debug("%s does not decompress", path, exc_info=True)
                detail = f"it is damaged, and is read as far as it decompresses: {error}"
                self._damage.append(Damage("truncated", printable(path.name), detail))
        return plain

    def _scratch_path(self, name: str) -> Path:
        self._scratch.append(tempfile.TemporaryDirectory(prefix="robot_annotate_"))
        return Path(self._scratch[-1].name, name)

    def _compare_with(self, claims: bag_metadata.Claims | None) -> None:
        held = self.counts.total()
        if claims is None:
            if (self.path / bag_metadata.NAME).exists():
                self._damage.append(Damage("index", bag_metadata.NAME, "it cannot be read"))
        elif claims.message_count != held:
            detail = f"it counts {claims.message_count} messages, but the files hold {held}"
            if claims.message_count < held:
                self._damage.append(Damage("index", bag_metadata.NAME, detail))
            elif not any(damage.is_loss or damage.kind == "foreign" for damage in self.damage):
                self._damage.append(Damage("count", bag_metadata.NAME, detail))


def _confine_strays(files: list[BagFile]) -> None:
    edges = [time_ns for file in files for time_ns in (file.start_ns, file.end_ns)]
    if edges and not is_compact(min(edges), max(edges)):
        first_ns, last_ns = plausible_range(span for file in files for span in file.spans())
        for file in files:
            if not first_ns <= file.start_ns <= file.end_ns <= last_ns:
                file.confine(first_ns, last_ns)


def _repeated_video(files: list[BagFile]) -> dict[Path, dict[str, int]]:
    """For each later file of an episode, the time of each video's last packet in earlier files.

    So that it decodes alone, such a file repeats the packets since the last keyframe.
    """
    repeated: dict[Path, dict[str, int]] = {}
    last: dict[str, int] = {}
    for earlier, later in pairwise(files):
        if isinstance(earlier, McapFile) and EPISODE_RECORD in earlier.index.metadata:
            repeated[later.path] = last = last | earlier.last_times(VIDEO_TYPES)
    return repeated


def _without_repeats(batches: list[Batch], until_ns: dict[str, int]) -> list[Batch]:
    parts = (batch.between(until_ns.get(batch.topic.name, -1) + 1, NEVER) for batch in batches)
    return [part for part in parts if part.payloads]


def _skipped_numbers(names: list[str]) -> list[str]:
    """The first file of each stretch that is absent from the middle of a numbered series."""
    return [
        f"{first.stem}_{first.number + 1}{Path(name).suffix}"
        for name, following in pairwise(names)
        if (first := numbered(name)).stem == numbered(following).stem
        and numbered(following).number > first.number + 1
    ]


def _in_steps(batches: list[Batch], until_ns: int, end_ns: int) -> Iterator[Arrivals]:
    """Steps that go on from `until_ns`. A long silence is one empty step, whatever its length."""
    while batches:
        first_ns = min(batch.received_ns.item(0) for batch in batches)
        if first_ns - until_ns > _STEP_NS:
            until_ns = first_ns
            yield Arrivals([], until_ns)
        until_ns = max(min(end_ns, until_ns + _STEP_NS), until_ns, first_ns + 1)
        yield Arrivals(within(batches, -NEVER, until_ns), until_ns)
        batches = within(batches, until_ns, NEVER)


def _decompressed(batch: Batch, file: BagFile) -> list[Batch]:
    """The messages of a bag that compresses each one. Those that are damaged are reported."""
    decompressor = zstandard.ZstdDecompressor()
    payloads: list[Payload] = []
    kept, damaged = [], []
    for row, payload in enumerate(batch.payloads):
        stream = decompressor.decompressobj()
        try:
            data = stream.decompress(payload)
        except zstandard.ZstdError:
            _log.debug("a message on %s does not decompress", batch.topic.name, exc_info=True)
            data = b""
        if data and stream.eof:
            payloads.append(data)
            kept.append(row)
        else:
            damaged.append(batch.received_ns.item(row))
    if damaged:
        detail = "messages that do not decompress are left out"
        file.report("hole", detail, [batch.topic.name], (damaged[0], damaged[-1] + 1), len(damaged))
    return [Batch(batch.topic, batch.received_ns[kept], payloads)] if kept else []
