"""A camera's pictures on an export's grid."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from robot_annotate.bags.pictures import BadPicture, other_size
from robot_annotate.codec.images import Pixels
from robot_annotate.core.frames import Mask, Times
from robot_annotate.dataset.bad_frames import bad_spans
from robot_annotate.dataset.scene import Scene


class Footage:
    """For each instant, the nearest picture. Where that is bad, the last good one stands in."""

    def __init__(self, scene: Scene, topic: str, rows: Times, near_enough: Mask) -> None:
        """Raises ValueError if not one of the pictures can be decoded."""
        self._scene, self._topic, self._pictures = scene, topic, scene.pictures(topic)
        self._rows, self._near_enough = rows, near_enough
        self._bad: list[BadPicture] = []
        try:
            self.width, self.height = self._pictures.usual_size(np.unique(rows).tolist())
        except ValueError as error:
            raise ValueError(f"{topic}: {error}") from error

    def pictures(self) -> Iterator[Pixels]:
        """RGB, one for each instant; black until the first good one."""
        shown, picture = -1, np.zeros((self.height, self.width, 3), np.uint8)
        for row in self._rows.tolist():
            if row != shown:
                shown = row
                try:
                    picture = self._picture(row)
                except ValueError as error:
                    self._bad.append(BadPicture(row, str(error)))
            yield picture

    @property
    def valid(self) -> Mask:
        """Which instants have a good picture of their own, once `pictures` has been read."""
        return self._near_enough & ~np.isin(self._rows, [bad.row for bad in self._bad])

    @property
    def warnings(self) -> list[str]:
        """Names the bad frames, once `pictures` has been read."""
        spans = bad_spans(self._scene, self._topic, self._bad)
        return [f"{span.text}, marked invalid" for span in spans]

    def _picture(self, row: int) -> Pixels:
        picture = self._pictures.rgb(row)
        height, width, _ = picture.shape
        if (width, height) != (self.width, self.height):
            raise ValueError(other_size((width, height), (self.width, self.height)))
        return picture
