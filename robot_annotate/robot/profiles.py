"""Loads config files, and the robot profiles that ship."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from robot_annotate.core.config import Config
from robot_annotate.core.errors import AnnotateError, unknown
from robot_annotate.core.resources import SHARE
from robot_annotate.core.yaml_file import load_yaml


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


def with_topics_renamed(config: Config, rename: Callable[[str], str]) -> Config:
    """`config` with ROS's remappings applied to every topic that it names."""

    def renamed(value: Any, key: str = "") -> Any:
        if isinstance(value, dict) and key not in ("context", "calibration"):
            return {renamed(name): renamed(inner, name) for name, inner in value.items()}
        if isinstance(value, list | tuple) and key not in ("include", "exclude", "joints"):
            return [renamed(inner) for inner in value]
        is_topic = isinstance(value, str) and value.startswith("/") and not key.endswith("frame")
        if not is_topic or key in ("ontology", "plan", "bindings"):
            return value
        try:
            return rename(value)
        except (RuntimeError, ValueError):
            raise AnnotateError(f"{value!r} in the config is not a valid topic name") from None

    return msgspec.convert(renamed(msgspec.to_builtins(config)), Config)
