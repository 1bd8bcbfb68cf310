"""Loads config files, and the robot profiles that ship."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from robot_annotate.errors import AnnotateError, unknown
from robot_annotate.model.config import Config
from robot_annotate.model.resources import SHARE
from robot_annotate.model.yaml_file import load_yaml


@cache
def profiles() -> dict[str, Config]:
    """The profiles in config/robots, by name."""
    files = sorted((SHARE / "config" / "robots").glob("*.yaml"))
    return {file.stem: load_yaml(file, Config) for file in files}


def load_config(path: str | Path | None) -> Config:
    """The config at `path`; the defaults for None."""
    if path is None:
        return Config()
    config = load_yaml(Path(path), Config)
    if config.profile is not None and config.profile not in profiles():
        raise AnnotateError(f"{path}: {unknown('profile', config.profile, profiles())}")
    for name, arm in config.arms.items():
        if name.split() != [name]:
            raise AnnotateError(f"{path}: the arm name {name!r} must be one word, for `@{name}`")
        if arm.gripper and arm.gripper.open == arm.gripper.closed:
            raise AnnotateError(f"{path}: arms.{name}.gripper has the same open and closed value")
    return config
