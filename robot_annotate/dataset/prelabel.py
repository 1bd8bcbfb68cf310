"""Has a model propose labels on chosen frames, for a reviewer to accept or reject."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from importlib.metadata import entry_points
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from robot_annotate.bags.pictures import BadPicture
from robot_annotate.codec.images import Pixels
from robot_annotate.core.annotations import Tag
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.labels import Label, Shape, refuse_malformed
from robot_annotate.core.nearest import Nearest
from robot_annotate.core.time import MILLISECOND, to_ns
from robot_annotate.dataset.bad_frames import bad_spans
from robot_annotate.dataset.scene import Scene
from robot_annotate.episode import journal
from robot_annotate.episode.reader import Episode
from robot_annotate.spatial.shapes import encode_mask
from robot_annotate.spatial.tracks import Tracker

logger = logging.getLogger(__name__)

GROUP = "robot_annotate.labellers"
_AROUND_NS = (-500 * MILLISECOND, 0, 500 * MILLISECOND)


class Proposal(NamedTuple):
    """One thing that a model sees in a picture. `values` are those of a `Label`."""

    shape: Shape
    category: str
    values: list[float]
    confidence: float


Labeller = Callable[[Pixels], Iterable[Proposal]]
"""Takes RGB bytes of shape (height, width, 3)."""


def load_labeller(name: str, threshold: float) -> Labeller:
    """A plug-in of that name; or else a Hugging Face model, by name or from a folder."""
    for point in entry_points(group=GROUP, name=name):
        labeller: Labeller = point.load()()
        return labeller
    import transformers
    from PIL import Image

    try:
        kinds = transformers.AutoConfig.from_pretrained(name).architectures or [""]
        task = "object-detection" if "ObjectDetection" in kinds[0] else "image-segmentation"
        model = transformers.pipeline(task, name)
    except (OSError, ValueError, KeyError) as error:
        reason = str(error).splitlines()[0]
        raise AnnotateError(
            f"cannot load {name} as a detection or segmentation model: {reason}"
        ) from None

    def propose(picture: Pixels) -> Iterable[Proposal]:
        for found in model(Image.fromarray(picture), threshold=threshold):
            score = 1.0 if found["score"] is None else found["score"]
            if "box" in found:
                sides = [found["box"][side] - 0.5 for side in ("xmin", "ymin", "xmax", "ymax")]
                yield Proposal("box", found["label"], sides, score)
            else:
                yield Proposal(
                    "mask", found["label"], encode_mask(np.asarray(found["mask"]) > 0), score
                )

    return propose


def prelabel(
    episode: Episode, labeller: Labeller, name: str, threshold: float, every_s: float | None = None
) -> int:
    """Label the frames around events, or one every so often. Returns how many labels were added.

    An episode that this model has already been run on in this way is left as it is.
    """
    done = f"prelabelled by {name}, {f'every {every_s:g} s' if every_s else 'around events'}"
    if any(tag.id == done for tag in episode.tags):
        return 0
    moments = [
        e.stamp_ns + lead for e in episode.events for lead in _AROUND_NS if e.type != "grasp_stable"
    ]
    if every_s:
        moments = list(range(episode.start_ns, episode.end_ns, to_ns(every_s)))
    scene, labels = Scene(episode), []
    for number, topic in enumerate(scene.colour_cameras):
        messages, tracker = scene.messages(topic), Tracker(f"model{number}/")
        rows = np.unique(Nearest(scene.times(topic)).rows(np.array(moments, np.int64)))
        for row in rows.tolist():
            try:
                picture = scene.pictures(topic).rgb(row)
            except ValueError as error:
                for span in bad_spans(scene, topic, [BadPicture(row, str(error))]):
                    logger.warning("%s: %s, which gets no proposals", episode.name, span.text)
                continue
            stamp_ns = messages.stamp_ns.item(row)
            found = [
                Label(
                    shape=shape,
                    category=category,
                    stamp_ns=stamp_ns,
                    values=list(map(float, values)),
                    topic=topic,
                    source="model",
                    confidence=round(float(confidence), 3),
                    attributes={"model": name},
                )
                for shape, category, values, confidence in labeller(picture)
                if confidence >= threshold
            ]
            for label in found:
                refuse_malformed(label, name)
            tracked = enumerate(tracker.follow(found))
            labels += [replace(label, id=f"{name}{topic}/{stamp_ns}/{n}") for n, label in tracked]
    note = Tag(verb="note", text=done, stamp_ns=episode.start_ns, id=done, source="model")
    episode.edit(f"model {name}", [journal.added(note), *map(journal.added, labels)])
    return len(labels)
