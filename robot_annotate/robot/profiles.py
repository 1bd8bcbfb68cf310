"""Loads config files, and the robot profiles that ship."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from robot_annotate.core.config import ArmConfig, Config
from robot_annotate.core.errors import AnnotateError, unknown
from robot_annotate.core.resources import SHARE
from robot_annotate.core.yaml_file import load_yaml
from robot_annotate.robot.urdf_reader import UrdfError, parse_urdf, read_urdf_file


@cache
def profiles() -> dict[str, Config]:
    """The profiles in config/robots, by name."""
    files = sorted((SHARE / "config" / "robots").glob("*.yaml"))
    return {file.stem: load_yaml(file, Config) for file in files}


@cache
def template(profile: str) -> ArmConfig:
    """A profile's first arm, with its joints and frames stripped of the driver's usual prefix."""
    arm = next(iter(profiles()[profile].arms.values()))
    first = arm.joints[0].partition("_")[0] + "_"
    prefix = first if (arm.base_frame or "").startswith(first) else ""

    def bare(name: str | None) -> str:
        return (name or "").removeprefix(prefix).rpartition("/")[2]

    return replace(
        arm,
        joints=tuple(map(bare, arm.joints)),
        base_frame=bare(arm.base_frame),
        tool_frame=bare(arm.tool_frame),
        gripper=arm.gripper and replace(arm.gripper, joint=bare(arm.gripper.joint)),
    )


def load_config(path: str | Path | None) -> Config:
    """The config at `path`, with its URDF read in; the defaults for None."""
    if path is None:
        return Config()
    config = load_yaml(Path(path), Config)
    if config.profile is not None and config.profile not in profiles():
        raise AnnotateError(f"{path}: {unknown('profile', config.profile, profiles())}")
    for name in config.arms:
        if name.split() != [name]:
            raise AnnotateError(f"{path}: the arm name {name!r} must be one word, for `@{name}`")
    if config.urdf is not None:
        config = replace(config, robot_description=read_urdf_file(Path(config.urdf)))
    elif config.robot_description is not None:
        try:
            parse_urdf(config.robot_description)
        except UrdfError as error:
            raise AnnotateError(f"{path}: cannot use robot_description: {error}") from None
    return config


def with_topics_renamed(config: Config, rename: Callable[[str], str]) -> Config:
    """`config` with ROS's remappings applied to every topic that it names."""

    def renamed(value: Any, key: str = "") -> Any:
        if isinstance(value, dict) and key not in ("context", "calibration"):
            return {renamed(name): renamed(inner, name) for name, inner in value.items()}
        if isinstance(value, list | tuple) and key not in ("include", "exclude", "joints"):
            return [renamed(inner) for inner in value]
        is_topic = isinstance(value, str) and value.startswith("/") and not key.endswith("frame")
        if not is_topic or key in ("ontology", "plan", "bindings", "urdf"):
            return value
        try:
            return rename(value)
        except (RuntimeError, ValueError):
            raise AnnotateError(f"{value!r} in the config is not a valid topic name") from None

    return msgspec.convert(renamed(msgspec.to_builtins(config)), Config)
