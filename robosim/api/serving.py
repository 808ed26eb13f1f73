"""`robosim.serve` and `robosim.keygen`: a service for other programs, and its keys."""

import atexit
import os
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from robosim.api.arguments import Place, path_of, refuse, whole
from robosim.api.console import Stoppable, on_stop, say
from robosim.api.results import Result
from robosim.api.watching import PORT, check_browser, open_in_browser
from robosim.client.private import ServiceOptions, ServiceProcess
from robosim.client.processes import WAKING_SECONDS, Child
from robosim.errors import BadInput, Failure
from robosim.shell import command_line

if TYPE_CHECKING:
    from robosim.service.lines import LinePort


def serve(
    bind: str = ServiceOptions.bind,
    *,
    lines: str | None = None,
    scenes: Place | None = None,
    gym: str | Iterable[str] = (),
    keys: Place | None = None,
    workers: int = ServiceOptions.workers,
    max_worlds: int = ServiceOptions.max_worlds,
    max_memory: int = ServiceOptions.max_memory,
    patience: int = ServiceOptions.patience,
    grace: int = ServiceOptions.grace,
    watch: bool = False,
    port: int | None = None,
    browser: bool | None = None,
) -> "Server":
    """Serve worlds from a process of its own, and return as soon as it is listening.

    The arguments are the flags of `robosim serve`.
    """
    check_page(watch, port, browser)
    options = ServiceOptions(
        bind,
        scenes=path_of(scenes) if scenes else None,
        gym=(gym,) if isinstance(gym, str) else tuple(gym),
        keys=path_of(keys) if keys else None,
        workers=whole("workers", workers, 1),
        max_worlds=whole("max_worlds", max_worlds, 1),
        max_memory=whole("max_memory", max_memory, 1),
        patience=whole("patience", patience, 1),
        grace=whole("grace", grace, 1),
    )
    with ExitStack() as stack:
        line_port = _line_port(stack, lines, options)
        service = stack.enter_context(ServiceProcess(options, **_only_offered(options)))
        address = service.address
        if line_port:
            line_port.relay_to(address)
        url = _open_lobby(stack, address, options, port, browser) if watch else None
        return Server(service, line_port.address if line_port else None, url, stack.pop_all())


class Server(Stoppable):
    """A service, which runs until it is stopped, its `with` block ends, or Python does."""

    def __init__(
        self, service: ServiceProcess, lines: str | None, url: str | None, stack: ExitStack
    ) -> None:
        self.address = service.address
        self.lines = lines  # the address of its plain socket, if it has one
        self.url = url  # of the lobby's page, with `watch`
        self._service, self._stack, self._stopped = service, stack, False
        atexit.register(self.stop)

    def wait(self) -> None:
        """Wait until the service is stopped, as it is by Ctrl-C."""
        try:
            while self._service.process.poll() is None:
                time.sleep(WAKING_SECONDS)
            if not self._stopped:
                self._service.check()
        finally:
            self.stop()

    def stop(self) -> None:
        """Close every world, and the port."""
        self._stopped = True
        self._stack.close()
        atexit.unregister(self.stop)

    def __repr__(self) -> str:
        page = f", with its page at {self.url}" if self.url else ""
        return "<Server stopped>" if self._stopped else f"<Server {self.address}{page}>"


def serve_here(
    options: ServiceOptions,
    lines: str | None,
    watch: bool,
    port: int | None,
    browser: bool | None,
    announce: Callable[[str], None],
) -> None:
    """Be the service until Ctrl-C, as the command is, so that its process is the one to signal."""
    from robosim.service.main import open_service

    check_page(watch, port, browser)
    os.environ.update(_only_offered(options))
    with ExitStack() as stack:
        line_port = _line_port(stack, lines, options)
        service, stopped = open_service(options), threading.Event()
        stack.enter_context(on_stop(stopped.set))
        announce(f"robosim is serving at {service.port.address}")
        if line_port:
            line_port.relay_to(service.port.address)
            announce(f"It takes plain lines at {line_port.address}")
        if watch:
            url = _open_lobby(stack, service.port.address, options, port, browser)
            announce(f"The live view is at {url}")
        service.run(stopped.is_set)


def _line_port(stack: ExitStack, lines: str | None, options: ServiceOptions) -> "LinePort | None":
    if lines is None:
        return None
    if options.keys:
        raise BadInput("--lines would let clients in without a key; leave out --lines or --keys")
    from robosim.service.lines import LinePort

    return stack.enter_context(closing(LinePort(lines)))


def check_page(watch: bool, port: int | None, browser: bool | None) -> None:
    if not watch:
        refuse("there is no page without --watch", port=port, browser=browser)
    check_browser(browser)


def _only_offered(options: ServiceOptions) -> dict[str, str]:
    """Return the variable that hides from clients the operator's other Gymnasium environments."""
    return {"ROBOSIM_GYM": " ".join(options.gym)}


def _open_lobby(
    stack: ExitStack, address: str, options: ServiceOptions, port: int | None, browser: bool | None
) -> str:
    """Show a service's worlds from a process that ends with the stack. Return the page's URL."""
    port = PORT if port is None else whole("port", port, 0, 65535)
    page = "robosim.views.live.lobby:serve_page", address, options.operator_key, options.keys, port
    child = stack.enter_context(Child(*page, folder=None, **_only_offered(options)))
    url = child.expect(str)

    def tell_of_failure() -> None:
        if isinstance(last := child.receive(), Failure):
            say(f"robosim: the page has failed, but the service goes on: {last}")

    threading.Thread(target=tell_of_failure, daemon=True).start()
    if browser is not False:
        open_in_browser(url)
    return url


def keygen(folder: Place = "keys", clients: str | Iterable[str] = ()) -> Result:
    """Make keys for serving across machines, or add clients to them. The first is `guest`."""
    from robosim.client.keys import ALLOWED, SERVICE_SECRET, make_keys

    path, names = path_of(folder), [clients] if isinstance(clients, str) else list(clients)
    if not names and (path / SERVICE_SECRET).exists():
        raise BadInput(f"{path} has keys already, which are kept; --client NAME adds a client")
    homes = [str(home) for home in make_keys(path, names or ["guest"])]
    listed = "".join(f"  {home}\n" for home in homes)
    first = command_line(Path(homes[0]).name)
    words = (
        f"Keep {path} to yourself, and serve with it:\n"
        f"  robosim serve --bind tcp://0.0.0.0:5555 --keys {command_line(path)}\n"
        f"Give each client its own folder, in private:\n{listed}"
        f"  robosim train arena --connect tcp://HOST:5555 --keys {first}\n"
        f"To shut a client out, delete its file in {path / ALLOWED}."
    )
    return Result({"keys": str(path), "clients": homes}, words)
