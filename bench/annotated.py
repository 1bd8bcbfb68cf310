"""What robot_annotate makes of a bag, in the plain records that the scores take."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path

import msgspec

import robot_annotate
from bench.scoring import Record
from robot_annotate.core.annotations import PRIMITIVE


@dataclass(frozen=True)
class Annotated:
    """One replayed take."""

    settled: list[Record]
    live: list[Record]
    primitives: list[Record]
    outcome: str | None
    """The proposed outcome, `success` or `failure`, if there is one."""
    has_gripper: bool


def annotate(folder: Path) -> Annotated:
    """Replay `folder`/bag, with `folder`/config.yaml if there is one."""
    config = folder / "config.yaml"
    with tempfile.TemporaryDirectory() as output:
        (path,) = robot_annotate.replay(folder / "bag", output, config if config.exists() else None)
        episode = robot_annotate.open_episode(path)
        primitives = [segment for segment in episode.segments if segment.tier == PRIMITIVE]
        proposal = episode.proposed_outcome
        return Annotated(
            settled=msgspec.to_builtins(episode.events),
            live=msgspec.to_builtins(episode.live_events),
            primitives=[
                msgspec.to_builtins(segment) | {"end_ns": segment.end_ns or episode.end_ns}
                for segment in primitives
            ],
            outcome=proposal.result if proposal else None,
            has_gripper=any(arm.gripper for arm in episode.config.arms.values()),
        )
