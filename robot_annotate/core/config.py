"""The config file's schema. Every key is optional; durations are seconds and units are SI."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from robot_annotate.core.contact_parameters import ContactParameters
from robot_annotate.core.section import Positive as Positive
from robot_annotate.core.section import Section as Section

Finite = Annotated[float, Meta(ge=-1e9, le=1e9)]
Share = Annotated[float, Meta(gt=0, lt=1)]
Wait = Annotated[float, Meta(gt=0, le=5)]
Point = Annotated[tuple[Finite, ...], Meta(min_length=3, max_length=3)]
TopicName = Annotated[str, Meta(title="topic")]
"""Given a leading slash when loaded."""
FilePath = Annotated[str, Meta(title="path")]
"""Made absolute when loaded, relative to the file that names it."""
EffectorKind = Literal["jaws", "suction", "hand", "command"]
"""`command` is a gripper that reports nothing but what it was told."""

_KINDS_THAT_TAKE = {
    "joint": ("jaws", "command"),
    "joints": ("hand",),
    "sensor": ("suction",),
    "open": ("jaws", "suction", "command"),
    "closed": ("jaws", "suction", "command"),
    "stroke": ("jaws", "hand", "command"),
}


class FingerConfig(Section, frozen=True):
    """One joint of a hand: its positions when fully open and fully closed."""

    open: Finite
    closed: Finite


class GripperConfig(Section, frozen=True):
    """An end effector: where its signals are, and what their values mean."""

    joint: str = ""
    """The joint of parallel jaws. For the kind `command`, a joint that only echoes the command."""
    open: Finite | None = None
    closed: Finite | None = None
    """The joint's positions when fully open and fully closed.

    For suction, the sensor's readings with no seal and with a full one.
    """
    stroke: Positive | None = None
    """Metres between the open fingers; turns an opening into a width."""
    command: TopicName | None = None
    """What the effector is told: a JointState, a GripperCommand, a Bool, a number or an array."""
    command_joint: str | None = None
    """The joint in a JointState command; `joint` by default."""
    command_index: int = -1
    """The element of an array command."""
    command_open: Finite | None = None
    command_closed: Finite | None = None
    """The command's range, where it differs from the joint's. For suction: off and on.

    By default, true means closed, or suction on.
    """
    kind: EffectorKind = "jaws"
    joints: dict[str, FingerConfig] = {}
    """A hand's joints, by name."""
    sensor: TopicName | None = None
    """A suction cup's pressure or switch: a FluidPressure, a Bool or a number."""
    action: TopicName | None = None
    """The name of the gripper's action, whose hidden status and feedback topics are read."""
    plugin: str | None = None
    """The entry point of a plug-in that reads this effector in place of the built-in code."""

    @property
    def joint_names(self) -> tuple[str, ...]:
        """The effector's joints: one for jaws, several for a hand, and none for suction."""
        return (self.joint,) if self.joint else tuple(self.joints)

    @property
    def status_topic(self) -> str | None:
        """The topic on which the action's server reports the states of its goals."""
        return self.action and f"{self.action}/_action/status"

    @property
    def feedback_topic(self) -> str | None:
        """The topic on which the action's server reports its progress, if it does."""
        return self.action and f"{self.action}/_action/feedback"

    @property
    def topics(self) -> tuple[str, ...]:
        """The topics that are read for this effector, apart from its arm's joint states."""
        names = (self.command, self.sensor, self.status_topic, self.feedback_topic)
        return tuple(name for name in names if name)

    def mistakes(self) -> Iterator[str]:
        """Say which keys are missing or make no sense together. Each text follows the section."""
        given = [key for key in self.__struct_fields__ if getattr(self, key) not in (None, "", {})]
        for key, kinds in _KINDS_THAT_TAKE.items():
            if key in given and self.kind not in kinds:
                yield f"has `{key}`, which needs kind: {' or '.join(kinds)}, not {self.kind}"
        needed = ["joints"] if self.kind == "hand" else []
        if self.kind == "jaws" and not self.action and not self.plugin:
            needed.append("joint")
        if (self.kind == "jaws" and not self.plugin) or {"joint", "open", "closed"} & set(given):
            needed += ["open", "closed"]
        if self.kind == "suction" and "open" in given:
            needed.append("sensor")
        if self.kind == "command" and not self.joint:
            needed.append("command")
        if missing := [key for key in needed if key not in given]:
            yield f"also needs {', '.join(missing)}"
        if self.open is not None and self.open == self.closed:
            yield "has the same open and closed value"
        if self.command_open is not None and self.command_open == self.command_closed:
            yield "has the same command_open and command_closed value"
        for name, finger in self.joints.items():
            if finger.open == finger.closed:
                yield f"has the same open and closed value for {name}"


class Limits(Section, frozen=True):
    """Above these, `force_limit` fires."""

    force: Positive | None = None
    torque: Positive | None = None
    effort: dict[str, Positive] = {}


class HoldingParameters(Section, frozen=True):
    """How the end effector's signals are read. Openings are shares of the full stroke."""

    least_motion: Share = 0.02
    """A smaller change of opening is a grip tightening or easing, not a stroke."""
    closed_tolerance: Share = 0.025
    """Fingers that stop within this of closed may have nothing between them."""
    command_tolerance: Share = 0.015
    """Free fingers at rest come this close to their command, apart from a learned offset."""
    creep_rate: Positive = 0.04
    """Strokes a second. Fingers that open more slowly are creeping, not letting go."""
    travel_time: Annotated[float, Meta(ge=0, le=5)] = 0.2
    """Seconds from a command until a gripper with no sensor takes hold or lets go."""
    still_speed: Positive = 0.06
    """Metres a second. The tool is usually slower than this as it takes hold."""
    carry_distance: Positive = 0.1
    """Metres. An object is usually put down at least this far from where it was taken."""
    longest_pause: Positive = 1.5
    """Seconds. Fingers that stop on their way to an object seldom rest for longer."""
    publish_probability: Share = 0.8
    """A live event is published once it is this probable."""


class ArmConfig(Section, frozen=True):
    """Where one arm's signals are. What is left out is found from the data."""

    wrench: TopicName | None = None
    joint_states: tuple[TopicName, ...] = ()
    """For a joint that is on several of these, the first is used."""
    joints: tuple[str, ...] = ()
    """The arm's joints, without the gripper's."""
    base_frame: str | None = None
    """Its z is up."""
    tool_frame: str | None = None
    gripper: GripperConfig | None = None
    action: TopicName | None = None
    """What the arm is told: a leader's JointState or a controller's command topic."""
    tactile: TopicName | None = None
    """Taxel pressures, as a Float32MultiArray or Float64MultiArray."""
    limits: Limits = field(default_factory=Limits)
    keypoints: dict[str, Point] = {}
    """Points in the tool frame to label, beside its origin. `grasp` is between the pads."""
    calibration: dict[str, Any] = {}
    """The wrench model that `robot-annotate calibrate` prints."""
    contact: ContactParameters = field(default_factory=ContactParameters)
    holding: HoldingParameters = field(default_factory=HoldingParameters)


class SyncConfig(Section, frozen=True):
    """How streams are aligned into frames."""

    policy: Literal["nearest", "approximate", "exact"] = "nearest"
    reference: TopicName | None = None
    """The camera that frames follow; by default the first colour camera."""
    rate: Annotated[float, Meta(ge=0.1, le=1000)] = 30.0
    """Frames a second when there is no camera."""
    tolerance: Wait = 0.06
    """The largest skew at which a camera or LiDAR still matches."""
    max_wait: Wait = 0.25
    """How long a frame waits for a late stream."""
    max_gap: Wait = 0.25
    """Samples further apart than this are not interpolated between."""
    offsets: dict[TopicName, Finite] = {}
    """Added to each topic's stamps."""


class RecordingConfig(Section, frozen=True):
    """What is recorded, and how."""

    pre_roll: Annotated[float, Meta(ge=0, le=60)] = 2.0
    include: tuple[str, ...] = ()
    """Topic patterns to record although they are a second transport, or not in `cameras`."""
    exclude: tuple[str, ...] = ()
    """Topic patterns not to record."""
    required: tuple[TopicName, ...] | None = None
    """`start` is refused while one is silent; by default, every sensor stream in use."""
    compression: Literal["none", "lz4", "zstd"] = "none"
    split_gb: Positive = 4.0
    reserve_gb: Annotated[float, Meta(ge=0, le=1e6)] = 1.0
    """An episode ends when no more than this is left on the disk."""
    buffer_mb: Annotated[float, Meta(ge=1, le=1e6)] = 350.0
    """Memory for images and clouds that wait for the disk. The pre-roll takes at most half."""


class Config(Section, frozen=True):
    """The whole config file."""

    profile: str | None = None
    arms: dict[str, ArmConfig] = {}
    cameras: tuple[TopicName, ...] | None = None
    """Image topics; by default all of them, with one transport each."""
    lidars: tuple[TopicName, ...] | None = None
    sync: SyncConfig = field(default_factory=SyncConfig)
    recording: RecordingConfig = field(default_factory=RecordingConfig)
    detectors: tuple[str, ...] | None = None
    """Plug-in detectors to run, by entry point name; by default all that are installed."""
    ontology: FilePath | None = None
    plan: FilePath | None = None
    bindings: FilePath | None = None
    context: dict[str, str] = {}
    urdf: FilePath | None = None
    """The robot's description; by default, the one on `robot_description`."""
    robot_description: str | None = None
    """The URDF's text. Loading a config fills it in from `urdf`, so episodes need no file."""
    plugin_parameters: dict[str, dict[str, Any]] = {}
    """Keyword arguments for each plug-in, by its entry point's name."""

    def __post_init__(self) -> None:
        for name, arm in self.arms.items():
            if arm.gripper and (mistake := next(arm.gripper.mistakes(), None)):
                raise ValueError(f"arms.{name}.gripper {mistake}")
