import itertools
import os

import pytest

_tests = itertools.count()


@pytest.fixture
def cell(tmp_path, monkeypatch):
    """A DDS domain of this test's own, with a robot to publish from and processes to start."""
    pytest.importorskip("rclpy", reason="needs ROS; use scripts/test")
    from cell import Cell

    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    domain = 1 + (int(os.environ.get("ROS_DOMAIN_ID", 0)) + 2 * next(_tests) + worker) % 100
    monkeypatch.setenv("ROS_DOMAIN_ID", str(domain))
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    with Cell(tmp_path, domain) as made:
        yield made
