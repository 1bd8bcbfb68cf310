"""A clip resampled on an exact grid, with a mark on whatever is not fresh."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from robot_annotate.bags.messages import Messages
from robot_annotate.codec.images import Pixels, pixels, rgb
from robot_annotate.core.annotations import Event, Segment
from robot_annotate.core.config import ArmConfig
from robot_annotate.core.episode import Clip
from robot_annotate.core.frames import ArmFrames, Floats, Mask, Times
from robot_annotate.core.time import NEVER, SECOND, to_ns
from robot_annotate.dataset.episode_signals import Nearest, arms_at, times_of
from robot_annotate.dataset.export.actions import commanded
from robot_annotate.dataset.export.format import short_names
from robot_annotate.episode.reader import Episode
from robot_annotate.robot.discovery import is_depth

WRENCH_AXES = ("fx", "fy", "fz", "tx", "ty", "tz")
POSE_AXES = ("x", "y", "z", "qx", "qy", "qz", "qw")
STATES = {
    "contact": ("contact_start", "contact_end"),
    "grasp": ("grasp", "release", "drop", "grasp_miss"),
}
"""The event that begins each state, then those that end it."""


class Column(NamedTuple):
    """Where a value is missing the one before stands in, and `valid` is False."""

    names: list[str]
    values: Floats
    valid: Mask


class Video(NamedTuple):
    """For each instant, a camera's nearest image and whether that is near enough."""

    messages: Messages
    rows: Times
    valid: Mask

    def pictures(self) -> Iterator[Pixels]:
        """RGB, one for each instant."""
        shown, picture = -1, np.empty(0)
        for row in self.rows.tolist():
            if row != shown:
                shown, picture = row, rgb(pixels(self.messages.topic.type, self.messages.raw(row)))
            yield picture


class Timeline:
    """It runs from the first instant at which the arms and cameras are all there to the last."""

    def __init__(self, episode: Episode, clip: Clip, fps: int) -> None:
        self._episode, config = episode, episode.config
        self._gap_ns = to_ns(config.sync.max_gap)
        colour = [t for t in config.cameras or () if episode.bag.counts[t] and not is_depth(t)]
        cameras = {name: episode.messages(topic) for topic, name in short_names(colour).items()}
        taken = {name: times_of(episode, messages) for name, messages in cameras.items()}
        # The grid starts on an image, so that at the camera's own rate it stays on them.
        own = [taken[name] for name, m in cameras.items() if m.topic.name == config.sync.reference]
        first_ns = min(
            (t for times in own for t in times.tolist() if t >= clip.start_ns),
            default=clip.start_ns,
        )
        count = max(-(-(clip.end_ns - first_ns) * fps // SECOND), 0)
        grid = first_ns + np.arange(count + 1) * SECOND // fps
        rows = {name: Nearest(times).rows(grid) for name, times in taken.items()}
        tolerance_ns = to_ns(config.sync.tolerance)
        fresh = {name: np.abs(taken[name][rows[name]] - grid) <= tolerance_ns for name in cameras}
        there = np.ones(count + 1, bool)
        for valid in fresh.values():
            there &= np.maximum.accumulate(valid) & np.maximum.accumulate(valid[::-1])[::-1]
        arms = arms_at(episode, grid)
        for arm in arms.values():
            there &= arm.joint_valid[:, 0] if arm.joint_names else arm.wrench_valid
        usable = np.flatnonzero(there[:-1] & there[1:])
        if len(usable) < 2:
            raise ValueError("its joints and cameras are never all there at once; see `check`")
        kept = slice(usable[0], usable[-1] + 1)
        self.times: Times = grid[kept]
        self.videos = {n: Video(m, rows[n][kept], fresh[n][kept]) for n, m in cameras.items()}
        self.action_sources = {
            name: arm.action or "next state" for name, arm in config.arms.items()
        }
        self.columns = self._columns(arms, kept)

    def _columns(self, arms: dict[str, ArmFrames], kept: slice) -> dict[str, Column]:
        found: dict[str, dict[str, Floats]] = {}
        for name, arm in arms.items():
            config, joints = self._episode.config.arms[name], arm.joint_names
            following = dict(zip(joints, arm.position[1:][kept].T, strict=True))
            groups = {
                "state": dict(zip(joints, arm.position[kept].T, strict=True)),
                "velocity": dict(zip(joints, arm.velocity[kept].T, strict=True)),
                "effort": dict(zip(joints, arm.effort[kept].T, strict=True)),
                "action": self._actions(following, config),
                "wrench": dict(zip(WRENCH_AXES, arm.wrench[kept].T, strict=True))
                if config.wrench
                else {},
            }
            for state, kinds in STATES.items():
                seen = kinds[0] not in self._episode.unobservable.get(name, {})
                active = during(self._episode.events, name, kinds, self.times)
                groups[state] = {state: active.astype(float) if seen else active * np.nan}
            prefix = f"{name}." * (len(arms) > 1)
            for key, columns in groups.items():
                found.setdefault(key, {}).update({prefix + n: v for n, v in columns.items()})
        return {key: _held(columns) for key, columns in found.items() if columns}

    def _actions(self, states: dict[str, Floats], config: ArmConfig) -> dict[str, Floats]:
        if config.action is None:
            return states
        told = self._commanded(config.action)
        if shared := [name for name in states if name in told]:
            told = {name: told[name] for name in shared}
        gripper = config.gripper
        if gripper and gripper.joint not in told and gripper.command != config.action:
            if gripper.command:
                columns = self._commanded(gripper.command)
                named = columns.get(gripper.command_joint or gripper.joint)
                told[gripper.joint] = (
                    [*columns.values()][gripper.command_index] if named is None else named
                )
            elif len(told) != len(states) or shared:
                told[gripper.joint] = states[gripper.joint]
        return told

    def _commanded(self, topic: str) -> dict[str, Floats]:
        present = self._episode.bag.counts[topic]
        if present and (told := commanded(self._episode.messages(topic), self.times, self._gap_ns)):
            return told
        raise ValueError(f"its source of actions, {topic}, has no numbers in this time")


def during(events: Sequence[Event], arm: str, kinds: Sequence[str], times: Times) -> Mask:
    """Whether the latest of an arm's events of these kinds is of the first kind."""
    own = [event for event in events if event.arm == arm and event.type in kinds]
    # One that begins with a release or a contact's end was in that state from the start.
    before = bool(own) and own[0].type not in (kinds[0], "grasp_miss")
    states = np.array([before, *(event.type == kinds[0] for event in own)])
    return states[
        np.array([event.stamp_ns for event in own], np.int64).searchsorted(times, "right")
    ]


def labels_at(segments: Sequence[Segment], tier: str, times: Times) -> list[str]:
    """A tier's label at each time; for several arms, each with its arm's name."""
    own = [segment for segment in segments if segment.tier == tier]
    several = len({segment.arm for segment in own}) > 1
    labels: list[list[str]] = [[] for _ in times]
    for segment in sorted(own, key=lambda segment: segment.arm):
        text = f"{segment.arm}: " * bool(several and segment.arm) + segment.label
        for row in range(*times.searchsorted((segment.start_ns, segment.end_ns or NEVER))):
            labels[row].append(text)
    return ["; ".join(texts) for texts in labels]


def _held(columns: dict[str, Floats]) -> Column:
    values = np.column_stack(list(columns.values()))
    known = np.isfinite(values)
    rows = np.maximum.accumulate(
        np.where(known, np.arange(len(values))[:, None], known.argmax(axis=0))
    )
    held = np.nan_to_num(np.take_along_axis(values, rows, axis=0), posinf=0, neginf=0)
    return Column(list(columns), held, known.all(axis=1))
