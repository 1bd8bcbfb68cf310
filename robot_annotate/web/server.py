"""An HTTP server for one page. Off loopback it needs a token, and it refuses other sites."""

from __future__ import annotations

import asyncio
import errno
import ipaddress
import logging
import secrets
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from aiohttp import web

from robot_annotate.core.errors import AnnotateError

_log = logging.getLogger(__name__)
STATIC = Path(__file__).with_name("static")
_PORTS_TRIED = 20
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def json_response(value: object) -> web.Response:
    """`value` as JSON, in which NaN becomes null."""
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")


def application(page: str) -> web.Application:
    """An application that serves one of the static pages at /."""
    # aiohttp's own static route refuses the links that `colcon build --symlink-install` makes.
    files = {path.name: path for path in STATIC.iterdir()}

    async def static(request: web.Request) -> web.FileResponse:
        if (name := request.match_info.get("name", page)) not in files:
            raise web.HTTPNotFound
        return web.FileResponse(files[name], headers={"Cache-Control": "no-cache"})

    app = web.Application()
    app.add_routes([web.get("/", static), web.get("/static/{name}", static)])
    return app


@contextmanager
def serving(app: web.Application, host: str, port: int, next_free: bool) -> Iterator[str]:
    """Serve on another thread and yield the URL. With `next_free`, skip ports that are in use."""
    listener = _bind(host, port, _PORTS_TRIED if next_free else 1)
    address, port = listener.getsockname()[:2]
    bound = ipaddress.ip_address(address)
    token = "" if bound.is_loopback else secrets.token_urlsafe(18)
    names = {"localhost"}
    if not bound.is_loopback:
        machine = socket.gethostname().lower()
        names |= {host.lower(), machine, f"{machine}.local"}
    app.middlewares.append(_guard(names, token, port))
    app.on_response_prepare.append(_add_headers)
    loop = asyncio.new_event_loop()
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.SockSite(runner, listener).start())
    thread = threading.Thread(target=loop.run_forever, name="page", daemon=True)
    thread.start()
    try:
        yield _url(socket.gethostname() if bound.is_unspecified else host, port, token)
    finally:
        try:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result(5)
        except Exception:  # the recording must still be closed
            _log.exception("the page's server did not stop cleanly")
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _url(host: str, port: int, token: str) -> str:
    url = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
    return f"{url}?token={token}" if token else url


def _bind(host: str, port: int, tries: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        if getattr(error, "errno", 0) == errno.EADDRINUSE and tries > 1:
            return _bind(host, port + 1, tries - 1)
        raise AnnotateError(f"cannot serve on {host}, port {port}: {error}") from None


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _hostname(host_header: str) -> str | None:
    """The header without its port, or None if it is malformed."""
    try:
        return urlsplit(f"//{host_header}").hostname
    except ValueError:
        return None


def _guard(names: set[str], token: str, port: int) -> Callable[..., Awaitable[web.StreamResponse]]:
    cookie = f"robot_annotate_{port}"

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        local = request.transport.get_extra_info("sockname")[0] if request.transport else ""
        # Another site's name that resolves to this machine must not reach the page.
        if _hostname(host) not in (*names, local) or "@" in host:
            raise web.HTTPForbidden(
                text="foreign Host: use the printed link, or this machine's address"
            )
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise web.HTTPForbidden(text="foreign Origin")
        given = request.query.get("token") or request.cookies.get(cookie, "")
        if token and not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
            raise web.HTTPUnauthorized(text="open the printed link, with its token")
        try:
            response = await handler(request)
        except (AnnotateError, ValueError, LookupError, OSError, OverflowError) as error:
            _log.debug("refused a request for %s", request.path, exc_info=True)
            raise web.HTTPBadRequest(text=str(error)) from error
        if token and "token" in request.query and not response.prepared:
            response.set_cookie(cookie, token, httponly=True, samesite="Strict")
        return response

    return guard
