"""Every command, exporter, API call and the review page, on a usual input and on a far larger one.

    PYTHONPATH=.:test python bench/wide.py [MEASURE...] [--only NAME...]

long  a minute of one arm and two cameras, against an hour of two arms and six; 50 GB in TMPDIR
many  1,000 episodes of a second each, against 10,000

Arms send 500 Hz, press once a second and grasp every four; an operator tags every other second.
Cameras send 160x120 JPEG at 10 Hz, so that the codecs do not hide the rest. Each is run once.
"growth" is the ratio of the times over the ratio of the inputs: above 1 is worse than linear.
"""

import argparse
import io
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

import loads
from curation import copies, opening, reviewing, seeking
from loads import Stream, header, message, stream, write_bag
from offline import COMMAND
from robot_annotate import find_episodes, replay
from robot_annotate.core.episode import EXPORT_FORMATS
from side_by_side import measures_parser, print_table

CAMERA_HZ, HEIGHT, WIDTH = 10, 120, 160
READ_ALL = """
import sys, robot_annotate
episode = robot_annotate.open_episode(robot_annotate.find_episodes(sys.argv[1])[0])
episode.events, episode.segments, episode.messages(episode.frames.reference)[-1]
"""
# In a small process of its own, since a child's peak memory starts at its parent's.
MEASURE = """
import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - began, usage.ru_maxrss / 1e3, status)
"""
Cost = tuple[float, float]
"""Seconds, and peak resident MB."""


def jpeg_stream(name: str) -> Stream:
    """The pictures are padded to one size, which JPEG allows."""
    files = [io.BytesIO() for _ in range(loads.NOISY_CYCLE)]
    for seed, file in enumerate(files):
        Image.fromarray(loads.picture(HEIGHT, WIDTH, seed)).save(file, "JPEG")
    size = max(file.tell() for file in files)
    pictures = [np.frombuffer(file.getvalue().ljust(size, b"\0"), np.uint8) for file in files]
    frame = header(f"{name}_optical_frame")
    images = [message("sensor_msgs/CompressedImage", frame, "jpeg", data) for data in pictures]
    return cycle(f"/{name}/image_raw/compressed", CAMERA_HZ, images)


def cycle(topic: str, rate_hz: float, messages: list) -> Stream:
    each = [stream(topic, rate_hz, one) for one in messages]
    payloads = np.concatenate([one.payloads for one in each])
    return Stream(topic, each[0].msgtype, rate_hz, payloads, each[0].stamp_offsets)


def tag_streams() -> list[Stream]:
    def lines(rate_hz: float, *texts: str) -> Stream:
        padded = [message("std_msgs/String", text.ljust(20)) for text in texts]
        return cycle("/annotate/command", rate_hz, padded)

    return [
        lines(0.5, "action grasp", "action release"),
        lines(0.125, "subtask pick", "subtask place"),
    ]


def write_cell(folder: Path, arms: int, cameras: int, seconds: float) -> int:
    """Write `bag` and `config.yaml`. Returns the number of messages."""
    names = [f"arm{number}" for number in range(arms)]
    streams = [each for name in names for each in loads.signal_streams(0.5, f"{name}_")]
    mounts = []
    for name in (f"camera{number}" for number in range(cameras)):
        streams += jpeg_stream(name), loads.info_stream(name, CAMERA_HZ, HEIGHT, WIDTH)
        above = (-0.55, -0.13, 1.4), (1, 0, 0, 0)
        mounts.append(loads.transform("base_link", f"{name}_optical_frame", *above))
    streams += stream("/tf_static", 0, message("tf2_msgs/TFMessage", mounts)), *tag_streams()
    config = {
        name: {
            "wrench": f"/{name}_wrench",
            "joint_states": f"/{name}_joint_states",
            "base_frame": "base_link",
            "tool_frame": f"{name}_tool0",
            "gripper": {"joint": f"{name}_{loads.GRIPPER}", "open": 0, "closed": 0.79},
        }
        for name in names
    }
    folder.mkdir()
    (folder / "config.yaml").write_text(yaml.safe_dump({"arms": config}))
    return sum(write_bag(folder / "bag", streams, seconds).values())


def cost(folder: Path, line: str) -> Cost:
    """Of a command line, which may write to `out`."""
    words = [sys.executable, "-c", READ_ALL, "episodes"] if not line else [COMMAND, *line.split()]
    result = subprocess.run(
        [sys.executable, "-c", MEASURE, *words], cwd=folder, capture_output=True, text=True
    )
    seconds, peak, status = map(float, result.stdout.split())
    if status and result.stderr:
        raise SystemExit(f"{line}: {result.stderr}")
    return seconds, peak


def exports(folder: Path, wanted: set[str]) -> Iterator[tuple[str, Cost]]:
    lines = {
        "compare": "compare out out",
        "import": "import out/annotations.json episodes",
    }
    for name in (name for name in EXPORT_FORMATS if not wanted or name in wanted):
        shutil.rmtree(folder / "out", ignore_errors=True)
        yield name, cost(folder, f"export episodes --format {name} -o out")
        for verb, line in lines.items() if name == "coco" else ():
            yield verb, cost(folder, line)
    shutil.rmtree(folder / "out", ignore_errors=True)


def on_dataset(folder: Path, wanted: set[str]) -> Iterator[tuple[str, Cost]]:
    (folder / "episodes/.robot_annotate_index").unlink(missing_ok=True)
    lines = {
        "events": "events episodes",
        "info": "info episodes",
        "open_episode": "",
        "find, indexing": "find episodes",
        "find": "find episodes --event grasp --rank unusual",
        "check": "check episodes",
        "report": "report episodes -o report.html",
        "recover": "recover episodes",
    }
    for name, line in lines.items():
        if not wanted or name.partition(",")[0] in wanted:
            yield name, cost(folder, line)
    yield from exports(folder, wanted)
    if not wanted or "rename" in wanted:
        yield "rename", cost(folder, "rename episodes action release let_go")


def on_bag(folder: Path, wanted: set[str]) -> Iterator[tuple[str, Cost]]:
    for verb in ("init", "doctor", "calibrate", "replay"):
        if (
            not wanted
            or verb in wanted
            or (verb == "replay" and not (folder / "episodes").exists())
        ):
            options = " -c config.yaml" * (verb != "init") + " -o episodes" * (verb == "replay")
            if verb == "replay":
                shutil.rmtree(folder / "episodes", ignore_errors=True)
            yield verb, cost(folder, f"{verb} bag{options}")
    yield from on_dataset(folder, wanted)
    if not wanted or "review" in wanted:
        with reviewing(folder / "episodes") as (page, link):
            yield "review: open", (opening(page, link, "#views canvas[data-row]"), np.nan)
            seeks = [seeking(page, at) / 1000 for at in (50, 10, 40, 20, 30)]
            yield "review: first seek", (seeks[0], np.nan)
            yield "review: seek", (statistics.median(seeks), np.nan)


def tabulate(
    title: str, small: Iterator[tuple[str, Cost]], large: Iterator[tuple[str, Cost]], ratio: float
) -> None:
    usual, rows = dict(small), []
    for name, (seconds, peak) in large:
        figures = (*usual[name], seconds, peak, seconds / usual[name][0] / ratio)
        rows.append([name, *(f"{x:.{d}f}" for x, d in zip(figures, (2, 0, 2, 0, 2), strict=True))])
        print(" ", *rows[-1], file=sys.stderr)
    columns = ["", "usual, s", "MB", "large, s", "MB", "growth"]
    print_table(f"{title}: {ratio:.0f} times the input", columns, rows)


def long(folder: Path, args: argparse.Namespace) -> None:
    shapes = {"usual": (1, 2, 60), "large": (2, 6, 60 * args.minutes)}
    for name, shape in shapes.items():
        if not (folder / name).exists():
            write_cell(folder / name, *shape)
    sizes = [sum(p.stat().st_size for p in (folder / name).glob("bag/*")) for name in shapes]
    costs = (on_bag(folder / name, set(args.only)) for name in shapes)
    tabulate(f"{args.minutes:g} min", *costs, sizes[1] / sizes[0])


def many(folder: Path, args: argparse.Namespace) -> None:
    counts = args.episodes // 10, args.episodes
    if not (one := folder / "one").exists():
        write_cell(one, 1, 2, 1)
        replay(one / "bag", one / "episodes", one / "config.yaml")
    for count in counts:
        shutil.rmtree(folder / str(count), ignore_errors=True)
        copies(find_episodes(one / "episodes")[0], folder / str(count) / "episodes", count)
    costs = (on_dataset(folder / str(count), set(args.only)) for count in counts)
    tabulate(f"{args.episodes} episodes", *costs, 10)


MEASURES = {"long": long, "many": many}


def main() -> None:
    parser = measures_parser(__doc__, MEASURES)
    parser.add_argument("--minutes", type=float, default=60, help="of the long episode")
    parser.add_argument("--episodes", type=int, default=10_000)
    parser.add_argument("--only", nargs="+", default=[], help="verbs and formats")
    parser.add_argument("--keep", type=Path, help="a folder for the inputs, to use them again")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="robot_annotate_bench_") as scratch:
        for measure in args.measures or MEASURES.values():
            measure(args.keep or Path(scratch), args)


if __name__ == "__main__":
    main()
