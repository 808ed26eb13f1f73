"""The entry point of the `robosim` command, which turns errors into words and an exit status."""

import gc
import io
import os
import sys

from robosim.cli.commands import app
from robosim.cli.output import say
from robosim.errors import BadInput, Failure


def main() -> None:
    # Our arrays are small, and idle linear-algebra threads would spin on the simulation's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(20_000)  # importing makes many objects, and almost no garbage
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
