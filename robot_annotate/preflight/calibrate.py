"""Fits each arm's wrench model from a bag of free motion."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from robot_annotate.bags.bag import Bag
from robot_annotate.core.config import Config
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.samples import Floats
from robot_annotate.physics.wrench import ticks
from robot_annotate.physics.wrench.model import GRAVITY, WrenchModel
from robot_annotate.pipeline import Pipeline
from robot_annotate.signals.survey import refuse_wrong_names, signals_of

_WELL_KNOWN = 0.1


class Calibration(NamedTuple):
    """One arm's fitted model."""

    state: dict[str, Any]
    """The value of the config's `calibration` key."""
    summary: str


def calibrate(bag: Bag, config: Config) -> dict[str, Calibration]:
    """By arm. It is the model that runs live, as it stands at the end of the bag."""
    refuse_wrong_names(bag, config)
    source, pipeline = signals_of(bag), Pipeline(config)
    for topic in source.topics.values():
        pipeline.announce(topic)
    contacts = [
        e.arm for s in source.steps for e in pipeline.step(s).events if e.type == "contact_start"
    ]
    found = {}
    for name, physics in pipeline.physics.items():
        if state := physics.model().state.get("wrench"):
            model = state["empty"] or state["model"]
            summary = _summary(WrenchModel.from_state(model), np.array(state["up"]))
            if touches := contacts.count(name):
                summary += f"; {touches} contacts were left out"
            found[name] = Calibration(
                {"model": model, "up": state["up"], "lag_s": state["lag_s"]}, summary
            )
    if not found:
        problems = "".join(f"; {problem}" for problem in pipeline.robot.problems)
        raise AnnotateError(f"{bag.path} has no wrench to calibrate{problems}")
    return found


def _summary(model: WrenchModel, up: Floats) -> str:
    along_up = np.kron(up, np.eye(3))
    gravity, inertia = along_up @ model.weights[ticks.AXES], model.weights[ticks.ACCELERATION]
    variance = along_up @ model.covariance[ticks.AXES, ticks.AXES] @ along_up.T
    sigma = np.sqrt(variance.diagonal()).max() / GRAVITY
    mass = np.linalg.svd(gravity[:, :3], compute_uv=False).mean() / GRAVITY
    moved = np.linalg.svd(inertia[:, :3], compute_uv=False).mean()
    if sigma > max(_WELL_KNOWN * max(mass, moved), 0.05):
        return "too little rotation to tell the tool's weight from the bias: tilt it every way"
    if mass < 0.3 * moved:
        return f"the sensor compensates for a tool of about {moved:.2f} kg"
    # Each row's torque is the centre of mass crossed with its force.
    centre = np.cross(gravity[:, :3], gravity[:, 3:]).sum(axis=0) / (2 * (mass * GRAVITY) ** 2)
    where = ", ".join(f"{value:.3f}" for value in centre)
    return f"a tool of {mass:.3f} kg, with its centre of mass at ({where}) m in the sensor's frame"
