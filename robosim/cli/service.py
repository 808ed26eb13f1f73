"""The commands that run a service, and make its keys."""

import os
import secrets
import shlex
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from robosim.api.arguments import refuse
from robosim.api.console import on_stop
from robosim.cli import options
from robosim.cli.options import check_browser
from robosim.cli.output import announce, report
from robosim.errors import BadInput


def serve(
    bind: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen; port 0 picks a free one.")
    ] = "tcp://127.0.0.1:5555",
    scenes: Annotated[
        Path | None, Option(help="A folder of scenes to add to the catalogue.")
    ] = None,
    gym: Annotated[
        list[str] | None,
        Option(metavar="[MODULE:]ID", help="Offer this Gymnasium environment. May repeat."),
    ] = None,
    keys: options.Keys = None,
    workers: Annotated[
        int, Option(min=1, help="Past this many, light worlds share workers.")
    ] = 100,
    max_worlds: Annotated[int, Option(min=1, help="The most worlds open at once.")] = 256,
    max_memory: Annotated[int, Option(min=1, metavar="MB", help="For all worlds together.")] = 4096,
    patience: Annotated[
        int, Option(min=1, metavar="SECONDS", help="Kill a worker that takes longer on a request.")
    ] = 120,
    grace: Annotated[
        int, Option(min=1, metavar="SECONDS", help="Keep a world this long after its client goes.")
    ] = 60,
    watch: Annotated[bool, Option("--watch", help="Show the open worlds in a browser.")] = False,
    port: Annotated[
        int | None, Option(min=0, max=65535, help="The page's port, with --watch [default: 8080].")
    ] = None,
    browser: Annotated[
        bool | None, Option(help="Open the page, with --watch [default: if possible].")
    ] = None,
    until_eof: Annotated[bool, Option("--until-eof", hidden=True)] = False,
) -> None:
    """Serve worlds to controllers in other processes."""
    from robosim.client.private import OPERATOR_KEY_VARIABLE, when_input_ends
    from robosim.service.admission import Limits, Offer
    from robosim.service.port import ServicePort
    from robosim.service.server import Service
    from robosim.world.loader import note_typed

    if not watch:
        refuse("there is no page without --watch", port=port, browser=browser)
    check_browser(browser)
    for name in gym or []:
        note_typed(f"gym:{name}")
    offer = Offer(scenes)
    limits = Limits(max_worlds, max_memory, workers, patience, grace)
    operator_key = os.environ.get(OPERATOR_KEY_VARIABLE) or secrets.token_hex(16)
    service = Service(ServicePort(bind, keys), offer, limits, operator_key)
    stopped = threading.Event()

    if until_eof:
        when_input_ends(stopped.set)
    with on_stop(stopped.set), ExitStack() as stack:
        announce(f"robosim is serving at {service.port.address}")
        if watch:
            from robosim.cli.watch import viewer_of

            stack.enter_context(viewer_of(service.port.address, operator_key, keys, port, browser))
        service.run(stopped.is_set)


def keygen(
    folder: Annotated[Path, Argument(metavar="DIR", help="The service's folder.")] = Path("keys"),
    clients: Annotated[
        list[str] | None,
        Option("--client", metavar="NAME", help="Add a client [default: guest]. May repeat."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Make keys for serving across machines, or add clients to them."""
    from robosim.client.keys import ALLOWED, SERVICE_SECRET, make_keys

    if not clients and (folder / SERVICE_SECRET).exists():
        raise BadInput(f"{folder} has keys already, which are kept; --client NAME adds a client")
    homes = [str(home) for home in make_keys(folder, clients or ["guest"])]
    listed = "".join(f"  {home}\n" for home in homes)
    words = (
        f"Keep {folder} to yourself, and serve with it:\n"
        f"  robosim serve --bind tcp://0.0.0.0:5555 --keys {shlex.quote(str(folder))}\n"
        f"Give each client its own folder, in private:\n{listed}"
        f"  robosim train arena --connect tcp://HOST:5555 --keys {Path(homes[0]).name}\n"
        f"To shut a client out, delete its file in {folder / ALLOWED}."
    )
    report({"keys": str(folder), "clients": homes}, words, as_json)
