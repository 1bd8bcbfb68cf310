"""force_limit: the external force or torque, or a joint's effort, is over a configured limit."""

from __future__ import annotations

from collections.abc import Iterator, Set

import numpy as np

from robot_annotate.core.annotations import Event
from robot_annotate.core.samples import Floats, Samples
from robot_annotate.physics.contact.cues import Detector, Step

_REARM = 0.8
"""It fires again only after falling below this share of the limit."""


class LimitDetector(Detector):
    """The tool's weight, its inertia and a carried object, once weighed, do not count."""

    def __init__(self) -> None:
        self._over: set[str] = set()
        self._configured = False

    def update(self, step: Step) -> Iterator[Event]:
        limits, external, joints = step.config.limits, step.external, step.signals.joints
        self._configured = bool(limits.force or limits.torque or limits.effort)
        for name, unit, limit, first in (
            ("force", "N", limits.force, 0),
            ("torque", "Nm", limits.torque, 3),
        ):
            if limit and external.size:
                sizes = np.linalg.norm(external.values[:, first : first + 3], axis=1)
                yield from self._crossings(name, f"_{unit}", limit, external, sizes)
        for joint, limit in limits.effort.items():
            if joints.size and joint in step.signals.joint_names:
                sizes = np.abs(joints.values[:, 3 * step.signals.joint_names.index(joint) + 2])
                yield from self._crossings(joint, "", limit, joints, sizes)

    def unobservable(self, seen: Set[str]) -> dict[str, str]:
        if not self._configured:
            return {"force_limit": "no limits are configured"}
        if seen & {"wrench", "joint_effort"}:
            return {}
        return {"force_limit": "the arm has no wrench or joint efforts"}

    def _crossings(
        self, name: str, unit: str, limit: float, samples: Samples, sizes: Floats
    ) -> Iterator[Event]:
        row = 0
        while (
            flips := sizes[row:] < _REARM * limit if name in self._over else sizes[row:] > limit
        ).any():
            row += int(flips.argmax())
            self._over ^= {name}
            if name in self._over:
                yield Event(
                    type="force_limit",
                    stamp_ns=samples.stamp_ns.item(row),
                    decided_ns=samples.stamp_ns.item(row),
                    received_ns=samples.received_ns.item(row),
                    evidence={
                        "of": name,
                        f"value{unit}": round(sizes.item(row), 2),
                        f"limit{unit}": limit,
                    },
                )
