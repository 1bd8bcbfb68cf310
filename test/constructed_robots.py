"""Small URDFs, and the messages that their drivers and robot_state_publisher would send."""

import numpy as np
from scipy.spatial.transform import Rotation

import constructed_streams as streams
from constructed_streams import START
from robot_annotate.core import topics
from robot_annotate.core.time import MILLISECOND, SECOND


def joint(name, kind, parent, child, xyz="0 0 0", rpy="0 0 0", axis="0 0 1", **more):
    """A joint and its child. `more` may have `limits`, `mimic` and the child's `centre`."""
    lower, upper = more.get("limits", (-3, 3))
    centre = f'<inertial><origin xyz="{more["centre"]}"/></inertial>' if "centre" in more else ""
    mimic = ""
    if "mimic" in more:
        mimic = '<mimic joint="{}" multiplier="{}" offset="{}"/>'.format(*more["mimic"])
    return f"""
  <link name="{child}">{centre}</link>
  <joint name="{name}" type="{kind}">
    <parent link="{parent}"/><child link="{child}"/><origin xyz="{xyz}" rpy="{rpy}"/>
    <axis xyz="{axis}"/><limit lower="{lower}" upper="{upper}"/>{mimic}
  </joint>"""


def urdf(*parts, root="pedestal"):
    return f'<?xml version="1.0"?>\n<robot name="r"><link name="{root}"/>{"".join(parts)}\n</robot>'


ARM = (
    ("a", "continuous", (0, 0, 0.2), (0, 0, 0), (0, 0, 1)),
    ("b", "revolute", (0, 0.05, 0.1), (1.2, 0.1, -0.3), (0, 0, -1)),
    ("c", "prismatic", (0.3, 0, 0), (0, 0.4, 0), (0.6, 0, 0.8)),
    ("d", "revolute", (0.2, 0, 0), (0, 0, 0.5), (0, 1, 0)),
    ("e", "revolute", (0, 0, 0.1), (0, 0, 0), (0, 0, 1)),
)
"""Each joint's name, type, position, rotation and axis. Joint `a` carries the link `A`."""
JOINTS = tuple(row[0] for row in ARM)
PLATE_M = 0.05


def arm(prefix="", parent="pedestal"):
    """An arm that ends in the frame `plate`. No name in it says what anything is."""
    parts = []
    for name, kind, *vectors in ARM:
        xyz, rpy, axis = (" ".join(map(str, vector)) for vector in vectors)
        child = prefix + name.upper()
        parts.append(joint(prefix + name, kind, parent, child, xyz, rpy, axis, centre="0 0 0.02"))
        parent = child
    return "".join(parts) + joint(f"{prefix}f", "fixed", parent, f"{prefix}plate", f"0 0 {PLATE_M}")


def positions(times):
    """Every joint of the arm swings, each at its own pace."""
    seconds = (np.asarray(times) - START) / SECOND
    return 0.3 * np.sin(np.outer(seconds, (1.0, 1.3, 1.7, 2.1, 2.9)) + 1)


def link_poses(position):
    """Each link's translation and rotation in its parent, worked out with scipy alone."""
    for (_, kind, xyz, rpy, axis), value in zip(ARM, position, strict=True):
        turn, travel = Rotation.from_euler("xyz", rpy), np.multiply(axis, value)
        if kind == "prismatic":
            yield xyz + turn.apply(travel), turn
        else:
            yield np.array(xyz, float), turn * Rotation.from_rotvec(travel)


def plate_poses(times):
    """The true 4x4 poses of `plate` in `pedestal`."""
    poses = np.tile(np.eye(4), (len(times), 1, 1))
    for pose, position in zip(poses, positions(times), strict=True):
        for translation, turn in [*link_poses(position), ((0, 0, PLATE_M), Rotation.identity())]:
            link = np.eye(4)
            link[:3, :3], link[:3, 3] = turn.as_matrix(), translation
            pose[:] = pose @ link
    return poses


def description(text, topic="/robot_description", seconds=0.0):
    received = [START + int(seconds * SECOND)]
    return streams.batch(topic, topics.STRING, received, [streams.message(topics.STRING, text)])


def joint_states(times, names=JOINTS, topic="/joint_states", values=None):
    """The arm's joints, or `values` for any others."""
    if values is None:
        values = positions(times)[:, [JOINTS.index(name) for name in names]]
    values, none = np.broadcast_to(values, (len(times), len(names))).astype(float), np.empty(0)
    messages = (
        streams.message(topics.JOINT_STATE, streams.header(time), list(names), row, none, none)
        for time, row in zip(times, np.ascontiguousarray(values), strict=True)
    )
    return streams.batch(topic, topics.JOINT_STATE, times + MILLISECOND, messages)


def moving_tf(times, prefix=""):
    frames = [prefix + link for link in ("pedestal", *map(str.upper, JOINTS))]
    messages = (
        streams.message(
            topics.TF,
            [
                streams.transform(time, parent, child, (*translation, *turn.as_quat()))
                for parent, child, (translation, turn) in zip(
                    frames, frames[1:], link_poses(position), strict=False
                )
            ],
        )
        for time, position in zip(times, positions(times), strict=True)
    )
    return streams.batch("/tf", topics.TF, times + 8 * MILLISECOND, messages)


def static_tf(*links, prefix=""):
    """The plate's mounting, and more links as parent, child and translation."""
    every = [(f"{prefix}E", f"{prefix}plate", (0.0, 0.0, PLATE_M)), *links]
    transforms = [streams.transform(0, *ends, (*xyz, 0.0, 0.0, 0.0, 1.0)) for *ends, xyz in every]
    return streams.batch("/tf_static", topics.TF, [START], [streams.message(topics.TF, transforms)])


def sliding_jaws(prefix="", mimic=True):
    """Two fingers that slide 4 cm each. Joint `p` opens them as it goes negative."""
    palm, limits = f"{prefix}plate", (-0.04, 0)
    second = {"mimic": (f"{prefix}p", 1, 0)} if mimic else {}
    return (
        joint(f"{prefix}p", "prismatic", palm, f"{prefix}P", "0 0 0.1", axis="0 1 0", limits=limits)
        + joint(
            f"{prefix}q",
            "prismatic",
            palm,
            f"{prefix}Q",
            "0 0 0.1",
            axis="0 -1 0",
            limits=limits,
            **second,
        )
        + joint(f"{prefix}pad", "fixed", palm, f"{prefix}between", "0 0 0.1")
        + joint(f"{prefix}eye", "fixed", palm, f"{prefix}lens", "0.08 0 0.12")
    )


def hand():
    """Three fingers that bend towards +x and a thumb that bends back. `spread` bends nothing."""
    bend = {"axis": "0 1 0", "centre": "0 0 0.03"}
    parts = [
        joint("spread", "revolute", "plate", "S", "0 0.03 0.1", axis="1 0 0", limits=(-0.4, 0.4))
    ]
    for name, parent, xyz in (
        ("p", "S", "0 0 0"),
        ("q", "plate", "0 0 0.1"),
        ("r", "plate", "0 -0.03 0.1"),
    ):
        parts.append(joint(name, "revolute", parent, name.upper(), xyz, limits=(0, 1.5), **bend))
    parts.append(joint("t", "revolute", "plate", "T", "0.06 0 0.02", limits=(-1.0, 0), **bend))
    return "".join(parts)
