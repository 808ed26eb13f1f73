"""`robosim.join`: a Python entrant takes part in a contest. Each runs this in its own process."""

import os
from pathlib import Path
from typing import Any

from robosim import plugins
from robosim.api.arguments import Place, path_of
from robosim.api.results import Result
from robosim.classroom.competing import Competitor, compete
from robosim.errors import BadInput, unknown
from robosim.training.catalogue import choice_of, is_file
from robosim.world.stored import is_run

PROGRAM = "program:"


def join(entrant: Any, *, connect: str, keys: Place | None = None) -> Result:
    """Take part in the contest on a service, with a learner, a controller's name or a run."""
    choice = choice_of(entrant)
    if isinstance(choice, str):
        choice, _ = python_entrant(choice)  # a slip of the keyboard should not cost a seat
    with Competitor(connect, 60, path_of(keys) if keys else None, direct=False) as client:
        words = compete(client, choice)
    return Result({"verdict": words}, f"{words[0].upper()}{words[1:]}.")


def python_entrant(source: str) -> tuple[str, Path | None]:
    """Check that a learner, a run or a controller exists. Return its full name, and any path."""
    path, names = Path(os.path.abspath(path_of(source))), plugins.names("controller")  # noqa: PTH100
    if is_run(path) or (is_file(source) and path.is_file()):
        return str(path), path
    if is_file(source) or os.sep in source:
        raise BadInput(
            f"{source}: there is no such learner or run. Before a program, write {PROGRAM}"
        )
    if source not in names:
        raise unknown("controller", source, names)
    return source, None
