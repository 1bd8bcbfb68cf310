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

from robot_annotate.dataset.export.format import Format, Item, Part, short_names
from robot_annotate.dataset.export.overlays import overlay
from robot_annotate.dataset.scene import Scene
from robot_annotate.model import topics
from robot_annotate.model.annotations import CLIP, TIERS, Event, Segment, Tag
from robot_annotate.model.episode import Clip
from robot_annotate.model.labels import Label
from robot_annotate.model.messages import Batch, merged, within
from robot_annotate.model.time import NEVER
from robot_annotate.storage.episode import Episode
from robot_annotate.storage.episode_writer import EpisodeWriter
from robot_annotate.storage.latched import Latched
from robot_annotate.streams.codec import encode_batch
from robot_annotate.streams.documents import encode_document
from robot_annotate.tagging.fold import OUTCOME_VERBS

T = TypeVar("T", Event, Segment, Tag)
_REWRITTEN = (topics.EVENTS, topics.SEGMENTS, topics.TAGS, topics.LABELS)
_TIMED = ("say", "note", "flag")
_REPLACED = (*TIERS, *OUTCOME_VERBS, "end", "start", "instruction")


class Baked(Format):
    """Each is an episode in its own right, with no journal, and names its parent."""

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
        notes = merged([*_notes(episode, clip), *_spatial(Scene(episode), clip)])
        kept = {
            n for n in episode.bag.topics if n not in _REWRITTEN and "/annotate/overlays/" not in n
        }
        earlier: Latched | None = Latched()
        with closing(EpisodeWriter(folder, header, episode.config.recording)) as writer:
            for step in episode.bag.steps(kept):
                if earlier:
                    earlier.update(within(step.batches, -NEVER, begin_ns))
                    if step.until_ns <= begin_ns:
                        continue
                    writer.write(earlier.at(begin_ns))
                    earlier = None
                writer.write(within(step.batches + notes, begin_ns, min(step.until_ns, end_ns)))
                notes = within(notes, step.until_ns, NEVER)
                if step.until_ns >= end_ns:
                    break
            writer.write(notes)
            writer.finish(replace(episode.ending, end_ns=end_ns))
        return {}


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
    events = (at(event, event.decided_ns) for event in episode.events if inside(event.stamp_ns))
    yield from encode_batch(topics.TAGS, (at(tag, tag.stamp_ns) for tag in tags))
    yield from encode_batch(topics.SEGMENTS, segments)
    yield from encode_batch(topics.EVENTS, events)


def _spatial(scene: Scene, clip: Clip) -> Iterator[Batch]:
    def encoded(labels: list[Label], time_ns: int) -> list[Batch]:
        time_ns = min(max(time_ns, clip.start_ns), clip.end_ns - 1)
        return encode_document(topics.LABELS, labels, time_ns) if labels else []

    times = scene.episode.frames.time_ns
    times = times[(times >= clip.start_ns) & (times < clip.end_ns)]
    solids = [label for label in scene.stored if not label.topic and label.source != "detector"]
    for label in (*solids, *scene.poses(times)):
        if label.keyframe or clip.start_ns <= label.stamp_ns < clip.end_ns:
            yield from encoded([label], label.stamp_ns)
    for topic, name in short_names(scene.cameras).items():
        messages = scene.messages(topic)
        received = messages.received_ns
        rows = np.flatnonzero((received >= clip.start_ns) & (received < clip.end_ns)).tolist()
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
