"""Episodes with their edits and trims baked in, and their spatial labels as overlays."""

from __future__ import annotations

import shutil
import uuid
from collections.abc import Iterator
from contextlib import closing
from typing import TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from robot_annotate.codec.documents import encode_document
from robot_annotate.codec.own_messages import encode_batch
from robot_annotate.core import topics
from robot_annotate.core.annotations import CLIP, TIERS, Event, Segment, Tag, between
from robot_annotate.core.episode import Clip
from robot_annotate.core.labels import Label
from robot_annotate.core.messages import Batch, merged, within
from robot_annotate.core.time import NEVER, SECOND
from robot_annotate.dataset.export.format import Format, Item, Part, short_names
from robot_annotate.dataset.export.overlays import overlay
from robot_annotate.dataset.scene import Scene
from robot_annotate.episode.latched import Latched
from robot_annotate.episode.reader import Episode
from robot_annotate.episode.writer import EpisodeWriter
from robot_annotate.tagging.fold import OUTCOME_VERBS

T = TypeVar("T", Event, Segment, Tag)
_SETTLED = (topics.SETTLED, topics.SETTLED_EVENTS, topics.SETTLED_SEGMENTS)
_REWRITTEN = (topics.EVENTS, topics.SEGMENTS, topics.TAGS, topics.LABELS, *_SETTLED)
_RECENT_NS = 30 * SECOND
_RARE = 1000
_TIMED = ("say", "note", "flag")
_REPLACED = (*TIERS, *OUTCOME_VERBS, "end", "start", "instruction")


class Baked(Format):
    """Writes each clip as an episode of its own, which has no journal and names its parent."""

    def write(self, item: Item, episode: Episode, clip: Clip) -> Part:
        folder = item.stage / f"episode_{item.number:06d}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        begin_ns, end_ns = clip.start_ns, clip.end_ns
        header = replace(
            episode.header,
            uuid=str(uuid.uuid5(uuid.UUID(clip.uuid), msgspec.json.encode(episode.edits).decode())),
            parent=episode.uuid,
            begin_ns=begin_ns,
            labelled_from_ns=begin_ns,
            baked=True,
        )
        bag, scene, notes = episode.bag, Scene(episode), merged(_notes(episode, clip))
        kept = {n for n in bag.topics if n not in _REWRITTEN and "/annotate/overlays/" not in n}
        with closing(EpisodeWriter(folder, header, episode.config.recording)) as writer:
            writer.write(_latched(scene, kept, begin_ns))
            for window in scene.windows(clip):
                start_ns, stop_ns = window.start_ns, window.end_ns
                due = merged([*within(notes, start_ns, stop_ns), *_spatial(scene, clip, window)])
                for batches, until_ns in bag.during(start_ns, stop_ns).steps(kept):
                    writer.write(within(batches + due, start_ns, min(until_ns, stop_ns)))
                    due = within(due, until_ns, NEVER)
                writer.write(due)
            damage = dict.fromkeys(
                (*episode.ending.damage, *episode.damage_between(begin_ns, end_ns))
            )
            writer.finish(replace(episode.ending, end_ns=end_ns, damage=list(damage)))
        return {}


def _latched(scene: Scene, kept: set[str], time_ns: int) -> list[Batch]:
    """What a file that begins at this time needs from before it, to stand alone.

    Most topics are read only for the last moments. Those that may have sent something once, such
    as a static transform or a video's parameter sets, are read from the start.
    """
    bag = scene.episode.bag
    latched, recent_ns = Latched(), time_ns - _RECENT_NS
    repeating = (topics.MODEL, *(n for n in kept if bag.topics[n].type == topics.CAMERA_INFO))
    rare = {name for name in kept if bag.topics[name].latched or name == topics.INCIDENTS}
    rare -= {name for name in repeating if bag.counts[name] > _RARE}
    rare |= {
        n for n in kept if bag.topics[n].type in topics.VIDEO_TYPES and scene.pictures(n).is_video
    }
    for names, begin_ns, end_ns in ((rare, -NEVER, recent_ns), (kept, recent_ns, time_ns)):
        for step in bag.during(begin_ns, end_ns).steps(names):
            latched.update(within(step.batches, begin_ns, end_ns))
    return latched.at(time_ns)


def _notes(episode: Episode, clip: Clip) -> Iterator[Batch]:
    def inside(time_ns: int) -> bool:
        return clip.start_ns <= time_ns < clip.end_ns

    def at(item: T, time_ns: int) -> T:
        return replace(item, received_ns=min(max(time_ns, clip.start_ns), clip.end_ns - 1))

    tags = [Tag(verb="start", text=clip.instruction, stamp_ns=clip.start_ns, id="start")]
    others = (tag for tag in episode.tags if tag.verb not in _REPLACED)
    tags += (tag for tag in others if tag.verb not in _TIMED or inside(tag.stamp_ns))
    if outcome := clip.outcome:
        result, reason, source = outcome.result, outcome.reason, outcome.source
        tags.append(
            Tag(
                verb="stop",
                label=result,
                text=reason,
                stamp_ns=clip.end_ns - 1,
                id="stop",
                source=source,
            )
        )
    segments = (at(s, s.start_ns) for s in clip.cut(episode.segments) if s.tier != CLIP)
    events = (at(e, e.decided_ns) for e in between(episode.events, clip.start_ns, clip.end_ns))
    yield from encode_batch(topics.TAGS, (at(tag, tag.stamp_ns) for tag in tags))
    yield from encode_batch(topics.SEGMENTS, segments)
    yield from encode_batch(topics.EVENTS, events)


def _spatial(scene: Scene, clip: Clip, window: Clip) -> Iterator[Batch]:
    begin_ns, end_ns = window.start_ns, window.end_ns

    def encoded(labels: list[Label], time_ns: int) -> list[Batch]:
        # A keyframe outside the clip is kept, at its edge.
        time_ns = min(max(time_ns, clip.start_ns), clip.end_ns - 1)
        due = labels and begin_ns <= time_ns < end_ns
        return encode_document(topics.LABELS, labels, time_ns) if due else []

    times = scene.episode.frames.time_ns
    times = times[(times >= begin_ns) & (times < end_ns)]
    solids = [label for label in scene.stored if not label.topic and label.source != "detector"]
    for label in (*solids, *scene.poses(times, begin_ns, end_ns)):
        if label.keyframe or begin_ns <= label.stamp_ns < end_ns:
            yield from encoded([label], label.stamp_ns)
    for topic, name in short_names(scene.cameras).items():
        messages = scene.messages(topic)
        received = messages.received_ns
        rows = np.flatnonzero((received >= begin_ns) & (received < end_ns)).tolist()
        frames = scene.in_image(topic, rows)
        for row, labels in zip(rows, frames, strict=True) if any(frames) else ():
            own = [replace(x, keyframe=False) for x in labels if "cuboid" not in x.attributes]
            yield from encoded(own, received.item(row))
            yield overlay(
                name,
                labels,
                scene.episode.ontology,
                messages.stamp_ns.item(row),
                received.item(row),
            )
