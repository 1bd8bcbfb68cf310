"""Stamps and arrival times that disagree leave an episode's streams in step."""

import numpy as np
import pytest

import constructed_streams as streams
from robot_annotate import check_episode, find_episodes, open_episode, replay
from robot_annotate.core.time import SECOND
from robot_annotate.dataset.episode_signals import arms_at
from support import cli, commands, write_mcap

JOINT_TIMES, FRAME_TIMES = streams.instants(100, 0, 7), streams.instants(20, 0, 7)


def episode_of(folder, joints, start_s):
    lines = commands((start_s, "start lift it"), (6.5, "stop success"))
    bag = write_mcap(folder / "bag.mcap", [joints, streams.images(FRAME_TIMES), lines])
    return replay(bag, folder / "episodes")[0]


@pytest.mark.parametrize("step_s", [-0.3, -2, 0.9])
def test_a_clock_that_was_set_before_the_take_keeps_its_offset(tmp_path, step_s):
    stamps = JOINT_TIMES + (JOINT_TIMES > streams.START + SECOND) * round(step_s * SECOND)
    first = episode_of(tmp_path, streams.joint_states(JOINT_TIMES, stamps=stamps), 5)
    cli("export", first.parent, "--format", "mcap", "-o", tmp_path / "baked")
    times = streams.instants(10, 3.5, 6)
    for path in (first, *replay(first, tmp_path / "again"), *find_episodes(tmp_path / "baked")):
        (arm,) = arms_at(open_episode(path), times).values()
        assert streams.time_error(arm.frames.position[:, 0], times) < 0.02
        assert not [finding for finding in check_episode(path) if finding.check == "skew"]


@pytest.mark.parametrize(("resent", "level"), [(True, "warn"), (False, "fail")])
def test_a_silence_that_late_messages_fill_does_not_fail(tmp_path, resent, level):
    resumed_ns = streams.START + 4 * SECOND
    held = (resumed_ns - SECOND < JOINT_TIMES) & (resumed_ns > JOINT_TIMES)
    joints = streams.joint_states(JOINT_TIMES if resent else JOINT_TIMES[~held])
    if resent:
        joints = joints._replace(received_ns=np.where(held, resumed_ns, joints.received_ns))
    findings = check_episode(episode_of(tmp_path, joints, 1))
    assert [finding.level for finding in findings if finding.check == "gaps"] == [level]
