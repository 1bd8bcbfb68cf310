import sys
import textwrap

import pytest


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    """Installs a detector plug-in whose `update` has the given body, and returns its module."""
    names = []

    def install(name, body):
        folder = tmp_path / f"site_{name}"
        (info := folder / f"{name}-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[robot_annotate.detectors]\n{name} = {name}:Own\n")
        (folder / f"{name}.py").write_text(
            "import threading\nfrom robot_annotate import Detector\n"
            "trigger, entered = threading.Event(), threading.Event()\n"
            "class Own(Detector):\n    def update(self, step):\n"
            f"{textwrap.indent(body, ' ' * 8)}\n        return []\n"
        )
        monkeypatch.syspath_prepend(folder)
        names.append(name)
        return __import__(name)

    yield install
    for name in names:
        del sys.modules[name]
