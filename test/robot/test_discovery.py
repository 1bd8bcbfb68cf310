"""What is made of a robot with little or no config, and what is said when that is not enough."""

import numpy as np
import pytest
from msgspec.structs import replace

import constructed_robots as robots
import constructed_streams as streams
from constructed_streams import START, instants
from robot_annotate.codec import effector_types as types
from robot_annotate.core import topics
from robot_annotate.core.config import ArmConfig, Config, GripperConfig
from robot_annotate.core.messages import merged
from robot_annotate.core.time import SECOND
from robot_annotate.pipeline import Pipeline
from robot_annotate.robot.discovery import discover
from robot_annotate.robot.frame_tree import FrameTree
from robot_annotate.robot.inventory import Inventory
from robot_annotate.robot.profiles import profiles
from robot_annotate.robot.urdf_reader import parse_urdf

JOINTS = robots.JOINTS
JAWS = GripperConfig("p", open=-0.04, closed=0, stroke=0.08)
WITH_JAWS = robots.urdf(robots.arm(), robots.sliding_jaws())
UR = profiles()["ur_robotiq"].arms["arm"]
SO101 = (*profiles()["so101"].arms["arm"].joints, "gripper")


def found(joints, urdf=None, other=None, config=None, **more):
    """Discover a robot. `joints` and `urdf` may be by topic; `other` gives more topics' types."""
    joints = joints if isinstance(joints, dict) else {"/joint_states": joints}
    urdfs = {"/robot_description": urdf} if isinstance(urdf, str) else urdf or {}
    inventory = Inventory(
        types=dict.fromkeys(joints, topics.JOINT_STATE) | (other or {}),
        joints=joints,
        urdfs={topic: parse_urdf(text) for topic, text in urdfs.items()},
        **more,
    )
    robot = discover(config or Config(), inventory)
    return robot.config.arms, " ".join(map(str, robot.problems))


def test_a_urdf_is_enough_for_an_unknown_arm():
    arms, said = found({"/joint_states": ("wheel", *JOINTS[::-1]), "/g/states": ("p",)}, WITH_JAWS)
    assert arms == {
        "arm": ArmConfig(
            joint_states=("/joint_states", "/g/states"),
            joints=JOINTS,
            base_frame="pedestal",
            tool_frame="between",
            gripper=JAWS,
        )
    }
    assert not said


def test_a_mimic_finger_will_do_if_it_alone_is_reported():
    assert found((*JOINTS, "q"), WITH_JAWS)[0]["arm"].gripper == replace(JAWS, joint="q")


def test_fingers_that_are_not_reported_are_named():
    arms, said = found(JOINTS, WITH_JAWS)
    assert arms["arm"].gripper is None and "finger joint p, which is not being reported" in said


def test_a_hand_is_found_with_its_ends():
    arms, said = found((*JOINTS, *"pqrt", "spread"), robots.urdf(robots.arm(), robots.hand()))
    hand = arms["arm"].gripper
    assert (hand.kind, sorted(hand.joints), hand.joints["t"].closed) == ("hand", [*"pqrt"], -1)
    assert not said


def test_two_arms_in_one_urdf_each_get_their_own_signals():
    sides = ("left_", "right_")
    text = robots.urdf(*(robots.arm(side) + robots.sliding_jaws(side) for side in sides))
    joints = [side + name for side in sides for name in (*JOINTS, "p")]
    arms, said = found(joints, text, {"/left/ft": topics.WRENCH, "/right/ft": topics.WRENCH})
    assert {n: (a.tool_frame, a.gripper.joint, a.wrench) for n, a in arms.items()} == {
        "left": ("left_between", "left_p", "/left/ft"),
        "right": ("right_between", "right_p", "/right/ft"),
    }
    assert not said


def test_one_urdf_in_three_namespaces_is_two_arms_and_a_leader():
    spaces = ("/one", "/two", "/leader_two")
    parents = {f"{space[1:]}/between": f"{space[1:]}/pedestal" for space in spaces}
    arms, _ = found(
        {f"{space}/joint_states": (*JOINTS, "p") for space in spaces},
        {f"{space}/robot_description": WITH_JAWS for space in spaces},
        tf=FrameTree(parents, frozenset(parents)),
    )
    assert {name: (arm.joint_states, arm.tool_frame, arm.action) for name, arm in arms.items()} == {
        "one": (("/one/joint_states",), "one/between", None),
        "two": (("/two/joint_states",), "two/between", "/leader_two/joint_states"),
    }


def test_the_urdf_supplies_a_gripper_that_the_arms_profile_lacks():
    parents = ("pedestal", *(f"link{n}" for n in range(5)))
    children = (*parents[1:], "plate")
    links = zip(UR.joints, parents, children, strict=True)
    parts = (robots.joint(name, "revolute", *ends, "0 0 0.1") for name, *ends in links)
    arms, said = found((*UR.joints, "p"), robots.urdf(*parts, robots.sliding_jaws()))
    assert (arms["arm"].joints, arms["arm"].gripper) == (UR.joints, JAWS) and not said


@pytest.mark.parametrize(
    ("joints", "text"),
    [
        (("m1", "m2", "m3"), "no profile or URDF says whether any of the joints m1, m2, m3"),
        (("m1", "m2", "jaw"), "jaw looks like a gripper"),
        ((*UR.joints, "drive"), "any of the joints drive is arm's gripper"),
        ({}, "no JointState or WrenchStamped topic"),
    ],
)
def test_a_robot_that_is_not_understood_gets_a_warning(joints, text):
    assert text in found(joints, other={"/image": topics.IMAGE})[1]


@pytest.mark.parametrize("in_urdf", [False, True])
def test_fingers_that_the_urdf_does_not_explain_get_a_warning_and_leave_the_arm_known(in_urdf):
    endless = [robots.joint(name, "continuous", "plate", name.upper()) for name in "pq" if in_urdf]
    wheel = robots.joint("wheel", "continuous", "pedestal", "tyre")
    arms, said = found((*JOINTS, "wheel", "p", "q"), robots.urdf(robots.arm(), wheel, *endless))
    assert (arms["arm"].joints, arms["arm"].base_frame) == (JOINTS, "pedestal")
    assert "any of the joints p, q is arm's gripper" in said


def test_a_profile_that_is_not_this_robots_gets_a_warning():
    assert "profile franka are not among" in found(JOINTS, config=Config(profile="franka"))[1]


def test_an_arm_that_is_known_to_have_no_gripper_gets_none():
    assert not found(UR.joints)[1]
    assert not found(JOINTS, robots.urdf(robots.arm()))[1]
    assert not found(JOINTS, config=Config(arms={"arm": ArmConfig(joints=JOINTS)}))[1]


def test_what_an_arm_is_told_is_never_taken_for_what_it_measures():
    joints = dict.fromkeys(("/a/joint_setpoints", "/arm/joint_states", "/a/copy"), JOINTS)
    wrenches = dict.fromkeys(("/wrench", "/admittance/wrench_reference"), topics.WRENCH)
    arm = found(joints, other=wrenches)[0]["arm"]
    assert (arm.joint_states, arm.wrench) == (("/arm/joint_states",), "/wrench")


def test_a_profiles_action_is_used_only_if_it_is_there():
    joints = (*UR.joints, UR.gripper.joint)
    status = {"/my_controller/gripper_cmd/_action/status": types.GOAL_STATUS}
    assert found(joints)[0]["arm"].gripper.action is None
    assert found(joints, other=status)[0]["arm"].gripper.action == "/my_controller/gripper_cmd"


def test_a_suction_cup_and_a_grippers_command_are_found_by_their_types():
    jaws = GripperConfig("finger", open=0.08, closed=0)
    given = {"left": ArmConfig(joints=("l",)), "right": ArmConfig(joints=("r",), gripper=jaws)}
    other = {
        "/left/vacuum/pressure": types.FLUID_PRESSURE,
        "/left/vacuum/command": types.BOOL,
        "/left/vacuum/part_present": types.BOOL,
        "/right/goal": types.GRIPPER_COMMAND,
        "/right/grip/_action/feedback": types.GRIPPER_FEEDBACK,
    }
    arms, said = found(("l", "r", "finger"), other=other, config=Config(arms=given))
    assert arms["left"].gripper == GripperConfig(
        kind="suction", sensor="/left/vacuum/pressure", command="/left/vacuum/command"
    )
    assert arms["right"].gripper == replace(jaws, command="/right/goal", action="/right/grip")
    assert not said


@pytest.mark.parametrize(
    ("sensor", "bools", "command"),
    [
        ("/vacuum/pressure", ("/vacuum/on", "/vacuum/part_present"), "/vacuum/on"),
        ("/vacuum/pressure", ("/vacuum/enabled", "/vacuum/cmd"), "/vacuum/cmd"),
        ("/vacuum_pressure", ("/vacuum_enable", "/motors_on"), "/vacuum_enable"),
        ("/vacuum/pressure", ("/vacuum/switch",), None),
        ("/vacuum/pressure", ("/vacuum/pump", "/vacuum/valve"), None),
    ],
)
def test_a_suction_cups_switch_is_found_by_its_name_or_asked_for(sensor, bools, command):
    other = {sensor: types.FLUID_PRESSURE, **dict.fromkeys(bools, types.BOOL)}
    arms, said = found(UR.joints, other=other)
    assert arms["arm"].gripper == GripperConfig(kind="suction", sensor=sensor, command=command)
    assert ("a drop may be taken for a release" in said) == (command is None)


@pytest.mark.parametrize(
    ("fingers", "other", "text"),
    [
        ((), {"/imu/pressure": types.FLUID_PRESSURE}, "/imu/pressure may be the pressure"),
        ((), {"/suction_on": types.BOOL}, "{kind: suction, command: ...}"),
        ((), {"/goal": types.GRIPPER_COMMAND}, "{kind: command, command: ...}"),
        ((UR.gripper.joint,), {"/goal": types.GRIPPER_COMMAND}, "in an unknown unit"),
        (
            (UR.gripper.joint,),
            dict.fromkeys(("/a", "/b"), types.GRIPPER_COMMAND),
            "which of /a, /b",
        ),
    ],
)
def test_an_effector_topic_that_is_ambiguous_is_named_and_not_used(fingers, other, text):
    arms, said = found((*UR.joints, *fingers), other=other)
    assert text in said
    assert arms["arm"].gripper is None or not arms["arm"].gripper.topics


def so101(values, cuts=None, config=None):
    """Run 11 s of an SO-101's joints. Return the robot, and when its gripper came and went."""
    times = instants(20, 0, 11)
    batch = robots.joint_states(
        times, SO101, "/follower/joint_states", values((times - START) / SECOND)
    )
    pipeline = Pipeline(config or Config())
    setups = [
        s for step in streams.steps(merged([batch]), cuts) for s in pipeline.step(step).setups
    ]
    grippers = [(time, c.arms["arm"].gripper is not None) for time, c in setups if c.arms]
    return pipeline.robot, grippers


def only_gripper(positions):
    return np.outer(positions, [0, 0, 0, 0, 0, 1])


def test_a_profile_is_never_applied_to_raw_servo_ticks():
    robot, grippers = so101(lambda seconds: 2048.0)
    assert not any(present for _, present in grippers)
    assert (robot.config.profile, robot.config.arms["arm"].joints) == (None, SO101)
    assert "the profile is not applied" in str(robot.problems[0])


def test_a_range_that_turns_out_wrong_is_dropped_at_one_time_whatever_the_batching():
    def percent(seconds):
        return only_gripper(np.where(seconds > 2, 60.0, 1.0))

    robot, grippers = so101(percent)
    assert grippers == so101(percent, cuts=[])[1]
    assert grippers[0][1] and grippers[-1] == (START + 5 * SECOND, False)
    assert "gripper reached 60, far outside 1.5 (open) to -0.16 (closed)" in str(robot.problems[0])


def test_a_configured_range_is_held_to_the_data_too():
    config = Config(arms={"arm": ArmConfig(gripper=GripperConfig("gripper", 0.04, 0.0))})
    robot, _ = so101(lambda seconds: 1.0, config=config)
    assert robot.config.arms["arm"].gripper is None and "far outside" in str(robot.problems[0])


@pytest.mark.parametrize("row", [0, 70])
def test_one_wild_position_does_not_cost_the_gripper(row):
    robot, _ = so101(lambda seconds: only_gripper(np.where(np.arange(len(seconds)) == row, 1e4, 1)))
    assert robot.config.arms["arm"].gripper and not robot.problems
