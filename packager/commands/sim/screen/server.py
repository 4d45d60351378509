"""Serves the page to this computer alone, and only to whoever has the printed address."""

import json
import logging
import os
import secrets
import sys
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qs

from websockets.datastructures import Headers
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response
from websockets.sync.server import ServerConnection, serve

from packager.commands.sim.live import LiveBoard
from packager.commands.sim.screen.requests import Requests
from packager.commands.sim.screen.view import Plots, View

LOOPBACK = "127.0.0.1"
FRAME_SECONDS = 1 / 30
MOST_MESSAGE_BYTES = 72 << 20  # A recording of 50 MB in base64, which is the page's own limit.

_PAGE = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_SAFETY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Connection": "close",
}


class ScreenServer:
    def __init__(self, board: LiveBoard, uploads: Path) -> None:
        self._board, self._requests, self._plots = board, Requests(board, uploads), Plots()
        board.on_power = self._plots.follow
        self._token = secrets.token_urlsafe(24)
        self._ticket: str | None = None
        self._was_opened = False
        self._files = {f.name: f for f in _PAGE.iterdir() if f.suffix in _TYPES}
        unheard = logging.Logger(__name__, logging.CRITICAL)  # Browsers drop idle connections.
        self.sockets = serve(
            self._converse,
            LOOPBACK,
            0,
            process_request=self._respond,
            compression=None,
            max_size=MOST_MESSAGE_BYTES,
            logger=unheard,
        )
        self._port = self.sockets.socket.getsockname()[1]
        self.address = f"http://{LOOPBACK}:{self._port}/?token={self._token}"

    def open_browser_once(self) -> None:
        """With a ticket that works once, since other users can read a browser's command line."""
        has_desktop = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
        # With no desktop, a text browser would take over the terminal.
        if not self._was_opened and (has_desktop or sys.platform != "linux"):
            self._was_opened, self._ticket = True, secrets.token_urlsafe(24)
            address = f"http://{LOOPBACK}:{self._port}/?ticket={self._ticket}"
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    def _respond(self, connection: ServerConnection, request: Request) -> Response | None:
        """None lets the WebSocket open. The page's own files are under /TOKEN/."""
        hosts, origins = (request.headers.get_all(name) for name in ("Host", "Origin"))
        if hosts not in ([f"{LOOPBACK}:{self._port}"], [f"localhost:{self._port}"]):
            return _refusal("This page is served only as 127.0.0.1 or localhost.")
        path, _, query = request.path.partition("?")
        folder, _, name = path.removeprefix("/").partition("/")
        if origins != [f"http://{hosts[0]}"] and (origins or name == "socket"):
            return _refusal("Another site may not use this board.")
        fields = {key: values[0] for key, values in parse_qs(query).items()}
        if self._ticket and _is_same(fields.get("ticket", ""), self._ticket):
            self._ticket = None
            return _response(HTTPStatus.FOUND, b"", Location=f"/?token={self._token}")
        if not _is_same(folder or fields.get("token", ""), self._token):
            return _refusal("Open the whole address that `bento-pack sim --screen` printed.")
        if name == "socket":
            return None
        if not (file := self._files.get(name or "index.html")):
            return _response(HTTPStatus.NOT_FOUND, b"There is no such file.\n")
        content = file.read_bytes().replace(b"{{token}}", self._token.encode())
        return _response(HTTPStatus.OK, content, _TYPES[file.suffix])

    def _converse(self, page: ServerConnection) -> None:
        """A request is carried out as it comes. A slow page gets fewer, larger messages."""
        view, next_frame = View(self._board, self._plots), 0.0
        with suppress(ConnectionClosed):
            while True:
                if time.monotonic() >= next_frame:
                    if news := view.news():
                        page.send(json.dumps(news))
                    next_frame = time.monotonic() + FRAME_SECONDS
                with suppress(TimeoutError):
                    message = page.recv(max(next_frame - time.monotonic(), 0))
                    if problem := self._requests.carry_out(message):
                        page.send(json.dumps({"problem": problem}))


@contextmanager
def serving(board: LiveBoard) -> Iterator[ScreenServer]:
    with TemporaryDirectory(prefix="bento-pack-", ignore_cleanup_errors=True) as uploads:
        server = ScreenServer(board, Path(uploads))
        threading.Thread(target=server.sockets.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.sockets.shutdown()


def _is_same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def _refusal(reason: str) -> Response:
    return _response(HTTPStatus.FORBIDDEN, f"{reason}\n".encode())


def _response(status: HTTPStatus, body: bytes, kind: str = "text/plain", **more: str) -> Response:
    about_body = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
    return Response(status, status.phrase, Headers(_SAFETY_HEADERS | about_body | more), body)
