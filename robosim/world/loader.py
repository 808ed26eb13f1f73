"""The one way from a name, a file or a run to a scene, and back to a file."""

import itertools
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from os.path import expanduser
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import tomli_w

from robosim import plugins
from robosim.abstraction.automatic import AUTO
from robosim.arrays import Data
from robosim.checking import keys_of
from robosim.errors import BadInput, about, unknown
from robosim.text import MAX_BYTES, read_text, read_toml
from robosim.world.formulas import (
    FIT,
    VARIABLES,
    check_variables,
    with_proportions,
    without_fit_lists,
    without_unread_variables,
)
from robosim.world.kind import kind_named, kinds
from robosim.world.migrations import with_earlier_variables
from robosim.world.overlay import check_depth, merged
from robosim.world.scene import Scene
from robosim.world.schemas import data_of, scene_from, schema_of
from robosim.world.stored import is_run, scene_of_run

BUNDLED = Path(str(files("robosim_scenes")))
MAX_EXTENDS = 16
CONVERT = "as"


def readers() -> dict[str, Callable[[Path], Data]]:
    """Return what reads a file as a scene's keys, by the file's suffix."""
    return {".toml": read_toml} | {
        suffix: read for kind in kinds().values() for suffix, read in kind.readers.items()
    }


def conversions() -> dict[tuple[str, str], Callable[[Scene], Data]]:
    """Return what turns a scene of one kind into the keys of another, by the two kinds."""
    return {
        pair: convert for kind in kinds().values() for pair, convert in kind.conversions.items()
    }


def catalogue(folder: Path | None = None) -> dict[str, Path | str]:
    """Return the source of each scene that is installed, or that is in a folder, by name."""
    paths = [path for path in (folder or BUNDLED).iterdir() if path.suffix.lower() in readers()]
    order = {".txt": -1, ".toml": 1}  # beside a map, a text file is likely to be notes about it
    paths.sort(key=lambda path: (path.stem, order.get(path.suffix.lower(), 0)))
    named = [] if folder else [name for kind in kinds().values() for name in kind.offered()]
    return {path.stem: path for path in paths} | {name: name for name in named}


def note_typed(source: str) -> None:
    """Tell the kinds that a person has named a scene. Only such a name may have code imported."""
    if ":" in source:
        for kind in kinds().values():
            kind.typed(source)


def load_scene(source: str | Path, keys: Data | None = None, files: bool = True) -> Scene:
    """Load an installed scene, a file or a run's scene, with `keys` laid over it as by `--set`.

    Without `files`, as for keys from the wire, no path among the keys is followed.
    """
    return load_as_written(source, keys, files)[0]


def load_as_written(
    source: str | Path, keys: Data | None = None, files: bool = True
) -> tuple[Scene, Data]:
    """Load a scene as `load_scene` does, and also return its keys with their formulas."""
    keys, for_file = _handed_down(keys or {}, {}) if files else (keys or {}, {})
    data = written(source if isinstance(source, str) else as_source(str(source)), for_file)
    with about(Path(source).stem if Path(source).parent == BUNDLED else source):
        data = _extended(data, keys, Path() if files else None)
        return scene_from(data), data


class Taken(NamedTuple):
    """A scene under a user's keys."""

    scene: Scene
    others: Data  # the keys that are not the scene's
    written: Data  # the scene with its formulas, which later keys can still change


def take_scene_keys(source: str | Scene | Data, keys: Data) -> Taken:
    """Lay over a scene those of a user's keys that are a scene's, and return the others."""
    if isinstance(source, str):
        keys, for_file = _handed_down(keys, {})
        data, subject = written(source, for_file), source
    else:
        data = source if isinstance(source, dict) else data_of(source)
        subject = data["name"]
    with about(subject):
        known = [CONVERT, VARIABLES, FIT, *keys_of(schema_of(data))]
        if CONVERT in keys:
            known += keys_of(schema_of({"kind": keys[CONVERT]}))
        if isinstance(keys.get("abstraction"), str):  # a name is the controller's choice of one
            known.remove("abstraction")
        data = _extended(data, {key: keys[key] for key in keys if key in known}, Path())
        others = {key: keys[key] for key in keys if key not in known}
        return Taken(scene_from(data), others, data)


def with_keys(scene: Scene, keys: Data, files: bool = True) -> Scene:
    """Lay keys over a scene that is loaded already, which is therefore not fitted again."""
    with about(scene.name):
        if late := keys.keys() & {VARIABLES, FIT}:
            raise BadInput(f"{min(late)}: this scene's formulas have been worked out already")
        return scene_from(_extended(data_of(scene), keys, Path() if files else None))


def written(source: str, for_file: Data | None = None) -> Data:
    """Return a scene's keys, with its formulas as they are written.

    `for_file` holds keys of `[robot]` that bear on how the scene's robot file is read.
    """
    return _resolved(source, Path(), for_file or {})


def is_bundled(source: str) -> bool:
    """Tell whether this names a bundled scene, and so is never taken for a file or a folder."""
    path = BUNDLED / f"{source}.toml"
    return source == path.stem and path in BUNDLED.iterdir()


def as_source(path: str) -> str:
    """Write a path so that a run's folder is not taken for the bundled scene of its name."""
    return f"./{path}" if is_bundled(path) and is_run(Path(path)) else path


def named(name: str) -> Data | None:
    """Return the keys of a scene that comes with a kind."""
    for called, kind in kinds().items():
        if (data := kind.named(name)) is not None:
            return {"kind": called, "name": name, **data}
    return None


def _resolved(source: str, folder: Path, for_file: Data, children: tuple[Path, ...] = ()) -> Data:
    """Return a scene's data with `extends` followed and every file that it names embedded."""
    path = BUNDLED / f"{source}.toml"
    if not is_bundled(source):
        if not source.endswith(".toml") and (data := named(source)):
            return _without_robot_file(data, for_file)
        if is_run(run := folder / expanduser(source)):
            return _without_robot_file(scene_of_run(run), for_file)
        path = _find(source, folder)
    with about(path.stem if path.parent == BUNDLED else path):
        data = {"name": path.stem, **_reader(path)(path)}
        check_depth(data)
        data, for_file = _handed_down(data, for_file)
        parent = data.pop("extends", None)
        if parent is None:
            return _extended({}, _without_robot_file(data, for_file), path.parent)
        if not isinstance(parent, str):
            raise BadInput("extends: expected a scene's name or a path, in quotation marks")
        if path.resolve() in children or len(children) >= MAX_EXTENDS:
            raise BadInput(f"extends goes round in a circle, or past {MAX_EXTENDS} scenes")
        base = _resolved(parent, path.parent, for_file, (*children, path.resolve()))
        if path.parent != BUNDLED:
            data = with_earlier_variables(base, data)
        return _extended({**base, "description": ""}, data, path.parent)


def _handed_down(keys: Data, for_file: Data) -> tuple[Data, Data]:
    """Return one layer of a scene's keys, and those that it hands to the layers beneath it.

    A robot's file is read once, in the layer that names it. So what later layers say of how to
    read it, in `robot.urdf` and `robot.drive`, is handed down to that one.
    """
    if not isinstance(robot := keys.get("robot"), dict):
        return keys, for_file
    urdf = robot.get("urdf", {})
    table = {"file": urdf} if isinstance(urdf, str) else urdf
    if not isinstance(table, dict) or "parts" in table:  # it was read when a run was saved
        return _without_robot_file(keys, for_file), {}
    if "file" in table:
        return keys | {"robot": merged(robot | {"urdf": table}, for_file)}, {}
    own = {key: value for key, value in robot.items() if key != "urdf"}
    handed = {key: value for key, value in robot.items() if key in ("urdf", "drive")}
    return keys | {"robot": own}, merged(handed, for_file)


def _without_robot_file(keys: Data, for_file: Data) -> Data:
    if "urdf" in for_file:
        raise BadInput("robot.urdf: these keys say how to read a file, so give robot.urdf.file too")
    return keys


def _extended(base: Data, over: Data, folder: Path | None) -> Data:
    """Lay one layer of keys over a scene's, and tie the numbers that its `[fit]` lists."""
    check_depth(over)
    if CONVERT in over:
        return _converted(base, over, folder)
    if kind := {**base, **over}.get("kind"):
        if folder:
            base, over = kind_named(kind).embedded(base, over, folder)
        base, over = kind_named(kind).reconciled(base, over)
    over, fit_lists = without_fit_lists(over)
    check_variables(base, over, fit_lists)
    general = over.get("train")
    if isinstance(general, dict) and isinstance(base.get("train"), dict):
        # What the new `[train]` says for all controllers beats what the old one said for each.
        train = dict(base["train"])
        for name in train.keys() & {*plugins.names("controller"), AUTO}:
            if isinstance(train[name], dict):
                train[name] = {k: v for k, v in train[name].items() if k not in general}
        base = {**base, "train": train}
    return with_proportions(merged(base, over), fit_lists)


def _converted(base: Data, over: Data, folder: Path | None) -> Data:
    """Turn a scene into one of another kind. Keys about the layout are applied first."""
    over = dict(over)
    kind = over.pop(CONVERT)
    if kind == base.get("kind"):
        return _extended(base, over, folder)
    if (convert := conversions().get((str(base.get("kind")), str(kind)))) is None:
        choices = " and a ".join(f"{old} as {new}" for old, new in conversions())
        raise BadInput(f"{CONVERT}: the choices are a {choices}")
    layout_keys = set(keys_of(schema_of(base))) - {*keys_of(Scene), "reward"}
    source = scene_from(
        _extended(base, {k: v for k, v in over.items() if k in layout_keys}, folder)
    )
    data = convert(source)
    data = _extended(written(data.pop("extends")), data, folder)
    return _extended(data, {k: v for k, v in over.items() if k not in layout_keys}, folder)


def _find(source: str, folder: Path) -> Path:
    path = folder / expanduser(source)
    if not path.suffix and len(Path(source).parts) <= 1:
        raise unknown(
            "scene", source, [*catalogue(), *(file.name for file in folder.glob("*.toml"))]
        )
    return path


def _reader(path: Path) -> Callable[[Path], Data]:
    if (suffix := path.suffix.lower()) == ".toml":  # which needs no kind to be loaded
        return read_toml
    if suffix not in readers():
        with suppress(BadInput):
            if read_text(path).lstrip().startswith("<"):  # robots are saved under many names
                return readers()[".urdf"]
        raise BadInput(
            "a scene is a bundled name, a folder that has a run.json, or a file that ends in "
            + ", ".join(readers())
        )
    return readers()[suffix]


# Saving a scene as a file that stands alone


def save_scene(written: Data, folder: Path) -> Path:
    """Write a new file, named after the scene, unless such a file says the same already."""
    text = _text_of(kind_named(written["kind"]).Editor.for_file(written)).encode()
    if len(text) > MAX_BYTES:
        raise BadInput(f"the scene is larger than a file's limit of {MAX_BYTES // 10**6} MB")
    stem = re.sub(r"[^\w-]+", "-", re.sub(r"-edited-\d+$", "", written["name"]))[:50].strip("-")
    paths = (folder / f"{stem or 'scene'}-edited-{number}.toml" for number in itertools.count(1))
    try:
        return next(path for path in paths if _create(path, text) or _holds(path, text))
    except OSError as error:
        raise BadInput(f"cannot write in {folder.resolve()}: {error.strerror}") from None


def _text_of(written: Data) -> str:
    """Return a scene as TOML, without its name, since the file's own name will serve."""
    data = _without_none(msgspec.to_builtins(without_unread_variables(written)))
    keys = {"kind": data["kind"]} | {key: data[key] for key in data if key != "name"}
    text = tomli_w.dumps(keys, multiline_strings=True, indent=2)
    read = tomllib.loads(text) | {"name": written["name"]}
    if _meaning(kind_named(read["kind"]).embedded({}, read, Path())[1]) != _meaning(written):
        raise BadInput("TOML cannot say all that this scene does; its run's folder serves instead")
    return text


def _meaning(data: Data) -> bytes:
    return msgspec.json.encode(_without_none(data_of(scene_from(data))), order="sorted")


def _without_none(value: Any) -> Any:
    """Drop the keys that are None, which TOML lacks. In a list, None becomes "none"."""
    if isinstance(value, dict):
        return {key: _without_none(part) for key, part in value.items() if part is not None}
    if isinstance(value, list | tuple):
        return ["none" if part is None else _without_none(part) for part in value]
    return value


def _create(path: Path, text: bytes) -> bool:
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    try:
        path.write_bytes(text)
    except OSError:
        path.unlink()  # part of a scene might load as another
        raise
    return True


def _holds(path: Path, text: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(text) and path.read_bytes() == text
