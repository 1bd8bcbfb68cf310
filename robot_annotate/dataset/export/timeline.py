"""A clip resampled on an exact grid, with a mark on whatever is not fresh."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robot_annotate.core.annotations import Event, Segment
from robot_annotate.core.episode import Clip
from robot_annotate.core.frames import Floats, Mask, Times
from robot_annotate.core.nearest import Nearest
from robot_annotate.core.time import NEVER, SECOND, to_ns
from robot_annotate.dataset.episode_signals import ArmSamples, arms_at
from robot_annotate.dataset.export.actions import GRIPPER, actions
from robot_annotate.dataset.export.footage import Footage
from robot_annotate.dataset.export.format import short_names
from robot_annotate.dataset.scene import Scene
from robot_annotate.episode.reader import Episode

FEWEST_FRAMES = 2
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


class Grid:
    """The instants of a clip, and the span of them in which all its arms and cameras have data.

    An instant counts only if the next has data too, since the next state may be its action.
    """

    def __init__(self, scene: Scene, clip: Clip, fps: int) -> None:
        config, cameras = scene.episode.config, scene.colour_cameras
        first_ns = clip.start_ns
        if config.sync.reference in cameras:
            # The grid starts on an image, so that at the camera's own rate it stays on them.
            taken = scene.times(config.sync.reference)
            first_ns = min(taken[taken >= clip.start_ns].tolist(), default=first_ns)
        count = len(range(0, (clip.end_ns - first_ns) * fps, SECOND))
        self.times: Times = first_ns + np.arange(count + 1) * SECOND // fps
        """Every instant of the clip, and one more; `kept` picks from it."""
        self.arms = arms_at(scene.episode, self.times)
        self.rows = {topic: Nearest(scene.times(topic)).rows(self.times) for topic in cameras}
        self.near_enough = {
            topic: np.abs(scene.times(topic)[rows] - self.times) <= to_ns(config.sync.tolerance)
            for topic, rows in self.rows.items()
        }
        present = {topic: _first_to_last(near) for topic, near in self.near_enough.items()}
        for name, (arm, _) in self.arms.items():
            present[name] = arm.joint_valid[:, 0] if arm.joint_names else arm.wrench_valid
        self.absent = [name for name, there in present.items() if not there.any()]
        """The cameras and arms that have no data in the clip."""
        everything = np.all([np.ones(count + 1, bool), *present.values()], axis=0)
        usable = np.flatnonzero(everything[:-1] & everything[1:])
        self.kept = slice(usable[0], usable[-1] + 1) if len(usable) >= FEWEST_FRAMES else None
        """None if there are too few instants to export."""


def _first_to_last(marks: Mask) -> Mask:
    """True from the first mark to the last."""
    return np.asarray(np.maximum.accumulate(marks) & np.maximum.accumulate(marks[::-1])[::-1])


class Timeline:
    """A clip's columns and pictures. Raises ValueError, saying why, if it has too few frames."""

    def __init__(self, episode: Episode, clip: Clip, fps: int) -> None:
        self._episode, scene = episode, Scene(episode)
        grid = Grid(scene, clip, fps)
        if grid.absent:
            raise ValueError(f"there is no data of {', '.join(grid.absent)} in it; see `check`")
        if (kept := grid.kept) is None:
            raise ValueError("its joints and cameras are never all there at once; see `check`")
        self.times: Times = grid.times[kept]
        self.footage = {
            name: Footage(scene, topic, grid.rows[topic][kept], grid.near_enough[topic][kept])
            for topic, name in short_names(scene.colour_cameras).items()
        }
        self.action_sources = {
            name: arm.action or "next state" for name, arm in episode.config.arms.items()
        }
        self._left_out: list[str] = []
        groups: dict[str, dict[str, Floats]] = {}
        for name, arm in grid.arms.items():
            prefix = f"{name}." if len(grid.arms) > 1 else ""
            for key, columns in self._arm_columns(name, arm, kept, fps).items():
                groups.setdefault(key, {}).update({prefix + n: v for n, v in columns.items()})
        self.columns = {key: _held(columns) for key, columns in groups.items() if columns}

    @property
    def warnings(self) -> list[str]:
        """What was left out or marked invalid, once the pictures have been read."""
        return self._left_out + [text for own in self.footage.values() for text in own.warnings]

    def _arm_columns(
        self, name: str, samples: ArmSamples, kept: slice, fps: int
    ) -> dict[str, dict[str, Floats]]:
        episode, arm = self._episode, samples.frames
        config, joints = episode.config.arms[name], arm.joint_names
        state = dict(zip(joints, arm.position.T, strict=True))
        velocity = dict(zip(joints, arm.velocity[kept].T, strict=True))
        if config.gripper and not config.gripper.joint_names:
            if config.gripper.topics:
                state[GRIPPER] = arm.gripper
                velocity[GRIPPER] = np.diff(arm.gripper)[kept] * fps
            else:
                self._left_out.append(
                    f"{name}'s end effector has no command or sensor, so it is in neither the "
                    f"state nor the action: set arms.{name}.gripper.command"
                )
        following = {key: values[1:][kept] for key, values in state.items()}
        groups = {
            "state": {key: values[kept] for key, values in state.items()},
            "velocity": velocity,
            "effort": dict(zip(joints, arm.effort[kept].T, strict=True)),
            "action": actions(episode, config, self.times, following, samples.commands[kept]),
        }
        if config.wrench:
            groups["wrench"] = dict(zip(WRENCH_AXES, arm.wrench[kept].T, strict=True))
        for key, kinds in STATES.items():
            if kinds[0] in episode.unobservable.get(name, {}):
                groups[key] = {key: np.full(len(self.times), np.nan)}
            else:
                groups[key] = {key: during(episode.events, name, kinds, self.times).astype(float)}
        return groups


def during(events: Sequence[Event], arm: str, kinds: Sequence[str], times: Times) -> Mask:
    """Whether the latest of an arm's events of these kinds is of the first kind."""
    own = [event for event in events if event.arm == arm and event.type in kinds]
    # If the first event is a release or a contact's end, the state held from the start.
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
        text = f"{segment.arm}: {segment.label}" if several and segment.arm else segment.label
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
