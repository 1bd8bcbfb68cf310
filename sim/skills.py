"""The steps that demonstrations are made of."""

from __future__ import annotations

import numpy as np
from scipy.spatial.transform import Rotation

from sim.rig import TICK
from sim.scene import CUP_OFFSET, FINGER_STIFFNESS, OPEN_WIDTH, Array
from sim.teleop import DOWN, SHUT, Operator

GRAVITY = 9.81
RIGID = 1e6  # N/m


def grip_depth(op: Operator) -> float:
    """Metres from the object's top down to the middle of the pads."""
    if op.style.suction:
        return -CUP_OFFSET
    return min(0.4 * op.scene.item.size[2], 0.028)


def grasp_pose(op: Operator) -> Array:
    """The pose from which the object can be gripped, where it now stands."""
    x, y, z = op.rig.read("object_position")
    yaw = Rotation.from_quat(np.roll(op.rig.read("object_quaternion"), -1)).as_euler("xyz")[2]
    return np.array([x, y, z + op.scene.item.size[2] / 2 - grip_depth(op), 0, 0, yaw])


def travel_speed(op: Operator) -> float:
    """Peak m/s of a stroke across the table."""
    return op.pace * op.rng.uniform(0.25, 0.5)


def _aiming_width(op: Operator) -> float:
    """A width that still clears the object when the approach is a few millimetres off."""
    narrowest = op.scene.item.size[1] + 0.015
    return narrowest + op.rng.uniform(0, 0.5) * (OPEN_WIDTH - narrowest)


def reach(op: Operator, pose: Array, align: bool) -> None:
    """Come down on `pose` with empty hands, with or without a slow last correction."""
    rng = op.rng
    above = pose + np.array([0, 0, rng.uniform(0.07, 0.1), 0, 0, 0])
    aim = rng.choice(("on the way", "coming down", "at rest")) if op.style.shows("aim") else None
    if aim == "on the way":
        op.intend("approach")
        duration = op.begin_stroke(above, travel_speed(op))
        op.wait(duration * 0.3)
        op.begin_fingers(_aiming_width(op))
        op.wait(duration * 0.6)
    else:
        op.move("approach", above, travel_speed(op), blend=True)
    if aim == "at rest":
        op.pause(0.3, 0.6)
        op.fingers(_aiming_width(op))
        op.pause(0.2, 1.0)
    elif aim == "coming down":
        op.begin_fingers(_aiming_width(op))
    op.braced = True
    if align:
        near = pose + np.array([*rng.uniform(-0.005, 0.005, 2), rng.uniform(0.015, 0.03), 0, 0, 0])
        near[5] += rng.uniform(-0.08, 0.08)
        op.move("approach", near, rng.uniform(0.12, 0.2))
        op.move("align", pose, rng.uniform(0.03, 0.055))
    else:
        op.move("approach", pose, rng.uniform(0.12, 0.2))
    op.pause(0.15, 0.35)


def close(op: Operator, hesitate: bool = False) -> None:
    """Close the fingers, perhaps stopping on the way, short of the object."""
    op.intend("grasp")
    clear = op.scene.item.size[1] + 0.004
    if hesitate:
        op.fingers(clear + op.rng.uniform(0.1, 0.6) * (op.width - clear))
        op.pause(0.4, 1.4)
    elif op.style.shows("close_in_steps"):
        for _ in range(op.rng.integers(1, 4)):
            op.fingers(clear + op.rng.uniform(0.3, 0.7) * (op.width - clear))
            op.pause(0.15, 0.7)
    op.fingers(SHUT)
    op.pause(0.1, 0.3)


def _seal_cup(op: Operator) -> None:
    """Press the cup on the object. The pump is switched on before the touch or after it."""
    rng = op.rng
    reach(op, grasp_pose(op) + np.array([0, 0, 0.008, 0, 0, 0]), align=rng.random() < 0.65)
    op.intend("grasp")
    if rng.random() < 0.35:
        op.fingers(SHUT)
    speed = rng.uniform(0.015, 0.04)
    op.advance(DOWN, speed, until=op.holding)
    force = op.scene.item.mass * GRAVITY + rng.uniform(3, 10)
    op.press(DOWN, force, rng.uniform(0.2, 0.5), RIGID, speed)
    op.fingers(SHUT)
    op.pause(0.3, 0.6)


def pick(op: Operator, hesitate: bool = False) -> None:
    """Grasp the object and lift it."""
    rng, scene = op.rng, op.scene
    needed = scene.item.mass * GRAVITY / (2 * scene.pad_friction)
    op.grip_force = max(op.grip_force, needed * 5)
    # A firmer grip could not start out stronger still, because the servo is at its limit.
    if scene.item.kind == "rigid" and op.grip_force <= 60 and op.style.shows("creep_open"):
        op.fade_s = rng.uniform(0.7, 3.0)
    error = np.array([*rng.uniform(-3e-4, 3e-4, 2), rng.uniform(-0.002, 0.002), 0, 0, 0])
    if op.style.suction:
        _seal_cup(op)
    else:
        reach(op, grasp_pose(op) + error, align=rng.random() < 0.65)
        close(op, hesitate)
    op.move(
        "lift", op.shifted(z=rng.uniform(0.12, 0.2)), op.pace * rng.uniform(0.15, 0.3), blend=True
    )
    op.braced = False


def miss(op: Operator) -> None:
    """Close just above the object, back off and open again."""
    too_high = grip_depth(op) + op.rng.uniform(0.022, 0.035)
    reach(op, grasp_pose(op) + np.array([0, 0, too_high, 0, 0, 0]), align=op.rng.random() < 0.5)
    close(op, hesitate=op.rng.random() < 0.2)
    if op.style.suction:
        op.pause(0.3, 0.6)
    retract(op)
    op.open()


def above(op: Operator, xy: tuple[float, float], yaw: float) -> Array:
    """An upright pose over `xy` at the present height."""
    return np.array([*xy, op.goal[2], 0, 0, yaw])


def lower_to(op: Operator, height: float) -> None:
    """Bring the held object's underside down to `height` above the table."""
    op.braced = True
    op.pause(0.0, 0.15)
    hanging = op.rig.read("in_hand_position")[2] + op.scene.item.size[2] / 2
    sag = op.scene.item.mass * GRAVITY * 2e-4
    op.move(
        "lower",
        op.shifted(z=height + hanging + sag - op.goal[2]),
        op.pace * op.rng.uniform(0.16, 0.3),
    )


def set_down(op: Operator) -> None:
    """Lower the object until the table bears it, and a few newtons more."""
    rng = op.rng
    lower_to(op, rng.uniform(0.005, 0.012))
    speed = rng.uniform(0.015, 0.05)
    op.advance(DOWN, speed, until=lambda: op.felt(DOWN) > 0)
    force = op.scene.item.mass * GRAVITY + rng.uniform(2, 10)
    op.press(DOWN, force, rng.uniform(0.3, 0.6), RIGID, speed)


def let_go(op: Operator) -> None:
    """Open the fingers and move away."""
    op.intend("release")
    if op.style.shows("open_in_two_steps"):
        _open_part_way(op)
        op.pause(0.4, 1.2)
    op.open()
    op.pause(0.05, 0.3)
    retract(op)


def _open_part_way(op: Operator) -> None:
    """Open just clear of the object or, one time in four, only so far that the grip eases."""
    if op.rng.random() < 0.25:
        op.fingers(max(op.rig.read("width")[0] - 0.7 * op.squeeze / FINGER_STIFFNESS, SHUT))
    else:
        op.fingers(op.scene.item.size[1] + op.rng.uniform(0.003, 0.012))


def park(op: Operator) -> None:
    """Shut the empty fingers after the work, at rest or on the way to a resting pose."""
    rng = op.rng
    op.intend("retract")
    duration = op.begin_stroke(op.shifted(*rng.uniform((-0.06, -0.08, 0.03), (0, 0.08, 0.1))), 0.2)
    op.wait(duration * rng.uniform(0.2, 1.6))
    op.fingers(SHUT)
    op.pause(0.5, 1.2)


def be_guided(op: Operator, strokes: int) -> None:
    """A person takes the tool in hand, leads it about and lets go.

    The arm acts as a damper, so the person's force is a steady lean plus a part that follows speed.
    """
    rng = op.rng
    lean, damping = rng.normal(size=3), rng.uniform(30, 90)
    lean *= rng.uniform(2, 5) / np.linalg.norm(lean)
    velocity = np.zeros(3)

    def hold(seconds: float, first: float = 1.0, last: float = 1.0) -> None:
        for share in np.linspace(first, last, round(seconds / TICK)):
            velocity[:] += (op.rig.read("tcp_velocity") - velocity) * 0.2
            op.rig.guide(share * (lean + damping * velocity))
            op.tick()

    op.intend("idle")
    op.braced = True
    op.pause(0.5, 1.0)
    hold(rng.uniform(0.08, 0.25), first=0)
    for _ in range(strokes):
        position = rng.uniform((0.42, -0.2, 0.2), (0.56, 0.2, 0.38))
        duration = op.begin_stroke([*position, *rng.uniform(-0.3, 0.3, 3)], rng.uniform(0.1, 0.25))
        hold(duration + rng.uniform(0, 0.6))
    hold(rng.uniform(0.08, 0.25), last=0)
    op.pause(0.5, 1.0)
    op.braced = False


def retract(op: Operator, direction: Array = -DOWN) -> None:
    """Back away along `direction`."""
    op.move(
        "retract",
        op.shifted(*direction * op.rng.uniform(0.08, 0.14)),
        op.pace * op.rng.uniform(0.15, 0.3),
    )
    op.braced = False


def lose_grip(op: Operator, distance: float) -> None:
    """Let the object slide `distance` metres as the pads lose friction, or lose the cup's seal."""
    rng, scene = op.rng, op.scene
    if op.rig.cup:  # A cup has no slide: its seal fails, and the object falls.
        op.rig.cup.leaking = True
        op.wait(0.4)
        return
    start, full_force = op.rig.read("in_hand_position"), op.grip_force
    borne = scene.item.mass * GRAVITY * rng.uniform(0.45, 0.85)
    if rng.random() < 0.4:
        for force in np.linspace(full_force, full_force * rng.uniform(0.4, 0.7), 15):
            op.grip_force = force
            op.tick()
    op.rig.set_pad_friction(borne / (2 * op.squeeze))

    def far_enough() -> bool:
        return bool(np.linalg.norm(op.rig.read("in_hand_position") - start) > distance)

    op.wait(1.5, until=far_enough)
    op.grip_force = full_force
    op.rig.set_pad_friction(scene.pad_friction)


def wander(op: Operator, primitive: str, strokes: int, tilt: float, turn_rate: float) -> None:
    """Move about well above the table, tilting by up to `tilt` radians, and end upright."""
    rng = op.rng
    for remaining in reversed(range(strokes)):
        position = rng.uniform((0.42, -0.2, 0.24), (0.56, 0.2, 0.38))
        heading, lean = rng.uniform(0, 2 * np.pi), tilt * rng.uniform(0.5, 1.0) * (remaining > 0)
        angles = (lean * np.cos(heading) * 0.8, lean * np.sin(heading), rng.uniform(-0.5, 0.5))
        op.move(
            primitive, [*position, *angles], 1.5 * travel_speed(op), turn_rate, blend=remaining > 0
        )
        if rng.random() < 0.25:
            op.pause(1.2, 2.2)
