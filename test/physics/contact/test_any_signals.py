"""Signals that no robot should send still give well-formed events, however they are batched."""

import json
from itertools import pairwise

import numpy as np
import pytest

from constructed_forces import BARE, JAWS, feel, loaded, pose, stroke
from robot_annotate.physics.contact.sense import ContactSense


@pytest.mark.parametrize("seed", range(6))
def test_random_steps_gaps_and_grips(seed):
    rng = np.random.default_rng(seed)
    seconds = np.arange(0, 10, 1 / rng.choice([30, 100, 500]))

    def wandering(size, durations):
        starts = rng.uniform(0, 10, 5)
        moves = (stroke(seconds, start, start + rng.choice(durations)) for start in starts)
        return sum(rng.normal(0, size) * move for move in moves)

    poses = pose(seconds, *(wandering(0.06, [1.0]) for _ in "xyz"), (wandering(0.3, [1.0]), 0, 0))
    push = np.column_stack([wandering(size, [0.01, 0.3]) for size in (1, 1, 6)])
    signals = {"wrench": loaded(seconds, poses, 1.0, push=push), "pose": poses}
    for name, gap in zip(list(signals), rng.uniform(0, 14, 2), strict=True):
        signals[name] = signals[name].select((seconds < gap) | (seconds > gap + 0.6))
    if seed % 3 == 2:
        del signals["pose"]
    config, grip = (BARE, None) if seed % 2 else (JAWS, np.sort(rng.uniform(0, 10, 3)).tolist())

    whole = feel(config, grip, **signals)
    cut = feel(config, grip, np.sort(rng.uniform(0, 10, 150)), **signals)
    for one, other in ((whole.live, cut.live), (whole.settled, cut.settled)):
        assert [item.stamp_ns for item in one] == [item.stamp_ns for item in other]
        edges = [item.type for item in one if getattr(item, "type", "").startswith("contact")]
        assert all(first != second for first, second in pairwise(edges))
    ContactSense(config).resume(json.loads(json.dumps(whole.sense.state(), allow_nan=False)))
