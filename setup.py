"""The pip install, which needs no ROS. setup.cfg describes it; colcon uses CMakeLists.txt."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithShare(build_py):
    """Also copies the folders that ROS wants at the root to where the package looks for them."""

    def run(self) -> None:
        package = Path(self.build_lib, "robot_annotate")
        shutil.rmtree(package, ignore_errors=True)  # an earlier build's files may be gone by now
        super().run()
        for folder in ("msg", "srv", "config"):
            shutil.copytree(folder, package / "share" / folder)


setup(cmdclass={"build_py": BuildWithShare})
