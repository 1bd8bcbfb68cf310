"""Kills, a soak and heavy cameras, on real processes; and the memory of a long replay.

    scripts/env scripts/isolated python bench/robustness.py [MEASURE...]

kills      SIGKILL at random moments of a take under the signals load; then each episode is checked
soak       back-to-back episodes: messages lost inside them, and the growth of resident memory
cameras    one take of four raw 1080p cameras and the signals; needs 0.75 GB a second in TMPDIR
slow_disk  the same, with writes held to half of the data's rate
memory     peak resident memory of `replay`, on 1 GB and 10 GB of the cell load; needs 22 GB

For kills and soak the publisher has Fast DDS's default settings, as a robot's driver does. With
cameras, every process has the profile that ships. For a short run, use
--kills 5 --minutes 1 --episodes 10 --seconds 3.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import rclpy
from mcap.reader import make_reader
from rclpy.signals import SignalHandlerOptions

from baseline import message_class
from loads import (
    SECOND,
    Stream,
    camera_streams,
    signal_streams,
    streams_by_process,
    streams_of,
    write_bag,
)
from publish import keep_dds_local, publishing
from robot_annotate import find_episodes, open_episode
from robot_annotate.core.resources import DDS_PROFILE
from side_by_side import Row, at_most, measures_parser, run_in_scratch_folders
from trial import running

ONE_GIGABYTE_SECONDS = 15.2
BEFORE_START_SECONDS = 5  # long enough to fill the pre-roll
EDGE_NS = SECOND // 2  # a message stamped this near the end of a take may arrive after it


class Operator:
    """Gives commands, and waits for their acknowledgement."""

    def __init__(self) -> None:
        self._node = rclpy.create_node("operator")
        self._statuses: list = []
        command, status = (message_class(f"robot_annotate/msg/{n}") for n in ("Command", "Status"))
        self._commands = self._node.create_publisher(command, "/annotate/typed_command", 10)
        self._node.create_subscription(
            status, "/annotate/status", lambda s: self._statuses.append(s), 100
        )

    def send(self, line: str, seconds: float = 30) -> bool:
        key, deadline = uuid.uuid4().hex, time.monotonic() + seconds
        self._statuses.clear()
        self._commands.publish(self._commands.msg_type(id=key, verb=line))
        while time.monotonic() < deadline:
            rclpy.spin_once(self._node, timeout_sec=0.05)
            if replies := [status.reply for status in self._statuses if status.reply.id == key]:
                return replies[0].accepted
        return False

    def await_ready(self, streams: int) -> None:
        while not self.send("set ready yes", 0.3) or not self._flowing(streams):
            time.sleep(0.1)

    def _flowing(self, streams: int) -> bool:
        return sum(s.rate_hz > 100 for s in self._statuses[-1].streams) >= streams


@contextmanager
def graph() -> Iterator[Operator]:
    """Joins as `robot-annotate tag` does."""
    with patch.dict(os.environ, FASTRTPS_DEFAULT_PROFILES_FILE=str(DDS_PROFILE)):
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        operator = Operator()
    try:
        yield operator
    finally:
        rclpy.shutdown()


def stored_stamps(folder: Path, streams: list[Stream]) -> dict[str, set[int]]:
    """Each stream's stamps in an episode, as the `mcap` library reads them."""
    stamps: dict[str, set[int]] = {stream.topic: set() for stream in streams}
    by_topic = {stream.topic: stream for stream in streams}
    for path in folder.glob("*.mcap"):
        with path.open("rb") as file:
            reader = make_reader(file, validate_crcs=True)
            for _, channel, message in reader.iter_messages(list(by_topic)):
                stamps[channel.topic].add(by_topic[channel.topic].stamp_of(message.data))
    return stamps


def missing_and_last(folder: Path, streams: list[Stream]) -> tuple[int, int]:
    """How many messages are missing inside an episode, and the stamp up to which it has all."""
    stamps = stored_stamps(folder, streams)
    steps = (np.diff(sorted(stamps[s.topic])) * s.rate_hz / SECOND for s in streams)
    missing = sum(int(np.abs(np.round(step) - 1).sum()) for step in steps)
    return missing, min(map(max, stamps.values()))


def kills(folder: Path, args: argparse.Namespace) -> Iterator[Row]:
    streams, output = streams_of("signals"), folder / "episodes"
    command = ["robot-annotate", "run", "-o", str(output), "--port", "0"]
    load = ["python", str(Path(__file__).with_name("publish.py")), "signals", "--seconds", "1e5"]
    takes, chance = [], random.Random(0)
    for take in range(args.kills):
        # A killed node lingers in its domain, and holds up the publishers that it had.
        os.environ["ROS_DOMAIN_ID"] = str(1 + take % 90)
        driver = subprocess.Popen(load, start_new_session=True, stderr=subprocess.DEVNULL)
        recorder = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        with graph() as operator:
            operator.await_ready(len(streams))
            assert operator.send(f"start take {take}")
            deadline, notes = time.monotonic() + chance.uniform(0, 1.5), 0
            while (left := deadline - time.monotonic()) > 0:
                notes += operator.send(f"note {notes}")
                time.sleep(min(chance.uniform(0, 0.5), left))
            recorder.kill()
            takes.append((time.time_ns(), notes))
        recorder.wait()
        os.killpg(driver.pid, signal.SIGINT)
        driver.wait()
    subprocess.run(["robot-annotate", "recover", output], check=True)
    bad, worst_ns = abs(len(takes) - len(find_episodes(output))), 0
    for path in find_episodes(output):
        episode = open_episode(path)
        killed_ns, notes = takes[int(episode.instruction.split()[-1])]
        missing, last_ns = missing_and_last(path, streams)
        kept = sum(tag.verb == "note" for tag in episode.tags) == notes
        if missing or episode.warnings or not kept or episode.ending.reason != "interrupted":
            bad += 1
            print(f"{episode.name}: {missing} missing, commands kept: {kept}", episode.warnings)
            print(episode.incidents)
        worst_ns = max(worst_ns, killed_ns - last_ns)
    yield at_most(f"bad episodes after {args.kills} kills", bad, 0)
    yield at_most("the most data lost to a kill", worst_ns / SECOND, 1, " s")


def soak(folder: Path, args: argparse.Namespace) -> Iterator[Row]:
    groups, output, seconds = streams_by_process("signals"), folder / "episodes", 60 * args.minutes
    command = ["robot-annotate", "run", "-o", str(output)]
    resident = []
    with (
        publishing(groups) as publishers,
        running(command, folder / "log") as process,
        graph() as operator,
    ):
        publishers.start(seconds + 10)
        operator.await_ready(len(groups[0]))
        began = time.monotonic()
        for take in range(args.episodes):
            assert operator.send("start") and operator.send("action approach")
            time.sleep(max(began + (take + 1) * seconds / args.episodes - time.monotonic(), 0))
            assert operator.send("stop success")
            if time.monotonic() - began > min(60, seconds / 2):
                resident.append(process.memory_info().rss / 1e6)
        publishers.wait()
    episodes = find_episodes(output)
    lost = sum(missing_and_last(path, groups[0])[0] for path in episodes)
    yield at_most(f"messages lost inside {len(episodes)} episodes in {args.minutes:g} min", lost, 0)
    yield at_most(
        f"growth from {resident[0]:.0f} MB after the first minute",
        max(resident) - resident[0],
        10,
        " MB",
    )


def cameras(folder: Path, args: argparse.Namespace) -> Iterator[Row]:
    return heavy_take(folder, args, disk_share=None)


def slow_disk(folder: Path, args: argparse.Namespace) -> Iterator[Row]:
    return heavy_take(folder, args, disk_share=0.5)


def heavy_take(folder: Path, args: argparse.Namespace, disk_share: float | None) -> Iterator[Row]:
    """`disk_share` is the disk's speed as a share of the data's rate; None for the real disk."""
    width = args.height * 16 // 9
    groups = [signal_streams(1)]
    groups += [camera_streams(f"cam{n}", n, args.height, width) for n in range(args.cameras)]
    streams = [stream for group in groups for stream in group]
    command = ["robot-annotate", "run", "-o", str(folder / "episodes")]
    if disk_share:
        speed = disk_share * sum(s.rate_hz * s.payloads.shape[1] for s in streams)
        command[:1] = [sys.executable, str(Path(__file__).with_name("slow_disk.py")), str(speed)]
    seconds = BEFORE_START_SECONDS + args.seconds + 2
    with (
        patch.dict(os.environ, FASTRTPS_DEFAULT_PROFILES_FILE=str(DDS_PROFILE)),
        running(command, folder / "log") as process,
        publishing(groups) as publishers,
        graph() as operator,
    ):
        start_ns = publishers.start(seconds)
        time.sleep(BEFORE_START_SECONDS)
        assert operator.send("force-start")
        time.sleep(args.seconds)
        assert operator.send("stop")
        behind_seconds = publishers.wait().behind_seconds
        peak = peak_resident_bytes(process)

    (episode,) = map(open_episode, find_episodes(folder / "episodes"))
    window = range(episode.header.begin_ns, episode.ending.end_ns - EDGE_NS)
    sent = {s.topic: {t for t in s.stamps(start_ns, seconds) if t in window} for s in streams}
    kept = stored_stamps(episode.path, streams)
    missing = {topic: len(stamps - kept[topic]) for topic, stamps in sent.items()}
    counted = {health.topic: max(health.lost, 0) + health.overflow for health in episode.streams}
    images = [stream.topic for stream in streams if stream.is_large]
    for health in episode.streams:
        if missing.get(health.topic):
            counts = f"lost in transport {health.lost}, overflow {health.overflow}"
            print(f"{health.topic}: {missing[health.topic]} missing; counted: {counts}")
    lost_images = sum(missing[topic] for topic in images)
    case = f"{args.cameras} x {args.height}p" + (", slow disk" if disk_share else "")
    yield at_most(f"{case}: how late the publishers ran", behind_seconds, 0.2, " s")
    yield at_most(f"{case}: signal messages lost", sum(missing.values()) - lost_images, 0)
    if disk_share:
        uncounted = sum(max(missing[topic] - counted[topic], 0) for topic in images)
        yield at_most(f"{case}: of {lost_images} lost images, those not counted", uncounted, 0)
    else:
        total = sum(len(sent[topic]) for topic in images)
        yield at_most(f"{case}: images lost, of {total}", lost_images, 0)
    yield at_most(f"{case}: peak resident memory", peak / 1e9, 1.5, " GB")


def peak_resident_bytes(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def memory(folder: Path, args: argparse.Namespace) -> Iterator[Row]:
    peaks = []
    for gigabytes in (1, 10):
        with tempfile.TemporaryDirectory(dir=folder) as name:
            write_bag(Path(name, "bag"), streams_of("cell"), gigabytes * ONE_GIGABYTE_SECONDS)
            process, peak = (
                psutil.Popen(["robot-annotate", "replay", f"{name}/bag", "-o", f"{name}/out"]),
                0,
            )
            while process.poll() is None:
                peak = max(peak, process.memory_info().rss)
                time.sleep(0.02)
            peaks.append(peak / 1e6)
    yield at_most(
        f"replay's peak memory, 10 GB / 1 GB {[round(peak) for peak in peaks]} MB",
        peaks[1] / peaks[0],
        1.25,
    )


MEASURES = {each.__name__: each for each in (kills, soak, cameras, slow_disk, memory)}


def main() -> None:
    parser = measures_parser(__doc__, MEASURES)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--minutes", type=float, default=30, help="of the soak")
    parser.add_argument("--episodes", type=int, default=200, help="of the soak")
    parser.add_argument("--seconds", type=float, default=15, help="of the take with cameras")
    parser.add_argument("--cameras", type=int, default=4)
    parser.add_argument("--height", type=int, default=1080, help="of their pictures")
    args = parser.parse_args()
    keep_dds_local()
    os.environ["ROS_DOMAIN_ID"] = "101"
    signal.signal(signal.SIGINT, signal.default_int_handler)
    run_in_scratch_folders(args.measures or MEASURES.values(), args)


if __name__ == "__main__":
    main()
