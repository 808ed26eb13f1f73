from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option

from robosim.cli import options
from robosim.cli.flags import refuse_keys
from robosim.cli.output import columns, report
from robosim.errors import BadInput


def show(
    scene: options.SceneName,
    out: Annotated[Path | None, Option(help="Also draw it, in this .png, .svg or .pdf.")] = None,
    seed: options.Seed = 0,
    settings: options.Settings = None,
    as_json: options.Json = False,
) -> None:
    """Describe and draw a scene and its abstraction."""
    from robosim.world.loader import load_scene
    from robosim.world.overlay import parse_settings
    from robosim.world.world import build_world

    if out and out.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise BadInput(f"--out {out}: a picture's name ends in .png, .svg or .pdf")
    if out:
        _check_replaceable(out)
    keys = parse_settings(settings or [])
    refuse_keys(keys, ("train", "controller"), "show does not train")
    loaded = load_scene(scene, keys)
    with closing(build_world(loaded)) as world:
        spec, abstraction, facts = world.spec, world.abstraction, world.facts()
        state = int(world.reset(seed)["state"][0])
        if out:
            from robosim.views.scene_sheet import write_scene_sheet

            write_scene_sheet(out, loaded, world)

    limit = f"{spec.step_limit:,} steps" + (f" of {spec.dt:g} s" if spec.dt else "")
    rows = [
        ("actions", ", ".join(spec.action_names)),
        ("observes", ", ".join(field.name for field in spec.observation)),
        ("episodes", f"at most {limit}"),
        *((key, str(value)) for key, value in facts.items()),
        (
            "table states" if "states" in facts else "states",
            f"{spec.states:,}" + (", in mirrored pairs" if spec.symmetry else ""),
        ),
        *((f"  {bins.axis.label}", bins.summary()) for bins in abstraction.axes),
        ("first state", f"{state}: {abstraction.describe(state)}"),
        *([("picture", str(out))] if out else []),
    ]
    result = {
        "scene": spec.scene,
        "kind": spec.kind,
        "states": spec.states,
        "actions": spec.actions,
        "action_names": spec.action_names,
        "dt": spec.dt,
        "step_limit": spec.step_limit,
        **facts,
    }
    report(
        result,
        f"{loaded.name}: {loaded.description or 'a ' + spec.kind + ' scene'}\n{columns(rows)}",
        as_json,
    )


def _check_replaceable(path: Path) -> None:
    """A figure may be drawn again, but never over a PNG that may be a map."""
    if path.suffix.lower() == ".png" and path.is_file():
        with path.open("rb") as file:
            if (head := file.read(200)) and b"Matplotlib" not in head:
                raise BadInput(f"--out {path}: it exists already; choose another name")
