"""What the live suite costs beside `ros2 bag record` and an idiomatic rclpy recorder.

    scripts/env python bench/live.py [MEASURE...]

cell, signals  CPU, memory and losses under that load
rate           the highest multiple of the signals load that is recorded with no loss
latency        from the deciding sample's arrival to the event's, cell load
memory         resident memory with no pre-roll, cell load
writer         the CPU of writing MCAP alone, beside the mcap library's writer
endurance      images and clouds lost on the cell load in five minutes; needs 20 GB in TMPDIR

`ros2 bag record` takes part where it is on the PATH. Figures are medians of interleaved runs.
Every process, publisher or recorder, gets the Fast DDS profile that ships.
"heard" is the suite with a subscriber to its events.
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np

import mcap_writers
import trial
from latency import event_latencies
from loads import streams_by_process
from publish import keep_dds_local
from robot_annotate.core.resources import DDS_PROFILE
from side_by_side import (
    Figures,
    Row,
    at_least,
    at_most,
    measures_parser,
    medians,
    print_table,
    print_targets,
)

RECORDERS = {
    "rosbag": trial.ros2_bag,
    "baseline": trial.baseline,
    "suite": trial.suite,
    "heard": trial.suite_with_listener,
    "recorder": trial.recorder_alone,
}
SUITES = ("suite", "heard")
CPU_TARGETS = {
    "cell": [*product(SUITES, {"rosbag": 1.25, "baseline": 0.4}.items())],
    "signals": [
        *product(SUITES, {"rosbag": 1.5, "baseline": 0.25}.items()),
        ("recorder", ("rosbag", 0.6)),
    ],
}
MULTIPLIERS = (1, 2, 4, 6, 8, 12, 16, 24, 32)
MAX_BEHIND_SECONDS = 0.25  # a publisher later than this did not offer the rate asked of it


def compare(
    names: list[str], load: str, multiplier: float, args: argparse.Namespace
) -> dict[str, Figures]:
    groups = streams_by_process(load, multiplier)
    trials = {name: partial(trial.trial, RECORDERS[name], groups, args.seconds) for name in names}
    results = medians(trials, args.runs)
    columns = {
        "CPU, % of a core": "{cpu:.1f}",
        "resident MB": "{memory:.0f}",
        "lost": "{lost:.0f} of {sent:.0f}",
        "images and clouds lost": "{lost_large:.0f}",
        "publisher behind, s": "{behind:.2f}",
    }
    print_table(
        f"{load} x{multiplier}: medians of {args.runs} runs of {args.seconds:g} s",
        ["", *columns],
        [[name, *(cell.format(**results[name]) for cell in columns.values())] for name in names],
    )
    return results


def cpu(load: str, args: argparse.Namespace) -> Iterator[Row]:
    results = compare(args.recorders, load, 1, args)
    for ours, (theirs, limit) in CPU_TARGETS[load]:
        if ours in results and theirs in results:
            ratio = results[ours]["cpu"] / results[theirs]["cpu"]
            yield at_most(f"CPU, {load} load: {ours} / {theirs}", ratio, limit)


def rate(args: argparse.Namespace) -> Iterator[Row]:
    """Raises the rate until each recorder loses messages, or the publisher cannot keep up."""
    highest = dict.fromkeys(args.recorders, 0)
    going = list(args.recorders)
    for multiplier in MULTIPLIERS:
        results = compare(going, "signals", multiplier, args)
        going = [
            name
            for name, figures in results.items()
            if not figures["lost"] and figures["behind"] <= MAX_BEHIND_SECONDS
        ]
        highest |= dict.fromkeys(going, multiplier)
        if not going:
            break
    rows = [[name, f"x{best}" if best else "under x1"] for name, best in highest.items()]
    print_table("Highest rate with no loss", ["", "signals"], rows)
    if "suite" in highest:
        yield at_least("highest lossless rate: suite / signals load", highest["suite"], 8)
    if "suite" in highest and "rosbag" in highest:
        ratio = highest["suite"] / max(highest["rosbag"], 1)  # a lower bound if it loses at x1
        yield at_least("highest lossless rate: suite / rosbag", ratio, 2)


def latency(args: argparse.Namespace) -> Iterator[Row]:
    groups = streams_by_process("cell")
    pooled = np.concatenate([event_latencies(groups, 2 * args.seconds) for _ in range(args.runs)])
    if not len(pooled):
        raise SystemExit("the suite published no event")
    median, tail = np.percentile(pooled, [50, 99])
    yield at_most(f"event latency, median of {len(pooled)}", median, 10, " ms")
    yield at_most("event latency, 99%", tail, 25, " ms")


def memory(args: argparse.Namespace) -> Iterator[Row]:
    groups = streams_by_process("cell")
    run = partial(trial.trial, trial.suite_without_pre_roll, groups, args.seconds)
    peak = medians({"suite": run}, args.runs)["suite"]["memory"]
    yield at_most("resident memory, cell load, no pre-roll", peak, 200, " MB")


def writer(args: argparse.Namespace) -> Iterator[Row]:
    for load, seconds in mcap_writers.SECONDS.items():
        chunks = mcap_writers.chunks_of(load)
        contenders = {
            name: partial(mcap_writers.cost, write, chunks, seconds)
            for name, write in mcap_writers.WRITERS.items()
        }
        results = medians(contenders, args.runs)
        rows = [[name, f"{figures['cpu']:.2f}"] for name, figures in results.items()]
        print_table(f"Writing the {load} load", ["", "CPU, % of a core"], rows)
        ratio = results["ours"]["cpu"] / results["mcap library"]["cpu"]
        yield at_most(f"CPU of writing the {load} load: ours / mcap library", ratio, 1)


def endurance(args: argparse.Namespace) -> Iterator[Row]:
    seconds = 60 * args.minutes
    figures = trial.trial(trial.suite, streams_by_process("cell"), seconds)
    yield at_most(f"images and clouds lost in {args.minutes:g} min", figures["lost_large"], 0)
    yield at_most(f"messages lost, of {figures['sent']}", figures["lost"], 0)


MEASURES = {
    "cell": partial(cpu, "cell"),
    "signals": partial(cpu, "signals"),
    "rate": rate,
    "latency": latency,
    "memory": memory,
    "writer": writer,
    "endurance": endurance,
}


def has_rosbag() -> bool:
    command = ["ros2", "bag", "--help"]
    return (
        bool(shutil.which("ros2")) and not subprocess.run(command, capture_output=True).returncode
    )


def main() -> None:
    parser = measures_parser(__doc__, MEASURES)
    parser.add_argument("--recorders", nargs="+", choices=RECORDERS, help="default: all")
    parser.add_argument("--seconds", type=float, default=10, help="measured in each run")
    parser.add_argument("--minutes", type=float, default=5, help="of the endurance run")
    parser.add_argument("--default-dds", action="store_true", help="give the publishers no profile")
    args = parser.parse_args()
    if not args.default_dds:
        for name in ("FASTRTPS", "FASTDDS"):
            os.environ.setdefault(f"{name}_DEFAULT_PROFILES_FILE", str(DDS_PROFILE))

    # A domain apart from the shell's, which may be a robot's on this same machine.
    keep_dds_local()
    others = {str(domain) for domain in range(1, 101)} - {os.environ.get("ROS_DOMAIN_ID")}
    os.environ["ROS_DOMAIN_ID"] = random.choice(list(others))
    # A background job ignores SIGINT, and would hand that on to the recorders.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    args.recorders = args.recorders or [n for n in RECORDERS if n != "rosbag" or has_rosbag()]
    rows = [row for measure in args.measures or MEASURES.values() for row in measure(args)]
    if rows:
        print_targets(rows)


if __name__ == "__main__":
    main()
