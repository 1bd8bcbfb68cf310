"""What real drivers do to stamps, transforms and joint states, through the whole pipeline."""

from itertools import permutations

import numpy as np
import pytest

import footage
from constructed_streams import (
    FRAME_TIMES,
    JOINT_TIMES,
    JOINTS,
    POSE_TIMES,
    START,
    WRENCH_TIMES,
    assert_on_time,
    config,
    flange_poses,
    frames_of,
    header,
    images,
    instants,
    joined,
    joint_states,
    robot,
    run,
    stream,
    time_error,
    wrenches,
)
from robot_annotate.bags.bag import Bag
from robot_annotate.core import topics
from robot_annotate.core.config import Config, SyncConfig
from robot_annotate.core.messages import merged
from robot_annotate.core.time import MILLISECOND, SECOND, to_ns
from robot_annotate.signals.clock import StampFault
from support import SAMPLE

YEARS_50 = 50 * 365 * 86400 * SECOND
WRONG_CLOCKS = {
    "unset": lambda times: times * 0,
    "boot": lambda times: times - START + 120 * SECOND,
    "past": lambda times: times - YEARS_50,
    "future": lambda times: times + YEARS_50 // 5,
}
STREAMS = {
    "wrench": (wrenches, WRENCH_TIMES),
    "joints": (joint_states, JOINT_TIMES),
    "pose": (flange_poses, POSE_TIMES),
}


def restamped(name, change):
    make, times = STREAMS[name]
    return robot(**{name: make(times, stamps=change(times.copy()))})


@pytest.mark.parametrize("name", STREAMS)
@pytest.mark.parametrize("clock", WRONG_CLOCKS)
def test_a_stream_on_another_clock_is_moved_to_its_arsecond(name, clock):
    out = run(restamped(name, WRONG_CLOCKS[clock]))
    frames = joined(out.frames)
    assert frames.time_ns.tolist() == FRAME_TIMES.tolist()
    assert_on_time(frames, within=0.002)  # it arrives 1 ms late
    assert all(START <= event.stamp_ns < START + 4 * SECOND for event in out.events)


@pytest.mark.parametrize("clock", WRONG_CLOCKS)
def test_a_camera_on_another_clock_keeps_its_stamps_but_is_timed_by_arsecond(clock):
    stamps = WRONG_CLOCKS[clock](FRAME_TIMES)
    frames = frames_of(robot(camera=images(FRAME_TIMES, stamps=stamps)))
    assert frames.stamp_ns.tolist() == stamps.tolist()
    assert frames.time_ns.tolist() == frames.received_ns.tolist()
    assert_on_time(frames)


@pytest.mark.parametrize("name", STREAMS)
@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("error", [-YEARS_50, YEARS_50 // 5, -2 * SECOND, 2 * SECOND])
def test_a_few_wrong_stamps_do_not_move_time(name, count, error):
    def change(stamps):
        stamps[len(stamps) // 3 :][:count] += error
        return stamps

    frames = frames_of(restamped(name, change))
    assert frames.time_ns.tolist() == FRAME_TIMES.tolist()
    assert_on_time(frames, within=0.002)


def robot_stamped_by(clock, jitter_ms=0):
    """Every stream is stamped by one clock, and arrives up to `jitter_ms` later than it might."""
    random = np.random.default_rng(0)

    def delayed(batch):
        delays = random.integers(0, jitter_ms * MILLISECOND + 1, len(batch.payloads))
        return batch._replace(received_ns=np.maximum.accumulate(batch.received_ns + delays))

    makers = STREAMS | {"camera": (images, FRAME_TIMES)}
    return robot(**{n: delayed(make(t, stamps=clock(t))) for n, (make, t) in makers.items()})


def assert_frames_show_the_instants_of_their_images(frames, rows=slice(None)):
    assert_on_time(frames._replace(time_ns=FRAME_TIMES), rows)


@pytest.mark.parametrize("clock", ["boot", "past", "future"])
def test_streams_on_one_other_clock_keep_their_spacing_and_stay_in_step(clock):
    out = run(robot_stamped_by(WRONG_CLOCKS[clock], jitter_ms=8))
    frames = joined(out.frames)
    (offset,) = set(frames.time_ns - FRAME_TIMES)
    assert 0 < offset < 10 * MILLISECOND
    assert_frames_show_the_instants_of_their_images(frames)
    assert {each.detail for each in out.incidents} == {StampFault.OTHER_CLOCK.value}


@pytest.mark.parametrize("step_s", [-3600, -2, -0.9, -0.1, 0.3, 2, 3600])
def test_time_runs_on_when_the_clock_of_every_stream_is_set(step_s):
    set_ns = START + 1350 * MILLISECOND
    batches = robot_stamped_by(lambda times: times + to_ns(step_s) * (times > set_ns))
    out = run(batches)
    frames = joined(out.frames)
    assert frames.time_ns.tolist() == FRAME_TIMES.tolist()
    assert_on_time(frames, within=2e-4)
    assert StampFault.STEPPED.value in {each.detail for each in out.incidents}
    assert out.events == run(robot()).events


def test_stamps_that_lead_by_a_second_are_kept_and_the_offset_to_set_is_given():
    batches = restamped("wrench", lambda times: times + 1081 * MILLISECOND)
    out = run(batches)
    assert out.incidents[-1].detail.endswith("sync: {offsets: {/wrench: -1.08}}")
    frames = joined(out.frames)
    late = frames.time_ns > START + 1100 * MILLISECOND
    assert (
        time_error(frames.arms["arm"].wrench[late], FRAME_TIMES[late] - 1081 * MILLISECOND) < 1e-4
    )
    assert not run(batches, config(offsets={"/wrench": -1.08})).incidents


def test_a_first_stamp_from_the_future_does_not_shut_out_the_rest():
    assert_on_time(frames_of(restamped("wrench", lambda t: t + 2 * SECOND * (t == t[0]))))


@pytest.mark.parametrize("b_frames", [0, 2])
def test_every_picture_of_a_video_gives_a_frame_and_matches_one(b_frames):
    front, side = (footage.video("h264", name=name, b_frames=b_frames) for name in ("/a", "/b"))
    cuts = range(footage.START_NS, footage.START_NS + 4 * SECOND, 30 * MILLISECOND)
    out = run([front, side], Config(), cuts=cuts)
    frames = joined(out.frames)
    stamps = footage.START_NS + footage.PERIOD_NS * np.arange(len(front.payloads))
    assert frames.time_ns.tolist() == frames.stamp_ns.tolist() == stamps.tolist()
    assert frames.streams["/b"].stamp_ns.tolist() == stamps.tolist()
    assert not out.incidents


@pytest.mark.parametrize("error", [-YEARS_50, YEARS_50 // 5, 2 * SECOND])
def test_one_wrong_image_stamp_spoils_no_other_frame(error):
    stamps = FRAME_TIMES.copy()
    stamps[40] += error
    frames = frames_of(robot(camera=images(FRAME_TIMES, stamps=stamps)))
    assert frames.stamp_ns.tolist() == stamps.tolist()
    assert_on_time(frames, np.arange(len(stamps)) != 40)


def repeating(stamps):
    stamps[10::10] = stamps[9:-1:10]
    return stamps


def running_backwards(stamps):
    stamps[5::5] = stamps[3:-2:5]
    return stamps


@pytest.mark.parametrize("name", STREAMS)
@pytest.mark.parametrize("change", [repeating, running_backwards])
def test_stamps_that_repeat_or_run_backwards_leave_the_signals_sane(name, change):
    assert_on_time(frames_of(restamped(name, change)))


@pytest.mark.parametrize("change", [repeating, running_backwards])
def test_images_whose_stamps_repeat_or_run_backwards_all_get_frames(change):
    stamps = change(FRAME_TIMES.copy())
    frames = frames_of(robot(camera=images(FRAME_TIMES, stamps=stamps)))
    assert frames.stamp_ns.tolist() == stamps.tolist()
    assert_on_time(frames)


@pytest.mark.parametrize("late", ["/camera/image", "/side/image"])
def test_an_offset_aligns_cameras_stamped_110_ms_apart(late):
    stamps = dict.fromkeys(("/camera/image", "/side/image"), FRAME_TIMES)
    stamps[late] = FRAME_TIMES + 110 * MILLISECOND
    camera, side = (images(FRAME_TIMES, name, stamps=each) for name, each in stamps.items())
    out = run(robot(camera=camera, side=side), config(offsets={late: -0.11}))
    frames = joined(out.frames)
    assert frames.stamp_ns.tolist() == stamps["/camera/image"].tolist()
    assert frames.streams["/side/image"].stamp_ns.tolist() == stamps["/side/image"].tolist()
    assert not frames.streams["/side/image"].skew_ns.any()
    assert frames.time_ns.tolist() == FRAME_TIMES.tolist()
    assert_on_time(frames)
    assert out.setups[-1][1].sync.offsets == {late: -0.11}


def test_a_late_transform_is_waited_for():
    assert_on_time(frames_of(robot(pose=flange_poses(POSE_TIMES, latency_ms=200))), slice(6, None))


def test_a_transform_later_than_the_wait_is_marked_missing():
    frames = frames_of(robot(pose=flange_poses(POSE_TIMES, latency_ms=600)))
    assert frames.stamp_ns.tolist() == FRAME_TIMES.tolist()
    assert not frames.arms["arm"].pose_valid.any()
    assert frames.arms["arm"].wrench_valid.all()


def test_a_wrench_frame_that_is_not_in_tf_counts_as_rigid_to_the_tool():
    out = run(robot(wrench=wrenches(WRENCH_TIMES, frame="ft_sensor")))
    assert_on_time(joined(out.frames))
    assert out.events == run(robot()).events


def test_publishers_that_share_joint_states_are_merged_by_name():
    arm = joint_states(JOINT_TIMES, ("elbow", "shoulder"))
    gripper = joint_states(instants(100), ("finger",), arrays=1, latency_ms=20)
    frames = frames_of(robot(joints=arm, gripper=gripper))
    assert_on_time(frames)
    effort = frames.arms["arm"].effort
    assert np.isfinite(effort[:, :2]).all() and np.isnan(effort[:, 2]).all()


@pytest.mark.parametrize("rate", [10, 250])
def test_two_publishers_of_one_joint_are_reported(rate):
    def zero(stamp, _):
        return header(stamp), ["elbow"], np.zeros(1), *[np.empty(0)] * 2

    second = stream("/joint_states", topics.JOINT_STATE, zero, instants(rate + 1), latency_ms=3)
    (detail,) = {incident.detail for incident in run(robot(second=second)).incidents}
    assert detail.startswith("elbow leap")
    assert not run(robot()).incidents


def test_joint_order_and_count_may_change_with_every_message():
    orders = [*permutations(JOINTS), *permutations(JOINTS, 2)]
    parts = [joint_states(JOINT_TIMES[i :: len(orders)], names) for i, names in enumerate(orders)]
    assert_on_time(frames_of(robot(joints=merged(parts)[0])))


@pytest.mark.parametrize("names", [(), JOINTS])
def test_joint_states_with_no_values_change_nothing(names):
    assert_on_time(frames_of(robot(empty=joint_states(instants(90), names, arrays=0))))


def test_a_publisher_on_another_clock_does_not_disturb_one_that_shares_its_topic():
    times = instants(100)
    gripper = joint_states(times, ("finger",), stamps=WRONG_CLOCKS["boot"](times))
    frames = frames_of(robot(joints=joint_states(JOINT_TIMES, JOINTS[:2]), gripper=gripper))
    position = frames.arms["arm"].position - np.arange(3)
    assert time_error(position[:, :2], FRAME_TIMES) < 1e-4
    assert time_error(position[:, 2], FRAME_TIMES) < 0.002


def test_damaged_messages_are_reported_and_the_rest_is_used():
    wrench = wrenches(WRENCH_TIMES)
    wrench.payloads[700:703] = [b"", b"\x00\x01\x00\x00", wrench.payloads[702][:-9]]
    out = run(robot(wrench=wrench))
    assert_on_time(joined(out.frames))
    assert {(each.topic, each.kind) for each in out.incidents} == {("/wrench", "undecodable")}
    assert sum(each.count for each in out.incidents) == 3


def test_a_bag_that_is_played_with_no_clock_gives_the_events_that_it_gives_with_one():
    bag, random = Bag(SAMPLE), np.random.default_rng(0)
    recorded = bag.batches(*(name for name in bag.topics if not name.startswith(topics.PREFIX)))

    def delayed(batch):
        delays = random.exponential(4 * MILLISECOND, len(batch.payloads)).astype(np.int64)
        return batch._replace(received_ns=np.maximum.accumulate(batch.received_ns + delays))

    with_clock = [delayed(batch) for batch in recorded]
    later_ns = YEARS_50 // 10
    played = run(
        [b._replace(received_ns=b.received_ns + later_ns) for b in with_clock], Config(), cuts=[]
    )
    frames = joined(played.frames)
    (offset_ns,) = set((frames.time_ns - frames.stamp_ns - later_ns).tolist())
    assert 0 <= offset_ns < 20 * MILLISECOND
    offsets = {batch.topic.name: offset_ns / SECOND for batch in recorded}
    expected = run(with_clock, Config(sync=SyncConfig(offsets=offsets)), cuts=[]).events
    assert (
        [(e.type, e.stamp_ns - later_ns) for e in played.events]
        == [(e.type, e.stamp_ns) for e in expected]
        != []
    )
