"""robot-annotate info"""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from robot_annotate.cli.common import each_read, json_option, print_json, print_table, say, warn
from robot_annotate.core import topics
from robot_annotate.core.errors import AnnotateError

if TYPE_CHECKING:
    from robot_annotate.bags.bag import Bag
    from robot_annotate.core.annotations import Outcome
    from robot_annotate.episode.reader import Episode


@click.command()
@click.argument("paths", nargs=-1, required=True, type=Path, metavar="PATH...")
@json_option
def command(paths: tuple[Path, ...], as_json: bool) -> None:
    """Describe an episode or any bag; for a folder of them, one line each."""
    from robot_annotate.bags.folders import find_bags

    bags = [bag for path in paths for bag in find_bags(path)]
    if not bags:
        raise AnnotateError(f"there is no episode or bag in {', '.join(map(str, paths))}")
    rows = []
    try:
        for facts in each_read(_describe, bags):
            if as_json:
                print_json(facts)
            elif len(bags) == 1:
                _print_whole(facts)
            else:
                rows.append(_row(facts))
            for warning in facts["warnings"]:
                warn(f"{facts['path']}: {warning}")
    finally:
        print_table(rows)


def _describe(path: Path) -> dict[str, Any]:
    from robot_annotate.bags.bag import Bag
    from robot_annotate.episode.reader import Episode
    from robot_annotate.episode.records import read_header

    bag = Bag(path)
    if read_header(bag) is None:
        return _about_bag(bag)
    episode = Episode(bag)
    return (
        _about_bag(bag)
        | _about_episode(episode)
        | {"damage": episode.damage, "warnings": episode.warnings}
    )


def _about_bag(bag: Bag) -> dict[str, Any]:
    return {
        "path": str(bag.path).encode(errors="replace").decode(),
        "duration_s": (bag.end_ns - bag.start_ns) / 1e9,
        "bytes": sum(source.stat().st_size for source in bag.sources),
        "messages": bag.counts.total(),
        "topics": {n: {"type": t.type, "messages": bag.counts[n]} for n, t in bag.topics.items()},
        "warnings": bag.warnings if bag.counts.total() else [*bag.warnings, "it is empty"],
        "damage": bag.damage,
    }


def _about_episode(episode: Episode) -> dict[str, Any]:
    names = (
        *("uuid", "start_ns", "end_ns", "duration_s", "instruction", "paraphrases", "task"),
        *("outcome", "proposed_outcome", "review", "discarded", "context", "segments", "tags"),
        *("clips", "unobservable", "streams", "incidents", "orphans"),
    )
    return {name: getattr(episode, name) for name in names} | {
        "episode": episode.name,
        "parent": episode.header.parent,
        "recorded_at": episode.header.recorded_at,
        "ended_by": episode.ending.reason,
        "interrupted": episode.ending.reason == "interrupted",
        "events": Counter(event.type for event in episode.events),
        "settled": episode.settled is not None,
        "frames": episode.bag.counts[topics.FRAMES],
        "problems": episode.setup.problems,
    }


def _outcome(outcome: Outcome | None) -> str:
    if outcome is None:
        return ""
    return f"{outcome.result} ({outcome.reason})" if outcome.reason else outcome.result


def _row(facts: dict[str, Any]) -> list[str]:
    outcome = facts.get("outcome")
    state = [key for key in ("discarded", "interrupted") if facts.get(key)]
    if any(damage.is_loss for damage in facts["damage"]):
        state.append("damaged")
    events = f"{facts['events'].total()} events" if "events" in facts else "a bag"
    result = " ".join([outcome.result if outcome else "-", *state])
    name = facts.get("episode", facts["path"])
    return [name, f"{facts['duration_s']:.1f} s", result, events, facts.get("instruction", "")]


def _print_whole(facts: dict[str, Any]) -> None:
    size = f"{facts['duration_s']:.1f} s, {facts['bytes'] / 1e6:.1f} MB"
    lines = [("path", facts["path"]), ("size", f"{size}, {facts['messages']} messages")]
    if "episode" in facts:
        keys = ("uuid", "parent", "recorded_at", "ended_by", "instruction", "review", "frames")
        lines += [(key.replace("_", " "), facts[key]) for key in keys]
        lines += [("paraphrase", text) for text in facts["paraphrases"]]
        lines += [
            ("outcome", _outcome(facts["outcome"]) or "not given"),
            ("proposed", _outcome(facts["proposed_outcome"])),
            ("discarded", "yes" if facts["discarded"] else ""),
            ("settled", "" if facts["settled"] else "no: its events are the live ones"),
            ("context", ", ".join(f"{key}={value}" for key, value in facts["context"].items())),
            ("events", ", ".join(f"{count} {kind}" for kind, count in facts["events"].items())),
        ]
        tracks: dict[str, list[str]] = {}
        for segment in facts["segments"]:
            label = segment.label if segment.known else f"{segment.label} (not in the ontology)"
            tracks.setdefault(f"{segment.tier} {segment.arm}".strip(), []).append(label)
        lines += [(track, " > ".join(labels)) for track, labels in tracks.items()]
        remarks = (tag for tag in facts["tags"] if tag.verb in ("say", "note", "flag"))
        lines += [(tag.verb, tag.text or tag.label) for tag in remarks]
        lines += [(f"unobservable {a}", ", ".join(why)) for a, why in facts["unobservable"].items()]
        lines += [("problem", problem) for problem in facts["problems"]]
        lines += [
            (i.kind, f"{i.topic} at {(i.start_ns - facts['start_ns']) / 1e9:.1f} s: {i.detail}")
            for i in facts["incidents"]
        ]
        lines.append(("orphaned edits", len(facts["orphans"])))
    lines += [("damage", warning) for warning in facts["warnings"]]
    print_table([line for line in lines if line[1]])
    say()
    print_table([(n, t["messages"], t["type"]) for n, t in sorted(facts["topics"].items())], "  ")
