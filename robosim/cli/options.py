"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option


def filled(text: str | None) -> str | None:
    """An unset shell variable must not pass for a flag that was left out."""
    if text is not None and not text.strip():
        raise BadParameter("it is empty")
    return text


def controller_flag(help: str) -> Any:
    return Option("--controller", "-c", help=help, callback=filled)


SceneName = Annotated[
    str, Argument(metavar="SCENE", help="A bundled scene (see `robosim list`), a file or a run.")
]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder that `train` wrote.")]
ControllerName = Annotated[
    str | None, controller_flag("A controller's name, or a Python file with your own.")
]
OwnController = Annotated[
    str | None, controller_flag("The Python file of the run's controller, if it has one.")
]
Steps = Annotated[int | None, Option(min=1, help="Stop after this many steps, over all copies.")]
Episodes = Annotated[int | None, Option(min=1, help="Stop after this many episodes.")]
Copies = Annotated[int | None, Option(min=1, help="Copies of the world to step together.")]
Seed = Annotated[int, Option(min=0, max=2**63 - 1, help="The same seed gives the same result.")]
SeedIfGiven = Annotated[
    int | None,
    Option(min=0, max=2**63 - 1, help="The same seed gives the same result [default: 0]."),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Set a scene key or a parameter. May repeat."),
]
OutFolder = Annotated[Path | None, Option("--out", help="The run folder [default: new, in runs/].")]
Connect = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Use this service, not a private one.", callback=filled),
]
Device = Annotated[
    str | None,
    Option(metavar="PORT", help="Drive the real rig on this port, as COM3.", callback=filled),
]
Keys = Annotated[
    Path | None, Option(metavar="DIR", help="The folder of keys that `robosim keygen` made.")
]
Resume = Annotated[bool, Option("--resume", help="Go on with a run that was stopped.")]
Reuse = Annotated[
    Path | None, Option(metavar="RUN", help="Start with this run's tables, or its options.")
]
OtherScene = Annotated[
    str | None,
    Option("--scene", help="Play in this scene, not the one trained in.", callback=filled),
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace the file, even if it is not as robosim wrote it.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
