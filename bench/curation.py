"""The dataset commands and the review page, on large inputs. Needs no ROS.

    PYTHONPATH=.:test python bench/curation.py [MEASURE...]

faults   planted faults that `check` finds, and clean episodes that it fails
check    `check` on 2 GB episodes of the cell load, against real time
find     `find`, and the review page's list, over 10,000 episodes; needs Chromium
review   opening a 2 GB episode, and seeking in it; needs Chromium
memory   peak memory of a LeRobot export of 10 and of 100 episodes
lerobot  that export against LeRobotDataset's own writer; run it with scripts/test-models
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import faults as planted
from loads import streams_of, write_bag
from offline import COMMAND, TWO_GIGABYTES_SECONDS, compare
from robot_annotate import check_episode, export, open_episode, replay
from robot_annotate.codec.images import pixels
from side_by_side import (
    Row,
    at_least,
    at_most,
    measures_parser,
    medians,
    run_in_scratch_folders,
)
from sim.episode import write_episode
from support import SAMPLE


def copies(episode: Path, folder: Path, count: int) -> Path:
    for number in range(count):
        shutil.copytree(episode, folder / f"{number:05d}", copy_function=os.link)
    return folder


def large_episode(folder: Path) -> Path:
    write_bag(folder / "bag", streams_of("cell"), TWO_GIGABYTES_SECONDS)
    return replay(folder / "bag", folder / "one")[0]


@contextmanager
def reviewing(folder: Path) -> Iterator[tuple]:
    from playwright.sync_api import sync_playwright

    command = [COMMAND, "review", folder, "--port", "0"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as driver,
    ):
        link = re.search(r"http://\S+", server.stdout.readline())[0]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 860})
        page.goto(f"{link}static/style.css")  # the browser's own start is not measured
        try:
            yield page, link
        finally:
            server.kill()


def opening(page, link: str, selector: str) -> float:
    began = time.perf_counter()
    page.goto(link, wait_until="commit")
    page.wait_for_function("selector => document.querySelector(selector)", arg=selector, polling=10)
    return time.perf_counter() - began


def seeking(page, seconds: float) -> float:
    """Milliseconds until two cameras show that time."""
    script = """async (time) => {
        const canvases = [...document.querySelectorAll("#views canvas")].slice(0, 2);
        const rows = canvases.map((canvas) => canvas.dataset.row);
        const [session, began] = [await import("/static/session.js"), performance.now()];
        session.seek(time);
        while (canvases.some((canvas, index) => canvas.dataset.row === rows[index]))
            await new Promise((resolve) => setTimeout(resolve, 1));
        const took = performance.now() - began;
        await new Promise((resolve) => setTimeout(resolve, 300));
        return took;
    }"""
    return page.evaluate(script, seconds)


def faults(folder: Path, args: argparse.Namespace) -> Iterator[Row]:
    def flagged(path: Path, *levels: str) -> set[str]:
        return {finding.check for finding in check_episode(path) if finding.level in levels}

    clean, found = replay(SAMPLE, folder / "clean"), []
    for seed in range(100, 110):
        rng = np.random.default_rng(seed)
        for fault, checks in planted.IN_STREAMS.items():
            path = planted.with_stream_fault(fault, rng, folder / f"{seed}{fault.__name__}")
            found.append(checks <= flagged(path, "warn", "fail"))
        for name in planted.IN_LABELS:
            planted.plant_label_fault(
                name, rng, path := shutil.copytree(clean[0], folder / f"{seed}{name}")
            )
            found.append(name in flagged(path, "warn", "fail"))
    for seed in range(10000, 10040):
        write_episode(folder / str(seed), seed)
        clean += replay(
            folder / str(seed) / "bag", folder / "clean", folder / str(seed) / "config.yaml"
        )
    yield at_least(f"share of {len(found)} planted faults found", float(np.mean(found)), 0.95)
    yield at_most(
        f"clean episodes failed, of {len(clean)}", sum(bool(flagged(p, "fail")) for p in clean), 0
    )


def check(folder: Path, args: argparse.Namespace) -> Iterator[Row]:
    dataset, count = copies(large_episode(folder), folder / "many", 20), 20
    script = 'rm -f "$1"/.robot*; "$0" check "$1" || true'
    wall = compare(
        "check, not yet indexed", {"check": ["sh", "-c", script, COMMAND, dataset]}, args.runs
    )
    yield at_least("check / real time", count * TWO_GIGABYTES_SECONDS / wall["check"], 200)


def find(folder: Path, args: argparse.Namespace) -> Iterator[Row]:
    write_bag(folder / "bag", streams_of("signals"), 1)
    dataset = copies(replay(folder / "bag", folder / "one")[0], folder / "many", 10_000)
    subprocess.run([COMMAND, "find", dataset, "--jobs", "2"], check=True, capture_output=True)
    commands = {"find": [COMMAND, "find", dataset, "--without-event", "drop"]}
    yield at_most(
        "find over 10,000 episodes", compare("find", commands, args.runs)["find"], 1, " s"
    )
    with reviewing(dataset) as (page, link):
        seconds = statistics.median(opening(page, link, "#list div") for _ in range(args.runs))
    yield at_most("the review page lists them", seconds, 1, " s")


def review(folder: Path, args: argparse.Namespace) -> Iterator[Row]:
    dataset, opens = large_episode(folder).parent, []
    for _ in range(args.runs):
        with reviewing(dataset) as (page, link):
            opens.append(opening(page, link, "#views canvas[data-row]"))
            seeks = [
                seeking(page, float(at)) for at in np.random.default_rng(0).permutation(29)[:10] + 1
            ]
    yield at_most("a 2 GB episode opens", statistics.median(opens), 1, " s")
    yield at_most("a seek shows both cameras", statistics.median(seeks), 100, " ms")


def memory(folder: Path, args: argparse.Namespace) -> Iterator[Row]:
    episode, peaks = replay(SAMPLE, folder / "one")[0], []
    for count in (10, 100):
        dataset = copies(episode, folder / str(count), count)
        process = subprocess.Popen(
            [COMMAND, "export", dataset, "--format", "lerobot", "-o", f"{dataset}_out"]
        )
        peaks.append(os.wait4(process.pid, 0)[2].ru_maxrss)
    yield at_most("export's peak memory, 100 / 10 episodes", peaks[1] / peaks[0], 1.25)


def lerobot(folder: Path, args: argparse.Namespace) -> Iterator[Row]:
    import av
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    episode = open_episode(replay(SAMPLE, folder / "one")[0])
    frames, cameras = episode.frames, {}
    for name in ("scene_camera", "wrist_camera"):
        images = episode.messages(f"/{name}/image_raw/compressed")
        cameras[f"observation.images.{name}"] = [
            pixels(images.topic.type, p) for p in images.many(slice(-1))
        ]
    state = np.nan_to_num(frames.arms["arm"].position).astype(np.float32)

    def ours(out: Path) -> None:
        export(episode.path, out, "lerobot")

    def theirs(out: Path) -> None:
        features = {
            key: {"dtype": "video", "shape": own[0].shape, "names": ["height", "width", "channels"]}
            for key, own in cameras.items()
        }
        features |= {
            key: {"dtype": "float32", "shape": (7,), "names": None}
            for key in ("observation.state", "action")
        }
        dataset = LeRobotDataset.create(
            "local/bench", 10, features, root=out, image_writer_threads=4
        )
        for row, pictures in enumerate(zip(*cameras.values(), strict=True)):
            values = {
                "observation.state": state[row],
                "action": state[row + 1],
                "task": episode.instruction,
            }
            dataset.add_frame(values | dict(zip(cameras, pictures, strict=True)))
        dataset.save_episode()
        dataset.finalize()

    def measured(write) -> dict[str, float]:
        shutil.rmtree(out := folder / "out", ignore_errors=True)
        began = time.perf_counter()
        write(out)
        seconds, key = time.perf_counter() - began, next(iter(cameras))
        with av.open(str(next(out.glob(f"videos/{key}/*/*.mp4")))) as video:
            pairs = zip(video.decode(video=0), cameras[key], strict=False)
            error = np.mean(
                [((f.to_ndarray(format="rgb24") - p.astype(float)) ** 2).mean() for f, p in pairs]
            )
        size = sum(path.stat().st_size for path in out.rglob("*.mp4"))
        return {"seconds": seconds, "bytes": size, "psnr": 10 * np.log10(255**2 / error)}

    a, b = medians(
        {"ours": lambda: measured(ours), "theirs": lambda: measured(theirs)}, args.runs
    ).values()
    yield at_least("export speed / LeRobotDataset's", b["seconds"] / a["seconds"], 2)
    yield at_most("its videos' size / LeRobotDataset's", a["bytes"] / b["bytes"], 1.25)
    yield at_least("its PSNR less LeRobotDataset's", a["psnr"] - b["psnr"], -1, " dB")


MEASURES = {measure.__name__: measure for measure in (faults, check, find, review, memory, lerobot)}


def main() -> None:
    args = measures_parser(__doc__, MEASURES).parse_args()
    run_in_scratch_folders(args.measures or list(MEASURES.values())[:-1], args)


if __name__ == "__main__":
    main()
