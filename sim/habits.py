"""The habits of operators, objects and drivers, which any scenario may be run with."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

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
}
"""Each habit, and the share of varied episodes that draw it."""


@dataclass
class Style:
    """The habits that one arm's run may show, and those that it has shown so far."""

    habits: frozenset[str] = frozenset()
    shown: set[str] = field(default_factory=set)

    @classmethod
    def draw(cls, rng: Generator, varied: bool, chosen: Mapping[str, bool]) -> Style:
        """Take the habits in `chosen` as given. With `varied`, draw the others."""
        if unknown := set(chosen) - set(HABITS):
            raise ValueError(f"unknown habits: {', '.join(sorted(unknown))}")
        drawn = {name: rng.random() < share and varied for name, share in HABITS.items()}
        return cls(frozenset(name for name, on in {**drawn, **chosen}.items() if on))

    def shows(self, habit: str) -> bool:
        """Whether the run has `habit`. Ask only where it would act, for a yes is recorded."""
        if habit in self.habits:
            self.shown.add(habit)
        return habit in self.habits
