"""robot-annotate replay"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from robot_annotate.cli.common import config_option, print_table, say
from robot_annotate.cli.filters import leave, with_workers
from robot_annotate.core.errors import AnnotateError

if TYPE_CHECKING:
    from robot_annotate.dataset.jobs import Workers
    from robot_annotate.episode.reader import Episode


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

    from robot_annotate.episode.reader import Episode
    from robot_annotate.record.replay import replay_bag
    from robot_annotate.robot.profiles import load_config

    loaded = load_config(config) if config else None
    bags, errors = _bags_in(paths, output)
    rows, warnings = [], []
    # One bag gets a progress bar of its own; several share the one that the workers show.
    alone = len(bags) == 1 and not workers.scheduler
    shape = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    hidden = None if alone else True  # None hides it unless there is a terminal
    with tqdm(total=1, desc="replaying", bar_format=shape, disable=hidden, leave=False) as bar:
        work = partial(replay_bag, output=output.absolute(), config=loaded)
        if alone:
            work = partial(work, progress=lambda share: bar.update(share - bar.n))
        results = workers.map(work, [bag.absolute() for bag in bags], "replaying")
        for bag, result in zip(bags, results, strict=True):
            if isinstance(result, AnnotateError):
                errors.append(str(result))
                continue
            warnings += [f"{bag}: {warning}" for warning in result.warnings]
            rows += [_row(Episode(path), output, result.already_done) for path in result.episodes]
    print_table(rows)
    if rows:
        say(f"{len(rows)} {'episode' if len(rows) == 1 else 'episodes'} in {output}")
    leave(errors, warnings=warnings)


def _bags_in(paths: Iterable[Path], output: Path) -> tuple[list[Path], list[str]]:
    """The bags at or below some paths, and an error for each path that has none."""
    from robot_annotate.bags.folders import find_bags

    bags, errors = [], []
    for path in paths:
        try:
            found = find_bags(path)
        except AnnotateError as error:
            errors.append(str(error))
            continue
        if not found:
            errors.append(f"{path} is not a bag, and has none in it")
        if output.resolve().is_relative_to(path.resolve()):
            # Leave out the output of an earlier run, unless that is all there is.
            found = [bag for bag in found if output.resolve() not in bag.resolve().parents] or found
        bags += found
    return bags, errors


def _row(episode: Episode, output: Path, already_done: bool) -> tuple[object, ...]:
    counts = Counter(event.type for event in episode.events)
    events = ", ".join(f"{count} {kind}" for kind, count in counts.items()) or "no events"
    return (
        episode.path.relative_to(output.absolute()),
        f"{episode.duration_s:.1f} s",
        episode.outcome.result if episode.outcome else "-",
        f"{events} (replayed before)" if already_done else events,
    )
