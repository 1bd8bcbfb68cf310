"""One run of one recorder under one load, judged from outside: by its processes and its files."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import psutil
import rclpy
from mcap.reader import NonSeekingReader
from rclpy.signals import SignalHandlerOptions

from baseline import message_class
from loads import SECOND, Stream
from publish import publishing
from side_by_side import Figures

WARM_UP_SECONDS = 4  # unmeasured: discovery, imports on first use, an episode's start
DRAIN_SECONDS = 1

Recorder = Callable[[Path, Sequence[Stream]], list[str]]
"""Gives the command that records the streams into a folder."""


def ros2_bag(folder: Path, streams: Sequence[Stream]) -> list[str]:
    return ["ros2", "bag", "record", "--all", "--storage", "mcap", "-o", str(folder / "bag")]


def baseline(folder: Path, streams: Sequence[Stream]) -> list[str]:
    script = str(Path(__file__).with_name("baseline.py"))
    topics = [f"{stream.topic}:{stream.msgtype}" for stream in streams]
    return [sys.executable, script, str(folder / "baseline.mcap"), *topics]


def suite(folder: Path, streams: Sequence[Stream]) -> list[str]:
    return ["robot-annotate", "run", "-o", str(folder / "episodes"), "--start"]


def suite_with_listener(folder: Path, streams: Sequence[Stream]) -> list[str]:
    return suite(folder, streams)


def recorder_alone(folder: Path, streams: Sequence[Stream]) -> list[str]:
    return [*suite(folder, streams), "--no-annotate"]


def suite_without_pre_roll(folder: Path, streams: Sequence[Stream]) -> list[str]:
    config = folder / "config.yaml"
    config.write_text("recording: {pre_roll: 0}\n")
    return [*suite(folder, streams), "--config", str(config)]


@contextmanager
def listening() -> Iterator[tuple]:
    """A node, and its subscription to the events, which makes the suite hurry."""
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("listener")
    try:
        event = message_class("robot_annotate/msg/Event")
        yield node, node.create_subscription(event, "/annotate/events", lambda _: None, 100)
    finally:
        node.destroy_node()
        rclpy.shutdown()


@contextmanager
def running(command: list[str], log: Path) -> Iterator[psutil.Process]:
    """Run a command until the block ends, then stop it as Ctrl-C would."""
    with log.open("w") as output:
        process = psutil.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    try:
        yield process
        os.killpg(process.pid, signal.SIGINT)
        if status := process.wait(timeout=120):
            raise subprocess.CalledProcessError(status, command)
    except Exception:
        print(f"{' '.join(command)} said:\n{log.read_text()[-3000:]}", file=sys.stderr)
        raise
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def usage(process: psutil.Process) -> tuple[float, int]:
    """CPU seconds so far and resident bytes, of a process, its threads and its descendants."""
    cpu, resident = 0.0, 0
    for member in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            times = member.cpu_times()
            cpu += times.user + times.system + times.children_user + times.children_system
            resident += member.memory_info().rss
    return cpu, resident


def watch(process: psutil.Process, start_ns: int, seconds: float) -> Figures:
    time.sleep(max(0, start_ns - time.time_ns()) / SECOND)
    began = time.monotonic()
    cpu_before, peak = usage(process)
    cpu = cpu_before
    while (left := began + seconds - time.monotonic()) > 0:
        time.sleep(min(0.5, left))
        cpu, resident = usage(process)
        peak = max(peak, resident)
    return {"cpu": 100 * (cpu - cpu_before) / (time.monotonic() - began), "memory": peak / 1e6}


def count_losses(folder: Path, streams: Sequence[Stream], start_ns: int, seconds: float) -> Figures:
    """Looks in the MCAP files for the stamp of every message sent after the warm-up."""
    by_topic = {stream.topic: stream for stream in streams}
    first_ns = start_ns + WARM_UP_SECONDS * SECOND
    missing = {
        stream.topic: {
            t for t in stream.stamps(start_ns, WARM_UP_SECONDS + seconds) if t >= first_ns
        }
        for stream in streams
    }
    sent = sum(map(len, missing.values()))
    for path in folder.rglob("*.mcap"):
        with path.open("rb") as file:
            reader = NonSeekingReader(file)
            for _, channel, message in reader.iter_messages(by_topic, log_time_order=False):
                missing[channel.topic].discard(by_topic[channel.topic].stamp_of(message.data))
    return {
        "sent": sent,
        "lost": sum(map(len, missing.values())),
        "lost_large": sum(len(missing[stream.topic]) for stream in streams if stream.is_large),
    }


def trial(recorder: Recorder, groups: Sequence[Sequence[Stream]], seconds: float) -> Figures:
    """CPU in percent of one core, peak resident MB, messages sent and lost, publisher lag in s."""
    streams = [stream for group in groups for stream in group]
    with tempfile.TemporaryDirectory(prefix="robot_annotate_bench_") as name:
        folder = Path(name)
        with (
            publishing(groups) as publishers,
            listening() if recorder is suite_with_listener else nullcontext(),
            running(recorder(folder, streams), folder / "log") as process,
        ):
            start_ns = publishers.start(WARM_UP_SECONDS + seconds)
            figures = watch(process, start_ns + WARM_UP_SECONDS * SECOND, seconds)
            figures["behind"] = publishers.wait().behind_seconds
            time.sleep(DRAIN_SECONDS)
        return figures | count_losses(folder, streams, start_ns, seconds)
