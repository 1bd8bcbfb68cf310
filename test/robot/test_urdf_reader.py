import codecs

import numpy as np
import pytest

import constructed_robots as robots
import constructed_streams as streams
from constructed_robots import joint, urdf
from robot_annotate import open_episode, replay
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.geometry import to_matrices
from robot_annotate.robot.profiles import load_config
from robot_annotate.robot.urdf_reader import MAX_BYTES, MAX_LINKS, parse_urdf, read_urdf_file
from support import write_mcap

TEXT = urdf(robots.arm())
END = "</robot>"
SAVED_AS = {
    "with a byte order mark": codecs.BOM_UTF8 + TEXT.encode(),
    "as UTF-16": TEXT.encode("utf-16"),
    "on Windows": TEXT.replace("\n", "\r\n").encode(),
    "after a blank line": f"\n  {TEXT}".encode(),
    "with a Latin-1 comment": TEXT.replace(END, f"<!-- 90° -- Müller -->{END}").encode("latin-1"),
    "with an undeclared prefix": TEXT.replace(END, f"<gazebo><a:b/></gazebo>{END}").encode(),
    "with a transmission": TEXT.replace(
        END, f'<transmission><joint name="a"/></transmission>{END}'
    ).encode(),
    "with slashes before its links": TEXT.replace('"pedestal"', '"/pedestal"').encode(),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_urdf_is_read_however_it_was_saved(tmp_path, how):
    (tmp_path / "r.urdf").write_bytes(SAVED_AS[how])
    robot = parse_urdf(read_urdf_file(tmp_path / "r.urdf"))
    times = np.array([streams.START])
    positions = dict(zip(robots.JOINTS, robots.positions(times)[0], strict=True))
    pose = robot.pose("pedestal", "plate", positions)
    np.testing.assert_allclose(pose, robots.plate_poses(times)[0], atol=1e-12)


def chain(count):
    return urdf(*(joint(f"j{n}", "fixed", f"l{n}", f"l{n + 1}") for n in range(count)), root="l0")


REFUSED = {
    "it is a xacro file": TEXT.replace(END, f'<xacro:include filename="x"/>{END}'),
    "xacro FILE > robot.urdf": TEXT.replace('"0.2 0 0"', '"${length} 0 0"'),
    "not valid XML .*line 1,": "",
    "not valid XML .*line 3,": TEXT.replace('<link name="A">', "<link name=A>"),
    "begins with <sdf>": "<sdf/>",
    "entities are not supported": '<!DOCTYPE r [<!ENTITY a "b">]><robot name="&a;"/>',
    "in joint 'b', <origin xyz> must be 3 numbers": TEXT.replace("0 0.05 0.1", "0 0,05 0,1"),
    "<origin rpy> must be 3 numbers .* 'nan 0 0'": TEXT.replace("0 0.4 0", "nan 0 0"),
    "<limit lower> is not a number": TEXT.replace('lower="-3"', 'lower="-pi"'),
    "no joint type 'revolut'. Did you mean 'revolute'": TEXT.replace("revolute", "revolut"),
    "in joint 'x', there is no link 'plat'": urdf(robots.arm(), joint("x", "fixed", "plat", "y")),
    "the axis of joint 'd' has no length": TEXT.replace('xyz="0 1 0"', 'xyz="0 0 0"'),
    "two joints are named 'a'": urdf(robots.arm(), joint("a", "fixed", "plate", "y")),
    "have none: pedestal, loose": TEXT.replace(END, f'<link name="loose"/>{END}'),
    "these joints form a loop: x, y": urdf(
        joint("x", "fixed", "p", "q"), joint("y", "fixed", "q", "p")
    ),
    "that 'x' mimics form a loop": urdf(joint("x", "revolute", "pedestal", "p", mimic=("x", 1, 0))),
    f"the limit is {MAX_LINKS}": chain(MAX_LINKS),
    "larger than the limit of 8 MiB": TEXT + " " * MAX_BYTES,
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_bad_urdf_is_refused_with_its_name_and_the_reason(tmp_path, reason):
    (tmp_path / "r.urdf").write_text(REFUSED[reason])
    (tmp_path / "c.yaml").write_text("urdf: r.urdf")
    with pytest.raises(AnnotateError, match=f"r.urdf: .*{reason}"):
        load_config(tmp_path / "c.yaml")


def test_a_missing_urdf_is_named(tmp_path):
    with pytest.raises(AnnotateError, match=r"cannot read the URDF .*none\.urdf: No such file"):
        read_urdf_file(tmp_path / "none.urdf")


def test_an_episode_is_replayed_without_the_urdf_file(tmp_path):
    bag = write_mcap(tmp_path / "bag.mcap", [robots.joint_states(streams.instants(200, 0, 1))])
    (tmp_path / "r.urdf").write_text(TEXT)
    (tmp_path / "c.yaml").write_text("urdf: r.urdf")
    (first,) = replay(bag, tmp_path / "first", tmp_path / "c.yaml")
    (tmp_path / "r.urdf").unlink()
    (second,) = replay(first, tmp_path / "second")
    frames = open_episode(second).frames
    assert frames.arms["arm"].pose_valid[1:].all()
    poses = to_matrices(frames.arms["arm"].tool_pose[1:])
    np.testing.assert_allclose(poses, robots.plate_poses(frames.time_ns[1:]), atol=1e-4)
