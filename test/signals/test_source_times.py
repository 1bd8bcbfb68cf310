"""Arrival times and losses from publication times alone."""

from itertools import pairwise

import numpy as np
import pytest

from robot_annotate.core.time import MILLISECOND, SECOND
from robot_annotate.signals.source_times import ArrivalEstimator, Beat

PERIOD = 10 * MILLISECOND
TIMES = 100 * SECOND + np.arange(300) * PERIOD


@pytest.mark.parametrize("publishers_clock", [0, -50 * SECOND, 3 * SECOND])
def test_messages_that_waited_for_a_busy_recorder_keep_their_spacing(publishers_clock):
    estimator, drains = ArrivalEstimator(), TIMES[[0, 2, 4, 70, 299]] + MILLISECOND
    arrivals = [
        estimator.arrivals(
            TIMES[(since < TIMES) & (until > TIMES)] + publishers_clock, since, until
        )
        for since, until in pairwise(drains)
    ]
    assert np.concatenate(arrivals).tolist() == (TIMES[1:] + MILLISECOND).tolist()


def test_the_messages_that_a_full_queue_dropped_are_estimated():
    beat = Beat()
    beat.pass_over(TIMES[:10])
    assert beat.missing_before(TIMES[213:228]) == 203


def test_a_steady_stream_shows_the_beats_that_it_skips():
    beat, kept = Beat(), np.delete(TIMES, [100, 150, 151, 299 - 50])
    assert sum(map(beat.skipped, np.array_split(kept, 60))) == 4


def test_an_unsteady_stream_has_no_losses_made_up_for_it():
    beat, times = Beat(), np.random.default_rng(0).integers(1, 3 * PERIOD, 2000).cumsum()
    assert sum(map(beat.skipped, np.array_split(times, 400))) == 0
