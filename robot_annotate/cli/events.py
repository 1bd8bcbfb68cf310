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
def command(paths: tuple[Path, ...], as_json: bool) -> None:
    """List the events of an episode, or of a folder of them, in time order."""
    from msgspec.structs import asdict

    found: list[tuple[Event, str]] = []
    try:
        for episode in each_episode(paths):
            if as_json:
                found += ((event, episode.name) for event in episode.events)
            else:
                _print_events(episode)
    finally:
        for event, name in sorted(found, key=lambda pair: pair[0].stamp_ns):
            print_json(asdict(event) | {"episode": name})


def _print_events(episode: Episode) -> None:
    say(f"{episode.name}  {episode.instruction}".rstrip())
    rows = [
        (
            f"{(e.stamp_ns - episode.start_ns) / 1e9:8.3f} s",
            e.arm,
            e.type,
            f"{e.confidence:.2f}",
            e.brief(),
        )
        for e in episode.events
    ]
    print_table(rows or [("  no events",)])
    for arm, reasons in episode.unobservable.items():
        for reason in dict.fromkeys(reasons.values()):
            kinds = ", ".join(kind for kind in reasons if reasons[kind] == reason)
            say(f"  not observable on {arm}: {kinds} ({reason})")
