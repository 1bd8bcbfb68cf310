"""An operator's input device on the graph: it sends commands, and hears the status."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from typing import Any

from rclpy.qos import QoSProfile

from robot_annotate.codec.own_messages import decode, encode
from robot_annotate.core import topics
from robot_annotate.core.bindings import TALK, Bindings
from robot_annotate.core.config import Config
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.ontology import load_ontology
from robot_annotate.core.status import Status
from robot_annotate.core.time import SECOND, to_ns
from robot_annotate.nodes.interfaces import message_class
from robot_annotate.tagging import speech
from robot_annotate.tagging.gestures import Fired, load_bindings
from robot_annotate.tagging.grammar import parse

logger = logging.getLogger(__name__)

_GONE_S = 2.0
_COMMAND = topics.OWN_TYPES[topics.TYPED_COMMAND]


class Station:
    """The node must be spinning.

    `notify` gets a logging level and what the operator should know, from any thread.
    """

    def __init__(
        self,
        node: Any,
        config: Config,
        notify: Callable[[int, str], object],
        on_status: Callable[[Status], object] = lambda _: None,
    ) -> None:
        self.bindings: Bindings = load_bindings(config.bindings)
        self._node, self._notify, self._on_status = node, notify, on_status
        self._ontology = load_ontology(config.ontology)
        self._status, self._heard = Status(stamp_ns=0, state="waiting"), -_GONE_S
        self._publisher = node.create_publisher(
            message_class(_COMMAND), topics.TYPED_COMMAND[1:], 100
        )
        self._voice = ThreadPoolExecutor(1, "voice")
        self._listening = threading.Lock()
        self._transcriber: Future[Callable[[Any], str]] | None = None
        self.subscribe(topics.STATUS, Status, self._hear)

    @property
    def status(self) -> Status | None:
        """None while no recorder is heard."""
        return self._status if time.monotonic() - self._heard < _GONE_S else None

    @property
    def recording(self) -> bool:
        """Whether the last status said that a take is running."""
        return self._status.state == "recording"

    def subscribe(self, name: str, kind: type[Any], callback: Callable[[Any], object]) -> None:
        """Have one of the product's topics delivered as typed values."""
        own = topics.OWN_TYPES[name]

        def deliver(payload: bytes) -> None:
            try:
                value = decode(own, payload, kind)
            except ValueError:
                logger.debug("a message on %s is damaged", name, exc_info=True)
            else:
                callback(value)

        self._node.create_subscription(
            message_class(own), name[1:], deliver, QoSProfile(depth=100), raw=True
        )

    def prepare_voice(self) -> None:
        """Load the model in the background, so that the first words need not wait for it."""
        if self._transcriber is None:
            model, language = self.bindings.voice_model, self.bindings.voice_language
            self._transcriber = self._voice.submit(speech.load_transcriber, model, language)

    def send(self, fired: Iterable[Fired]) -> None:
        """Give commands, each stamped with its wall-clock time."""
        for line, stamp_ns in fired:
            if line.lower() == TALK:
                self.prepare_voice()
                threading.Thread(target=self._talk, daemon=True).start()
            elif not self._publisher.get_subscription_count():
                self._warn(f"no recorder is listening, so `{line}` went nowhere")
            else:
                command = parse(line, stamp_ns=self._on_recorder_clock(stamp_ns))
                self._publisher.publish(encode(_COMMAND, command))

    def _on_recorder_clock(self, wall_ns: int) -> int:
        """Under sim time, the instant as long ago on that clock; otherwise the same instant."""
        recorder_ns = self._status.stamp_ns + to_ns(time.monotonic() - self._heard)
        offset_ns = recorder_ns - time.time_ns()
        return max(wall_ns + offset_ns, 0) if abs(offset_ns) > SECOND else wall_ns

    def _warn(self, text: str) -> None:
        """Tell the operator, and keep the traceback of any exception that is being handled."""
        logger.debug("%s", text, exc_info=True)
        self._notify(logging.WARNING, text)

    def _hear(self, status: Status) -> None:
        self._status, self._heard = status, time.monotonic()
        self._on_status(status)

    def _talk(self) -> None:
        if self._transcriber is None or not self._listening.acquire(blocking=False):
            return
        try:
            import sounddevice

            self._notify(logging.INFO, "listening")
            with sounddevice.InputStream(speech.RATE, channels=1) as microphone:
                blocks = (microphone.read(speech.BLOCK)[0][:, 0] for _ in count())
                heard = speech.utterance(blocks, time.time_ns())
        except ImportError:
            heard = None
            self._warn("voice needs `pip install 'robot_annotate[voice]'`")
        except Exception as error:
            heard = None
            self._warn(f"cannot use the microphone: {error}")
        finally:
            self._listening.release()
        try:
            if heard and (
                words := self._voice.submit(self._transcriber.result(), heard[0]).result()
            ):
                self.send([(speech.as_line(words, self._ontology), heard[1])])
        except (AnnotateError, ImportError) as error:
            self._warn(f"{error}")
