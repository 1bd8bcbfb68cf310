"""The manual works. `sh` blocks are run; `bash` blocks need a robot, and are only parsed."""

import io
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pytest
from PIL import Image

import constructed_robots
from robot_annotate import open_episode, replay
from robot_annotate.cli import verbs
from robot_annotate.core.ontology import load_ontology
from robot_annotate.core.plan import load_plan
from robot_annotate.core.time import SECOND
from robot_annotate.robot.profiles import load_config
from robot_annotate.tagging.gestures import load_bindings
from support import ROOT, SAMPLE

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LOADERS = {
    "robot": load_config,
    "ontology": load_ontology,
    "plan": load_plan,
    "bindings": load_bindings,
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    chosen = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def beside_the_sample(tmp_path, monkeypatch):
    (tmp_path / "sample").symlink_to(SAMPLE)
    monkeypatch.chdir(tmp_path)


@pages_with("sh")
def test_commands_run(page, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    result = subprocess.run(
        ["bash", "-ec", "".join(blocks(page, "sh"))], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pages_with("bash")
def test_commands_for_a_robot_have_real_verbs_options_and_files(page):
    for line in "".join(blocks(page, "bash")).splitlines():
        words = shlex.split(line.rstrip("\\"), comments=True)
        if words[:1] == ["robot-annotate"] and words[1] != "--help":
            assert verbs.get_command(click.Context(verbs), words[1]).make_context(
                words[1], words[2:]
            )
        elif words[:2] == ["ros2", "launch"]:
            assert (ROOT / "launch" / words[3]).exists()
        elif line.startswith("scripts/"):
            assert os.access(ROOT / words[0], os.X_OK)


@pages_with("yaml")
def test_files_load(page):
    """A block's first line names its file in a comment. One with no name is a robot's config."""
    Path("robot.urdf").write_text(constructed_robots.urdf(constructed_robots.arm()))
    for text in blocks(page, "yaml"):
        path = Path(text.split()[1] if text.startswith("# ") else "robot.yaml")
        path.write_text(text)
        assert LOADERS[path.stem](str(path))


def run_program(name):
    """Runs a page's Python, and returns the names that it defined."""
    names = {}
    exec("".join(blocks(ROOT / "docs" / name, "python")), names)
    return names


def test_every_program_has_a_test_below():
    pages = {page.name for page in PAGES if blocks(page, "python")}
    fragments = {"simulator.md"}  # it shows how a test calls the simulator
    assert pages - fragments == {"cameras.md", "episodes.md", "events.md", "spatial.md"}


def true_event(type):
    """The simulator's own record of the sample's first event of this type."""
    truth = json.loads((SAMPLE / "truth.json").read_text())
    return next(event for event in truth["events"] if event["type"] == type)


def test_the_episode_program_reads_the_first_take(capsys):
    names = run_program("episodes.md")

    heading, *lines = capsys.readouterr().out.splitlines()
    assert "red cube" in heading and "success" in heading
    printed = {line.split()[0]: int(line.split()[1]) for line in lines}
    for type in ("grasp", "contact_start", "release"):
        assert abs(printed[type] - true_event(type)["stamp_ns"]) < 0.1 * SECOND
    assert {"grasp", "lift", "release"} <= {segment.label for segment in names["actions"]}
    # The cube's weight comes and goes, whatever the sensor's bias.
    assert np.ptp(names["forces"][:, 2]) > true_event("grasp")["payload_kg"] * 9.81
    assert "jpeg" in names["image"].format


def test_the_spatial_program_finds_the_gripper_and_the_grasp(capsys):
    grasp = run_program("spatial.md")["grasp"]

    assert "gripper keypoints" in capsys.readouterr().out
    truth = true_event("grasp")
    assert abs(grasp.stamp_ns - truth["stamp_ns"]) < 0.1 * SECOND
    assert grasp.attributes["width_m"] == pytest.approx(truth["object_width_m"], abs=0.002)
    assert grasp.attributes["approach"] == pytest.approx([0, 0, -1], abs=0.1)
    assert 0 < grasp.values[2] < truth["object_width_m"]  # within the cube, which is on the table


def test_the_camera_program_decodes_the_picture_that_it_names():
    names = run_program("cameras.md")

    message = names["episode"].messages(names["scene"].colour_cameras[0])[10]
    expected = np.asarray(Image.open(io.BytesIO(message.data)), dtype=int)
    assert np.abs(names["pictures"].rgb(10) - expected).mean() < 1


def test_the_plug_in_marks_when_the_tool_speeds_up(tmp_path, monkeypatch):
    page = ROOT / "docs" / "events.md"
    (declaration,) = blocks(page, "toml")
    group, name, target = re.search(r'\."(.+)"\]\n(\w+) = "(.+)"', declaration).groups()
    # What pip leaves behind when it installs a package with that declaration.
    site = tmp_path / "site-packages"
    info = site / "my_package-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my_package\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[{group}]\n{name} = {target}\n")
    (site / "my_package.py").write_text("".join(blocks(page, "python")))
    monkeypatch.syspath_prepend(site)

    episode = open_episode(replay(SAMPLE, "episodes")[0])

    found = [event for event in episode.events if event.type == "fast_tool"]
    assert all(event.arm == "arm" and event.evidence["speed_m_s"] > 0.25 for event in found)
    times, positions = episode.frames.time_ns, episode.frames.arms["arm"].tool_pose[:, :3]
    speeds = np.linalg.norm(np.diff(positions, axis=0), axis=1) / (np.diff(times) / SECOND)
    speed_ups = times[1:-1][(speeds[:-1] <= 0.25) & (speeds[1:] > 0.25)]
    assert len(found) == len(speed_ups) > 0
    assert np.abs([event.stamp_ns for event in found] - speed_ups).max() < 0.2 * SECOND


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert target.exists() and anchor in ("", *(h.lower().replace(" ", "-") for h in headings))
