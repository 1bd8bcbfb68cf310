"""Remembers when the tool and the fingers began to do what they are doing."""

from __future__ import annotations

import math

from robot_annotate.core.time import MILLISECOND
from robot_annotate.physics.motion import Motion, Vector, cosine, towards

STILL_M_S, STILL_RAD_S = 0.012, 0.07
SLOW_M_S, SLOW_RAD_S = 0.065, 0.35
"""A hand that is being careful."""
_JITTER_M = 0.002
_CREEP_M = 0.008
_STROKE_M = 0.015
_TURN_COSINE = 0.6
_FINGER_STEP = 0.02
_FINGER_REST_NS = 400 * MILLISECOND


class Strokes:
    """The tool's path as strokes: each runs one way, and ends where the path turns."""

    def __init__(self, first: Motion) -> None:
        start_ns = first.stamp_ns - 2 * first.lag_ns
        self.now = first
        self.moving = False
        self.moved_ns = start_ns
        """When the tool was last seen to move."""
        self.rest = first.position
        """Where it was then."""
        self.fast_ns = start_ns
        """When it was last more than slow."""
        self.began_ns = start_ns
        """When this stroke began."""
        self.origin = first.position
        self.turned = False
        """Whether the newest motion began a stroke."""
        self.descent_ns: int | None = None
        """Since when the tool has only gone down or stayed."""

    def follow(self, motion: Motion) -> None:
        """Take the next motion."""
        self.now, at_ns = motion, motion.stamp_ns - motion.lag_ns
        strayed = math.dist(motion.position, self.rest)
        self.turned = False
        self.moving = (
            motion.spin > STILL_RAD_S
            or strayed > _CREEP_M
            or (motion.speed > STILL_M_S and (self.moving or strayed > _JITTER_M))
        )
        if not self.moving:
            return
        if motion.speed > SLOW_M_S or motion.spin > SLOW_RAD_S:
            self.fast_ns = at_ns
        if motion.speed > STILL_M_S:
            way = self.way()
            if math.hypot(*way) > _STROKE_M and cosine(way, motion.velocity) < _TURN_COSINE:
                self.restart(at_ns, self.rest)
                self.turned = True
            if motion.rise is not None and motion.rise < -0.4 * motion.speed:
                self.descent_ns = self.descent_ns or at_ns
            elif motion.speed > 2 * STILL_M_S:
                self.descent_ns = None
        self.moved_ns, self.rest = at_ns, motion.position

    def restart(self, stamp_ns: int, origin: Vector) -> None:
        """Begin a stroke."""
        self.began_ns, self.origin = stamp_ns, origin

    def way(self) -> Vector:
        """From where this stroke began to where the tool is."""
        return towards(self.origin, self.now.position)


class FingerStrokes:
    """The fingers' latest run in one direction."""

    def __init__(self) -> None:
        self.travel = 0.0
        """The change of opening over the run; negative when closing."""
        self.began_ns = 0
        self.moved_ns = 0
        self._opening: float | None = None
        self._seen_ns = 0

    def follow(self, stamp_ns: int, opening: float) -> bool:
        """Take the next opening; whether the fingers moved."""
        before_ns, self._seen_ns = self._seen_ns, stamp_ns
        if self._opening is None:
            self._opening = opening
        change = opening - self._opening
        if abs(change) < _FINGER_STEP:
            return False
        self._opening = opening
        if change * self.travel <= 0 or stamp_ns - self.moved_ns > _FINGER_REST_NS:
            self.travel, self.began_ns = 0.0, max(before_ns, stamp_ns - _FINGER_REST_NS // 4)
        self.travel += change
        self.moved_ns = stamp_ns
        return True
