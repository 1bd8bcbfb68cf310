"""Import robot_annotate from the checkout and its generated messages from the colcon install.

Without this, whichever of the two folders comes first on sys.path hides the other.
"""

import sys
from importlib.machinery import ModuleSpec, SourceFileLoader


class LiveCheckout:
    def __init__(self, sources: str, generated: str) -> None:
        self.folders = [sources, generated]

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != "robot_annotate":
            return None
        origin = f"{self.folders[0]}/__init__.py"
        spec = ModuleSpec(name, SourceFileLoader(name, origin), origin=origin)
        spec.submodule_search_locations = list(self.folders)
        spec.has_location = True
        return spec


def install(sources: str, generated: str) -> None:
    sys.meta_path.insert(0, LiveCheckout(sources, generated))
