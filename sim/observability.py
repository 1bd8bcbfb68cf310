"""What an episode's signals cannot show. This follows from the simulated robot alone."""

from __future__ import annotations

from sim.drivers import Driver
from sim.scene import OPEN_WIDTH
from sim.teleop import Operator

_COMMAND_ONLY = ("command_only", "command_as_joint")


def unobservable(driver: Driver) -> dict[str, str]:
    """The event types that leave no trace in any published signal, each with the reason."""
    reasons = {}
    if driver.gripper.effector == "suction_switch" and not driver.gripper_command:
        reasons["grasp_miss"] = "the switch never trips, and the command is not published"
    if driver.wrench or driver.tactile:
        return reasons
    reasons["slip"] = "there is no wrench and no tactile array"
    if driver.effort != "measured":
        reasons |= dict.fromkeys(("contact_start", "contact_end"), "no force is measured")
    if driver.gripper.effector in (*_COMMAND_ONLY, "suction"):
        holding = ("grasp", "grasp_miss", "release", "drop")
        reasons |= dict.fromkeys(holding, "the effector measures nothing, and there is no wrench")
    return reasons


def undated_ms(driver: Driver, operator: Operator) -> dict[str, float]:
    """For event types that the signals date only roughly, by how many milliseconds.

    Fingers that report only their command meet the object at an unknown point of their stroke.
    """
    if driver.gripper.effector not in _COMMAND_ONLY:
        return {}
    stroke_ms = 1000 * OPEN_WIDTH / operator.finger_speed
    return dict.fromkeys(("grasp", "grasp_miss", "release"), stroke_ms)
