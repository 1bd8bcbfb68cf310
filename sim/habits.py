"""The habits, effectors and kinds of command that a scenario may be run with."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from numpy.random import Generator

HABITS = {
    # The operator
    "aim": 0.55,
    "close_in_steps": 0.3,
    "open_in_two_steps": 0.35,
    "park_shut": 0.35,
    "close_to_press": 0.5,
    "slow_press": 0.3,
    "begin_loaded": 0.1,
    # The gripper and the object
    "lagging_follower": 0.4,
    "creep_open": 0.25,
    "keep_yielding": 0.7,
    # The robot and its drivers
    "stock_rates": 0.75,
    "urdf": 0.8,
    "tilted_base": 0.2,
    "wrench_lag": 0.4,
    "moving_baseline": 0.25,
    "pose_error": 0.12,
    "wild_samples": 0.2,
    "no_wrench": 0.12,
}
"""Each habit, and the share of varied episodes that draw it."""

EFFECTORS = {
    "jaws": 0.46,
    "hand": 0.12,
    "command_only": 0.045,
    "command_as_joint": 0.045,
    "suction_pressure": 0.11,
    "suction_switch": 0.11,
    "suction": 0.11,
}
"""Each effector and its share. One that is drawn for a scenario that it does not suit is jaws."""

COMMANDS = {
    "jaws": ("none", "float", "leader", "gripper_command", "action", "bool", "integer"),
    "hand": ("none", "leader"),
    "command_only": ("float", "gripper_command", "bool", "integer"),
    "command_as_joint": ("none",),
    "suction_pressure": ("none", "bool", "integer"),
    "suction_switch": ("none", "bool", "integer"),
    "suction": ("bool", "integer"),
}
"""The ways in which each effector's command may be published."""

_SUCTION_SCENARIOS = ("pick_rigid", "miss", "drop", "rotate_payload", "pick_for_a_minute")
_JAWS_ONLY_SCENARIOS = ("pick_thin", "pick_cloth")
_NEED_A_PARTIAL_COMMAND = {"aim", "close_in_steps", "open_in_two_steps"}
_NEED_FINGERS = {"park_shut", "creep_open", "keep_yielding"}


class UnsuitableChoiceError(ValueError):
    """What was asked for is unknown, or does not go with the rest."""


@dataclass(frozen=True)
class Choices:
    """What is asked for. With `varied`, all else is drawn at random; without, it is left out."""

    varied: bool = False
    habits: Mapping[str, bool] = field(default_factory=dict)
    effector: str | None = None
    command: str | None = None


@dataclass
class Style:
    """The effector and the habits of one arm's run, and the habits that it has shown so far."""

    habits: frozenset[str] = frozenset()
    effector: str = "jaws"
    command: str | None = None
    """One of COMMANDS, or None to keep the driver's own."""
    shown: set[str] = field(default_factory=set)

    @classmethod
    def draw(cls, rng: Generator, scenario: str, choices: Choices) -> Style:
        """Settle what `choices` leaves open."""
        if unknown := set(choices.habits) - set(HABITS):
            raise UnsuitableChoiceError(f"unknown habits: {', '.join(sorted(unknown))}")
        drawn = {name: rng.random() < share and choices.varied for name, share in HABITS.items()}
        habits = {name for name, on in {**drawn, **choices.habits}.items() if on}
        effector = choices.effector or _draw_effector(rng, scenario, choices)
        if not _suits(effector, scenario):
            raise UnsuitableChoiceError(
                f"the effector {effector} cannot do the scenario {scenario}"
            )
        commands, command = COMMANDS[effector], choices.command
        if command is None and "lagging_follower" in habits and "leader" in commands:
            command = "leader"
        elif command is None and (choices.varied or effector != "jaws"):
            command = str(rng.choice(commands))
        if command not in (None, *commands):
            raise UnsuitableChoiceError(f"{effector} takes these commands: {', '.join(commands)}")
        style = cls(frozenset(habits), effector, command)
        return replace(style, habits=style.habits - style._impossible_habits())

    @property
    def suction(self) -> bool:
        """Whether the effector is a suction cup."""
        return self.effector.startswith("suction")

    @property
    def on_or_off(self) -> bool:
        """Whether the effector can only be told to open or to close."""
        return self.suction or self.command == "bool"

    @property
    def sends_goals(self) -> bool:
        """Whether the command jumps to each new goal, and does not follow the operator's finger."""
        goals = ("gripper_command", "action", "integer")
        return self.on_or_off or self.command in goals or self.effector == "command_as_joint"

    def _impossible_habits(self) -> set[str]:
        impossible = set() if self.command == "leader" else {"lagging_follower"}
        if self.on_or_off:
            impossible |= _NEED_A_PARTIAL_COMMAND
        if self.suction:
            impossible |= _NEED_FINGERS
        return impossible

    def shows(self, habit: str) -> bool:
        """Whether the run has `habit`. Ask only where it would act, for a yes is recorded."""
        if habit in self.habits:
            self.shown.add(habit)
        return habit in self.habits


def _draw_effector(rng: Generator, scenario: str, choices: Choices) -> str:
    effector = str(rng.choice(list(EFFECTORS), p=list(EFFECTORS.values())))
    takes_command = choices.command in (None, *COMMANDS[effector])
    return effector if choices.varied and takes_command and _suits(effector, scenario) else "jaws"


def _suits(effector: str, scenario: str) -> bool:
    if effector.startswith("suction"):
        return scenario in _SUCTION_SCENARIOS
    return effector == "jaws" or (effector in EFFECTORS and scenario not in _JAWS_ONLY_SCENARIOS)
