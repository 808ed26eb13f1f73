"""What a run was given from Python. A folder cannot keep a function or a class, only ask for it."""

from pathlib import Path

import msgspec
import numpy as np

from robosim.abstraction.automatic import AUTO
from robosim.client.connection import Client
from robosim.errors import BadInput
from robosim.learning.catalogue import is_class, is_file
from robosim.learning.controller import Functions
from robosim.learning.functions import open_world, samples_of
from robosim.learning.plan import Plan
from robosim.runs.description import Description

Needs = dict[str, list[float]]


def needs_of(client: Client, plan: Plan) -> Needs:
    needs: Needs = {"controller": []} if is_class(plan.name) else {}
    if plan.functions.names:
        with open_world(client, plan.scene, plan.functions) as world:
            needs |= samples_of(plan.functions, world.spec)
    return needs


def require(
    folder: Path, said: Description, has_class: bool, functions: Functions, training: bool
) -> None:
    """Refuse a run without all that it was given, or with more. Only training needs its reward."""
    if strays := set(functions.names) - said.needs.keys():
        raise BadInput(f"{min(strays)}: {folder} was trained without it; leave it out")
    given = [*functions.names, *["controller"] * has_class, *["reward"] * (not training)]
    if missing := [name for name in said.needs if name not in given]:
        features = [it.removeprefix("features.") for it in said.needs if "." in it]
        arguments = {
            "controller": said.controller,
            "reward": "…" * training,
            "features": "{" + ", ".join(f"{name!r}: …" for name in features) + "}",
        }
        kinds = {it.partition(".")[0] for it in said.needs}
        call = "".join(f", {key}={it}" for key, it in arguments.items() if it and key in kinds)
        raise BadInput(
            f"{folder} was trained from Python, and needs its {' and '.join(missing)} again: "
            f"robosim.load({str(folder)!r}{call}){'.resume()' * training}"
        )


def check_same_functions(client: Client, folder: Path, needs: Needs, plan: Plan) -> None:
    """A function is known by what it returns, so it may be written another way."""
    for name, now in needs_of(client, plan).items():
        was = needs.get(name)
        if was and not (len(now) == len(was) and np.allclose(now, was, rtol=1e-6)):
            cure = "; to go on with another, train a new run with reuse=" * (name == "reward")
            raise BadInput(f"{name}: this is not the function that trained {folder}{cure}")


def check_used(plan: Plan) -> None:
    """Refuse a function that nothing would read. A user's own code may read any feature."""
    functions = plan.functions
    if functions.reward or is_class(plan.name) or is_file(plan.name):
        return
    if plan.name == "dqn" or getattr(plan.parameters, "abstraction", "") == AUTO:
        return  # these take every field as an input
    written = msgspec.json.encode([plan.scene, plan.parameters])
    for name in functions.features:
        if msgspec.json.encode({"feature": name})[1:-1] not in written:
            axis = {"feature": name, "bins": 5, "span": [0, 1]}
            raise BadInput(
                f"features: no axis uses '{name}'; add one to the setting abstraction.axes, such "
                f"as {axis}"
            )
