"""Checks of the paths that users give."""

from __future__ import annotations

import os
from pathlib import Path

from robot_annotate.core.errors import AnnotateError, unknown


def require_path(path: Path) -> None:
    """Raise an error that lists what does exist, if `path` does not."""
    # Path.exists raises on a name that is too long.
    if not os.path.exists(path):  # noqa: PTH110
        folder = next(filter(os.path.isdir, path.absolute().parents))
        names = [entry.name for entry in folder.iterdir() if not entry.name.startswith(".")]
        missing = path.absolute().relative_to(folder).parts[0]
        raise AnnotateError(
            f"{path} does not exist: in {folder} {unknown('entry', missing, names)}"
        )
