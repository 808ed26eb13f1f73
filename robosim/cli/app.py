"""The `robosim` command."""

import io
import os
import sys
from pkgutil import resolve_name

import typer

from robosim.cli.output import say
from robosim.errors import BadInput, Failure

COMMANDS = {
    "train": "robosim.cli.commands:train",
    "eval": "robosim.cli.commands:evaluate",
    "watch": "robosim.cli.commands:watch",
    "film": "robosim.cli.commands:film",
    "export": "robosim.cli.commands:export",
    "record": "robosim.cli.commands:record",
    "check": "robosim.cli.commands:check",
    "show": "robosim.cli.commands:show",
    "solve": "robosim.cli.commands:solve",
    "study": "robosim.cli.commands:study",
    "play": "robosim.cli.commands:play",
    "node": "robosim.cli.commands:node",
    "bridge": "robosim.cli.commands:bridge",
    "keygen": "robosim.cli.commands:keygen",
    "serve": "robosim.cli.commands:serve",
    "explain": "robosim.cli.commands:explain",
    "list": "robosim.cli.commands:listing",
}

app = typer.Typer(
    help="PyBullet worlds, served over ZeroMQ to controllers that learn by reward.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name, command in COMMANDS.items():
    app.command(name)(resolve_name(command))


def main() -> None:
    # Our arrays are small, and idle linear-algebra threads would spin on the simulation's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has no ≥ or λ
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="robosim")
    except Exception as error:
        if os.environ.get("ROBOSIM_TRACEBACK"):
            raise
        say(f"robosim: {_explanation(error)}")
        sys.exit(2 if isinstance(error, BadInput) else 1)


def _explanation(error: Exception) -> str:
    if isinstance(error, Failure):
        return str(error)
    from robosim.training.bundle import in_users_code

    return f"{in_users_code(error) or repr(error)} (ROBOSIM_TRACEBACK=1 shows the traceback)"
