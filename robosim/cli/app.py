"""The entry point of the `robosim` command, which turns errors into words and an exit status."""

import gc
import os
import sys

from robosim.cli.commands import app
from robosim.cli.output import say
from robosim.client.private import shared_service
from robosim.errors import BadInput, Failure
from robosim.phrasing import at_shell
from robosim.shell import arguments, prepare_output

SERVED = ("train", "eval", "film", "record", "export")  # commands that open worlds in a service


@at_shell()
def main() -> None:
    # Our arrays are small, and idle linear-algebra threads would spin on the simulation's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(20_000)  # importing makes many objects, and almost no garbage
    prepare_output()
    try:
        _start_service_early(sys.argv[1:])
        app(arguments(), prog_name="robosim")
    except Exception as error:
        if os.environ.get("ROBOSIM_TRACEBACK"):
            raise
        say(f"robosim: {_explanation(error)}")
        sys.exit(2 if isinstance(error, BadInput) else 1)
    finally:
        gc.freeze()  # or Python would spend a fifth of a second collecting garbage as it leaves


def _start_service_early(words: list[str]) -> None:
    """Let a private service load on another core while the command is still being parsed.

    A word with a colon may be another service's address, or a module that ours must be told of.
    """
    unsure = any(":" in word or word in ("-h", "--help") for word in words)
    if len(words) > 1 and words[0] in SERVED and not unsure:
        with shared_service():
            pass  # it stays for the next user


def _explanation(error: Exception) -> str:
    if isinstance(error, Failure):
        return str(error)
    from robosim.training.bundle import in_users_code

    return f"{in_users_code(error) or repr(error)} (ROBOSIM_TRACEBACK=1 shows the traceback)"
