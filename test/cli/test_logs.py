"""Tracebacks are kept in a file, and are printed only on request."""

import os
import subprocess
import sys

PROGRAM = """
import robot_annotate.bags.folders
from robot_annotate.cli import main

robot_annotate.bags.folders.find_bags = lambda path: 1 / 0
main()
"""


def run(state, *options):
    command = [sys.executable, "-c", PROGRAM, *options, "info", "."]
    environment = os.environ | {"XDG_STATE_HOME": str(state)}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_an_unexpected_error_is_one_line_and_its_traceback_is_kept(tmp_path):
    result, log = run(tmp_path), tmp_path / "robot_annotate/robot_annotate.log"
    (line,) = result.stderr.splitlines()
    assert result.returncode == os.EX_SOFTWARE and "ZeroDivisionError" in line and str(log) in line
    assert "Traceback" in log.read_text()
    assert "Traceback" in run(tmp_path, "--verbose").stderr


def test_a_log_that_cannot_be_written_adds_no_noise(tmp_path):
    (tmp_path / "file").touch()
    assert len(run(tmp_path / "file").stderr.splitlines()) == 1
