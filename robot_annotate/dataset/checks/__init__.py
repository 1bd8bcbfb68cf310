"""Says whether an episode can be trusted, and if not, where and what to do."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from robot_annotate.core.findings import LEVELS, Finding, Level
from robot_annotate.dataset.checks import cameras, files, labels, physics, spatial, streams
from robot_annotate.dataset.scene import Scene
from robot_annotate.episode.reader import Episode


def check_episode(path: str | Path) -> list[Finding]:
    """What is wrong with an episode or could not be assessed, worst first.

    What lies wholly in a part that was trimmed away is left out.
    """
    episode = Episode(path)
    episode.verify()
    scene, clips = Scene(episode), episode.clips
    found = [
        *streams.check(scene),
        *cameras.check(scene),
        *labels.check(episode),
        *physics.check(episode),
        *spatial.check(scene),
    ]
    kept = [
        finding
        for finding in found
        if finding.start_ns is None
        or any(finding.start_ns < c.end_ns and (finding.end_ns or 0) > c.start_ns for c in clips)
    ]
    kept += files.check(episode)  # last, since the other checks may come upon damage
    for finding in kept:
        if finding.start_ns is None:
            finding.start_ns, finding.end_ns = episode.start_ns, episode.end_ns
    return sorted(kept, key=lambda finding: -LEVELS.index(finding.level))


def verdict(findings: Sequence[Finding]) -> Level:
    """The worst level. A check that could not be made does not spoil a pass."""
    levels: list[Level] = [f.level for f in findings if f.level != "not assessed"]
    return max(levels, key=LEVELS.index, default="pass")
