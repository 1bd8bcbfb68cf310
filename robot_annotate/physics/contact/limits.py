"""force_limit: the external force or torque, or a joint's effort, is over a configured limit."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from robot_annotate.core.annotations import Event
from robot_annotate.core.config import Limits
from robot_annotate.core.samples import Floats, Samples
from robot_annotate.signals.arm_signals import ArmSignals

_REARM = 0.8
"""It fires again only after falling below this share of the limit."""


class LimitWatch:
    """The tool's weight, its inertia and a carried object, once weighed, do not count."""

    def __init__(self) -> None:
        self._over: set[str] = set()

    def update(self, limits: Limits, external: Samples, signals: ArmSignals) -> Iterator[Event]:
        """An event for each limit that these samples cross."""
        joints = signals.joints
        for name, unit, limit, first in (
            ("force", "N", limits.force, 0),
            ("torque", "Nm", limits.torque, 3),
        ):
            if limit and external.size:
                sizes = np.linalg.norm(external.values[:, first : first + 3], axis=1)
                yield from self._crossings(name, f"_{unit}", limit, external, sizes)
        for joint, limit in limits.effort.items():
            if joints.size and joint in signals.joint_names:
                sizes = np.abs(joints.values[:, 3 * signals.joint_names.index(joint) + 2])
                yield from self._crossings(joint, "", limit, joints, sizes)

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
