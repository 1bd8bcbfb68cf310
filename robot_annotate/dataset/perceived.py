"""The detections and masks that an episode recorded, each placed on its camera's image."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from os.path import commonpath

from msgspec.structs import replace

from robot_annotate.bags.pictures import Pictures
from robot_annotate.core import topics
from robot_annotate.core.labels import Label
from robot_annotate.core.nearest import Nearest
from robot_annotate.core.time import to_ns
from robot_annotate.episode.reader import Episode
from robot_annotate.spatial import perception
from robot_annotate.spatial.tracks import Tracker

logger = logging.getLogger(__name__)


class Perceived:
    """A topic that fits no camera, or has damaged messages, is noted in `problems`."""

    def __init__(
        self,
        episode: Episode,
        cameras: list[str],
        masks: list[str],
        pictures: Callable[[str], Pictures],
        problems: dict[str, str],
    ) -> None:
        self.masks, self._pictures = masks, pictures
        self._episode, self._cameras, self._problems = episode, cameras, problems
        self._tolerance_ns = to_ns(episode.config.sync.tolerance)
        self._by_stamp = cache(lambda topic: Nearest(episode.messages(topic).stamp_ns))

    @cached_property
    def detections(self) -> list[Label]:
        """Every box and cuboid, with a track."""
        labels: list[Label] = []
        for name, topic in self._episode.bag.topics.items():
            if topic.type not in topics.DETECTION_TYPES:
                continue
            messages, tracker = self._episode.messages(name), Tracker(f"{name.strip('/')}/")
            for row in range(len(messages)):
                try:
                    found = tracker.follow(perception.detections(messages[row]))
                except (ValueError, AttributeError) as error:
                    self._leave_out(name, error)
                    continue
                for number, label in enumerate(found):
                    if placed := self._on_its_image(name, label):
                        labels.append(replace(placed, id=f"{name}/{row}/{number}"))
        return labels

    def _leave_out(self, source: str, error: Exception) -> None:
        logger.debug("a message on %s cannot be read", source, exc_info=error)
        self._problems[source] = f"messages on {source} give no labels: {error}"

    def _on_its_image(self, source: str, label: Label) -> Label | None:
        if label.shape == "cuboid":
            return label
        topic = self._camera_of(source, label.frame_id)
        if topic is None:
            self._problems[source] = f"it is unclear which camera {source} is of: set its frame_id"
            return None
        stamp_ns = self._nearest_stamp(topic, label.stamp_ns)
        if abs(stamp_ns - label.stamp_ns) > self._tolerance_ns:
            return None
        return replace(label, topic=topic, stamp_ns=stamp_ns, frame_id="")

    def _nearest_stamp(self, topic: str, stamp_ns: int) -> int:
        return self._episode.messages(topic).stamp_ns.item(self._by_stamp(topic).row(stamp_ns))

    def _camera_of(self, source: str, frame_id: str) -> str | None:
        """The camera in that frame: a colour one first, then the one with the most similar name.

        A source with no frame is taken to be of the only camera, if there is just one.
        """
        same = [name for name in self._cameras if self._episode.messages(name).frame_id == frame_id]
        fits = same or (self._cameras if len(self._cameras) == 1 and not frame_id else [])

        def fitness(name: str) -> tuple[bool, int]:
            return self._pictures(name).kind == "colour", len(commonpath([name, source]))

        return max(fits, key=fitness, default=None)

    def regions(self, topic: str, stamp_ns: int) -> Iterator[Label]:
        """The masks of one image."""
        names = {e.value: name for name, e in self._episode.ontology.objects.items() if e.value}
        for source in self.masks:
            masks = self._episode.messages(source)
            row = self._by_stamp(source).row(stamp_ns)
            if self._camera_of(source, masks.frame_id) != topic:
                continue
            own = self._nearest_stamp(topic, masks.stamp_ns.item(row)) == stamp_ns
            if own and abs(masks.stamp_ns.item(row) - stamp_ns) <= self._tolerance_ns:
                try:
                    image = self._pictures(source).pixels(row)
                except ValueError as error:
                    self._leave_out(source, error)
                    continue
                found = perception.regions(source, image, stamp_ns, names)
                yield from (replace(label, topic=topic) for label in found)
