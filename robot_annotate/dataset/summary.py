"""The few facts about an episode that lists, filters and rankings need."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from robot_annotate.core.findings import Finding, Level

if TYPE_CHECKING:
    from robot_annotate.episode.reader import Episode

FEATURES = ("duration", "peak force", "path length", "peak speed", "contacts")


class Summary(Struct, kw_only=True, array_like=True):
    """One episode, with its edits applied."""

    episode: str
    """Its path below the dataset's folder."""
    uuid: str
    family: str
    """The UUID that it shares with its replays."""
    recorded_at: str
    start_ns: int
    clips: int
    duration_s: float
    task: str
    instruction: str
    text: str
    """Every word that people gave it."""
    outcome: str
    proposed: str
    reason: str
    review: str
    discarded: bool
    context: dict[str, str]
    events: dict[str, int]
    confidence: float
    """The lowest confidence among its events and its unreviewed model labels."""
    mismatch: float
    """The share of the operator's actions that the detected primitives contradict."""
    features: list[float]
    """The values of `FEATURES`."""
    rate_hz: float
    layout: str
    """Its joints and cameras, in words: episodes that are exported together must share it."""
    warnings: list[str] = []
    """The damage that was met in reading this much."""
    check: Level | None = None
    """None until it has been checked."""
    findings: list[Finding] = []
    fingerprint: tuple[int, ...] = ()


def summarise(path: Path) -> Summary:
    """Read one episode."""
    import numpy as np

    from robot_annotate.dataset.agreement import mismatch
    from robot_annotate.episode.reader import Episode

    episode = Episode(path)
    events, outcome, proposed = episode.events, episode.outcome, episode.proposed_outcome
    frames = episode.frames
    seconds = np.diff(frames.time_ns) / 1e9
    strides = np.zeros(len(seconds))
    for arm in frames.arms.values():
        moved = arm.tool_pose[:, :3] if arm.pose_valid.any() else arm.position
        strides += np.nan_to_num(np.linalg.norm(np.diff(moved, axis=0), axis=1))
    peaks = (event.evidence.get("peak_force_N", 0.0) for event in events)
    proposals = (label.confidence for label in episode.labels if label.source == "model")
    remarks = (f"{tag.label} {tag.text}" for tag in episode.tags if tag.verb != "set")
    return Summary(
        episode=episode.name,
        uuid=episode.uuid,
        family=episode.family,
        start_ns=episode.start_ns,
        clips=len(episode.clips),
        recorded_at=episode.header.recorded_at,
        duration_s=episode.duration_s,
        task=episode.task,
        instruction=episode.instruction,
        text=" ".join(" ".join(remarks).casefold().split()),
        outcome=outcome.result if outcome else "",
        proposed=proposed.result if proposed else "",
        reason=(outcome.reason if outcome else "") or _proposed_reason(episode),
        review=episode.review,
        discarded=episode.discarded,
        context=episode.context,
        events=dict(Counter(event.type for event in events)),
        confidence=min((*(event.confidence for event in events), *proposals), default=1.0),
        mismatch=mismatch(episode),
        features=[
            episode.duration_s,
            max((peak for peak in peaks if isinstance(peak, float)), default=0.0),
            float(strides.sum()),
            float(np.max(strides / np.maximum(seconds, 0.01), initial=0.0)),
            float(sum(event.type == "contact_start" for event in events)),
        ],
        rate_hz=float(1 / max(np.median(seconds), 1e-3)) if len(seconds) else 0.0,
        layout=_layout(episode),
        warnings=episode.warnings,
    )


def _proposed_reason(episode: Episode) -> str:
    outcome, proposed = episode.outcome, episode.proposed_outcome
    agrees = proposed and (outcome is None or outcome.result == proposed.result)
    return proposed.reason if proposed and agrees else ""


def _layout(episode: Episode) -> str:
    config = episode.config
    arms = []
    for name, arm in config.arms.items():
        fingers = (arm.gripper.joint_names or [arm.gripper.kind]) if arm.gripper else ()
        parts = (*arm.joints, *fingers, arm.wrench, arm.action)
        arms.append(f"{name} ({', '.join(filter(None, parts))})")
    return "; ".join((*arms, *(name for name in config.cameras or () if episode.bag.counts[name])))
