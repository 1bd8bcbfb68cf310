"""The tool's pose from joints and a URDF, as the detectors and the synced frames get it."""

import numpy as np
import pytest

import constructed_robots as robots
import constructed_streams as streams
from constructed_streams import START, instants
from robot_annotate.core import topics
from robot_annotate.core.config import ArmConfig, Config
from robot_annotate.core.geometry import to_matrices
from robot_annotate.core.messages import merged
from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.pipeline import Pipeline
from robot_annotate.signals.arm_source import ArmSource

URDF = robots.urdf(robots.arm())
JOINT_TIMES = instants(1000, 0.01, 2.0)
JOINTS = robots.joint_states(JOINT_TIMES)
TF = robots.moving_tf(JOINT_TIMES[::50])
ODD_CUTS = START + np.random.default_rng(1).integers(0, 2 * SECOND, 60)


class Run:
    """Runs a pipeline, and keeps the poses that it hands to the detectors."""

    def __init__(self, *batches, cuts=None, urdf=None, base="pedestal", tool="plate"):
        config = Config(
            arms={"arm": ArmConfig(base_frame=base, tool_frame=tool)}, robot_description=urdf
        )
        pipeline, given, frames = Pipeline(config), [], []
        signals = ArmSource.signals

        def keep(*arguments, **options):
            given.append(signals(*arguments, **options))
            return given[-1]

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(ArmSource, "signals", keep)
            for step in streams.steps(merged(batches), cuts):
                frames += pipeline.step(step).frames
        runs = [each.pose for each in given if each.pose.size]
        self.stamps, self.received, values = map(np.concatenate, zip(*runs, strict=True))
        self.poses = values.reshape(-1, 3, 4)
        self.sensor_in_tool = given[-1].sensor_in_tool
        self.frames = streams.joined(frames)
        self.problems = [str(problem) for problem in pipeline.problems()]

    def rate(self, begin=0.0):
        stamps = self.stamps[self.stamps > START + begin * SECOND]
        return (len(stamps) - 1) * SECOND / (stamps[-1] - stamps[0])

    def error(self, begin=0.0, before=(0, 0, 0), after=(0, 0, 0)):
        rows = np.flatnonzero(self.stamps > START + begin * SECOND)[::10]
        true = shift(before) @ robots.plate_poses(self.stamps[rows]) @ shift(after)
        return np.abs(self.poses[rows] - true[:, :3]).max()

    def says(self, text):
        return any(text in problem for problem in self.problems)


def shift(xyz):
    return to_matrices(np.array([*xyz, 0.0, 0, 0, 1]))


@pytest.mark.parametrize("with_tf", [False, True])
def test_the_pose_follows_the_joints_without_waiting_for_tf(with_tf):
    run = Run(robots.description(URDF), JOINTS, *([TF, robots.static_tf()] if with_tf else []))
    assert run.rate() == pytest.approx(250, abs=2)
    assert run.error() < 1e-9
    assert set(run.received - run.stamps) == {MILLISECOND}
    assert not run.says("URDF") and not run.says("robot_description") and not run.says("frame")
    arm = run.frames.arms["arm"]
    assert arm.pose_valid[1:].all()
    true = robots.plate_poses(run.frames.time_ns[1:])
    np.testing.assert_allclose(to_matrices(arm.tool_pose[1:]), true, atol=1e-5)


def test_joints_at_250_hz_are_not_thinned_by_their_jitter():
    times = instants(250, 0.0116, 1.0)
    assert Run(robots.joint_states(times), urdf=URDF).stamps.tolist() == times.tolist()


def test_a_late_urdf_in_a_namespace_takes_over_from_tf():
    late = robots.description(URDF, "/cell/robot_description", seconds=1.0)
    run = Run(late, JOINTS, TF, robots.static_tf())
    assert (run.stamps < START + SECOND).sum() == 20
    assert run.rate(1.0) == pytest.approx(250, abs=2)
    assert run.error() < 1e-9


def test_joints_may_be_split_over_topics():
    rail = robots.joint_states(JOINT_TIMES[::10], ("a",), "/rail/joint_states")
    run = Run(rail, robots.joint_states(JOINT_TIMES, robots.JOINTS[1:]), urdf=URDF)
    assert run.rate() == pytest.approx(250, abs=2)
    assert run.error() < 0.3 * 0.011


def test_tf_supplies_a_base_and_a_tool_that_the_urdf_lacks():
    before, after = (1.0, 2.0, 0.5), (0.0, 0.1, 0.2)
    static = robots.static_tf(("table", "pedestal", before), ("plate", "tip", after))
    run = Run(JOINTS, TF, static, urdf=URDF, base="table", tool="tip")
    assert run.rate() == pytest.approx(250, abs=2)
    assert run.error(0.1, before, after) < 1e-9


def test_a_base_that_moves_in_tf_is_followed():
    def odometry(stamp, value):
        return [[streams.transform(stamp, "odom", "pedestal", (value, 0, 0, 0, 0, 0, 1.0))]]

    driving = streams.stream("/tf", topics.TF, odometry, instants(100, 0, 2.0))
    run = Run(JOINTS, driving, robots.static_tf(), TF, urdf=URDF, base="odom")
    assert run.rate(0.1) == pytest.approx(250, abs=2)
    driven = run.poses[::10, 0, 3] - robots.plate_poses(run.stamps[::10])[:, 0, 3]
    np.testing.assert_allclose(driven, streams.signal(run.stamps[::10]), atol=0.02)


def test_frames_may_have_a_prefix_that_the_urdf_lacks():
    tf = robots.moving_tf(JOINT_TIMES[::50], "one/"), robots.static_tf(prefix="one/")
    run = Run(JOINTS, *tf, urdf=URDF, base="one/pedestal", tool="one/plate")
    assert run.rate() == pytest.approx(250, abs=2)
    assert run.error() < 1e-9


def test_a_mimic_joint_follows_the_joint_that_is_reported():
    geared = URDF.replace('"e"', '"e0"').replace(
        '<child link="E"/>', '<child link="E"/><mimic joint="e" multiplier="-2" offset="0.1"/>'
    )
    geared = geared.replace("</robot>", robots.joint("e", "continuous", "D", "motor") + "</robot>")
    values = robots.positions(JOINT_TIMES)
    values[:, 4] = (values[:, 4] - 0.1) / -2
    assert Run(robots.joint_states(JOINT_TIMES, values=values), urdf=geared).error() < 1e-9


def test_the_pose_may_run_from_a_link_back_towards_the_root():
    run = Run(JOINTS, urdf=URDF, base="plate", tool="pedestal")
    true = np.linalg.inv(robots.plate_poses(run.stamps[:20]))
    np.testing.assert_allclose(run.poses[:20], true[:, :3], atol=1e-9)


def test_the_urdf_says_how_the_sensor_is_mounted():
    sensor = robots.joint("g", "fixed", "E", "cell", "0.01 0 0.02")
    wrenches = streams.wrenches(instants(100, 0, 2.0), frame="cell")
    run = Run(JOINTS, wrenches, urdf=robots.urdf(robots.arm(), sensor))
    np.testing.assert_allclose(run.sensor_in_tool, shift((0.01, 0, 0.02 - robots.PLATE_M)))


WRONG_URDFS = {
    "a longer link": URDF.replace('xyz="0.2 0 0"', 'xyz="0.22 0 0"'),
    "a reversed axis": URDF.replace('xyz="0 0 -1"', 'xyz="0 0 1"'),
}


@pytest.mark.parametrize("wrong", WRONG_URDFS)
def test_a_urdf_that_disagrees_with_tf_gives_way_to_it(wrong):
    run = Run(JOINTS, TF, robots.static_tf(), urdf=WRONG_URDFS[wrong])
    assert run.says("so TF is used")
    assert run.rate(1.0) == pytest.approx(20, abs=1)
    assert run.error(1.0) < 1e-9
    assert (np.diff(run.stamps) > 0).all()


def test_tf_that_is_stamped_late_is_no_disagreement():
    republished = robots.moving_tf(JOINT_TIMES[::50])
    early = robots.joint_states(
        JOINT_TIMES - 40 * MILLISECOND, values=robots.positions(JOINT_TIMES)
    )
    assert not Run(early, republished, robots.static_tf(), urdf=URDF).says("so TF is used")


def test_joints_in_degrees_are_not_taken_for_radians():
    degrees = robots.joint_states(JOINT_TIMES, values=np.degrees(robots.positions(JOINT_TIMES)))
    run = Run(degrees, TF, robots.static_tf(), urdf=URDF)
    assert run.says("far outside its limits")
    assert run.error() < 1e-9


def test_a_description_that_is_no_urdf_is_reported_and_tf_is_used():
    run = Run(robots.description("<robot><link"), JOINTS, TF, robots.static_tf())
    assert run.says("the URDF on /robot_description is not used, because it is not valid XML")
    assert run.rate() == pytest.approx(20, abs=1)


@pytest.mark.parametrize("text", [URDF, WRONG_URDFS["a longer link"]])
def test_poses_do_not_depend_on_the_batching(text):
    batches = robots.description(text, seconds=0.3), JOINTS, TF, robots.static_tf()
    whole, pieces = Run(*batches, cuts=[]), Run(*batches, cuts=ODD_CUTS.tolist())
    assert whole.stamps.tolist() == pieces.stamps.tolist()
    assert whole.poses.tolist() == pieces.poses.tolist()
    assert whole.problems == pieces.problems
    np.testing.assert_array_equal(
        whole.frames.arms["arm"].tool_pose, pieces.frames.arms["arm"].tool_pose
    )


def under(parent, times):
    """The plate, as one moving link below `parent`."""

    def fields(stamp, value):
        return [[streams.transform(stamp, parent, "plate", (value, 0, 0, 0, 0, 0, 1.0))]]

    return streams.stream("/tf", topics.TF, fields, times)


def test_the_pose_outlasts_a_moment_under_another_parent():
    times = instants(100, 0, 2.0)
    stray = (times > START + SECOND) & (times < START + SECOND + 20 * MILLISECOND)
    run = Run(JOINTS, under("pedestal", times[~stray]), under("elsewhere", times[stray]))
    assert run.stamps.tolist() == times[~stray].tolist()
    assert run.frames.arms["arm"].pose_valid[1:].all()


def test_the_pose_follows_a_lasting_change_of_parent():
    times = instants(100, 0, 2.0)
    shelf = streams.transform(0, "pedestal", "shelf", (0, 0, 1.0, 0, 0, 0, 1.0))
    static = streams.batch("/tf_static", topics.TF, [START], [streams.message(topics.TF, [shelf])])
    run = Run(JOINTS, static, under("pedestal", times[:50]), under("shelf", times[50:]))
    assert run.stamps[-1] == times[-1] and run.poses[-1, 2, 3] == 1.0
    arm = run.frames.arms["arm"]
    assert arm.pose_valid.mean() > 0.95 and arm.tool_pose[-1, 2] == 1.0
