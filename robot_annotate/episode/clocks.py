"""What an episode knows of clocks that were set, which its messages alone may not show."""

from __future__ import annotations

from robot_annotate.core.status import Incident
from robot_annotate.episode.reader import Episode
from robot_annotate.signals.clock import shows_step


def clock_steps(episode: Episode) -> list[Incident]:
    """The intervals in which a topic's stamps were moved because its clock had been set."""
    return list(filter(shows_step, episode.incidents))


def stepped_before(episode: Episode) -> set[str]:
    """The topics whose clock was set before their first message in the episode."""
    stepped = set()
    for incident in clock_steps(episode):
        if episode.bag.counts[incident.topic]:
            firsts = episode.messages(incident.topic).received_ns[:1].tolist()
            if incident.start_ns <= max([episode.header.begin_ns, *firsts]):
                stepped.add(incident.topic)
    return stepped
