"""How ROS drivers name, time and round what they publish. The physics is the same for all."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from sim.habits import Style
from sim.scene import FINGER_STIFFNESS, OPEN_WIDTH, TCP_OFFSET
from sim.wrench import WrenchSensor

Field = Literal["measured", "zero", "nan", "empty"]

UR_JOINTS = (
    "shoulder_pan_joint",
    "shoulder_lift_joint",
    "elbow_joint",
    "wrist_1_joint",
    "wrist_2_joint",
    "wrist_3_joint",
)
UR_LINKS = (
    "shoulder_link",
    "upper_arm_link",
    "forearm_link",
    "wrist_1_link",
    "wrist_2_link",
    "wrist_3_link",
)
INTEGER_CLOSED = 255  # an integer command runs from 0, which is open, to this


class HandJoint(NamedTuple):
    """A joint of the hand, and the share of its closing that an object blocks."""

    open: float
    closed: float
    blocked: float


HAND_JOINTS = {
    "thumb_bend_joint": HandJoint(0.0, 0.6, 1.0),
    "thumb_rotation_joint": HandJoint(0.9, 1.2, 0.0),
    "index_joint": HandJoint(0.0, 1.47, 1.0),
    "middle_joint": HandJoint(0.0, 1.47, 0.9),
    "ring_joint": HandJoint(0.0, 1.47, 0.5),
    "little_joint": HandJoint(0.0, 1.47, 0.0),
}


@dataclass(frozen=True)
class Gripper:
    """How an end effector and its command are reported."""

    joints: tuple[str, ...] = ("finger_joint",)  # any after the first mirror it
    open: float = 0.08
    closed: float = 0.0
    fresh_hz: float = 100  # values are repeated in between
    counts: int = 800  # steps over the whole stroke
    velocity: Field = "zero"
    effort: Field = "zero"
    stroke: float = OPEN_WIDTH  # m at `open`; a wider gripper is never opened fully
    give_m_n: float = 0.0  # of the linkage, so that the joint reads narrower under a firm grip
    command_offset_m: float = 0.0  # by which a leader reads wider than its follower
    effector: str = "jaws"  # one of sim.habits.EFFECTORS
    command_type: str = "float"  # one of sim.habits.COMMANDS
    aborts_on_stall: bool = False  # whether its action fails when the fingers meet an object

    @property
    def commanded_joints(self) -> tuple[str, ...]:
        """The joints that a command names. Those that mirror another are left out."""
        return self.joints if self.effector == "hand" else self.joints[:1]

    @property
    def publishes_joints(self) -> bool:
        """Whether its joints are among the joint states."""
        return self.effector in ("jaws", "hand", "command_as_joint")


@dataclass(frozen=True)
class JointTopic:
    """One JointState publisher."""

    topic: str = "/joint_states"
    rate_hz: float = 250
    arm: bool = True
    gripper: bool = True
    only_while_moving: bool = False


@dataclass(frozen=True)
class Driver:
    """One arm's topics. In a topic or frame name, `{side}` stands for left or right."""

    joints: tuple[str, ...] = UR_JOINTS  # with five, one is left out; a seventh stays at zero
    links: tuple[str, ...] = UR_LINKS
    base_frame: str = "base_link"
    tool_frame: str = "tool0"
    tool_offset_m: float = TCP_OFFSET  # from the flange to tool_frame
    joint_topics: tuple[JointTopic, ...] = (JointTopic(),)
    sorted_names: bool = False
    wrapped: bool = False  # positions jump at ±π
    effort: Field = "measured"
    effort_per_nm: float = 1.0
    joint_step_rad: float = 1e-5
    tf_hz: float = 100
    gripper: Gripper = Gripper()
    wrench: WrenchSensor | None = None
    gripper_command: str | None = None  # its type is the gripper's `command_type`
    vacuum_sensor: str | None = None
    gripper_action: str | None = None
    leader: str | None = None  # JointState
    joint_command: str | None = None  # Float64MultiArray
    tactile: str | None = None  # Float32MultiArray
    transport_s: float = 0.001  # usual time from a stamp to its arrival
    leader_lead_s: float = 0.035  # by which the arm's command is ahead of the arm
    description: str | None = None  # the topic of the URDF
    base_tilt: tuple[float, ...] = (0.0, 0.0, 0.0)  # rotation vector of the base frame in the world
    wild_samples: int = 0  # in the wrench; the fingers have half as many

    @classmethod
    def random(cls, rng: Generator) -> Driver:
        """A driver with the default names, and random rates and faults."""
        fresh_hz = float(rng.choice((10, 15, 30, 50, 100, 100, 250, 1000)))
        joints_hz = float(rng.choice((100, 125, 250, 500)))
        separate = (
            JointTopic(rate_hz=joints_hz, gripper=False),
            JointTopic(rate_hz=fresh_hz, arm=False),
        )
        merged = (JointTopic(rate_hz=max(joints_hz, fresh_hz)),)
        return cls(
            tool_offset_m=float(rng.choice((0.0, TCP_OFFSET))),
            joint_topics=separate if rng.random() < 0.3 else merged,
            sorted_names=bool(rng.random() < 0.5),
            tf_hz=float(rng.choice((20, 30, 50, 100, 125, 250, 500))),
            gripper=Gripper(
                fresh_hz=fresh_hz,
                counts=int(rng.choice((227, 800, 8000))),
                velocity="measured" if rng.random() < 0.4 else "zero",
                effort="measured" if rng.random() < 0.5 else "zero",
            ),
            wrench=WrenchSensor.random(rng),
            gripper_command="/gripper/command" if rng.random() < 0.4 else None,
            transport_s=rng.uniform(0.0003, 0.005),
        )

    def with_effector(self, style: Style, rng: Generator) -> Driver:
        """This driver, with the effector and the kind of command of `style`."""
        effector, command = style.effector, style.command
        if command is None:
            return self
        gripper = replace(self.gripper, effector=effector, command_type=command)
        if effector == "hand":
            gripper = replace(gripper, joints=tuple(HAND_JOINTS))
        elif effector == "command_as_joint":
            gripper = replace(gripper, velocity="zero", effort="zero")
        if command == "action":
            gripper = replace(gripper, aborts_on_stall=bool(rng.random() < 0.5))
        topics = self.joint_topics
        if not gripper.publishes_joints:
            topics = tuple(replace(topic, gripper=False) for topic in topics if topic.arm)
        has_topic = command not in ("none", "leader", "action")
        has_sensor = effector in ("suction_pressure", "suction_switch")
        return replace(
            self,
            gripper=gripper,
            joint_topics=topics,
            gripper_command="/gripper/command" if has_topic else None,
            gripper_action="/gripper_controller/gripper_cmd" if command == "action" else None,
            leader=(self.leader or "/leader/joint_states") if command == "leader" else None,
            vacuum_sensor="/gripper/vacuum" if has_sensor else None,
        )

    def with_habits(self, style: Style, rng: Generator) -> Driver:
        """This driver, changed by those habits of `style` that concern drivers and sensors."""
        driver, gripper = self, self.gripper
        if style.shows("stock_rates"):
            driver = replace(driver, tf_hz=20)
        if len(self.joints) > 5 and style.shows("urdf"):
            driver = replace(driver, description="/robot_description")
            if gripper.open == gripper.stroke:  # A URDF's joint is one finger's travel.
                gripper = replace(gripper, open=gripper.stroke / 2)
        if style.shows("tilted_base"):
            heading = rng.uniform(0, 2 * np.pi)
            angle = float(rng.choice((rng.uniform(0.25, 0.8), np.pi / 2, np.pi / 2, np.pi)))
            tilt = angle * np.array([np.cos(heading), np.sin(heading), 0])
            driver = replace(driver, base_tilt=tuple(tilt.tolist()))
        if style.shows("wild_samples"):
            driver = replace(driver, wild_samples=int(rng.integers(1, 5)))
        if "creep_open" in style.shown:
            gripper = replace(gripper, give_m_n=rng.uniform(0.3, 0.6) / FINGER_STIFFNESS)
        if style.shows("lagging_follower"):
            gripper = replace(gripper, command_offset_m=rng.uniform(-0.003, 0.002))
            driver = replace(driver, leader_lead_s=rng.uniform(0.06, 0.2))
        wrench = self.wrench and self.wrench.with_habits(style, rng)
        return replace(driver, gripper=gripper, wrench=wrench)

    def world_to_base(self) -> Rotation:
        """The rotation that takes a vector from the world's frame to the base frame."""
        return Rotation.from_rotvec(self.base_tilt).inv()

    def on_side(self, side: str, shared: bool) -> Driver:
        """Fill in `{side}`. With `shared`, names that lack it are prefixed, to suit two arms."""

        def topic(name: str) -> str:
            return (f"/{side}" if shared and "{" not in name else "") + name.format(side=side)

        def frame(name: str) -> str:
            return (f"{side}_" if shared and "{" not in name else "") + name.format(side=side)

        wrench = self.wrench
        return replace(
            self,
            links=tuple(map(frame, self.links)),
            base_frame=frame(self.base_frame),
            tool_frame=frame(self.tool_frame),
            joint_topics=tuple(replace(t, topic=topic(t.topic)) for t in self.joint_topics),
            wrench=wrench and replace(wrench, topic=topic(wrench.topic), frame=frame(wrench.frame)),
            gripper_command=self.gripper_command and topic(self.gripper_command),
            gripper_action=self.gripper_action and topic(self.gripper_action),
            leader=self.leader and topic(self.leader),
            joint_command=self.joint_command and topic(self.joint_command),
            vacuum_sensor=self.vacuum_sensor and topic(self.vacuum_sensor),
            description=self.description and topic(self.description),
            tactile=self.tactile and topic(self.tactile),
        )

    def config(self) -> dict[str, object]:
        """This arm's section of a robot_annotate config."""
        section = {
            "wrench": self.wrench and self.wrench.topic,
            "joint_states": list(dict.fromkeys(t.topic for t in self.joint_topics)),
            "base_frame": self.base_frame,
            "tool_frame": self.tool_frame,
            "gripper": self._gripper_config(),
            "tactile": self.tactile,
        }
        return _given(section)

    def _gripper_config(self) -> dict[str, object]:
        gripper, effector = self.gripper, self.gripper.effector
        section: dict[str, object] = {
            "kind": None if effector == "jaws" else effector.split("_")[0],
            "command": self.gripper_command or self.leader,
            "sensor": self.vacuum_sensor,
            "action": self.gripper_action if gripper.command_type == "action" else None,
        }
        if effector == "hand":
            ranges = HAND_JOINTS.items()
            section["joints"] = {name: {"open": j.open, "closed": j.closed} for name, j in ranges}
        elif gripper.publishes_joints:
            section |= {"joint": gripper.joints[0], "open": gripper.open, "closed": gripper.closed}
            section["stroke"] = None if gripper.open == gripper.stroke else gripper.stroke
        elif gripper.command_type in ("float", "gripper_command"):
            section |= {"command_open": gripper.open, "command_closed": gripper.closed}
        if gripper.command_type == "integer":
            section |= {"command_open": 0, "command_closed": INTEGER_CLOSED}
        return _given(section)


def _given(section: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in section.items() if value is not None}


def _numbered(pattern: str, count: int) -> tuple[str, ...]:
    return tuple(pattern % number for number in range(1, count + 1))


ROBOTIQ = Gripper(("robotiq_85_left_knuckle_joint",), 0.0, 0.7929, 60, 227, "zero", "nan", 0.085)

ROBOTS = {
    "ur_robotiq": Driver(
        tool_offset_m=0.0,
        joint_topics=(JointTopic(rate_hz=500),),
        sorted_names=True,
        effort_per_nm=0.1,  # motor current
        tf_hz=20,
        gripper=ROBOTIQ,
        gripper_action="/robotiq_gripper_controller/gripper_cmd",
        wrench=WrenchSensor(
            "/force_torque_sensor_broadcaster/wrench",
            "tool0_controller",
            compensated=True,
            drift_n_s=0.013,
            noise_n=0.25,
            vibration_n=0.5,
            rezero=True,
        ),
    ),
    "franka": Driver(
        joints=_numbered("fr3_joint%d", 7),
        links=_numbered("fr3_link%d", 6),
        base_frame="fr3_link0",
        tool_frame="fr3_hand_tcp",
        joint_topics=(
            JointTopic("/franka/joint_states", 1000, gripper=False),
            JointTopic("/franka_gripper/joint_states", 15, arm=False),
            JointTopic("/joint_states", 30),
        ),
        tf_hz=30,
        gripper=Gripper(_numbered("fr3_finger_joint%d", 2), 0.04, 0.0, 15, 8000),
        gripper_action="/franka_gripper/gripper_action",
        wrench=WrenchSensor(
            "/franka_robot_state_broadcaster/external_wrench_in_stiffness_frame",
            "fr3_hand_tcp",
            offset_m=TCP_OFFSET,
            rate_hz=1000,
            sign=-1,
            compensated=True,
            bias_n=1.0,
            pose_error_n=1.5,
            ring_hz=30,
            ring_damping=0.7,
            best_effort=True,
        ),
    ),
    "kinova_gen3": Driver(
        joints=_numbered("joint_%d", 7),
        links=(
            "shoulder_link",
            "half_arm_2_link",
            "forearm_link",
            "spherical_wrist_1_link",
            "spherical_wrist_2_link",
            "bracelet_link",
        ),
        tool_frame="end_effector_link",
        tool_offset_m=0.0,
        joint_topics=(JointTopic(rate_hz=1000),),
        wrapped=True,
        tf_hz=20,
        gripper=replace(ROBOTIQ, closed=0.81),
        gripper_action="/robotiq_gripper_controller/gripper_cmd",
    ),
    "xarm": Driver(
        joints=_numbered("joint%d", 6),
        links=_numbered("link%d", 6),
        base_frame="link_base",
        tool_frame="link_tcp",
        joint_topics=(
            JointTopic("/xarm/joint_states", 5, gripper=False),
            JointTopic("/xarm/joint_states", 10, arm=False, only_while_moving=True),
        ),
        tf_hz=5,
        gripper=Gripper(("drive_joint",), 0.0, 0.85, 10, 850, velocity="nan", effort="nan"),
        gripper_action="/xarm_gripper/gripper_action",
        wrench=WrenchSensor(
            "/xarm/uf_ftsensor_ext_states",
            "uf_ft_sensor_ext_data",
            in_tf=False,
            rate_hz=100,
            compensated=True,
            bias_n=0.5,
        ),
    ),
    "aloha": Driver(
        joints=("waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate"),
        links=tuple(
            f"follower_{{side}}/{name}_link"
            for name in (
                "shoulder",
                "upper_arm",
                "upper_forearm",
                "lower_forearm",
                "wrist",
                "gripper",
            )
        ),
        base_frame="follower_{side}/base_link",
        tool_frame="follower_{side}/ee_gripper_link",
        joint_topics=(JointTopic("/follower_{side}/joint_states", 100),),
        effort_per_nm=20.0,  # milliamperes
        joint_step_rad=0.00153,
        tf_hz=20,
        gripper=Gripper(("gripper",), 1.6214, 0.6197, 100, 653, "measured", "measured"),
        leader="/leader_{side}/joint_states",
    ),
    "so101": Driver(
        joints=("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll"),
        links=(*UR_LINKS[:2], "lower_arm_link", "wrist_link", "wrist_yaw_link", "gripper_link"),
        tool_frame="gripper_frame_link",
        joint_topics=(JointTopic("/follower/joint_states", 100),),
        effort="empty",
        joint_step_rad=0.00153,
        tf_hz=20,
        gripper=Gripper(("gripper",), 1.5, -0.16, 100, 1082, "measured", "empty"),
        leader="/leader/joint_states",
        joint_command="/follower/forward_controller/commands",
    ),
}
