"""The `approximate` and `exact` policies, on the real message_filters."""

import sys

import numpy as np
import pytest

from constructed_streams import (
    FRAME_TIMES,
    START,
    assert_on_time,
    config,
    frames_of,
    images,
    instants,
    robot,
    scans,
)
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.record.sync_policies import matcher_factory

POLICIES = ("approximate", "exact")


def frames_under(policy, batches, cuts=None, **sync):
    pytest.importorskip("message_filters")
    settings = config(policy=policy, **sync)
    return frames_of(batches, settings, cuts, matcher_factory(settings.sync))


def test_nearest_needs_nothing_from_ros():
    assert matcher_factory(config().sync) is None


@pytest.mark.parametrize("policy", POLICIES)
def test_without_message_filters_the_error_names_it(policy, monkeypatch):
    monkeypatch.setitem(sys.modules, "message_filters", None)
    with pytest.raises(AnnotateError, match=f"{policy}.*message_filters.*nearest"):
        matcher_factory(config(policy=policy).sync)


def test_exact_matches_equal_stamps_only():
    equal = np.arange(len(FRAME_TIMES)) % 3 > 0
    frames = frames_under("exact", robot(side=images(FRAME_TIMES + ~equal, "/side/image", 50)))
    match = frames.streams["/side/image"]
    assert frames.stamp_ns.tolist() == FRAME_TIMES.tolist()
    assert match.valid.tolist() == equal.tolist()
    assert match.stamp_ns[equal].tolist() == FRAME_TIMES[equal].tolist()
    assert_on_time(frames)


def test_approximate_matches_within_the_tolerance():
    skews = np.where(np.arange(len(FRAME_TIMES)) % 4, 4, 12) * MILLISECOND
    side = images(FRAME_TIMES + skews, "/side/image")
    frames = frames_under("approximate", robot(side=side), tolerance=0.01)
    match = frames.streams["/side/image"]
    assert frames.stamp_ns.tolist() == FRAME_TIMES.tolist()
    assert match.valid.tolist() == (skews < 10 * MILLISECOND).tolist()
    assert set(match.skew_ns[match.valid]) == {4 * MILLISECOND}
    assert_on_time(frames)


@pytest.mark.parametrize("policy", POLICIES)
def test_a_silent_stream_holds_up_no_other(policy):
    batches = robot(side=images(FRAME_TIMES, "/side/image"), scan=scans(FRAME_TIMES[:10]))
    frames = frames_under(policy, batches, tolerance=0.01)
    assert frames.stamp_ns.tolist() == FRAME_TIMES.tolist()
    assert frames.streams["/side/image"].valid.all()
    assert np.flatnonzero(frames.streams["/scan"].valid).tolist() == list(range(10))


@pytest.mark.parametrize("policy", POLICIES)
def test_offsets_apply_before_matching(policy):
    stamps = FRAME_TIMES + 110 * MILLISECOND
    batches = robot(side=images(FRAME_TIMES, "/side/image", stamps=stamps))
    frames = frames_under(policy, batches, tolerance=0.01, offsets={"/side/image": -0.11})
    assert frames.streams["/side/image"].stamp_ns.tolist() == stamps.tolist()


def test_approximate_matches_fixed_rate_frames_too():
    stamps = instants(10, 0.1, 2.8)
    match = frames_under("approximate", robot(camera=None, scan=scans(stamps))).streams["/scan"]
    assert match.stamp_ns[match.valid].tolist() == stamps.tolist()


@pytest.mark.parametrize("policy", POLICIES)
def test_matches_do_not_depend_on_the_steps(policy):
    batches = robot(side=images(FRAME_TIMES[::2], "/side/image", 90), scan=scans(instants(12)))
    cuts = range(START, START + 3 * SECOND, 7 * MILLISECOND)
    whole, cut = (frames_under(policy, batches, each).streams for each in ([], cuts))
    assert whole["/side/image"].valid.any()
    np.testing.assert_equal(cut, whole)
