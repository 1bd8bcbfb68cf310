"""Turns what a crash left into an indexed, settled episode that is marked interrupted."""

from __future__ import annotations

import fcntl
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from robot_annotate.bags import bag_metadata
from robot_annotate.bags.bag import Bag
from robot_annotate.bags.mcap_file import McapFile
from robot_annotate.codec.own_messages import encode_batch
from robot_annotate.codec.settled import encode_settled
from robot_annotate.core import topics
from robot_annotate.core.config import RecordingConfig
from robot_annotate.core.damage import Damage
from robot_annotate.core.episode import DISCARDED, Ending
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.messages import Batch
from robot_annotate.episode import marker
from robot_annotate.episode.journal import sync_path
from robot_annotate.episode.reader import Episode
from robot_annotate.episode.records import read_ending
from robot_annotate.episode.settle import settle
from robot_annotate.episode.writer import EpisodeWriter

_log = logging.getLogger(__name__)
_SCRATCH = ".recovering"
_UNSPLIT = RecordingConfig(split_gb=1e9)


def abandoned(folder: Path) -> list[Path]:
    """The episodes of an output folder whose recorder died. Only names are looked at."""
    markers = (*folder.glob(f"*/{marker.NAME}"), *folder.glob(f"{DISCARDED}/*/{marker.NAME}"))
    return sorted(path.parent for path in markers if not marker.is_recording(path.parent))


def recover(folder: Path) -> Path | None:
    """Mend an episode, and return where it now is.

    Gives None if it needs nothing, or someone else is busy with it. Raises AnnotateError
    if all that is wrong is a loss that rewriting would not mend.

    What cannot be read is left out, and noted in the episode's ending. Each file that is rewritten
    stays beside the new one, as `*.damaged`. A crash in here loses nothing either.
    """
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return None if marker.is_recording(folder) else _mend(folder)
    except BlockingIOError:
        return None
    except OSError as error:
        raise AnnotateError(f"cannot recover {folder}: {error.strerror}") from error
    finally:
        os.close(descriptor)


def recovery_helps(episode: Episode) -> bool:
    """Whether `recover` would mend anything. It cannot bring back what a whole file has lost."""
    if marker.is_recording(episode.path):
        return False
    if (episode.path / marker.NAME).exists():
        return True
    if any(damage.kind == "missing file" for damage in episode.file_damage):
        return False  # the file may yet be copied back
    described = bag_metadata.read_claims(episode.path) is not None
    return not described or any(d.kind in ("index", "truncated") for d in episode.file_damage)


def _mend(folder: Path) -> Path | None:
    if (folder / marker.NAME).exists() and not any(folder.glob("*.mcap")):
        # The recorder died before it had begun its first file.
        (folder / marker.NAME).rename(folder / "recording.damaged")
        return None
    episode = Episode(folder)
    if not recovery_helps(episode):
        episode.verify()  # a damaged message index shows only when it is read
    if not recovery_helps(episode):
        if losses := [str(damage) for damage in episode.file_damage if damage.is_loss]:
            raise AnnotateError(f"recovery cannot mend {folder}: {'; '.join(losses)}")
        return None
    files = [file for file in episode.bag.files if isinstance(file, McapFile)]
    unindexed = [file for file in files if any(d.kind != "stray time" for d in file.damage)]
    if unindexed or read_ending(episode.bag) is None:
        for file in {*unindexed, files[-1]}:
            file.verify()
        # The last file goes first, since its ending notes what the others have lost.
        _rewrite_last(episode, files[-1])
        for file in unindexed:
            if file is not files[-1]:
                _rewrite(episode, file, [], None)
    _describe(folder)
    (folder / marker.NAME).unlink(missing_ok=True)
    if episode.discarded and folder.absolute().parent.name != DISCARDED:
        home = folder.absolute().parent / DISCARDED
        home.mkdir(exist_ok=True)
        return folder.rename(home / folder.absolute().name)
    return folder


def _rewrite_last(episode: Episode, file: McapFile) -> None:
    stored_ids = {tag.id for tag in episode.stored_tags}
    unsynced = [tag for tag in episode.recorded_tags if tag.id not in stored_ids]
    end_ns = max([episode.end_ns, *(tag.received_ns + 1 for tag in unsynced)])
    extra = encode_batch(topics.TAGS, unsynced) + _settled(episode, end_ns)
    damage = [*episode.ending.damage, *_lasting_damage(episode, file)]
    ending = replace(episode.ending, end_ns=end_ns, damage=list(dict.fromkeys(damage)))
    _rewrite(episode, file, extra, ending)


def _settled(episode: Episode, end_ns: int) -> list[Batch]:
    """The messages that settle an episode, unless people's edits rely on the events it has."""
    changes = (change for edit in episode.edits for change in edit.changes)
    if episode.settled or any(change.kind in ("event", "segment") for change in changes):
        return []
    try:
        return encode_settled(settle(episode, end_ns), end_ns)
    except Exception:
        _log.warning("%s keeps its live events, as settling failed", episode.name, exc_info=True)
        return []


def _lasting_damage(episode: Episode, last: McapFile) -> Iterator[Damage]:
    """What the mended files will no longer show.

    If the recorder died, a cut at the very end is that interruption. Otherwise it is a loss.
    """
    died = (episode.path / marker.NAME).exists()
    for damage in episode.file_damage:
        is_the_end = died and damage.kind == "truncated" and damage.file == last.path.name
        if damage.kind != "index" and not is_the_end:
            yield damage


def _rewrite(episode: Episode, file: McapFile, extra: list[Batch], ending: Ending | None) -> None:
    scratch = episode.path / _SCRATCH
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        with closing(EpisodeWriter(scratch, episode.header, _UNSPLIT)) as writer:
            for step in Bag(file.path).steps():
                writer.write(step.batches)
            writer.write(extra)
            writer.finish(ending, other_files=len(episode.bag.sources) - 1)
        (mended,) = scratch.glob("*.mcap")
        sync_path(mended)
        _keep_original(file.path)
        mended.replace(file.path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _keep_original(path: Path) -> None:
    names = (
        Path(f"{path}.{number}.damaged" if number else f"{path}.damaged") for number in count()
    )
    free = next(name for name in names if not name.exists())
    try:
        free.hardlink_to(path)  # so that there is no moment at which the episode lacks the file
    except OSError:
        _log.debug("the file system has no hard links", exc_info=True)
        path.rename(free)


def _describe(folder: Path) -> None:
    files = Bag(folder).files
    bag_metadata.write_metadata(
        folder,
        [bag_metadata.FileSummary(f.path.name, f.start_ns, f.end_ns, f.counts) for f in files],
    )
    sync_path(folder / bag_metadata.NAME)
    sync_path(folder)
