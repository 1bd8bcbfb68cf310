"""What the contact tracker stores in an episode, besides its models."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec import Struct

from robot_annotate.physics.contact.carrier import Situation
from robot_annotate.physics.evidence import GripPhase

WANDER_MEMORY_S = 60.0
"""A step of the baseline makes others of its size likely for about this long."""


class Memory(Struct):
    """What the tracker has learned of this arm's baseline, and whether it is in contact."""

    step: float = 0.0
    """The size (N) of the baseline's recent unexplained steps."""
    reliability: float = 0.85
    """The share of recent contacts that did not prove to be such steps."""
    touching: bool = False


def store(memory: Memory, situation: Situation) -> dict[str, Any]:
    """Both as plain values."""
    return {"memory": msgspec.to_builtins(memory), "carrying": msgspec.to_builtins(situation)}


def recall(state: dict[str, Any]) -> tuple[Memory, Situation]:
    """The inverse of `store`. It also reads format 1, and a calibration, which has neither."""
    memory, carrying = state.get("memory", {}), state.get("carrying", {})
    if "situation" in state:
        touch, pick, payload, gripping, _ = state["situation"]
        memory = {"touching": touch is not None}
        carrying = {
            "phase": (GripPhase.SHUT if gripping else GripPhase.OPEN).value,
            "pick": pick,
            "payload": payload if payload and payload["weight"] else None,
        }
    return msgspec.convert(memory, Memory), msgspec.convert(carrying, Situation)
