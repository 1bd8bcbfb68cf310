"""The scores on public recordings. bench/detection.py prints them; these hold them."""

import pytest

from bench.real import find_sources, score_source
from support import needs_recordings


@needs_recordings
@pytest.mark.parametrize("name", ["apple", "baxter", "g1_hand", "hiro"])
def test_a_source_keeps_its_score(name):
    score = score_source(find_sources()[name])
    assert score.settled.f1 >= 0.90
    assert score.live.f1 >= 0.85
    assert not score.outcomes.wrong.value > 0.05
