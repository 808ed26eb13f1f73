"""A user's controller in a run folder: the copies for people to read, and which code may run.

The checkpoint holds the code that goes with its tables, so that the two change in one write.
"""

from os.path import expanduser
from pathlib import Path

from robosim.errors import BadInput
from robosim.learning.bundle import COPY, Bundle
from robosim.learning.catalogue import is_file
from robosim.runs import checkpoint, trust
from robosim.runs.atomic import cannot_write, replacing
from robosim.runs.description import Description


def stored(folder: Path) -> Bundle | None:
    """Return the code that trained a run. A folder may also have only its controller.py."""
    bundle = checkpoint.read_code(folder / "policy.npz", folder / COPY)
    if bundle is None and (folder / COPY).is_file():
        return Bundle.read(folder / COPY)
    return bundle


def is_own(folder: Path, said: Description, controller: str) -> bool:
    """Tell whether a name or a file, as given to -c, is the controller that trained a run."""
    if not (is_file(controller) and is_file(said.controller)):
        return controller == said.controller
    return _same(Bundle.read(Path(expanduser(controller))), stored(folder), said)


def approved(folder: Path, said: Description, given: str | None, mended: bool) -> Bundle:
    """Return the code to run: the file that was given, or else the run's own if it is trusted."""
    own, copy = stored(folder), folder / COPY
    if given:
        bundle = Bundle.read(Path(expanduser(given)))
        if not (mended or _same(bundle, own, said)):
            raise BadInput(
                f"-c {given}: this is not the code that trained {folder}, or its helpers differ. "
                f"Leave -c out, or train on with it: robosim train {folder} --resume -c {given}"
            )
        trust.trust(bundle)
        return bundle
    if own is None or not trust.is_trusted(own):
        files = ", ".join(Bundle.read(copy).copies()) if copy.is_file() else COPY
        raise BadInput(
            f"{folder} needs its own code. Read that first ({files}), and then add: -c {copy}"
        )
    # run.json is written last, so while it names other code the copies are only out of date.
    for name, source in own.copies().items() if said.code == own.digest else ():
        if (folder / name).is_file() and (folder / name).read_bytes() != source:
            raise BadInput(
                f"{folder / name} has changed since it trained this run. Undo that or delete the "
                f"file; or read it, and train on with it: robosim train {folder} --resume -c {copy}"
            )
    return own


def write_copies(folder: Path, bundle: Bundle) -> None:
    for name, source in bundle.copies().items():
        path = folder / name
        if not path.parent.resolve().is_relative_to(folder.resolve()):
            raise BadInput(f"{path.parent} is a link that leads out of the run; remove it")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise cannot_write(path, error) from None
        with replacing(path) as draft:
            draft.write_bytes(source)


def _same(given: Bundle, own: Bundle | None, said: Description) -> bool:
    """Where a folder has only its controller.py, the helpers are the given file's to supply."""
    if own is None:
        return True
    return given == own if said.code else given.main == own.main
