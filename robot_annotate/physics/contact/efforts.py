"""Contact from joint efforts, for an arm with no wrench."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from robot_annotate.core.annotations import Event, Evidence
from robot_annotate.core.samples import Floats, Samples
from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.physics.contact.source import GripQueue
from robot_annotate.physics.evidence import GripChange
from robot_annotate.physics.motion import Thinner

_CELL_NS = 20 * MILLISECOND
_WINDOW = 7
"""Samples that speed, acceleration and effort are smoothed over."""
_HELD_BACK = 10
"""Samples wait this long to be learned from, so that a contact's beginning never is."""
_WARM_UP = 50
_SIGMAS, _END_SIGMAS = 8.0, 3.0
_SLIDING_RAD_S = 0.02
_PRIOR = 100.0**2
"""Of each weight, in units of the noise's variance."""
_DRIFT_PER_RAD = 300.0
"""Gravity's load is only locally linear in the joint angles."""
_LEAST_SHARE = 0.01
"""No effort is better known than this share of the largest one."""
_SLOW_RAD_S = 0.2
_HANDLING_NS = 1500 * MILLISECOND
_CONFIDENCE = 0.5
_GONE_RAD = 0.25
_TRIANGLE = np.array([1, 2, 3, 4, 3, 2, 1]) / 16


class EffortContact:
    """Learns each joint's effort in free motion, with no model of the arm, and flags what is left.

    Effort is taken as linear in the sines and cosines of the angles (gravity), the accelerations
    (inertia) and the speeds and their signs (friction). Friction hides light touches.
    """

    def __init__(self) -> None:
        self._thinner = Thinner(_CELL_NS)
        self._recent: deque[tuple[int, Floats]] = deque(maxlen=_WINDOW)
        self._waiting: deque[tuple[Floats, Floats, float]] = deque()
        self._weights: Floats = np.empty(0)
        self._covariance: Floats = np.empty(0)
        self._variance: Floats = np.empty(0)
        self._learned = 0
        self._calm_ns = self._ignore_until_ns = 0
        self._touch: tuple[Floats, float] | None = None
        """The angles at which a contact began, and its peak in sigmas."""
        self._grips = GripQueue()

    def update(self, joints: Samples, grips: Sequence[GripChange]) -> Iterator[Event]:
        """The starts and ends of contact that these samples decide."""
        self._grips.extend(grips)
        for received_ns, stamp_ns, values in self._thinner.take(joints):
            if list(self._grips.received_by(received_ns)):
                # Taking up or letting go of a weight changes the efforts as a contact would.
                self._ignore_until_ns = stamp_ns + _HANDLING_NS
            for kind, at_ns, evidence in self._take(stamp_ns, np.array(values).reshape(-1, 3)):
                yield Event(
                    type=kind,
                    stamp_ns=at_ns,
                    decided_ns=stamp_ns,
                    received_ns=received_ns,
                    confidence=_CONFIDENCE,
                    evidence=evidence,
                )

    def _take(self, stamp_ns: int, joints: Floats) -> list[tuple[str, int, Evidence]]:
        recent = self._recent
        joints = np.nan_to_num(joints[:, ::2])
        if len(joints) != self._weights.shape[-1]:
            self._begin(len(joints))
        recent.append((stamp_ns, joints))
        if len(recent) < _WINDOW or not joints[:, 1].any():
            return []
        stamps, values = np.array([s for s, _ in recent]), np.array([v for _, v in recent])
        angles, middle = np.unwrap(values[:, :, 0], axis=0), _WINDOW // 2
        spans = np.diff(stamps[::middle]) / SECOND
        before, after = np.diff(angles[::middle], axis=0) / spans[:, None]
        speed, angle = (before + after) / 2, angles[middle]
        sliding = _TRIANGLE[1:] @ np.tanh(
            np.diff(angles, axis=0) / (np.diff(stamps)[:, None] / SECOND * _SLIDING_RAD_S)
        )
        causes = (np.sin(angle), np.cos(angle), speed, sliding, (after - before) / spans.mean())
        regressors, effort = np.concatenate(([1.0], *causes)), _TRIANGLE @ values[:, :, 1]
        residual = effort - regressors @ self._weights
        count = len(angle)
        # At rest, static friction may hold any effort up to the sliding one.
        stiction = self._weights[1 + 3 * count : 1 + 4 * count].diagonal() * (1 - np.abs(sliding))
        inflation = 1 + regressors @ self._covariance @ regressors
        floor = (_LEAST_SHARE * np.abs(effort).max()) ** 2
        # Whatever was learned nearby holds less well the faster the arm leaves it.
        floor += (_LEAST_SHARE * np.abs(effort).max() * np.linalg.norm(speed) / _SLOW_RAD_S) ** 2
        excess = np.maximum(np.abs(residual) - np.abs(stiction), 0)
        score = float(np.sqrt((excess**2 / ((self._variance + floor) * inflation)).max()))
        at_ns = int(stamps[middle])
        found = self._judge(at_ns, score, angle)
        if self._touch is None:
            travel = float(np.linalg.norm(speed) * spans.mean() / middle)
            self._waiting.append((regressors, effort, travel))
            if len(self._waiting) > _HELD_BACK or self._learned < _WARM_UP:
                self._learn(*self._waiting.popleft(), handling=at_ns < self._ignore_until_ns)
        return found

    def _judge(self, at_ns: int, score: float, angle: Floats) -> list[tuple[str, int, Evidence]]:
        handling = at_ns < self._ignore_until_ns
        facts: Evidence = {"source": "joint efforts"}
        if self._touch:
            began_at, peak = self._touch
            self._touch = began_at, max(peak, score)
            if score > _END_SIGMAS and not handling and np.abs(angle - began_at).max() < _GONE_RAD:
                return []
            self._touch, self._calm_ns = None, at_ns
            self._covariance[0, 0] += _PRIOR * (score > _END_SIGMAS)
            self._ignore_until_ns = max(self._ignore_until_ns, at_ns + _HANDLING_NS // 5)
            return [("contact_end", at_ns, facts | {"kind": "push", "peak_sigmas": round(peak, 1)})]
        if score < _END_SIGMAS or handling or self._learned < _WARM_UP:
            self._calm_ns = at_ns
        elif score > _SIGMAS and at_ns - self._calm_ns > 2 * _CELL_NS:
            self._touch = angle, score
            self._waiting.clear()
            return [("contact_start", self._calm_ns, facts | {"sigmas": round(score, 1)})]
        return []

    def _begin(self, joints: int) -> None:
        size = 1 + 5 * joints
        self._weights, self._covariance = np.zeros((size, joints)), _PRIOR * np.eye(size)
        self._covariance[0, 0] *= 1e4
        self._variance, self._learned = np.zeros(joints), 0
        self._recent.clear()
        self._waiting.clear()

    def _learn(self, regressors: Floats, effort: Floats, travel: float, handling: bool) -> None:
        covariance = self._covariance
        covariance[0, 0] += _DRIFT_PER_RAD * travel * (100 if handling else 1) * travel + 1e-3
        covariance.flat[:: len(covariance) + 1] += 1e-5
        shared = covariance @ regressors
        inflation = 1 + regressors @ shared
        residual = effort - regressors @ self._weights
        self._weights += np.outer(shared / inflation, residual)
        covariance -= np.outer(shared, shared) / inflation
        self._learned += 1
        self._variance += (residual**2 / inflation - self._variance) * max(1 / self._learned, 0.005)
