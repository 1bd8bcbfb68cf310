"""Projected keypoints and cuboids against the simulator's renderer.

MUJOCO_GL=osmesa PYTHONPATH=test python -m bench.spatial [SEEDS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from perceived import episode_with, filmed, true_cuboids
from robot_annotate import Scene
from robot_annotate.spatial.shapes import overlap


def errors(scene: Scene, truth: dict) -> tuple[list[float], list[float]]:
    """Each gripper keypoint's error in pixels, and each projected box's IoU with the true one."""
    pixels, overlaps = [], []
    frames = {(frame["camera"], frame["stamp_ns"]): frame for frame in truth["frames"]}
    for topic in scene.cameras:
        stamps = scene.messages(topic).stamp_ns.tolist()
        for stamp_ns, labels in zip(stamps, scene.in_image(topic), strict=True):
            true = frames.get((topic.split("/")[1], stamp_ns), {})
            for label in labels:
                if label.category == "gripper" and true.get("tool_px"):
                    pixels.append(float(np.hypot(*np.subtract(label.values[:2], true["tool_px"]))))
                elif "cuboid" in label.attributes and true.get("box_px"):
                    overlaps.append(overlap(label.values, true["box_px"]))
    return pixels, overlaps


def main() -> None:
    pixels, overlaps = [], []
    for seed in range(10000, 10000 + int((sys.argv[1:] or [6])[0])):
        with tempfile.TemporaryDirectory() as name:
            folder, truth = filmed(Path(name), seed)
            found = errors(Scene(episode_with(folder / "bag", folder, true_cuboids(truth))), truth)
            pixels, overlaps = pixels + found[0], overlaps + found[1]
    print(f"keypoints ({len(pixels)}): 95% within {np.percentile(pixels, 95):.2f} px (target 1)")
    median, low = np.percentile(overlaps, [50, 5])
    print(f"cuboids ({len(overlaps)}): IoU median {median:.3f}, 5% below {low:.3f} (target 0.9)")


if __name__ == "__main__":
    main()
