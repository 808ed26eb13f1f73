"""A user's code in a run: what the folder keeps, what it must be given again, and what may run.

The checkpoint holds the controller that goes with its tables, so that the two change in one write.
Opening someone else's folder must not run their code, so that copy runs only if the same bytes have
been given to -c on this account. A folder cannot keep a function or a class, only ask for it.
"""

import os
from contextlib import suppress
from os.path import expanduser
from pathlib import Path

import msgspec
import numpy as np

from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.learning.controller import Functions
from robosim.runs import checkpoint
from robosim.runs.checkpoint import Manifest
from robosim.runs.writing import cache_folder, write_with_folders
from robosim.shell import command_line
from robosim.training.bundle import COPY, Bundle
from robosim.training.catalogue import is_class, is_file
from robosim.training.functions import open_world, samples_of
from robosim.training.plan import Plan

# What Python gave a run: "controller", "reward" or "features.NAME", with a function's samples.
Needs = dict[str, list[float]]


def trust(bundle: Bundle) -> None:
    """Remember, by its digest, code that this account has chosen to run."""
    with suppress(OSError):  # the only loss is that -c must be given again
        _marker(bundle).parent.mkdir(parents=True, exist_ok=True)
        _marker(bundle).touch()


def is_trusted(bundle: Bundle) -> bool:
    return os.path.exists(_marker(bundle))  # noqa: PTH110  it never raises


def _marker(bundle: Bundle) -> Path:
    return cache_folder() / "trusted" / bundle.digest


def stored(folder: Path) -> Bundle | None:
    """Return the code that trained a run. A folder may also have only its controller.py."""
    bundle = checkpoint.read_code(folder / "policy.npz", folder / COPY)
    if bundle is None and (folder / COPY).is_file():
        return Bundle.read(folder / COPY)
    return bundle


def is_own(folder: Path, manifest: Manifest, controller: str) -> bool:
    """Tell whether a name or a file, as given to -c, is the controller that trained a run."""
    if not (is_file(controller) and is_file(manifest.controller)):
        return controller == manifest.controller
    return _same(Bundle.read(Path(expanduser(controller))), stored(folder), manifest)


def approved(folder: Path, manifest: Manifest, given: str | None, mended: bool) -> Bundle:
    """Return the code to run: the file that was given, or else the run's own if it is trusted."""
    own, copy = stored(folder), folder / COPY
    resume = command_line("robosim", "train", folder, "--resume", "-c", given or copy)
    if given:
        bundle = Bundle.read(Path(expanduser(given)))
        if not (mended or _same(bundle, own, manifest)):
            raise BadInput(
                f"-c {given}: this is not the code that trained {folder}, or its helpers differ. "
                f"Leave -c out, or train on with it: {resume}"
            )
        trust(bundle)
        return bundle
    if own is None or not is_trusted(own):
        files = ", ".join(Bundle.read(copy).copies()) if copy.is_file() else COPY
        raise BadInput(
            f"{folder} needs its own code. Read that first ({files}), and then add: "
            + command_line("-c", copy)
        )
    # run.json is written last, so while it names other code the copies are only out of date.
    for name, source in own.copies().items() if manifest.code == own.digest else ():
        if (folder / name).is_file() and (folder / name).read_bytes() != source:
            raise BadInput(
                f"{folder / name} has changed since it trained this run. Undo that or delete the "
                f"file; or read it, and train on with it: {resume}"
            )
    return own


def write_copies(folder: Path, bundle: Bundle) -> None:
    for name, source in bundle.copies().items():
        path = folder / name
        if not path.parent.resolve().is_relative_to(folder.resolve()):
            raise BadInput(f"{path.parent} is a link that leads out of the run; remove it")
        write_with_folders(path, source)


def _same(given: Bundle, own: Bundle | None, manifest: Manifest) -> bool:
    """Where a folder has only its controller.py, the helpers are the given file's to supply."""
    if own is None:
        return True
    return given == own if manifest.code else given.main == own.main


def needs_of(client: Client, plan: Plan) -> Needs:
    needs: Needs = {"controller": []} if is_class(plan.name) else {}
    if plan.functions.names:
        with open_world(client, plan.scene, plan.functions) as world:
            needs |= samples_of(plan.functions, world.spec)
    return needs


def require(
    folder: Path, manifest: Manifest, has_class: bool, functions: Functions, training: bool
) -> None:
    """Refuse a run without all that it was given, or with more. Only training needs its reward."""
    if strays := set(functions.names) - manifest.needs.keys():
        raise BadInput(f"{min(strays)}: {folder} was trained without it; leave it out")
    given = set(functions.names)
    if has_class:
        given.add("controller")
    if not training:
        given.add("reward")
    if missing := [name for name in manifest.needs if name not in given]:
        raise BadInput(
            f"{folder} was trained from Python, and needs its {' and '.join(missing)} again: "
            + _call_that_opens(folder, manifest, training)
        )


def _call_that_opens(folder: Path, manifest: Manifest, training: bool) -> str:
    arguments = [repr(str(folder))]
    if "controller" in manifest.needs:
        arguments.append(f"controller={manifest.controller}")
    if "reward" in manifest.needs and training:
        arguments.append("reward=…")
    if features := ", ".join(f"{name!r}: …" for name in manifest.features):
        arguments.append(f"features={{{features}}}")
    call = f"robosim.load({', '.join(arguments)})"
    return f"{call}.resume()" if training else call


def check_same_functions(client: Client, folder: Path, needs: Needs, plan: Plan) -> None:
    """Refuse a function that returns other numbers than the run's. Its text may differ."""
    for name, now in needs_of(client, plan).items():
        was = needs.get(name)
        if was and not (len(now) == len(was) and np.allclose(now, was, rtol=1e-6)):
            complaint = f"{name}: this is not the function that trained {folder}"
            if name == "reward":
                complaint += "; to go on with another, train a new run with reuse="
            raise BadInput(complaint)


def check_used(plan: Plan) -> None:
    """Refuse a function that nothing would read. A user's own code may read any feature."""
    functions = plan.functions
    if functions.reward or is_class(plan.name) or is_file(plan.name):
        return
    if plan.name == "dqn" or plan.automatic:
        return  # these take every field as an input
    written = msgspec.json.encode([plan.scene, plan.parameters])
    for name in functions.features:
        if msgspec.json.encode({"feature": name})[1:-1] not in written:
            axis = {"feature": name, "bins": 5, "span": [0, 1]}
            raise BadInput(
                f"features: no axis uses '{name}'; add one to the setting abstraction.axes, such "
                f"as {axis}"
            )
