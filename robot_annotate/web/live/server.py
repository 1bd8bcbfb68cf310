"""The live page's server. It decodes and sends nothing while no browser is connected."""

from __future__ import annotations

import asyncio
import logging
import time
from collections import deque
from contextlib import suppress
from typing import Any

import msgspec
from aiohttp import WSMsgType, web

from robot_annotate.codec.frames import decode_frames
from robot_annotate.codec.own_messages import decode_batch
from robot_annotate.core import topics
from robot_annotate.core.annotations import PRIMITIVE, Event, Segment
from robot_annotate.core.bindings import TALK
from robot_annotate.core.messages import Batch
from robot_annotate.core.status import Status
from robot_annotate.record.live import Live
from robot_annotate.tagging.gestures import Buttons, Fired, describe, load_bindings
from robot_annotate.tagging.grammar import parse
from robot_annotate.web.live.previews import Previews
from robot_annotate.web.server import application

_log = logging.getLogger(__name__)
_ANNOTATIONS = (topics.EVENTS, topics.SEGMENTS)
_PLOTTED = (topics.FRAMES, *_ANNOTATIONS)
_DISCONNECT = ""
"""Put in a viewer's queue to close its connection."""
_MOST_UNSENT = 200
"""A viewer with this many messages unsent is dropped, and reconnects."""


class _PageMessage(msgspec.Struct):
    """What the page sends: a command line, or a key going down or up."""

    line: str = ""
    id: str = ""
    age_ms: float = 0.0
    """How long ago typing began."""
    key: str = ""
    down: bool = False


class LivePage:
    """Relays between `live` and the browsers. `app` is served on a thread of its own."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._bindings = load_bindings(live.config.bindings)
        self._viewers: set[asyncio.Queue[str]] = set()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._previews = Previews()
        self._recent: deque[Batch] = deque(maxlen=30)
        self.app = application("live.html")
        self.app.add_routes([web.get("/ws", self._socket), web.get("/preview", self._preview)])
        live.watch(self._on_batches, lambda: bool(self._viewers))
        live.listen(self._on_status)

    def _on_batches(self, batches: list[Batch]) -> None:
        self._recent.extend(b for b in batches if b.topic.name in _ANNOTATIONS)
        self._previews.update(batches)
        plotted = [batch for batch in batches if batch.topic.name in _PLOTTED]
        if plotted and self._viewers and self._loop:
            self._loop.call_soon_threadsafe(lambda: self._broadcast(_plots(plotted)))

    def _on_status(self, status: Status) -> None:
        if self._viewers and self._loop:
            with suppress(RuntimeError):  # the page has closed before the recorder
                self._loop.call_soon_threadsafe(self._broadcast, self._status_update(status))

    def _status_update(self, status: Status) -> dict[str, Any]:
        return {"status": status, "cameras": self._previews.topics}

    def _broadcast(self, update: dict[str, Any]) -> None:
        text = msgspec.json.encode(update).decode()
        for viewer in self._viewers:
            if viewer.qsize() < _MOST_UNSENT:
                viewer.put_nowait(text)
            elif viewer.qsize() == _MOST_UNSENT:
                viewer.put_nowait(_DISCONNECT)

    async def _preview(self, request: web.Request) -> web.Response:
        picture = await asyncio.to_thread(self._previews.jpeg, request.query["topic"])
        return web.Response(
            body=picture, content_type="image/jpeg", headers={"Cache-Control": "no-store"}
        )

    async def _socket(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(heartbeat=5, max_msg_size=1 << 16, compress=False)
        await socket.prepare(request)
        self._loop = asyncio.get_running_loop()
        buttons = Buttons(self._bindings.keys)
        keys = {
            name: [describe(b.now(state)) for state in (False, True)]
            for name, b in buttons.bindings.items()
        }
        hello = {
            "ontology": self._live.ontology,
            "keys": keys,
            **self._status_update(self._live.status),
        }
        queue: asyncio.Queue[str] = asyncio.Queue()
        queue.put_nowait(msgspec.json.encode(hello | _plots(list(self._recent.copy()))).decode())
        self._viewers.add(queue)

        async def forward() -> None:
            with suppress(ConnectionError):  # the browser has gone
                while (text := await queue.get()) != _DISCONNECT:
                    await socket.send_str(text)
            await socket.close()

        async def time_gestures() -> None:
            while True:
                await asyncio.sleep(0.04)
                self._submit(buttons.tick(time.time_ns()))

        tasks = [asyncio.create_task(forward()), asyncio.create_task(time_gestures())]
        try:
            async for message in socket:
                if message.type != WSMsgType.TEXT:
                    continue
                try:
                    self._handle(msgspec.json.decode(message.data, type=_PageMessage), buttons)
                except (ValueError, OverflowError):
                    _log.debug("ignored a malformed message from the page", exc_info=True)
        finally:
            self._viewers.discard(queue)
            for task in tasks:
                task.cancel()
        return socket

    def _handle(self, sent: _PageMessage, buttons: Buttons) -> None:
        now_ns = time.time_ns()
        if sent.key:
            self._submit(
                buttons.change(sent.key, sent.down, now_ns, self._live.status.state == "recording")
            )
        else:
            age_ns = round(min(max(sent.age_ms, 0), 59_000) * 1e6)
            self._live.submit(parse(sent.line, sent.id[:64]), age_ns)

    def _submit(self, fired: list[Fired]) -> None:
        for line, began_ns in fired:
            if line.lower() != TALK:
                self._live.submit(parse(line), time.time_ns() - began_ns)


def _plots(batches: list[Batch]) -> dict[str, Any]:
    def on(name: str) -> list[Batch]:
        return [batch for batch in batches if batch.topic.name == name]

    frames = decode_frames(on(topics.FRAMES))
    segments = (s for batch in on(topics.SEGMENTS) for s in decode_batch(batch, Segment))
    return {
        "times": (frames.time_ns / 1e9).tolist(),
        "arms": {
            name: {
                "force": arm.wrench[:, :3].T.round(2).tolist(),
                "gripper": arm.gripper.round(3).tolist(),
            }
            for name, arm in frames.arms.items()
        },
        "events": [event for batch in on(topics.EVENTS) for event in decode_batch(batch, Event)],
        "primitives": [segment for segment in segments if segment.tier == PRIMITIVE],
    }
