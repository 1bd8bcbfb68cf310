"""The review page's server. It needs no ROS."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from aiohttp import web
from msgspec.structs import replace

from robot_annotate.core.errors import AnnotateError
from robot_annotate.dataset.index import Index
from robot_annotate.dataset.query import Query, select
from robot_annotate.episode.reader import Episode
from robot_annotate.web.review import editing
from robot_annotate.web.review.episode_view import EpisodeView
from robot_annotate.web.server import application, json_response

T = TypeVar("T")
_LISTS = ("task", "outcome", "review", "check")
_CACHED = {"Cache-Control": "private, max-age=600"}


class ReviewPage:
    """The review page's routes. A browser names an episode by its index key, never by a path."""

    def __init__(self, index: Index, query: Query, author: str) -> None:
        self._index, self._query, self._author = index, query, author
        self._keys = {summary.episode for summary in index.summaries}
        self._fresh = True
        self._index_lock, self._lock = threading.Lock(), threading.Lock()
        self._view = lru_cache(maxsize=4)(self._open)
        self.app = application("review.html")
        self.app.add_routes(
            [
                web.get("/api/episodes", self._episodes),
                web.get("/api/episode", self._episode),
                web.get("/api/notes", self._notes),
                web.get("/api/labels", self._labels),
                web.get("/api/image", self._image),
                web.get("/api/cloud", self._cloud),
                web.post("/api/edit", self._edit),
            ]
        )

    def _open(self, key: str, size: int) -> EpisodeView:
        """`size` is only part of the cache's key, so that a growing episode is opened again."""
        return EpisodeView(Episode(self._index.root / key))

    def _view_of(self, request: web.Request) -> EpisodeView:
        key, root = request.query["key"], self._index.root.resolve()
        if key not in self._keys:
            raise web.HTTPNotFound(text="there is no such episode")
        folder = root / key
        files: list[Path] = [*folder.iterdir()] if folder.is_dir() else []
        if not all(path.resolve().is_relative_to(root) for path in (folder, *files)):
            raise AnnotateError(
                f"{key} is a link to outside {root}; review the folder that it is in"
            )
        return self._view(key, sum(path.stat().st_size for path in files if path.suffix == ".mcap"))

    async def _with_view(self, request: web.Request, work: Callable[[EpisodeView], T]) -> T:
        def locked() -> T:
            with self._lock:
                view = self._view_of(request)
                view.episode.reread_edits()
                return work(view)

        return await asyncio.to_thread(locked)

    async def _episodes(self, request: web.Request) -> web.Response:
        asked: dict[str, Any] = {
            k: [v] if k in _LISTS else v for k, v in request.query.items() if v
        }
        given = msgspec.convert(asked, Query)
        query = replace(
            self._query,
            **{name: getattr(given, name) for name in (*_LISTS, "text", "rank") if name in asked},
        )

        def listing() -> dict[str, Any]:
            with self._index_lock:
                if not self._fresh:
                    self._index.refresh()
                self._fresh = False
                everything = self._index.summaries
                self._keys = {summary.episode for summary in everything}
                rows = [
                    (
                        s.episode,
                        s.instruction or s.task,
                        round(s.duration_s),
                        s.outcome,
                        s.review,
                        s.check,
                        why,
                    )
                    for s, why in select(self._index, query)
                ]
            tasks = sorted({summary.task for summary in everything} - {""})
            return {
                "rows": rows,
                "tasks": tasks,
                "author": self._author,
                "name": self._index.root.name,
            }

        return json_response(await asyncio.to_thread(listing))

    async def _episode(self, request: web.Request) -> web.Response:
        return json_response(
            await self._with_view(request, lambda v: v.recording() | {"notes": v.notes()})
        )

    async def _notes(self, request: web.Request) -> web.Response:
        known = int(request.query.get("version", -1))

        def newer(view: EpisodeView) -> dict[str, Any] | None:
            return view.notes() if len(view.episode.edits) > known else None

        return json_response(await self._with_view(request, newer))

    async def _labels(self, request: web.Request) -> web.Response:
        seconds = float(request.query["time"])
        return json_response(await self._with_view(request, lambda view: view.labels(seconds)))

    async def _image(self, request: web.Request) -> web.Response:
        def picture() -> bytes:
            return self._view_of(request).jpeg(request.query["topic"], int(request.query["row"]))

        return web.Response(
            body=await asyncio.to_thread(picture), content_type="image/jpeg", headers=_CACHED
        )

    async def _cloud(self, request: web.Request) -> web.Response:
        topic, row = request.query["topic"], int(request.query["row"])
        return web.Response(
            body=await self._with_view(request, lambda v: v.cloud(topic, row)), headers=_CACHED
        )

    async def _edit(self, request: web.Request) -> web.Response:
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType
        asked = msgspec.json.decode(await request.read(), type=editing.Request)

        def edit(view: EpisodeView) -> dict[str, Any]:
            editing.apply(view, asked)
            return view.notes()

        return json_response(await self._with_view(request, edit))
