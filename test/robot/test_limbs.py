"""Arms and fingers are found from a URDF's shape. No name in these URDFs helps."""

from itertools import pairwise

import pytest

import constructed_robots as robots
from constructed_robots import joint, urdf
from robot_annotate.robot.limbs import limbs
from robot_annotate.robot.urdf_reader import parse_urdf


def limbs_of(*parts):
    return limbs(parse_urdf(urdf(*parts)))


def series(prefix, count, parent, step, axis="0 1 0"):
    links = [parent, *(f"{prefix}{n}" for n in range(count))]
    return "".join(
        joint(f"{child}_j", "revolute", above, child, step, axis=axis)
        for above, child in pairwise(links)
    )


def test_an_arm_with_no_fingers_ends_on_its_last_axis():
    (limb,) = limbs_of(robots.arm(), joint("eye", "fixed", "plate", "lens", "0.08 0 0.1"))
    assert tuple(each.name for each in limb.own) == robots.JOINTS
    assert (limb.tool_link, limb.fingers) == ("plate", None)


@pytest.mark.parametrize("mimic", [True, False])
def test_sliding_jaws_give_their_ends_their_stroke_and_the_frame_between_them(mimic):
    (limb,) = limbs_of(robots.arm(), robots.sliding_jaws(mimic=mimic))
    assert limb.fingers.joints == (("p", -0.04, 0), ("q", -0.04, 0))
    assert (limb.fingers.is_hand, limb.fingers.stroke) == (False, 0.08)
    assert limb.tool_link == "between"


@pytest.mark.parametrize("sign", [1, -1])
def test_a_linkage_closes_at_whichever_limit_brings_its_tips_together(sign):
    def knuckle(name, side, **more):
        at, axis = f"{side * 0.04} 0 0.05", f"0 {-side * sign} 0"
        limits = sorted((0, 0.7 * sign))
        return joint(
            name,
            "revolute",
            "plate",
            name.upper(),
            at,
            axis=axis,
            limits=limits,
            centre="0 0 0.06",
            **more,
        )

    (limb,) = limbs_of(robots.arm(), knuckle("p", 1), knuckle("q", -1, mimic=("p", 1, 0)))
    assert limb.fingers.joints[0] == ("p", 0, 0.7 * sign)
    assert limb.fingers.stroke == pytest.approx(0.0773)


@pytest.mark.parametrize(("limits", "ends"), [((-0.1, 1.7), (1.7, -0.1)), ((-1.6, 1.6), None)])
def test_a_hinge_that_opens_to_one_side_is_a_jaw_and_one_that_bends_both_ways_a_wrist(limits, ends):
    hinge = joint(
        "p", "revolute", "plate", "P", "0.02 0 0", axis="0 1 0", limits=limits, centre="0 0 0.04"
    )
    (limb,) = limbs_of(robots.arm(), hinge)
    assert (limb.fingers and limb.fingers.joints[0][1:]) == ends
    assert len(limb.own) == (5 if ends else 6)


def test_a_hand_has_the_joints_that_bend_its_fingers():
    (limb,) = limbs_of(robots.arm(), robots.hand())
    assert limb.fingers.is_hand
    assert sorted(limb.fingers.joints) == [
        ("p", 0, 1.5),
        ("q", 0, 1.5),
        ("r", 0, 1.5),
        ("t", 0, -1),
    ]


def test_legs_a_neck_and_wheels_are_not_arms_and_a_waist_is_neither_arms_own():
    first, second = limbs_of(
        series("waist", 2, "pedestal", "0 0 0.1"),
        robots.arm("x_", "waist1") + robots.sliding_jaws("x_"),
        robots.arm("y_", "waist1"),
        series("neck", 3, "waist1", "0 0 0.15"),
        series("u", 6, "pedestal", "0 0.01 -0.15"),
        series("v", 6, "pedestal", "0 -0.01 -0.15"),
        joint("wheel", "continuous", "pedestal", "tyre"),
    )
    assert (first.tool_link, len(first.own), len(first.chain)) == ("x_between", 5, 7)
    assert (second.tool_link, second.fingers) == ("y_plate", None)
