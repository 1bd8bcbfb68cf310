"""Against ROS's own tools, wherever they are installed."""

import shutil
import signal
import subprocess

import pytest

pytest.importorskip("rclpy", reason="needs ROS; use scripts/test")

from cell import wrench
from robot_annotate.episode.marker import NAME
from support import SAMPLE, stored, until


def needs(verb):
    found = (
        shutil.which("ros2")
        and not subprocess.run(["ros2", verb, "-h"], capture_output=True).returncode
    )
    return pytest.mark.skipif(not found, reason=f"needs `ros2 {verb}`")


launch, bag, run = needs("launch"), needs("bag"), needs("run")


def launched(cell, name, *arguments):
    return cell.start(
        "ros2", "launch", "robot_annotate", name, f"output:={cell.output}", *arguments
    )


@launch
def test_annotate_launch(cell):
    cell.attach("/one")
    cell.drive("/wrench", wrench, 100)
    (cell.folder / "c.yaml").write_text("context: {scene: lab}")
    suite = launched(cell, "annotate.launch.py", f"config:={cell.folder}/c.yaml", "namespace:=one")
    cell.hears("/wrench")
    cell.send("start")
    assert "finished cleanly" in suite.interrupt()
    (episode,) = cell.episodes()
    assert (episode.context["scene"], episode.ending.reason) == ("lab", "shutdown")


@launch
def test_a_launch_fails_if_its_node_does(cell):
    assert "absent.yaml" in launched(cell, "annotate.launch.py", "config:=absent.yaml").ends(1)


@launch
def test_terminating_the_launcher_alone_ends_the_take(cell):
    cell.drive("/wrench", wrench, 100)
    launcher = launched(cell, "annotate.launch.py")
    cell.hears("/wrench")
    cell.send("start")
    launcher.send_signal(signal.SIGTERM)
    until(lambda: not list(cell.output.glob(f"*/{NAME}")))
    assert cell.episodes()[0].ending.reason == "shutdown"


@launch
@pytest.mark.parametrize("arguments", [["demo.launch.py"], ["replay.launch.py", f"bag:={SAMPLE}"]])
def test_a_launched_bag_becomes_episodes(cell, arguments):
    launched(cell, *arguments, "rate:=2").ends()
    assert [e.proposed_outcome.result for e in cell.episodes()] == ["success", "failure"]


@run
@pytest.mark.parametrize("node", ["suite", "annotator", "recorder"])
def test_ros2_run(cell, node):
    process = cell.start("ros2", "run", "robot_annotate", node, cwd=cell.folder)
    process.says("waiting")
    process.interrupt()


@bag
def test_ros2_bag_reads_and_plays_an_episode(cell, sample_episodes):
    payloads = stored(sample_episodes[0])
    info = cell.start("ros2", "bag", "info", sample_episodes[0]).ends()
    assert f"Count: {len(payloads['/wrench'])} " in info and "robot_annotate/msg/Event" in info
    events = cell.listen("/annotate/events", "robot_annotate/msg/Event")
    cell.start("ros2", "bag", "play", sample_episodes[0], "--rate", 2, "--delay", 3).ends()
    until(lambda: len(events) == len(payloads["/annotate/events"]))
    assert "release" in [event.type for event in events]
