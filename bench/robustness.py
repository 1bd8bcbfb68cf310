"""Kills and a soak, on real processes under the signals load; and the memory of a long replay.

    scripts/env scripts/isolated python bench/robustness.py [MEASURE...]

kills   SIGKILL at random moments of a take; the next start recovers, and each episode is checked
soak    back-to-back episodes: messages lost inside them, and the growth of resident memory
memory  peak resident memory of `replay`, on 1 GB and 10 GB of the cell load; needs 22 GB in TMPDIR

The publisher has Fast DDS's default settings, as a robot's driver does.
"""

import argparse
import json
import os
import random
import signal
import subprocess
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
from loads import SECOND, Stream, streams_by_process, streams_of, write_bag
from publish import keep_dds_local, publishing
from robot_annotate import find_episodes, open_episode
from robot_annotate.core.resources import DDS_PROFILE
from side_by_side import Row, at_most, measures_parser, run_in_scratch_folders
from trial import running

ONE_GIGABYTE_SECONDS = 15.2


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


def missing_and_last(folder: Path, streams: list[Stream]) -> tuple[int, int]:
    """How many messages are missing inside an episode, and its last stamp, read by `mcap`."""
    stamps: dict[str, list[int]] = {stream.topic: [] for stream in streams}
    by_topic = {stream.topic: stream for stream in streams}
    for path in folder.glob("*.mcap"):
        with path.open("rb") as file:
            for _, channel, message in make_reader(file, True).iter_messages(list(by_topic)):
                stamps[channel.topic].append(by_topic[channel.topic].stamp_of(message.data))
    steps = (np.diff(stamps[s.topic]) * s.rate_hz / SECOND for s in streams)
    return sum(int(np.abs(np.round(step) - 1).sum()) for step in steps), min(
        own[-1] for own in stamps.values()
    )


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
        f"replay's peak memory, 10 GB / 1 GB {json.dumps([round(p) for p in peaks])} MB",
        peaks[1] / peaks[0],
        1.25,
    )


MEASURES = {"kills": kills, "soak": soak, "memory": memory}


def main() -> None:
    parser = measures_parser(__doc__, MEASURES)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--minutes", type=float, default=30, help="of the soak")
    parser.add_argument("--episodes", type=int, default=200, help="of the soak")
    args = parser.parse_args()
    keep_dds_local()
    os.environ["ROS_DOMAIN_ID"] = "101"
    signal.signal(signal.SIGINT, signal.default_int_handler)
    run_in_scratch_folders(args.measures or MEASURES.values(), args)


if __name__ == "__main__":
    main()
