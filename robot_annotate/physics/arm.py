"""All the detectors of one arm."""

from __future__ import annotations

from collections.abc import Sequence

from robot_annotate.model.annotations import ArmModel, Event, Segment
from robot_annotate.model.config import ArmConfig
from robot_annotate.physics.signals import ArmSignals


class ArmPhysics:
    """Runs one arm's detectors, causally."""

    def __init__(
        self,
        name: str,
        config: ArmConfig,
        plugins: Sequence[str] | None = None,
        resume: ArmModel | None = None,
    ) -> None:
        self.name = name
        self.config = config
        """Replaced by the pipeline when a part of the arm is found later."""
        self.faults: dict[str, str] = {}
        """Why a detector stopped, by its name."""

    def update(self, signals: ArmSignals) -> list[Event | Segment | ArmModel]:
        """Take the next samples; return what they decide, each with its `received_ns`."""
        return []
