"""robot-annotate replay"""

from __future__ import annotations

import sys
from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from robot_annotate.cli.common import config_option, print_table, say, warn
from robot_annotate.cli.filters import with_workers
from robot_annotate.core.errors import AnnotateError

if TYPE_CHECKING:
    from robot_annotate.dataset.jobs import Workers


@click.command()
@click.argument("paths", nargs=-1, required=True, type=Path, metavar="BAG...")
@config_option
@click.option("-o", "--output", type=Path, default="episodes", metavar="DIR", show_default=True)
@with_workers
def command(paths: tuple[Path, ...], config: Path | None, output: Path, workers: Workers) -> None:
    """Annotate bags, or folders of them, into episodes. Needs no ROS.

    Commands in a bag are obeyed; a bag with no `start` is one episode. Replaying an episode
    derives its events again and keeps what people said. Nothing is ever overwritten.
    """
    from tqdm import tqdm

    from robot_annotate.bags.folders import find_bags
    from robot_annotate.episode.reader import Episode
    from robot_annotate.record.replay import replay_bag
    from robot_annotate.robot.profiles import load_config

    loaded = load_config(config) if config else None
    bags: list[Path] = []
    errors, rows = [], []
    for path in paths:
        try:
            found = find_bags(path)
        except AnnotateError as error:
            errors.append(str(error))
            continue
        # A folder of bags may hold the output of an earlier run.
        earlier = output.resolve().is_relative_to(path.resolve())
        found = [
            b for b in found if not (earlier and output.resolve() in b.resolve().parents)
        ] or found
        errors += [f"{path} is not a bag, and has none in it"] * (not found)
        bags += found
    warnings = []
    # One bag gets a bar of its own; several get one between them.
    shape = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    quiet = None if len(bags) == 1 and not workers.scheduler else True
    with tqdm(total=1, desc="replaying", bar_format=shape, disable=quiet, leave=False) as bar:
        work = partial(replay_bag, output=output.absolute(), config=loaded)
        if not quiet:
            work = partial(work, progress=lambda share: bar.update(share - bar.n))
        results = workers.map(work, [bag.absolute() for bag in bags], "replaying")
        for bag, result in zip(bags, results, strict=True):
            if isinstance(result, AnnotateError):
                errors.append(str(result))
                continue
            warnings += [f"{bag}: {warning}" for warning in result.warnings]
            for episode in map(Episode, result.episodes):
                counts = Counter(event.type for event in episode.events)
                events = ", ".join(f"{count} {kind}" for kind, count in counts.items())
                outcome = episode.outcome.result if episode.outcome else "-"
                note = " (replayed before)" * result.already_done
                length = f"{episode.duration_s:.1f} s"
                rows.append(
                    (
                        episode.path.relative_to(output.absolute()),
                        length,
                        outcome,
                        (events or "no events") + note,
                    )
                )
    print_table(rows)
    for warning in warnings:
        warn(warning)
    for message in errors:
        warn(message, "error")
    if rows:
        say(f"{len(rows)} episode{'s' * (len(rows) > 1)} in {output}")
    sys.exit(bool(errors))
