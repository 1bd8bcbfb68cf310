"""Every way of installing gives a working product outside the checkout. Needs a package index."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import robot_annotate

ROOT = Path(__file__).parents[1]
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
    generated = (".*", "__pycache__", "*.egg-info", "build", "install", "log", "episodes")
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(*generated))
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", *identity, "commit", "--no-gpg-sign", "--message", "Snapshot", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def venv_bin(tmp_path_factory):
    """Shared, so that the dependencies are installed only once."""
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder, cwd=folder)
    return folder / "bin"


def assert_complete(package, clone):
    assert not package.is_relative_to(ROOT)
    assert files_under(clone / "robot_annotate") <= files_under(package)
    for folder in ("msg", "srv", "config"):
        assert files_under(package / "share" / folder) == files_under(clone / folder)


def assert_annotates_the_sample(execute, bag):
    """Through the command and the Python API. Returns where the package was imported from."""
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


@pytest.mark.parametrize("source", ["wheel", "folder", "git"])
def test_pip_install_works_without_ros(source, clone, venv_bin, tmp_path):
    env = WITHOUT_ROS | {"PATH": f"{venv_bin}{os.pathsep}{os.defpath}"}

    def execute(*command, status=0):
        return run(*command, cwd=tmp_path, env=env, status=status)

    if source == "wheel":
        execute(sys.executable, "-m", "build", "--outdir", "dist", clone)  # by way of the sdist
        (requirement,) = tmp_path.glob("dist/*.whl")
    else:
        requirement = clone if source == "folder" else f"git+{clone.as_uri()}"
    execute("pip", "uninstall", "--yes", "robot_annotate")
    execute("pip", "install", "--no-compile", requirement)

    package = assert_annotates_the_sample(execute, clone / "sample")
    assert package.is_relative_to(venv_bin.parent)
    assert_complete(package, clone)
    refusal = execute("robot-annotate", "run", "-o", "live", status=1).stderr
    assert "ROS" in refusal
    assert "Traceback" not in refusal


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
