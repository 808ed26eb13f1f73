"""What can be said of a scene without learning: its description, and its exact solution."""

from contextlib import closing
from pathlib import Path

from robosim.api.arguments import Place, Settings, keys_from, path_of, refuse_keys, typed, whole
from robosim.api.console import columns
from robosim.api.results import Result, engine_of
from robosim.errors import BadInput
from robosim.world.loader import load_scene
from robosim.world.world import build_world


def solve(scene: Place, method: str | None = None, *, settings: Settings = None) -> Result:
    """Plan on a scene's exact model, as `robosim solve` does."""
    from robosim.api.solvers import solver_for

    keys = keys_from(settings)
    unread = "train", "controller", "abstraction", "abstractions", "step_limit"
    refuse_keys(keys, unread, "the exact model does not depend on it")
    if "gamma" in keys:
        refuse_keys(keys, ["discount"], "gamma is another name for it; give one of them")
        keys["discount"] = keys.pop("gamma")
    loaded = load_scene(typed(scene), keys)
    with closing(build_world(loaded)) as world:
        result, picture = solver_for(world, method)(world)
    rows = [
        (key.replace("_", " "), f"{value:.6g}" if isinstance(value, float) else str(value))
        for key, value in result.items()
    ]
    return Result(result, f"{loaded.name}\n{columns(rows)}{picture}")


def show(
    scene: Place, out: Place | None = None, *, seed: int = 0, settings: Settings = None
) -> Result:
    """Describe a scene and its abstraction, and draw them in `out`, as `robosim show` does."""
    if out:
        _check_picture(path_of(out))
    keys = keys_from(settings)
    refuse_keys(keys, ("train", "controller"), "show does not train")
    loaded = load_scene(typed(scene), keys)
    with closing(build_world(loaded)) as world:
        spec, abstraction, facts = world.spec, world.abstraction, engine_of(loaded) | world.facts()
        state = int(world.reset(whole("seed", seed))["state"][0])
        if out:
            from robosim.views.scene_sheet import write_scene_sheet

            write_scene_sheet(path_of(out), loaded, world)

    limit = f"{spec.step_limit:,} steps" + (f" of {spec.dt:g} s" if spec.dt else "")
    rows = [
        ("actions", ", ".join(spec.action_names)),
        ("observes", ", ".join(field.name for field in spec.observation)),
        ("episodes", f"at most {limit}"),
        *(row for key, value in facts.items() for row in _rows_of(key, value)),
        (
            "table states" if "states" in facts else "states",
            f"{spec.states:,}" + (", in mirrored pairs" if spec.symmetry else ""),
        ),
        *((f"  {bins.axis.label}", bins.summary()) for bins in abstraction.axes),
        ("first state", f"{state}: {abstraction.describe(state)}"),
        *([("picture", str(out))] if out else []),
    ]
    keys_of_spec = "scene", "kind", "states", "actions", "action_names", "dt", "step_limit"
    result = {key: getattr(spec, key) for key in keys_of_spec} | facts
    description = loaded.description or f"a {spec.kind} scene"
    return Result(result, f"{loaded.name}: {description}\n{columns(rows)}")


def _rows_of(key: str, fact: object) -> list[tuple[str, str]]:
    """A list of sentences takes a row for each."""
    if isinstance(fact, list | tuple) and all(isinstance(it, str) for it in fact):
        return [("" if index else key, sentence) for index, sentence in enumerate(fact)]
    return [(key, str(fact))]


def _check_picture(path: Path) -> None:
    """A figure may be drawn again, but never over a PNG that may be a map."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise BadInput(f"--out {path}: a picture's name ends in .png, .svg or .pdf")
    if path.suffix.lower() == ".png" and path.is_file():
        with path.open("rb") as file:
            if (head := file.read(200)) and b"Matplotlib" not in head:
                raise BadInput(f"--out {path}: it exists already; choose another name")
