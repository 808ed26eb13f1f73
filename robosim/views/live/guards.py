"""A viser server that only this machine's own browser can reach."""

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

LOOPBACK = "127.0.0.1"
LOCAL_NAMES = (LOOPBACK, "localhost", "::1")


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
    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.get_port()}"

    def request_share_url(self, verbose: bool = True) -> NoReturn:
        raise PermissionError("the live view is never shared through a public tunnel")


@contextmanager
def open_page(port: int) -> Iterator[Page]:
    """Serve on this port, or on the next free one. viser has no hooks, so this wraps its parts."""
    serve = sockets.serve

    def guarded_serve(*arguments: Any, process_request: Callable, **options: Any) -> Any:
        def check(connection: sockets.ServerConnection, request: Any) -> Any:
            if not is_local(request.headers):
                return connection.respond(HTTPStatus.FORBIDDEN, "This page is local only.\n")
            if response := process_request(connection, request):
                response.headers["Content-Security-Policy"] = "frame-ancestors 'none'"
            return response

        return serve(*arguments, process_request=check, **options)

    rich.reconfigure(quiet=True)  # viser prints its banners through rich's shared console
    with patch.object(sockets, "serve", guarded_serve):
        page = Page(LOOPBACK, port, label="robosim", verbose=False)
    page._websock_server.unregister_handler(_messages.ShareUrlRequest)
    try:
        yield page
    finally:
        page.stop()
