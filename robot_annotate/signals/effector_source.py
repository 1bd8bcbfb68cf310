"""An end effector's signals, picked out of the signal store and put on one scale.

An opening is 1 when fully open and 0 when fully closed. For a suction cup, 1 is off and 0 is on.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robot_annotate.codec.effector_types import BOOL, FLUID_PRESSURE, INTEGER_TYPES
from robot_annotate.core.config import GripperConfig
from robot_annotate.core.samples import NO_SAMPLES, Floats, Samples, Times
from robot_annotate.core.time import NEVER
from robot_annotate.signals.joint_source import JointSource
from robot_annotate.signals.keyed import Slice
from robot_annotate.signals.pressure import FULL_SEAL_PA
from robot_annotate.signals.series import Series
from robot_annotate.signals.store import SignalStore


class EffectorSignals(NamedTuple):
    """The end effector's part of `ArmSignals`, which describes each field."""

    gripper: Samples = NO_SAMPLES
    gripper_command: Samples = NO_SAMPLES
    gripper_action: Samples = NO_SAMPLES
    fingers: Samples = NO_SAMPLES
    finger_commands: Samples = NO_SAMPLES
    vacuum: Samples = NO_SAMPLES


class Range(NamedTuple):
    """The values that mean fully open and fully closed, for each of some joints."""

    open: Floats
    closed: Floats

    def opening(self, values: Floats) -> Floats:
        """The openings of `values`, which have one column a joint."""
        return (values - self.closed) / (self.open - self.closed)


class EffectorSource:
    """Reads an end effector from a store. Make a new one when a topic or joint has appeared."""

    def __init__(self, config: GripperConfig, joints: JointSource, store: SignalStore) -> None:
        store.request_effector(config)
        self._config = config
        self._joints = joints
        self._store = store
        self._action = store.actions.get(config.action or "")
        self._sensor = store.series.get(config.sensor or "")
        self._sensor_type = store.types.get(config.sensor or "")
        self._range = _joint_range(config)
        self._width = len(config.joints) or 1
        self._command_range = _command_range(config, store.types.get(config.command or "", ""))

    def signals(self, begin_ns: int, end_ns: int, with_held: bool = False) -> EffectorSignals:
        """Everything received in [begin_ns, end_ns).

        Commands and switches may be sent only when they change. With `with_held`, they begin with
        the last earlier sample, which detectors that are starting have not seen.
        """
        config, action = self._config, self._action
        commands = self._commands(begin_ns, end_ns, with_held)
        mean_command = _mean_of_reported(commands)
        states = action.states.received_between(begin_ns, end_ns) if action else NO_SAMPLES
        if config.kind == "suction":
            vacuum = self._vacuum(begin_ns, end_ns, with_held)
            return EffectorSignals(NO_SAMPLES, mean_command, states, vacuum=vacuum)
        if config.kind == "command":
            return EffectorSignals(NO_SAMPLES, mean_command, states)
        if config.kind == "hand":
            gripper, fingers = self._hand(begin_ns, end_ns)
            return EffectorSignals(gripper, mean_command, states, fingers, commands)
        return EffectorSignals(self._jaws(begin_ns, end_ns), mean_command, states)

    def series(self) -> list[Series]:
        """The series that a frame waits for, apart from the effector's joints."""
        return [self._sensor] if self._sensor and self._sensor_type == FLUID_PRESSURE else []

    def complete(self) -> bool:
        """Whether every series that a frame waits for has been seen."""
        return self._config.sensor is None or self._sensor is not None

    def opening_at(
        self, positions: Floats, times: Times, known_by: Times | int, max_gap_ns: int
    ) -> Floats:
        """The opening at each time, or NaN. `positions` are those of its joints at these times.

        It is measured where it can be: the mean of the joints' openings, one minus a suction cup's
        seal, or the action's latest feedback. Otherwise it is the command.
        """
        config = self._config
        if config.joint_names and self._range:
            mean: Floats = self._range.opening(positions).mean(axis=1)
            return mean
        if config.sensor:
            return 1 - self._seal_at(times, known_by, max_gap_ns).clip(0, 1)
        if config.kind == "jaws" and self._action and self._range:
            return self._range.opening(_held(self._action.progress, times, known_by))[:, 0]
        return self.commands_at(times, known_by)[:, 0]

    def commands_at(self, times: Times, known_by: Times | int = NEVER) -> Floats:
        """The commanded openings at each time, with a column for each joint of a hand.

        A command holds until the next one. Before the first, the opening is NaN.
        """
        values = np.full((len(times), self._width), np.nan)
        for series, columns, places in self._locate_command():
            values[:, places] = _held(series, times, known_by)[:, columns[:, 0]]
        return self._commanded_openings(values)

    def _jaws(self, begin_ns: int, end_ns: int) -> Samples:
        if self._config.joint:
            joint = self._joints.received_between((self._config.joint,), begin_ns, end_ns)
            samples = joint._replace(values=joint.values[:, ::2])
        elif self._action:
            samples = self._action.progress.received_between(begin_ns, end_ns)
        else:
            return NO_SAMPLES
        if not samples.size or self._range is None:
            return NO_SAMPLES
        values = samples.values.copy()
        values[:, :1] = self._range.opening(values[:, :1])
        return _where_reported(samples._replace(values=values))

    def _hand(self, begin_ns: int, end_ns: int) -> tuple[Samples, Samples]:
        """The hand's mean opening and effort, and the opening of each of its joints."""
        joints = self._joints.received_between(self._config.joint_names, begin_ns, end_ns)
        if not joints.size or self._range is None:
            return NO_SAMPLES, NO_SAMPLES
        openings = self._range.opening(joints.values[:, ::3])
        efforts = np.abs(joints.values[:, 2::3])
        means = np.column_stack((_row_means(openings), _row_means(efforts)))
        return _where_reported(joints._replace(values=means)), joints._replace(values=openings)

    def _vacuum(self, begin_ns: int, end_ns: int, with_held: bool) -> Samples:
        if self._sensor is None:
            return NO_SAMPLES
        readings = self._sensor.received_between(begin_ns, end_ns, with_held)
        return readings._replace(values=self._seal(readings.values)) if readings.size else readings

    def _locate_command(self) -> list[Slice]:
        config, store = self._config, self._store
        if config.command is None:
            return self._joints.locate(config.joint_names) if config.kind == "command" else []
        if (joints := store.joints.get(config.command)) is not None:
            if config.command_joint is None and config.joint_names:
                return joints.locate(config.joint_names)
            # With no name to go by, a JointState is read as an array is.
            names = joints.keys()
            if config.command_joint is None and not _has_index(len(names), config.command_index):
                return []
            name = config.command_joint or names[config.command_index]
            return joints.locate((name,) * self._width)
        if (series := store.series.get(config.command)) is None:
            return []
        places = np.arange(self._width)
        if config.joints and series.columns >= self._width:
            # A hand's values stand side by side, and `command_index` is the last of them.
            columns = places + config.command_index % series.columns - (self._width - 1)
        else:
            columns = np.full(self._width, config.command_index % series.columns)
        fits = _has_index(series.columns, config.command_index) and columns[0] >= 0
        return [Slice(series, columns[:, None], places)] if fits else []

    def _commands(self, begin_ns: int, end_ns: int, with_held: bool) -> Samples:
        """The commanded openings, whenever the first of them is received."""
        located = self._locate_command()
        if not located:
            return NO_SAMPLES
        series, columns, places = located[0]
        stamps, received, values = series.received_between(begin_ns, end_ns, with_held)
        if not len(stamps):
            return NO_SAMPLES
        table = np.full((len(stamps), self._width), np.nan)
        table[:, places] = values[:, columns[:, 0]]
        for series, columns, places in located[1:]:
            table[:, places] = _held(series, stamps, received)[:, columns[:, 0]]
        return Samples(stamps, received, self._commanded_openings(table))

    def _commanded_openings(self, values: Floats) -> Floats:
        if self._command_range:
            return self._command_range.opening(values)
        return np.where(np.isnan(values), np.nan, values == 0)

    def _seal(self, values: Floats) -> Floats:
        """The seal that each row of the sensor's series shows, as a column."""
        readings, ambient = values[:, :1], values[:, 1:]
        if self._range:
            return 1 - self._range.opening(readings)
        if self._sensor_type in (BOOL, *INTEGER_TYPES):
            return np.where(np.isnan(readings), np.nan, readings != 0)
        return (ambient - readings) / FULL_SEAL_PA

    def _seal_at(self, times: Times, known_by: Times | int, max_gap_ns: int) -> Floats:
        if self._sensor is None:
            return np.full(len(times), np.nan)
        if self._sensor_type == FLUID_PRESSURE:
            return self._seal(self._sensor.bracket(times, known_by, max_gap_ns).linear())[:, 0]
        return self._seal(_held(self._sensor, times, known_by))[:, 0]


def _joint_range(config: GripperConfig) -> Range | None:
    if config.joints:
        ends = np.array([(finger.open, finger.closed) for finger in config.joints.values()])
        return Range(ends[:, 0], ends[:, 1])
    if config.open is None or config.closed is None:
        return None
    return Range(np.array([config.open]), np.array([config.closed]))


def _command_range(config: GripperConfig, message_type: str) -> Range | None:
    """The command's range; None for a switch, where zero is open and all else is closed."""
    default = None if config.kind == "suction" or message_type == BOOL else _joint_range(config)
    if default and message_type in INTEGER_TYPES and not _counts_ticks(default):
        default = None
    is_switch = default is None and (
        config.kind == "suction" or message_type in (BOOL, *INTEGER_TYPES)
    )
    if is_switch and config.command_open is None and config.command_closed is None:
        return None
    if default is None:
        ends = (0.0, 1.0) if is_switch else (config.stroke or 1.0, 0.0)
        default = Range(np.array(ends[:1]), np.array(ends[1:]))
    given = Range(
        default.open if config.command_open is None else np.array([config.command_open]),
        default.closed if config.command_closed is None else np.array([config.command_closed]),
    )
    if (given.open != given.closed).all():
        return given
    # One end was given, and it is the default of the other: the range is the other way round.
    return Range(default.closed, default.open)


def _counts_ticks(joint: Range) -> bool:
    """Whether a range is wide enough, and of whole numbers, for an integer command to share it."""
    ends = np.array(joint)
    return bool((ends % 1 == 0).all() and (np.abs(joint.open - joint.closed) > 1).all())


def _has_index(length: int, index: int) -> bool:
    return -length <= index < length


def _held(series: Series, times: Times, known_by: Times | int) -> Floats:
    """The last values that had been received at each time, however old they are, or NaN."""
    values, known = series.latest(times, np.minimum(times, known_by), NEVER)
    return np.where(known[:, None], values, np.nan)


def _row_means(values: Floats) -> Floats:
    """The mean of the finite values in each row; NaN where there is none."""
    finite = np.isfinite(values)
    counts = finite.sum(axis=1)
    means: Floats = np.where(finite, values, 0).sum(axis=1) / np.where(counts, counts, np.nan)
    return means


def _mean_of_reported(samples: Samples) -> Samples:
    if not samples.size:
        return NO_SAMPLES
    if samples.values.shape[1] > 1:
        samples = samples._replace(values=_row_means(samples.values)[:, None])
    return _where_reported(samples)


def _where_reported(samples: Samples) -> Samples:
    """The samples whose first column is finite."""
    finite = np.isfinite(samples.values[:, 0])
    return samples if finite.all() else samples.select(finite)
