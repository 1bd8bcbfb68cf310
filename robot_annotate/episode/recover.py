"""Turns what a crash left into a whole, indexed episode that is marked interrupted."""

from __future__ import annotations

import fcntl
import os
import shutil
from collections.abc import Container
from contextlib import closing
from itertools import count
from pathlib import Path

from robot_annotate.bags import bag_metadata
from robot_annotate.bags.bag import Bag
from robot_annotate.bags.mcap_file import McapFile
from robot_annotate.codec.own_messages import decode_batch, encode_batch
from robot_annotate.core import topics
from robot_annotate.core.annotations import Tag
from robot_annotate.core.config import RecordingConfig
from robot_annotate.core.episode import DISCARDED, Ending
from robot_annotate.core.errors import AnnotateError
from robot_annotate.episode import marker
from robot_annotate.episode.journal import sync_path
from robot_annotate.episode.reader import Episode
from robot_annotate.episode.records import read_ending
from robot_annotate.episode.writer import EpisodeWriter

_SCRATCH = ".recovering"
_UNSPLIT = RecordingConfig(split_gb=1e9)


def abandoned(folder: Path) -> list[Path]:
    """The episodes of an output folder whose recorder died. Only names are looked at."""
    markers = (*folder.glob(f"*/{marker.NAME}"), *folder.glob(f"{DISCARDED}/*/{marker.NAME}"))
    return sorted(path.parent for path in markers if not marker.is_recording(path.parent))


def recover(folder: Path) -> bool:
    """Mend an episode; False if it needs nothing, or someone else is busy with it.

    A damaged file stays beside the new one, as `*.damaged`. A crash here loses nothing either.
    """
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return not marker.is_recording(folder) and _mend(folder)
    except BlockingIOError:
        return False
    except OSError as error:
        raise AnnotateError(f"cannot recover {folder}: {error.strerror}") from None
    finally:
        os.close(descriptor)


def _mend(folder: Path) -> bool:
    if not any(folder.glob("*.mcap")):  # it died before it had begun its first file
        (folder / marker.NAME).rename(folder / "recording.damaged")
        return False
    episode = Episode(folder)
    files = [file for file in episode.bag.files if isinstance(file, McapFile)]
    unended = read_ending(episode.bag) is None
    damaged = [file for file in files if file.index.damage or (unended and file is files[-1])]
    if not damaged and not (folder / marker.NAME).exists() and not episode.bag.warnings:
        return not (folder / bag_metadata.NAME).exists() and _describe(folder)
    kept = {
        tag.id for batch in episode.bag.batches(topics.TAGS) for tag in decode_batch(batch, Tag)
    }
    for file in damaged:
        _rewrite(episode, file, kept, last=file is files[-1])
    _describe(folder)
    (folder / marker.NAME).unlink(missing_ok=True)
    if episode.discarded and folder.absolute().parent.name != DISCARDED:
        (home := folder.absolute().parent / DISCARDED).mkdir(exist_ok=True)
        folder.rename(home / episode.name)
    return True


def _rewrite(episode: Episode, file: McapFile, kept_tags: Container[str], last: bool) -> None:
    scratch = episode.path / _SCRATCH
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        with closing(EpisodeWriter(scratch, episode.header, _UNSPLIT)) as writer:
            for step in Bag(file.path).steps():
                writer.write(step.batches)
            missing = [tag for tag in episode.recorded_tags if last and tag.id not in kept_tags]
            writer.write(encode_batch(topics.TAGS, missing))
            end_ns = max([episode.end_ns, *(tag.received_ns + 1 for tag in missing)])
            interrupted = Ending(end_ns=end_ns, reason="interrupted", streams=episode.streams)
            writer.finish(interrupted if last else None)
        (mended,) = scratch.glob("*.mcap")
        sync_path(mended)
        _keep_original(file.path)
        mended.replace(file.path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _keep_original(path: Path) -> None:
    names = (f"{path}{f'.{number}' * bool(number)}.damaged" for number in count())
    free = next(name for name in map(Path, names) if not name.exists())
    # With a link, there is no moment at which the episode lacks the file. FAT has no links.
    try:
        free.hardlink_to(path)
    except OSError:
        path.rename(free)


def _describe(folder: Path) -> bool:
    files = Bag(folder).files
    bag_metadata.write_metadata(
        folder,
        [bag_metadata.FileSummary(f.path.name, f.start_ns, f.end_ns, f.counts) for f in files],
    )
    sync_path(folder / bag_metadata.NAME)
    sync_path(folder)
    return True
