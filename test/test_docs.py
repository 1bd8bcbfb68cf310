"""The manual works. `sh` blocks are run; `bash` blocks need a robot, and are only parsed."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from robot_annotate import Detector, open_episode, replay
from robot_annotate.cli import verbs
from robot_annotate.core.ontology import load_ontology
from robot_annotate.core.plan import load_plan
from robot_annotate.physics import arm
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
    pytest.importorskip("av")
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
    for text in blocks(page, "yaml"):
        (path := Path(text.split()[1])).write_text(text)
        assert LOADERS[path.stem](str(path))


@pages_with("python")
def test_python_runs(page, monkeypatch, capsys):
    names = {}
    exec("".join(blocks(page, "python")), names)
    plug_ins = [x for x in names.values() if isinstance(x, type) and Detector in x.__bases__]
    for plug_in in plug_ins:
        monkeypatch.setitem(arm.BUILT_IN, "example", plug_in)
        assert "fast_tool" in {
            event.type for event in open_episode(replay(SAMPLE, "out")[0]).events
        }
    assert plug_ins or capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert target.exists() and anchor in ("", *(h.lower().replace(" ", "-") for h in headings))
