"""What the commands cost on bags, beside only reading or copying them. Needs no ROS.

    python bench/offline.py [MEASURE...]

signals  replay of ten minutes of signals, against a rosbags loop that reads and deserialises them
cameras  replay of a 2 GB bag of the cell load, against copying it; then `events` and `info`
help     `robot-annotate --help`

Figures are medians of interleaved runs, of whole processes, with the input in the page cache.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from loads import streams_of, write_bag
from side_by_side import (
    Figures,
    Row,
    at_most,
    measures_parser,
    medians,
    print_table,
    run_in_scratch_folders,
)

COMMAND = Path(sys.executable).with_name("robot-annotate")
TWO_GIGABYTES_SECONDS = 31
READ_AND_DESERIALISE = """
import pathlib, sys
from rosbags.highlevel import AnyReader
with AnyReader([pathlib.Path(sys.argv[1])]) as reader:
    for connection, _, data in reader.messages():
        reader.deserialize(data, connection.msgtype)
"""

Command = list[str | Path]


def timed(command: Command, output: Path | None) -> Figures:
    if output:
        shutil.rmtree(output, ignore_errors=True)
        os.sync()  # so that no run pays for the writes of the one before
    cpu_before, began = sum(os.times()[2:4]), time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(result.stderr)
    return {"wall": time.perf_counter() - began, "cpu": sum(os.times()[2:4]) - cpu_before}


def compare(
    title: str, commands: dict[str, Command], runs: int, output: Path | None = None
) -> dict[str, float]:
    """Wall seconds of each command. `output` is removed before each run."""
    results = medians({name: partial(timed, c, output) for name, c in commands.items()}, runs)
    rows = [[name, f"{f['wall']:.3f}", f"{f['cpu']:.2f}"] for name, f in results.items()]
    print_table(f"{title}: medians of {runs} runs", ["", "wall, s", "CPU, s"], rows)
    return {name: figures["wall"] for name, figures in results.items()}


def signals(folder: Path, args: argparse.Namespace) -> Iterator[Row]:
    bag, output = folder / "signals", folder / "output"
    write_bag(bag, streams_of("signals"), 60 * args.minutes)
    commands: dict[str, Command] = {
        "replay": [COMMAND, "replay", bag, "-o", output],
        "rosbags loop": [sys.executable, "-c", READ_AND_DESERIALISE, bag],
    }
    wall = compare(f"{args.minutes:g} min of signals", commands, args.runs, output)
    yield at_most("signals: replay / rosbags loop", wall["replay"] / wall["rosbags loop"], 1)


def cameras(folder: Path, args: argparse.Namespace) -> Iterator[Row]:
    bag, output = folder / "cell", folder / "output"
    write_bag(bag, streams_of("cell"), TWO_GIGABYTES_SECONDS)
    copy = 'cp -r --reflink=never "$0" "$1"'
    commands: dict[str, Command] = {
        "replay": [COMMAND, "replay", bag, "-o", output],
        "copy": ["sh", "-c", copy, bag, output],
        "copy and sync": ["sh", "-c", f'{copy} && sync "$1"/*', bag, output],
    }
    wall = compare("2 GB of the cell load", commands, args.runs, output)
    for name in ("copy", "copy and sync"):
        yield at_most(f"cameras: replay / {name}", wall["replay"] / wall[name], 1.5)

    timed(commands["replay"], output)
    (episode,) = (path.parent for path in output.glob("*/metadata.yaml"))
    queries: dict[str, Command] = {verb: [COMMAND, verb, episode] for verb in ("events", "info")}
    for verb, seconds in compare("a 2 GB episode", queries, args.runs).items():
        yield at_most(f"{verb} on a 2 GB episode", seconds, 0.5, " s")


def start_up(folder: Path, args: argparse.Namespace) -> Iterator[Row]:
    commands: dict[str, Command] = {
        "--help": [COMMAND, "--help"],
        "bare Python": [sys.executable, "-c", ""],
    }
    yield at_most("--help", compare("start-up", commands, args.runs)["--help"], 0.15, " s")


MEASURES = {"signals": signals, "cameras": cameras, "help": start_up}


def main() -> None:
    parser = measures_parser(__doc__, MEASURES)
    parser.add_argument("--minutes", type=float, default=10, help="of signals")
    args = parser.parse_args()
    run_in_scratch_folders(args.measures or MEASURES.values(), args)


if __name__ == "__main__":
    main()
