"""Draws docs/images/detectors.png, with matplotlib: `python -m bench.figures`."""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from robot_annotate.bags.bag import Bag
from robot_annotate.physics.detector import Detector, Step
from robot_annotate.physics.plugins import Plugins
from robot_annotate.pipeline import Pipeline
from robot_annotate.robot.profiles import load_config
from sim.episode import Options, write_episode

PANELS = {
    "rotate_empty": "Turning: the model explains the tool's weight",
    "light_touch": "Contact: three touches of 2 to 5 N",
    "pick_soft": "Grasp and release of a soft object",
    "drop": "Slip, then drop",
    "miss": "A miss",
    "jam": "A jam",
}
STEPS: list[Step] = []


class Witness(Detector):
    def update(self, step: Step) -> tuple[()]:
        STEPS.append(step)
        return ()


def draw(axes: plt.Axes, folder: Path) -> None:
    STEPS.clear()
    bag = Bag(folder / "bag")
    pipeline = Pipeline(load_config(folder / "config.yaml"), plugins=Plugins({"witness": Witness}))
    for step in bag.steps():
        pipeline.step(step)
    events = pipeline.hindsight(bag.start_ns, bag.end_ns)().events

    def joined(runs: list) -> tuple[np.ndarray, np.ndarray]:
        stamps, _, values = map(
            np.concatenate, zip(*(run for run in runs if run.size), strict=True)
        )
        return (stamps - bag.start_ns) / 1e9, values

    times, raw = joined([step.signals.wrench for step in STEPS])
    axes.plot(times, np.linalg.norm(raw[:, :3] - raw[0, :3], axis=1), "0.75", label="raw, tared")
    times, external = joined([step.external for step in STEPS])
    axes.plot(times, np.linalg.norm(external[:, :3], axis=1), lw=1, label="external")
    times, fingers = joined([step.signals.gripper for step in STEPS])
    top = axes.get_ylim()[1]
    axes.plot(times, fingers[:, 0] * top, "k", lw=0.8, label="opening, to scale")
    for count, event in enumerate(e for e in events if e.type != "grasp_stable"):
        at = (event.stamp_ns - bag.start_ns) / 1e9
        axes.axvline(at, color="tab:red", lw=0.7)
        axes.text(
            at,
            top * (0.9 - 0.1 * (count % 6)),
            f"{event.type} ",
            color="tab:red",
            size=8,
            ha="right",
        )


def main() -> None:
    figure, grid = plt.subplots(3, 2, figsize=(12, 8), layout="constrained")
    for axes, (scenario, title) in zip(grid.flat, PANELS.items(), strict=True):
        with tempfile.TemporaryDirectory() as name:
            write_episode(Path(name, "run"), 1, Options(scenario=scenario))
            draw(axes, Path(name, "run"))
        axes.set(title=title, xlabel="s", ylabel="N")
    grid[0, 0].legend(loc="upper left")
    figure.savefig(Path(__file__).parents[1] / "docs/images/detectors.png", dpi=85)


if __name__ == "__main__":
    main()
