"""What many tests need: the command line, and bags made or read without the product."""

import http.client
import json
import time
from collections import defaultdict
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from click.testing import CliRunner
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer

from constructed_streams import START, STORE, batch, message
from robot_annotate.cli import verbs
from robot_annotate.core.time import SECOND

ROOT = Path(__file__).resolve().parents[1]
SAMPLE = ROOT / "sample"
DATA = ROOT.parent / "shared" / "data"
needs_recordings = pytest.mark.skipif(not DATA.is_dir(), reason="the public recordings are absent")


def cli(*arguments, status=0):
    """Run a verb. A traceback fails the test."""
    result = CliRunner().invoke(verbs, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def json_lines(*arguments, status=0):
    return [
        json.loads(line) for line in cli(*arguments, "--json", status=status).stdout.splitlines()
    ]


def commands(*timed_lines):
    """A batch of command lines, from (seconds, line) pairs."""
    kind = "std_msgs/msg/String"
    times = [START + round(seconds * SECOND) for seconds, _ in timed_lines]
    return batch("/annotate/command", kind, times, [message(kind, line) for _, line in timed_lines])


def write_mcap(path, batches, **options):
    """A bare MCAP file, written by the reference library."""
    with path.open("wb") as file:
        writer = Writer(file, **{"compression": CompressionType.NONE} | options)
        writer.start("ros2")
        rows = []
        for topic, times, payloads in batches:
            known = topic.type in STORE.fielddefs
            text = STORE.generate_msgdef(topic.type, ros_version=2)[0] if known else ""
            schema = writer.register_schema(topic.type, "ros2msg" * known, text.encode())
            channel = writer.register_channel(topic.name, "cdr", schema)
            rows += zip(
                np.asarray(times).tolist(), [channel] * len(payloads), payloads, strict=True
            )
        for time_ns, channel, payload in sorted(rows, key=lambda row: row[0]):
            writer.add_message(channel, time_ns, bytes(payload), time_ns)
        writer.finish()
    return path


def stored(path):
    """Each topic's payloads in an episode or one file, as the reference library reads them."""
    payloads = defaultdict(list)
    files = sorted(path.glob("*.mcap"), key=lambda p: (len(p.name), p)) if path.is_dir() else [path]
    for name in files:
        with name.open("rb") as file:
            for _, channel, record in make_reader(file, validate_crcs=True).iter_messages():
                payloads[channel.topic].append(record.data)
    return payloads


def until(condition, what="", seconds=60):
    """Wait for something to become true, and return it."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"never happened: {what() if callable(what) else what}"
        time.sleep(0.02)
    return result


def get(link, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(link).port)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    return response.status, response.read()
