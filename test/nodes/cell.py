"""A robot cell on real DDS: drivers in this process, and the product in its own."""

import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from contextlib import ExitStack, suppress

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

import constructed_streams as streams
from robot_annotate import find_episodes, open_episode
from robot_annotate.nodes.interfaces import message_class
from support import until

PRODUCT = (sys.executable, "-m", "robot_annotate")
NUMBERS_MESSAGES = "cyclonedds" not in rclpy.get_rmw_implementation_identifier()
"""Whether the middleware gives sequence numbers, without which losses are only estimated."""


def wrench(stamp, count):
    force = streams.message("Vector3", *np.random.default_rng(count).normal(0, 0.05, 3))
    torque = streams.message("Vector3", 0.0, 0.0, count * 1e-9)
    return streams.message(
        "WrenchStamped", streams.header(stamp, "tool0"), streams.message("Wrench", force, torque)
    )


def image(stamp, count, size=16):
    pixels = np.full(size * size, count % 256, np.uint8)
    header = streams.header(stamp, "optical")
    return streams.message("sensor_msgs/msg/Image", header, size, size, "mono8", 0, size, pixels)


def mount(child):
    pose = streams.transform(0, "base_link", child, (0, 0, 0, 0, 0, 0, 1.0))
    return lambda *_: streams.message("tf2_msgs/msg/TFMessage", [pose])


class Driver:
    """Publishes `make(stamp, count)` at a rate, or once if that is 0, and keeps what it sent."""

    def __init__(self, cell, name, make, rate, reliable=True, latched=False):
        qos = QoSProfile(depth=1 if latched else 1000)
        if not reliable:
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        if latched:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        self.kind = make(0, 0).__msgtype__
        self.publisher = cell.node.create_publisher(message_class(self.kind), name, qos)
        self.sent, self.times, self.paused = [], [], False
        self._cell, self._make, self._done = cell, make, threading.Event()
        self._thread = threading.Thread(target=self._run, args=(rate,))
        self._thread.start()

    def _run(self, rate):
        while not self._done.wait(1 / rate if rate else 0):
            if not self.paused:
                self.send()
            if not rate:
                return

    def send(self):
        message = self._make(self._cell.now(), len(self.sent))
        payload = bytes(streams.STORE.serialize_cdr(message, self.kind))
        self.publisher.publish(payload + bytes(-len(payload) % 4))
        self.times.append(time.time_ns())
        self.sent.append(payload + bytes(-len(payload) % 4))

    def flow(self, count=20):
        """Wait until so many more have been sent."""
        wanted = len(self.sent) + count
        until(lambda: len(self.sent) >= wanted)

    def stop(self):
        if not self._done.is_set():
            self._done.set()
            self._thread.join()
            self._cell.node.destroy_publisher(self.publisher)


class Process(subprocess.Popen):
    def __init__(self, command, log, **options):
        self.log = log
        with log.open("w") as file:
            super().__init__(
                [*map(str, command)],
                **{"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file} | options,
                start_new_session=True,
            )

    @property
    def output(self):
        return self.log.read_text()

    def says(self, text):
        until(lambda: text in self.output or self.poll() is not None, lambda: self.output)
        assert text in self.output, self.output

    def ends(self, status=0):
        assert self.wait(120) == status and "Traceback" not in self.output, self.output
        return self.output

    def interrupt(self, status=0):
        os.killpg(self.pid, signal.SIGINT)
        return self.ends(status)

    def destroy(self):
        if self.poll() is None:  # gently first, so that DDS clears its shared memory
            os.killpg(self.pid, signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                self.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()


class Cell(ExitStack):
    def __init__(self, folder, domain):
        super().__init__()
        self.folder, self.output, self.now = folder, folder / "episodes", time.time_ns
        context = rclpy.Context()
        rclpy.init(
            context=context, domain_id=domain, signal_handler_options=SignalHandlerOptions.NO
        )
        self.callback(context.shutdown)
        self.node = rclpy.create_node("cell", context=context)
        self.callback(self.node.destroy_node)
        executor, done = SingleThreadedExecutor(context=context), threading.Event()
        executor.add_node(self.node)

        def spin():
            while not done.is_set():
                executor.spin_once(0.05)

        thread = threading.Thread(target=spin)
        thread.start()
        self.callback(thread.join)
        self.callback(done.set)
        self.attach("")

    def attach(self, namespace):
        """Talk to the recorder in a namespace."""
        self.statuses = self.listen(f"{namespace}/annotate/status", "robot_annotate/msg/Status")
        self._commands = self.publisher(
            f"{namespace}/annotate/typed_command", "robot_annotate/msg/Command"
        )

    def publisher(self, name, kind):
        return self.node.create_publisher(message_class(kind), name, 1000)

    def listen(self, name, kind, raw=False):
        heard = []
        self.node.create_subscription(
            message_class(kind), name, lambda message: heard.append(message), 5000, raw=raw
        )
        return heard

    def drive(self, name, make, rate, **qos):
        driver = Driver(self, name, make, rate, **qos)
        self.callback(driver.stop)
        return driver

    def start(self, *command, **options):
        process = Process(command, self.folder / f"{uuid.uuid4().hex}.log", **options)
        self.callback(process.destroy)
        return process

    def product(self, *arguments, **options):
        return self.start(*PRODUCT, *arguments, **options)

    def run(self, *arguments, config=None, output=None, **options):
        if config is not None:
            (self.folder / "config.yaml").write_text(config)
            arguments = ("--config", self.folder / "config.yaml", *arguments)
        return self.product("run", "-o", output or self.output, *arguments, **options)

    def status(self, condition):
        """Wait for a new status that meets a condition."""
        seen = len(self.statuses)
        return until(
            lambda: next(filter(condition, self.statuses[seen:]), None), lambda: self.statuses[-1:]
        )

    def hears(self, *names):
        """Wait until the recorder is receiving these topics."""

        def receiving(status):
            return {s.topic for s in status.streams if s.messages and s.state == "ok"} >= set(names)

        return self.status(receiving)

    def send(self, line, accepted=True):
        """Send a typed command, and return its reply."""
        until(lambda: self._commands.get_subscription_count() and self.statuses)
        key = uuid.uuid4().hex
        self._commands.publish(self._commands.msg_type(id=key, verb=line))
        reply = until(
            lambda: next((s.reply for s in self.statuses if s.reply.id == key), None), line
        )
        assert reply.accepted == accepted, reply
        return reply

    def call(self, name, kind, **fields):
        service = message_class(kind)
        client = self.node.create_client(service, name)
        until(client.service_is_ready, name)
        answer = client.call_async(service.Request(**fields))
        until(answer.done, name)
        return answer.result()

    def episodes(self, folder=None):
        return [open_episode(path) for path in find_episodes(folder or self.output, discarded=True)]


def is_run_of(part, whole):
    """Whether `part` is an unbroken, non-empty stretch of `whole`."""
    return bool(part) and part == whole[(first := whole.index(part[0])) : first + len(part)]


def executable(name):
    from ament_index_python.packages import get_package_prefix

    return f"{get_package_prefix('robot_annotate')}/lib/robot_annotate/{name}"
