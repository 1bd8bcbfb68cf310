import pytest

from robot_annotate import Event
from robot_annotate.physics.outcome import propose_outcome


@pytest.mark.parametrize(
    ("story", "result"),
    [
        ("grasp release", "success"),
        ("grasp_miss grasp release", "success"),
        ("grasp drop", "failure"),
        ("grasp jam release", "failure"),
        ("grasp release other:grasp_miss", "failure"),
        ("contact_start contact_end", None),
        ("grasp? release?", None),
        ("grasp drop?", None),
        ("grasp release other:grasp_miss?", None),
    ],
)
def test_an_outcome_is_proposed_only_where_the_events_bear_it_out(story, result):
    """A question mark stands for a doubtful event, and `other:` for a second arm."""
    events = [
        Event(
            type=word.rpartition(":")[2].rstrip("?"),
            arm=word.rpartition(":")[0],
            stamp_ns=at,
            decided_ns=at,
            confidence=0.55 if word.endswith("?") else 0.95,
        )
        for at, word in enumerate(story.split())
    ]
    proposed = propose_outcome(events)
    assert (proposed and proposed.result) == result
