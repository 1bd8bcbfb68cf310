"""Looks for each signal of one arm that its config leaves out."""

from __future__ import annotations

from msgspec.structs import replace

from robot_annotate.core import topics
from robot_annotate.core.config import ArmConfig
from robot_annotate.core.problems import Problem, listing
from robot_annotate.robot.effector_topics import EffectorTopics
from robot_annotate.robot.inventory import Inventory
from robot_annotate.robot.known_arms import KnownArm, common_gripper
from robot_annotate.robot.names import (
    BASE_FRAMES,
    GRIPPER_JOINT,
    SIDES,
    TOOL_FRAMES,
    Owner,
    is_measured,
    words,
)
from robot_annotate.robot.ranges import command_misfit, gripper_misfit

_HINTED = ("wrench", "joint_states", "joints", "base_frame", "tool_frame", "gripper", "action")


class ArmSearch:
    """Takes first what was configured, then what was recognised, and then what only fits.

    `alone` says that the robot has no other arm, so that a name need not show whose it is.
    """

    def __init__(
        self,
        name: str,
        given: ArmConfig,
        known: KnownArm | None,
        owner: Owner,
        inventory: Inventory,
        alone: bool,
    ) -> None:
        self._name, self._given, self._known = name, given, known
        self._owner, self._inventory, self._alone = owner, inventory, alone
        self.problems: list[Problem] = []
        """What `complete` could not work out."""

    def complete(self) -> ArmConfig:
        """The arm's effective config."""
        arm = self._with_frames(self._with_joints(self._with_wrench(self._with_hints())))
        if self._known and not self._known.config.joints and arm.joints and not self._given.joints:
            message = f"the joints of the profile {self._known.profile} are not among those seen"
            self.problems.append(Problem(f"{message} ({listing(arm.joints)})", "remove profile"))
        effector = EffectorTopics(self._name, self._owner, self._inventory, self._alone)
        if self._known and self._known.unfit_profile and arm.gripper is None:
            return self._without_profile(arm, self._known.unfit_profile)
        if arm.gripper and (why := gripper_misfit(arm.gripper, arm.joint_states, self._inventory)):
            return self._without_gripper(arm, why)
        if arm.gripper and (why := command_misfit(arm.gripper, self._inventory)):
            message = f"{self._name}'s gripper command is not used, because {why}"
            self._report(message, "gripper.command_open and command_closed")
            arm = replace(arm, gripper=replace(arm.gripper, command=None))
        arm = replace(arm, gripper=effector.complete(arm.gripper))
        self.problems += effector.problems
        if arm.gripper is None and not effector.problems:
            self._report_no_gripper(arm)
        return arm

    def _report(self, message: str, setting: str) -> None:
        self.problems.append(Problem(message, f"set arms.{self._name}.{setting}"))

    def _with_hints(self) -> ArmConfig:
        """The configured arm, with the recognised arm's names wherever it has none."""
        given = self._given
        if self._known is None:
            return given
        hint, joints = self._known.config, self._inventory.joints
        arm = replace(given, **{key: getattr(given, key) or getattr(hint, key) for key in _HINTED})
        if given.gripper and not given.joint_states:
            # A gripper that was not recognised may have a topic of its own.
            missing = set(given.gripper.joint_names) - set(
                self._inventory.joints_on(arm.joint_states)
            )
            extra = [t for t in self._possible_topics() if missing.intersection(joints.get(t, ()))]
            arm = replace(arm, joint_states=(*arm.joint_states, *extra))
        return arm

    def _with_wrench(self, arm: ArmConfig) -> ArmConfig:
        if arm.wrench:
            return arm
        inventory = self._inventory
        wrenches = filter(is_measured, inventory.topics_of_type(topics.WRENCH))
        marks = {topic: f"{topic} {inventory.frame_ids.get(topic, '')}" for topic in wrenches}
        possible = [topic for topic, mark in marks.items() if self._owner.accepts(mark)]
        if len(possible) == 1 and (self._alone or words(marks[possible[0]]) & self._owner.own):
            return replace(arm, wrench=possible[0])
        if possible:
            message = f"it is unclear which wrench is {self._name}'s ({listing(possible)})"
            self._report(f"{message}, so none is used", "wrench")
        return arm

    def _possible_topics(self) -> list[str]:
        """The JointState topics that may show this arm itself, and not what it is told."""
        every = self._inventory.topics_of_type(topics.JOINT_STATE)
        measured = list(filter(is_measured, every)) or every
        return [topic for topic in measured if self._alone or self._owner.accepts(topic)]

    def _joint_topics(self, arm: ArmConfig) -> tuple[str, ...]:
        commands = (arm.action, arm.gripper.command if arm.gripper else None)
        wanted = {*arm.joints, *(arm.gripper.joint_names if arm.gripper else ())}
        candidates = [
            topic
            for topic in self._possible_topics()
            if topic not in commands
            and (self._alone or wanted.intersection(self._inventory.joints.get(topic, ())))
        ]
        candidates.sort(key=lambda t: (t != "/joint_states", not t.endswith("/joint_states")))
        return tuple(candidates)

    def _without_copies(self, sources: tuple[str, ...]) -> tuple[str, ...]:
        """Leave out each topic whose joints are all on the topics before it."""
        joints = self._inventory.joints
        return tuple(
            topic
            for index, topic in enumerate(sources)
            if topic not in joints
            or set(joints[topic]) - set(self._inventory.joints_on(sources[:index]))
        )

    def _with_joints(self, arm: ArmConfig) -> ArmConfig:
        sources = arm.joint_states or self._joint_topics(arm)
        seen = self._inventory.joints_on(sources)
        gripper = arm.gripper
        if gripper is None and self._known is None:
            gripper = common_gripper(self._owner, self._inventory, seen)
        joints = arm.joints
        if not joints and gripper:
            others = (joint for joint in seen if joint not in gripper.joint_names)
            joints = tuple(joint for joint in others if not GRIPPER_JOINT.search(joint))
        elif not joints:
            joints = tuple(seen)
        if not arm.joints and not arm.joint_states:
            self._report_a_second_arm(sources, [j for j in joints if not GRIPPER_JOINT.search(j)])
        sources = arm.joint_states or self._without_copies(sources)
        return replace(arm, joint_states=sources, joints=joints, gripper=gripper)

    def _report_a_second_arm(self, sources: tuple[str, ...], joints: list[str]) -> None:
        advice = "if they are two arms, list each under arms, with its joint_states and joints"
        by_topic = {topic: set(self._inventory.joints.get(topic, ())) for topic in sources}
        for joint in sorted(joints):
            carriers = [topic for topic, names in by_topic.items() if joint in names]
            if len(carriers) > 1:
                message = f"{joint} is on {' and '.join(carriers)}; {self._name} uses the first"
                self.problems.append(Problem(message, advice))
                return
        if words(*joints) >= SIDES:
            self.problems.append(Problem(f"{self._name} has both left and right joints", advice))

    def _with_frames(self, arm: ArmConfig) -> ArmConfig:
        tf, owner = self._inventory.tf, self._owner

        def moves(frame: str) -> bool:
            # Static transforms come first. Until the joints' follow, no frame reaches the base.
            return bool(tf.moving_links(tf.ancestors(frame)[-1], frame))

        usual = filter(None, (owner.find(stem, tf.frames) for stem in TOOL_FRAMES))
        own = (frame for frame in usual if self._alone or words(frame) & owner.own)
        candidates = (*own, self._inventory.frame_ids.get(arm.wrench or "", ""))
        tool = arm.tool_frame or next(filter(moves, candidates), None)
        base = arm.base_frame
        if tool and base is None and moves(tool):
            above = tf.ancestors(tool)
            base = next((frame for frame in BASE_FRAMES if frame in above), above[-1])
        if tool is None and (moving := sorted(filter(moves, tf.frames))):
            message = "no frame looks like a tool, so there is no tool pose"
            self._report(message, f"tool_frame to one of {listing(moving)}")
        return replace(arm, base_frame=base, tool_frame=tool)

    def _without_profile(self, arm: ArmConfig, profile: str) -> ArmConfig:
        self._report(
            f"{self._name} has the joint names of the profile {profile}, but its positions are not "
            "in radians, so the profile is not applied and no grasp is detected",
            "gripper to {joint: ..., open: ..., closed: ...}, in the units that are published",
        )
        return self._keeping(arm, self._finger_like(arm))

    def _without_gripper(self, arm: ArmConfig, why: str) -> ArmConfig:
        self._report(
            f"{self._name}'s gripper is not used and no grasp is detected, because {why}",
            "gripper to the joint and its positions when fully open and fully closed",
        )
        joints = arm.gripper.joint_names if arm.gripper else ()
        return self._keeping(replace(arm, gripper=None), list(joints))

    @staticmethod
    def _keeping(arm: ArmConfig, fingers: list[str]) -> ArmConfig:
        """Fingers that cannot be read as a gripper still belong in frames and exports."""
        return replace(arm, joints=tuple(dict.fromkeys((*arm.joints, *fingers))))

    def _finger_like(self, arm: ArmConfig) -> list[str]:
        """The joints that are named like fingers, and not like another arm's."""
        seen = self._inventory.joints_on(
            self._possible_topics() if self._alone else arm.joint_states
        )
        fingers = filter(GRIPPER_JOINT.search, seen)
        return [joint for joint in fingers if self._alone or self._owner.accepts(joint)]

    def _report_no_gripper(self, arm: ArmConfig) -> None:
        """Say nothing only where the arm is known to have no fingers."""
        name, known = self._name, self._known
        limb = known.limb if known else None
        setting = "gripper to {{joint: {}, open: ..., closed: ...}}".format
        if limb and limb.fingers:
            finger = limb.fingers.joints[0].name
            message = (
                f"the URDF gives {name} the finger joint {finger}, which is not being reported"
            )
            self.problems.append(Problem(f"{message}, so no grasp is detected", "start its driver"))
        elif fingers := self._finger_like(arm):
            message = f"{fingers[0]} looks like a gripper, but which way it opens is unknown"
            self._report(f"{message}, so no grasp is detected", setting(fingers[0]))
        elif not self._given.joints and (unexplained := self._unexplained(arm)):
            self._report(
                f"no profile or URDF says whether any of the joints {listing(unexplained)} is "
                f"{name}'s gripper, so no grasp is detected",
                f"{setting('...')}, or list arms.{name}.joints if it has none",
            )

    def _unexplained(self, arm: ArmConfig) -> list[str]:
        """The joints that may be this arm's, and that no profile or URDF accounts for."""
        if self._known is None:
            return list(arm.joints)
        seen = self._inventory.joints_on(
            self._possible_topics() if self._alone else arm.joint_states
        )
        explained = self._known.other_joints.union(arm.joints)
        return [joint for joint in seen if joint not in explained and self._owner.accepts(joint)]
