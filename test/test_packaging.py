"""Every way of installing gives a working product outside the checkout. Needs a package index."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pyarrow.parquet as pq
import pytest

import robot_annotate
from support import ROOT

pytestmark = pytest.mark.timeout(900)  # they download and build, beside the other checks

FIRST_VIDEO = "chunk-000/file-000.mp4"
NODES = ("annotator", "joystick", "player", "recorder", "suite")
ROS_VARIABLES = ("PYTHONPATH", "AMENT_PREFIX_PATH", "LD_LIBRARY_PATH", "VIRTUAL_ENV")
WITHOUT_ROS = {name: value for name, value in os.environ.items() if name not in ROS_VARIABLES}


def run(*command, cwd, env=WITHOUT_ROS, status=0):
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def files_under(folder):
    paths = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(folder) for path in paths if path.is_file()}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The work tree as it is now, committed to a repository of its own."""
    folder = tmp_path_factory.mktemp("source") / "robot_annotate"
    generated = (
        ".*",
        "__pycache__",
        "*.egg-info",
        "build",
        "dist",
        "install",
        "log",
        "episodes",
        "node_modules",
    )
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(*generated))
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", *identity, "commit", "--no-gpg-sign", "--message", "Snapshot", cwd=folder)
    return folder


def new_venv(version, folder):
    """Creates a virtual environment of that Python, and returns the variables that activate it."""
    script = f"source scripts/common.sh && provide_python {version}"
    python = run("bash", "-c", script, cwd=ROOT).stdout.strip()
    run(python, "-m", "venv", folder, cwd=folder.parent)
    return WITHOUT_ROS | {
        "PATH": f"{folder / 'bin'}{os.pathsep}{os.defpath}",
        "VIRTUAL_ENV": str(folder),
        "PIP_COMPILE": "false",  # compiling every module of every dependency is slow
    }


@pytest.fixture(scope="module")
def newest_python(tmp_path_factory):
    """Shared, so that the dependencies are installed only once."""
    return new_venv("3.15", tmp_path_factory.mktemp("newest") / "venv")


def assert_complete(package, clone):
    assert not package.is_relative_to(ROOT)
    assert files_under(clone / "robot_annotate") <= files_under(package)
    for folder in ("msg", "srv", "config"):
        assert files_under(package / "share" / folder) == files_under(clone / folder)


def assert_annotates_the_sample(execute, bag):
    """Checks the command and the Python API, and returns where the package was imported from."""
    execute("robot-annotate", "replay", bag, "-o", "episodes")
    lines = execute("robot-annotate", "events", "episodes", "--json").stdout.splitlines()
    assert "grasp" in {json.loads(line)["type"] for line in lines}
    count_events = (
        "import pathlib, robot_annotate\n"
        "folders = [file.parent for file in pathlib.Path('episodes').glob('*/metadata.yaml')]\n"
        "print(sum(len(robot_annotate.open_episode(folder).events) for folder in folders))\n"
        "print(robot_annotate.__path__[0])"
    )
    count, package = execute("python3", "-c", count_events).stdout.splitlines()
    assert int(count) == len(lines)
    return Path(package)


def assert_exports_hold_the_episodes(execute, folder):
    """Exports `folder`/episodes with the install under test, and reads the results with ours."""
    for format in ("lerobot", "parquet", "csv"):
        options = ("--format", format, "--validation", "0", "-o", format)
        execute("robot-annotate", "export", "episodes", *options)
    first = robot_annotate.open_episode(robot_annotate.find_episodes(folder / "episodes")[0])

    lerobot = pq.read_table(folder / "lerobot/data/chunk-000/file-000.parquet").to_pydict()
    count = lerobot["episode_index"].count(0)
    positions = first.frames.arms["arm"].position
    assert count > len(positions) / 2
    np.testing.assert_allclose(lerobot["observation.state"][:count], positions[:count], atol=1e-5)
    with av.open(folder / "lerobot/videos/observation.images.scene_camera" / FIRST_VIDEO) as video:
        assert sum(1 for _ in video.decode()) >= count

    events = [(event.type, event.stamp_ns) for event in first.events]
    for rows in read_tables(folder, "events"):
        own = [row for row in rows if int(row["episode"]) == 0]
        assert [(row["type"], int(row["stamp_ns"])) for row in own] == events
    forces = first.frames.arms["arm"].wrench[:, 2]
    for rows in read_tables(folder, "frames"):
        own = [row for row in rows if int(row["episode"]) == 0]
        indices = first.frames.time_ns.searchsorted([int(row["time_ns"]) for row in own])
        assert len(own) > len(forces) / 2
        np.testing.assert_allclose(
            [float(row["wrench.arm.fz"]) for row in own], forces[indices], 1e-6
        )


def read_tables(folder, name):
    """The rows of one table, from the Parquet export and from the CSV export."""
    with (folder / "csv" / f"{name}.csv").open(newline="") as file:
        from_csv = list(csv.DictReader(file))
    return pq.read_table(folder / "parquet" / f"{name}.parquet").to_pylist(), from_csv


@pytest.mark.parametrize("source", ["wheel", "folder", "git"])
def test_pip_install_works_on_the_newest_python(source, clone, newest_python, tmp_path):
    def execute(*command, status=0):
        return run(*command, cwd=tmp_path, env=newest_python, status=status)

    if source == "wheel":
        execute(sys.executable, "-m", "build", "--outdir", "dist", clone)  # by way of the sdist
        (wheel,) = tmp_path.glob("dist/*.whl")
        requirement = f"{wheel}[export]"
    elif source == "folder":
        requirement = f"{clone}[export]"
    else:
        requirement = f"robot_annotate[export] @ git+{clone.as_uri()}"
    execute("pip", "uninstall", "--yes", "robot_annotate")
    execute("pip", "install", requirement)

    package = assert_annotates_the_sample(execute, clone / "sample")
    assert package.is_relative_to(newest_python["VIRTUAL_ENV"])
    assert_complete(package, clone)
    if source != "folder":
        return  # the files are the same, so one install shows the rest
    assert_exports_hold_the_episodes(execute, tmp_path)
    no_ros = execute("robot-annotate", "run", "-o", "live", status=1).stderr
    assert "ROS" in no_ros and "Traceback" not in no_ros
    hdf5 = ("robot-annotate", "export", "episodes", "--format", "hdf5", "-o", "hdf5")
    no_h5py = execute(*hdf5, status=1).stderr
    assert "h5py" in no_h5py and "Traceback" not in no_h5py
    assert not (tmp_path / "hdf5").exists()


@pytest.mark.parametrize(
    ("version", "from_apt"),
    [
        pytest.param("3.10", ["numpy==1.21.5", "scipy==1.8.0", "pillow==9.0.1"], id="humble"),
        pytest.param("3.12", ["numpy==1.26.4", "scipy==1.11.4", "pillow==10.2.0"], id="jazzy"),
    ],
)
def test_the_manuals_pip_command_for_a_robot_works(version, from_apt, clone, tmp_path):
    env = new_venv(version, tmp_path / "venv")

    def execute(*command):
        return run(*command, cwd=tmp_path, env=env)

    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "robot_annotate").symlink_to(clone)
    manual = (ROOT / "docs" / "install.md").read_text()
    (command,) = re.findall(r'^pip install "\./src/robot_annotate.*', manual, re.MULTILINE)
    execute("pip", "install", *from_apt)
    execute("bash", "-c", command)

    assert set(from_apt) <= set(execute("pip", "freeze").stdout.lower().split())
    assert_annotates_the_sample(execute, clone / "sample")
    assert_exports_hold_the_episodes(execute, tmp_path)


@pytest.mark.skipif(not shutil.which("colcon"), reason="needs colcon and rclpy")
def test_colcon_build_gives_command_nodes_and_messages(clone, tmp_path):
    run("colcon", "build", "--paths", clone, cwd=tmp_path, env=os.environ)
    prefix = tmp_path / "install" / "robot_annotate"
    # Leave out the build of the checkout that scripts/env provides.
    paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    others = [path for path in paths if not Path(path, "robot_annotate").exists()]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(others)}

    def execute(*command):
        script = 'source install/local_setup.bash && exec "$@"'
        return run("bash", "-c", script, "bash", *command, cwd=tmp_path, env=env)

    share = prefix / "share" / "robot_annotate"
    package = assert_annotates_the_sample(execute, share / "sample")
    assert package.is_relative_to(prefix)
    assert_complete(package, clone)
    assert files_under(share / "launch") == files_under(clone / "launch")
    assert execute("which", "robot-annotate").stdout.strip() == str(prefix / "bin/robot-annotate")
    for node in NODES:
        assert os.access(prefix / "lib" / "robot_annotate" / node, os.X_OK)
    execute(
        "python3",
        "-c",
        f"from robot_annotate.nodes.main import {', '.join(NODES)}\n"
        "from rclpy.serialization import serialize_message\n"
        "from robot_annotate.msg import Event\n"
        "serialize_message(Event())",
    )


def test_both_manifests_give_one_version():
    assert f"<version>{robot_annotate.__version__}</version>" in (ROOT / "package.xml").read_text()
