"""A viser server that only this machine's browser can reach, and only with its secret."""

import asyncio
import secrets
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from itertools import takewhile
from typing import Any, NoReturn
from unittest.mock import patch
from urllib.parse import urlsplit

import rich
import viser
from viser import ViserServer, _messages
from websockets.asyncio import server as sockets
from websockets.datastructures import Headers

LOOPBACK = "127.0.0.1"
LOCAL_NAMES = (LOOPBACK, "localhost", "::1")
# The pages that hold a notebook's cells: Jupyter's on this machine and VS Code's, and Colab's.
LOCAL_NOTEBOOKS = f"http://{LOOPBACK}:* http://localhost:* vscode-webview: vscode-file:"
COLAB = "https://*.google.com https://*.googleusercontent.com"
STOPPING_SECONDS = 15.0
RELOAD_SECONDS = 10.0  # with no tab open for longer than this, the page has gone
NO_SECRET = (
    "This address lacks the page's secret, or has one from an earlier run.\n"
    "Open the whole address that robosim printed when it started. Through a tunnel, change only "
    "its port.\n"
)


AHEAD = 2  # pictures on their way to a tab; with one, a tunnel's delay would set the frame rate
GAP_SECONDS = 1 / 60
RECEIPT = "drawn"

# viser applies a picture as a frame begins. Poses then move in that frame, but shapes such as rays
# only in the next. So apply it as it arrives, between frames.
SCRIPT = f"""
const viewer = __viserMutable, queue = viewer.messageQueue;
const receipt = {{type: "GuiUpdateMessage", uuid: "{RECEIPT}", updates: {{}}}};
const confirm = () => requestAnimationFrame(() => viewer.sendMessage(receipt));
let arriving = false;
queue.push = (message) => {{
  if (!arriving) queueMicrotask(() => {{
    arriving = false;
    confirm();
    viewer.drainMessageQueue();
  }});
  arriving = true;
  return Array.prototype.push.call(queue, message);
}};
confirm();

// viser would add the socket's address, port and all, to the one that people copy.
History.prototype.replaceState.call(history, null, "", location.pathname);
history.replaceState = () => {{}};
"""


class Delivery:
    """Sends each tab whole pictures, and no faster than it shows them, in place of viser's way.

    viser's page queues all that is sent, so a slow tab would fall ever further behind. Here a tab
    says when it has drawn what it got, and is sent nothing more until then. Meanwhile viser keeps
    only the newest value of everything, so the tab skips the pictures that it has missed.
    """

    def __init__(self, page: ViserServer) -> None:
        self._server = server = page._websock_server
        self._buffer = server._broadcast_buffer
        self._receipts: dict[int, asyncio.Queue[None]] = {}  # by tab
        self._buffer.window_generator = self._pictures  # type: ignore[method-assign]
        server.register_handler(_messages.GuiUpdateMessage, self._take_receipt)
        server.queue_message(_messages.RunJavascriptMessage(SCRIPT))

    async def _take_receipt(self, tab: int, message: _messages.GuiUpdateMessage) -> None:
        receipts = self._receipts.get(tab)
        if message.uuid == RECEIPT and receipts and not receipts.full():
            receipts.put_nowait(None)

    async def _pictures(
        self, client_id: int, backlog_done_message: Any = None
    ) -> AsyncGenerator[list[Any], None]:
        buffer, tab = self._buffer, client_id
        request = self._server._live_connections[tab].request
        draws = request is not None and "Origin" in request.headers  # which a browser always sends
        receipts = self._receipts[tab] = asyncio.Queue(AHEAD)
        try:
            yield [*await self._next_picture(tab), backlog_done_message]
            if draws:  # the first receipt shows that the script is running
                await receipts.get()
            while not receipts.full():
                receipts.put_nowait(None)
            while not buffer.done:
                if draws:
                    await receipts.get()
                await asyncio.sleep(GAP_SECONDS)
                yield await self._next_picture(tab)
        finally:
            del self._receipts[tab]
            buffer.generator_cursors.pop(tab, None)

    async def _next_picture(self, tab: int) -> list[Any]:
        """Wait until something has changed, and is not in the middle of an `atomic` block."""
        buffer = self._buffer
        while not buffer.done:
            with buffer.buffer_lock:
                if not buffer.atomic_counter:
                    sent = buffer.generator_cursors.get(tab, -1)
                    newest_first = reversed(buffer.message_from_id.items())
                    new = takewhile(lambda item, sent=sent: item[0] > sent, newest_first)  # type: ignore[misc]
                    messages = [
                        message for _, message in new if message.excluded_self_client != tab
                    ]
                    buffer.generator_cursors[tab] = buffer.message_counter - 1
                    if messages:
                        return messages[::-1]
            buffer.message_event.clear()
            await buffer.message_event.wait()
        return []


def is_local(headers: Headers) -> bool:
    """Refuse other sites' pages, and other sites' names that have been pointed at this machine.

    The port is free, so that a tunnel may forward another, but a page must come from that one.
    """
    hosts, origins = headers.get_all("Host"), headers.get_all("Origin")
    try:
        local = len(hosts) == 1 and urlsplit(f"//{hosts[0]}").hostname in LOCAL_NAMES
    except ValueError:
        return False
    return local and all(origin == f"http://{hosts[0]}" for origin in origins)


@dataclass
class Embedding:
    """Who else may show the page. They still need its secret."""

    ancestors: str = "'none'"  # the sites that may hold it in a frame
    proxy: str | None = None  # the origin under which a proxy shows it

    def is_from_proxy(self, headers: Headers) -> bool:
        """A proxy may give any Host, but only its own pages can give its origin."""
        return bool(self.proxy) and all(each == self.proxy for each in headers.get_all("Origin"))


class Page(viser.ViserServer):
    """The page's server. Its secret is in the path, since a cookie goes to other ports too."""

    secret: str
    embedding: Embedding
    left_at: float | None = None  # when a tab last closed

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.get_port()}/{self.secret}/"

    @property
    def gone(self) -> bool:
        """Whether everyone who came has left, and for longer than a reload takes."""
        left_at = None if self.get_clients() else self.left_at
        return left_at is not None and time.monotonic() > left_at + RELOAD_SECONDS

    def request_share_url(self, verbose: bool = True) -> NoReturn:
        raise PermissionError("the live view is never shared through a public tunnel")


@contextmanager
def open_page(port: int) -> Iterator[Page]:
    """Serve on this port, or on the next free one. viser has no hooks, so this wraps its parts."""
    serve, secret, embedding = sockets.serve, secrets.token_hex(16), Embedding()

    def guarded_serve(*arguments: Any, process_request: Callable, **options: Any) -> Any:
        def check(connection: sockets.ServerConnection, request: Any) -> Any:
            if not (is_local(request.headers) or embedding.is_from_proxy(request.headers)):
                return connection.respond(HTTPStatus.FORBIDDEN, "This page is local only.\n")
            given, _, rest = request.path.partition("?")[0].removeprefix("/").partition("/")
            if not secrets.compare_digest(ascii(given), ascii(secret)):
                return connection.respond(HTTPStatus.FORBIDDEN, NO_SECRET)
            request.path = f"/{rest}"
            if response := process_request(connection, request):
                response.headers["Content-Security-Policy"] = (
                    f"frame-ancestors {embedding.ancestors}"
                )
                response.headers["Referrer-Policy"] = "no-referrer"
            return response

        return serve(*arguments, process_request=check, **options)

    with _no_banners(), patch.object(sockets, "serve", guarded_serve):
        page = Page(LOOPBACK, port, label="robosim", verbose=False)
    page._websock_server.unregister_handler(_messages.ShareUrlRequest)
    page.secret, page.embedding = secret, embedding
    Delivery(page)

    @page.on_client_disconnect
    async def note_leaving(_: viser.ClientHandle) -> None:
        page.left_at = time.monotonic()

    try:
        yield page
    finally:
        thread = page._websock_server._server_thread
        with _no_banners():
            page.stop()
            assert thread
            thread.join(STOPPING_SECONDS)  # it has the last word


@contextmanager
def _no_banners() -> Iterator[None]:
    """viser prints through rich's shared console, which the user's program may want as well."""
    console = rich.get_console()
    console.quiet = True
    try:
        yield
    finally:
        console.quiet = False
