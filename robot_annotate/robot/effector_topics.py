"""Finds an end effector's sensor, command and action by the types of their topics.

A topic is taken only where it can be nothing else. Otherwise the user is told what to set.
"""

from __future__ import annotations

from msgspec.structs import replace

from robot_annotate.codec import effector_types as types
from robot_annotate.core.config import GripperConfig
from robot_annotate.core.problems import Problem, listing
from robot_annotate.robot.inventory import Inventory
from robot_annotate.robot.names import Owner, is_measured, words

_SUCTION = frozenset(("vacuum", "suction", "cup", "gripper", "tool"))
"""A barometer or a compressor sends a FluidPressure too, so its type is not enough."""
_SWITCHES = frozenset(("on", "enable", "enabled", "activate", "pump", "valve", "suck"))
"""Words for what turns a vacuum on. A "switch" is left out, since a vacuum switch is a sensor."""
_WIDEST_JAWS_M = 0.3
_FEEDBACK = "/_action/feedback"


class EffectorTopics:
    """The effector topics that may be one arm's. `alone` says that there is no other arm."""

    def __init__(self, name: str, owner: Owner, inventory: Inventory, alone: bool) -> None:
        self._name, self._owner, self._inventory, self._alone = name, owner, inventory, alone
        self.problems: list[Problem] = []
        """What `complete` saw and could not use."""

    def complete(self, gripper: GripperConfig | None) -> GripperConfig | None:
        """`gripper` with the topics that it lacks; for an arm with none, a suction cup if found."""
        if gripper is None:
            cup = self._suction_cup()
            if cup is None:
                self._report_unread_gripper()
            return cup
        if gripper.plugin:
            return gripper
        if gripper.kind == "jaws":
            action = gripper.action or self._only(self._actions(), "action")
            return replace(
                gripper, action=action, command=gripper.command or self._command(gripper)
            )
        if gripper.kind == "command":
            self._report_unknown_scale(gripper)
        return gripper

    def _report(self, message: str, setting: str) -> None:
        self.problems.append(Problem(message, f"set arms.{self._name}.gripper{setting}"))

    def _candidates(self, *message_types: str) -> list[str]:
        return list(filter(self._owner.accepts, self._inventory.topics_of_type(*message_types)))

    def _actions(self) -> list[str]:
        feedback = self._candidates(types.GRIPPER_FEEDBACK, types.PARALLEL_GRIPPER_FEEDBACK)
        return [topic.removesuffix(_FEEDBACK) for topic in feedback if topic.endswith(_FEEDBACK)]

    def _is_own(self, names: list[str]) -> bool:
        """Whether there is one name, and it is this arm's."""
        return len(names) == 1 and (self._alone or bool(words(names[0]) & self._owner.own))

    def _only(self, names: list[str], key: str) -> str | None:
        if self._is_own(names):
            return names[0]
        if names:
            message = (
                f"it is unclear which of {listing(names)} is the {key} of {self._name}'s gripper"
            )
            self._report(f"{message}, so none is used", f".{key}")
        return None

    def _command(self, jaws: GripperConfig) -> str | None:
        """A GripperCommand is a gap in metres to some drivers, and a joint position to others."""
        topic = self._only(self._candidates(types.GRIPPER_COMMAND), "command")
        joint_is_the_gap = jaws.closed == 0 and 0 < (jaws.open or 0) <= _WIDEST_JAWS_M
        if topic and not joint_is_the_gap and jaws.command_open is None:
            message = (
                f"{topic} commands {self._name}'s gripper in an unknown unit, so it is not used"
            )
            self._report(message, f".command to {topic}, with command_open and command_closed")
            return None
        return topic

    def _suction_cup(self) -> GripperConfig | None:
        pressures = self._candidates(types.FLUID_PRESSURE)
        marks = _SUCTION if self._alone else _SUCTION | self._owner.own
        sensors = [topic for topic in pressures if words(topic) & marks]
        if self._is_own(sensors):
            switch = self._switch_beside(sensors[0])
            return GripperConfig(kind="suction", sensor=sensors[0], command=switch)
        if pressures:
            message = f"{listing(pressures)} may be the pressure in a suction cup of {self._name}"
            self._report(f"{message}, and is not used", " to {kind: suction, sensor: ...} if so")
        return None

    def _switch_beside(self, sensor: str) -> str | None:
        """The one Bool in the sensor's namespace that is a command, and not another sensor."""
        namespace = sensor.rpartition("/")[0]
        bools = [t for t in self._candidates(types.BOOL) if t.rpartition("/")[0] == namespace]
        # At the root, sharing a namespace shows nothing, so the name must speak of the cup.
        beside = [t for t in bools if namespace or words(t) & words(sensor) & _SUCTION]
        commands = [t for t in beside if not is_measured(t)]
        commands = commands or [t for t in beside if words(t.rpartition("/")[2]) & _SWITCHES]
        if len(commands) == 1:
            return commands[0]
        if beside:
            self._report(
                f"it is unclear whether {listing(commands or beside)} switches {self._name}'s "
                "suction cup, so a drop may be taken for a release",
                f" to {{kind: suction, sensor: {sensor}, command: ...}}",
            )
        return None

    def _report_unread_gripper(self) -> None:
        unread = f"{self._name} has no gripper in use, so no grasp is detected, but there is"
        switches = [
            t for t in self._candidates(*types.NUMBER_TYPES) if words(t) & (_SUCTION - {"tool"})
        ]
        if commands := self._candidates(types.GRIPPER_COMMAND) or switches:
            self._report(
                f"{unread} {listing(commands)}",
                " to {joint: ..., open: ..., closed: ...}; if it has no joint, to "
                "{kind: command, command: ...} or {kind: suction, command: ...}",
            )
        elif actions := self._actions():
            setting = f" to {{joint: ..., open: ..., closed: ..., action: {actions[0]}}}"
            self._report(f"{unread} the action {listing(actions)}", setting)

    def _report_unknown_scale(self, gripper: GripperConfig) -> None:
        message_type = self._inventory.types.get(gripper.command or "", types.BOOL)
        scales = (gripper.open, gripper.command_open, gripper.command_closed, gripper.stroke)
        if message_type not in (types.BOOL, *types.INTEGER_TYPES) and set(scales) == {None}:
            message = f"{gripper.command} is read as 1 for open and 0 for closed, which is a guess"
            self._report(message, ".command_open and command_closed")
