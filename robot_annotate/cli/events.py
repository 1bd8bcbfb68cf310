"""robot-annotate events"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from robot_annotate.cli.common import each_episode, json_option, print_json, print_table, say

if TYPE_CHECKING:
    from robot_annotate.core.annotations import Event
    from robot_annotate.episode.reader import Episode


@click.command()
@click.argument("paths", nargs=-1, required=True, type=Path, metavar="PATH...")
@json_option
@click.option("--live", is_flag=True, help="List them as they were decided while recording.")
def command(paths: tuple[Path, ...], as_json: bool, live: bool) -> None:
    """List the events of an episode, or of a folder of them, in time order.

    They are the settled events, with edits applied. An episode that has none gives its live ones.
    """
    from msgspec.structs import asdict

    found: list[tuple[Event, str]] = []
    try:
        for episode in each_episode(paths):
            events = episode.live_events if live else episode.events
            if as_json:
                found += ((event, episode.name) for event in events)
            else:
                _print_events(episode, events)
    finally:
        for event, name in sorted(found, key=lambda pair: pair[0].stamp_ns):
            print_json(asdict(event) | {"episode": name})


def _print_events(episode: Episode, events: list[Event]) -> None:
    say(f"{episode.name}  {episode.instruction}".rstrip())
    rows = [
        (
            f"{(e.stamp_ns - episode.start_ns) / 1e9:8.3f} s",
            e.arm,
            e.type,
            f"{e.confidence:.2f}",
            e.brief(),
        )
        for e in events
    ]
    print_table(rows or [("  no events",)])
    for arm, reasons in episode.unobservable.items():
        for reason in dict.fromkeys(reasons.values()):
            kinds = ", ".join(kind for kind in reasons if reasons[kind] == reason)
            say(f"  not observable on {arm}: {kinds} ({reason})")
