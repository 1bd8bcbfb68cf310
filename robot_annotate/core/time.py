"""Time is integer nanoseconds everywhere; these convert at the edges."""

SECOND = 1_000_000_000
MILLISECOND = 1_000_000
NEVER = 2**62
"""Later than any stamp, with room left to add to it in an int64."""


def to_ns(seconds: float) -> int:
    """Seconds as whole nanoseconds."""
    return round(seconds * SECOND)
