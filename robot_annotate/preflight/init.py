"""A commented config file for the robot that a source shows."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator

import msgspec
import yaml

from robot_annotate.core.config import ArmConfig, Config
from robot_annotate.core.errors import printable
from robot_annotate.robot.inventory import Inventory
from robot_annotate.robot.names import GRIPPER_JOINT
from robot_annotate.signals.survey import Source, survey

_ARM_KEYS = {
    "wrench": "a WrenchStamped topic; without one, contact comes from joint efforts",
    "joint_states": "JointState topics",
    "joints": "without the gripper's",
    "base_frame": "its z is up",
    "tool_frame": "near the fingers",
    "gripper": "jaws, a hand, a suction cup, or a gripper that reports only its command",
    "action": "what the arm is told: a leader's JointState, or a controller's command topic",
}
_GRIPPER_EXAMPLES = (
    "{joint: NAME, open: 0.04, closed: 0.0}",
    "{kind: hand, joints: {NAME: {open: 0.0, closed: 1.5}}}",
    "{kind: suction, sensor: TOPIC, command: TOPIC}",
    "{kind: command, command: TOPIC}",
)
_REST = """
recording:
  pre_roll: 2.0  # seconds kept from before each `start`
  # exclude: []  # patterns of topics not to record
  # compression: zstd

# ontology: ontology.yaml  # your own labels
# plan: plan.yaml          # tasks, instructions and targets for a session
# bindings: bindings.yaml  # keys, pedals and joystick buttons
# context: {operator: ..., scene: ...}
"""


def config_text(source: Source) -> str:
    """What was found is set; what was not is a comment that says what to fill in."""
    monitor = survey(source, Config())
    config, problems = monitor.robot
    lines = [*_comment(f"Made from {source.name}. Every key is optional.")]
    for problem in problems:
        lines += _comment(f"To do: {problem}")
    lines += ["", _setting("profile", config.profile, "a file in config/robots")]
    lines.append(_urdf_comment(monitor.inventory))
    lines.append("arms:" if config.arms else "# arms: no joints or wrench were seen")
    for name, arm in config.arms.items():
        lines += [f"  {_flow(name)}:", *(f"    {line}" for line in _arm(arm, monitor.inventory))]
    lines += [
        "",
        _setting("cameras", config.cameras, "one transport each"),
        _setting("lidars", config.lidars, "PointCloud2 or LaserScan"),
        "sync:",
        "  " + _setting("reference", config.sync.reference, "the camera that frames follow"),
        "  policy: nearest  # or approximate or exact, which use message_filters",
        "  # offsets: {/camera/image_raw: -0.03}  # seconds added to a topic's stamps",
    ]
    return "\n".join(lines) + "\n" + _REST


def _urdf_comment(inventory: Inventory) -> str:
    if inventory.urdfs:
        return f"# urdf:  # not needed while {printable(', '.join(inventory.urdfs))} is published"
    return "# urdf: robot.urdf  # none was seen; it gives the tool's pose at the joints' full rate"


def _arm(arm: ArmConfig, inventory: Inventory) -> Iterator[str]:
    seen = dict.fromkeys((*arm.joints, *inventory.joints_on(arm.joint_states)))
    finger = None if arm.gripper else next(filter(GRIPPER_JOINT.search, seen), None)
    span = inventory.span(arm.joint_states, finger) if finger else None
    for key, meaning in _ARM_KEYS.items():
        if key == "gripper" and span:
            low, high = (round(end, 4) for end in span)
            yield from _comment(
                f"{finger} moved from {low} to {high}. Swap these if need be; `closed` is where "
                "the fingers meet with nothing between them."
            )
            yield "# gripper: " + _flow({"joint": finger, "open": high, "closed": low})
        elif key == "gripper" and arm.gripper is None:
            yield from _comment(f"For a gripper, fill in one of these: {meaning}.")
            yield from (f"# gripper: {example}" for example in _GRIPPER_EXAMPLES)
        elif key == "joints" and arm.gripper is None:
            # A list of joints says that the arm has no gripper, and would end the warning.
            joints = [joint for joint in arm.joints if joint != finger]
            yield f"# joints: {_flow(joints)}  # {meaning}"
        else:
            yield _setting(key, getattr(arm, key), meaning)
    yield "# limits: {force: 50, torque: 5}  # above these, force_limit fires"


def _setting(key: str, value: object, meaning: str) -> str:
    return f"{key}: {_flow(value)}  # {meaning}" if value else f"# {key}:  # {meaning}"


def _flow(value: object) -> str:
    plain = msgspec.json.decode(msgspec.json.encode([value]))
    text = yaml.safe_dump(plain, default_flow_style=True, sort_keys=False, width=10**6)
    return re.sub(r"\n\s*", " ", text.strip()[1:-1])


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(printable(text), 96, break_long_words=False)]
