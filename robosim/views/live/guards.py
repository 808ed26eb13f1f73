"""A viser server that only this machine's browser can reach, and only with its secret."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, NoReturn
from unittest.mock import patch
from urllib.parse import urlsplit

import rich
import viser
from viser import _messages
from websockets.asyncio import server as sockets
from websockets.datastructures import Headers

from robosim.views.live.delivery import Delivery

LOOPBACK = "127.0.0.1"
LOCAL_NAMES = (LOOPBACK, "localhost", "::1")
RELOAD_SECONDS = 10.0  # with no tab open for longer than this, the page has gone
NO_SECRET = (
    "This address lacks the page's secret, or has one from an earlier run.\n"
    "Open the whole address that robosim printed when it started. Through a tunnel, change only "
    "its port.\n"
)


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


class Page(viser.ViserServer):
    """The secret is in the path. A cookie would be sent to other users' ports as well."""

    secret: str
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
    serve, secret = sockets.serve, secrets.token_hex(16)

    def guarded_serve(*arguments: Any, process_request: Callable, **options: Any) -> Any:
        def check(connection: sockets.ServerConnection, request: Any) -> Any:
            if not is_local(request.headers):
                return connection.respond(HTTPStatus.FORBIDDEN, "This page is local only.\n")
            given, _, rest = request.path.partition("?")[0].removeprefix("/").partition("/")
            if not secrets.compare_digest(ascii(given), ascii(secret)):
                return connection.respond(HTTPStatus.FORBIDDEN, NO_SECRET)
            request.path = f"/{rest}"
            if response := process_request(connection, request):
                response.headers["Content-Security-Policy"] = "frame-ancestors 'none'"
                response.headers["Referrer-Policy"] = "no-referrer"
            return response

        return serve(*arguments, process_request=check, **options)

    rich.reconfigure(quiet=True)  # viser prints its banners through rich's shared console
    with patch.object(sockets, "serve", guarded_serve):
        page = Page(LOOPBACK, port, label="robosim", verbose=False)
    page._websock_server.unregister_handler(_messages.ShareUrlRequest)
    page.secret = secret
    Delivery(page)

    @page.on_client_disconnect
    async def note_leaving(_: viser.ClientHandle) -> None:
        page.left_at = time.monotonic()

    try:
        yield page
    finally:
        page.stop()
