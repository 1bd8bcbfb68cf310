"""Import robot_annotate from the checkout and its generated messages from the colcon install.

scripts/setup links this file into that install. Without it, whichever of the two folders comes
first on sys.path hides the other.
"""

import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader

# Every Python of the environment runs this, and importing pathlib would slow each one's start.
GENERATED = __file__.replace("sitecustomize.py", "robot_annotate")
SOURCES = os.path.realpath(__file__).replace("scripts/ros/sitecustomize.py", "robot_annotate")


class LiveCheckout:
    @staticmethod
    def find_spec(name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != "robot_annotate":
            return None
        origin = f"{SOURCES}/__init__.py"
        spec = ModuleSpec(name, SourceFileLoader(name, origin), origin=origin)
        spec.submodule_search_locations = [SOURCES, GENERATED]
        spec.has_location = True
        return spec


sys.meta_path.insert(0, LiveCheckout)
