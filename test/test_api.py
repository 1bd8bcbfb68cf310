"""What `import robot_annotate` offers."""

import inspect
import re
import subprocess
import sys
from functools import cached_property
from typing import get_args, get_type_hints

import pytest

import robot_annotate

PUBLIC = {name: getattr(robot_annotate, name) for name in robot_annotate.__all__}
FUNCTIONS = [name for name, value in PUBLIC.items() if inspect.isfunction(value)]
CLASSES = [
    "ArmSignals",
    "Change",
    "Clip",
    "Detector",
    "Effector",
    "EffectorReport",
    "Episode",
    "Frames",
    "Query",
    "Scene",
    "Step",
]
# Only the package's own commands and detectors use these.
INTERNAL = {"ArmLabels", "Cue", "Setup", "Transforms"}


def classes_in(annotation):
    if inspect.isclass(annotation) and annotation.__module__.startswith("robot_annotate."):
        yield annotation
    for argument in get_args(annotation):
        yield from classes_in(argument)


def public_methods(cls):
    for name, member in vars(cls).items():
        if name.startswith("_"):
            continue
        if isinstance(member, property):
            yield member.fget
        elif isinstance(member, cached_property):
            yield member.func
        elif inspect.isfunction(member):
            yield member


@pytest.mark.parametrize("name", FUNCTIONS + CLASSES)
def test_the_types_that_a_call_takes_or_gives_are_exported(name):
    annotated = [PUBLIC[name], *(public_methods(PUBLIC[name]) if name in CLASSES else [])]
    annotations = [hint for each in annotated for hint in get_type_hints(each).values()]
    used = {cls for annotation in annotations for cls in classes_in(annotation)}
    assert {cls.__name__ for cls in used if cls not in PUBLIC.values()} <= INTERNAL


def test_type_checkers_see_the_same_names():
    source = inspect.getsource(robot_annotate)
    assert set(re.findall(r" as (\w+)$", source, re.MULTILINE)) == set(PUBLIC)


def test_a_query_chooses_what_is_exported(episodes, tmp_path):
    query = robot_annotate.Query(outcome=["success"])
    robot_annotate.export(episodes, tmp_path / "out", "mcap", query=query)
    (path,) = robot_annotate.find_episodes(tmp_path / "out")
    assert robot_annotate.open_episode(path).outcome.result == "success"


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("robot_annotate.cli", {"av", "cv2", "numpy"}),
        ("robot_annotate.record.live", {"av", "cv2", "pyarrow"}),
    ],
)
def test_starting_imports_no_heavy_library_that_it_does_not_need(module, unwanted):
    program = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not unwanted.intersection(loaded)
