import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from robosim.cli import options
from robosim.cli.output import report
from robosim.errors import BadInput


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
