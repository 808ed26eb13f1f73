"""The one way from a name or a file to a scene."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from pkgutil import resolve_name

from robosim.arrays import Data
from robosim.checking import keys_of
from robosim.errors import BadInput, about, unknown
from robosim.scene.kinds import controller_names, data_of, scene_from, schema_of
from robosim.scene.overlay import check_depth, overlaid
from robosim.scene.schema import Scene

BUNDLED = Path(str(files("robosim_scenes")))
MAX_EXTENDS = 16

# A reader takes a path, and returns what a scene file would hold.
READERS = {
    ".toml": "robosim.scene.files:read_toml",
    ".map": "robosim.scene.movingai:read",
    ".yaml": "robosim.scene.maps:read",
    ".yml": "robosim.scene.maps:read",
    ".pomdp": "robosim.scene.cassandra:read",
    ".txt": "robosim.scene.drawing:read",
}
MAP_EMBEDDER = "robosim.scene.maps:with_map_embedded"
LAYOUT_EMBEDDER = "robosim.scene.drawing:with_layout_embedded"
GYMNASIUM = "gym:"  # what comes before the id of a Gymnasium environment

CONVERT = "as"
CONVERSIONS = {
    "grid as rover": "robosim.scene.floor_plan:as_rover",
    "rover as grid": "robosim.scene.floor_plan:as_grid",
}


def catalogue(folder: Path = BUNDLED) -> dict[str, Path]:
    """Return the scene files in a folder, by name. A scene hides a map of the same name."""
    paths = [path for path in folder.iterdir() if path.suffix.lower() in READERS]
    order = {".txt": -1, ".toml": 1}  # beside a map, a text file is likely to be notes about it
    paths.sort(key=lambda path: (path.stem, order.get(path.suffix.lower(), 0)))
    return {path.stem: path for path in paths}


def load_scene(source: str | Path, keys: Data | None = None) -> Scene:
    """Load a bundled scene or a file, with `keys` laid over it as by `--set`."""
    data = _resolved(str(source), Path())
    with about(Path(source).stem if Path(source).parent == BUNDLED else source):
        return scene_from(_extended(data, keys or {}, Path()))


def take_scene_keys(scene: Scene, keys: Data) -> tuple[Scene, Data]:
    """Lay over a scene those of a user's keys that are a scene's, and return the others."""
    known = [CONVERT, *keys_of(type(scene))]
    if CONVERT in keys:
        known += keys_of(schema_of({"kind": keys[CONVERT]}))
    if isinstance(keys.get("abstraction"), str):  # a name is the controller's choice of one
        known.remove("abstraction")
    taken = {key: value for key, value in keys.items() if key in known}
    return with_keys(scene, taken), {key: keys[key] for key in keys if key not in taken}


def with_keys(scene: Scene, keys: Data) -> Scene:
    """Lay a user's keys over a scene. Unlike keys from the wire, they may name files."""
    with about(scene.name):
        return scene_from(_extended(data_of(scene), keys, Path()))


def _resolved(source: str, folder: Path, children: tuple[Path, ...] = ()) -> Data:
    """Return a scene's data with `extends` followed and every file that it names embedded."""
    if source.startswith(GYMNASIUM):
        return resolve_name("robosim.scene.gymnasium:named")(source.removeprefix(GYMNASIUM))
    path = _find(source, folder)
    with about(path.stem if path.parent == BUNDLED else path):
        data = {"name": path.stem, **_reader(path)(path)}
        check_depth(data)
        parent = data.pop("extends", None)
        if parent is None:
            return _extended({}, data, path.parent)
        if not isinstance(parent, str):
            raise BadInput("extends: expected a scene's name or a path, in quotation marks")
        if path.resolve() in children or len(children) >= MAX_EXTENDS:
            raise BadInput(f"extends goes round in a circle, or past {MAX_EXTENDS} scenes")
        base = _resolved(parent, path.parent, (*children, path.resolve()))
        return _extended({**base, "description": ""}, data, path.parent)


def _extended(base: Data, over: Data, folder: Path) -> Data:
    """Lay one scene's keys over another's."""
    check_depth(over)
    if CONVERT in over:
        return _converted(base, over, folder)
    kind = {**base, **over}.get("kind")
    if "layout" in over and kind == "grid":
        over = resolve_name(LAYOUT_EMBEDDER)(over, folder)
    if "map" in over and kind == "rover":
        base, over = {**base, "map": None}, resolve_name(MAP_EMBEDDER)(over, folder)
    general = over.get("train")
    if isinstance(general, dict) and isinstance(base.get("train"), dict):
        # What the new `[train]` says for all controllers beats what the old one said for each.
        train = dict(base["train"])
        for name in train.keys() & controller_names():
            if isinstance(train[name], dict):
                train[name] = {k: v for k, v in train[name].items() if k not in general}
        base = {**base, "train": train}
    return overlaid(base, over)


def _converted(base: Data, over: Data, folder: Path) -> Data:
    """Turn a grid into a rover's world, or back. Keys about the layout are applied first."""
    over = dict(over)
    kind = over.pop(CONVERT)
    if kind == base.get("kind"):
        return _extended(base, over, folder)
    if (conversion := CONVERSIONS.get(f"{base.get('kind')} as {kind}")) is None:
        raise BadInput(f"{CONVERT}: the choices are a {' and a '.join(CONVERSIONS)}")
    layout_keys = set(keys_of(schema_of(base))) - {*keys_of(Scene), "reward"}
    source = scene_from(
        _extended(base, {k: v for k, v in over.items() if k in layout_keys}, folder)
    )
    data = resolve_name(conversion)(source)
    data = _extended(_resolved(data.pop("extends"), folder), data, folder)
    return _extended(data, {k: v for k, v in over.items() if k not in layout_keys}, folder)


def _find(source: str, folder: Path) -> Path:
    bundled = catalogue()
    if source in bundled:
        return bundled[source]
    path = folder / Path(source).expanduser()
    if not path.suffix and len(Path(source).parts) <= 1:
        raise unknown("scene", source, [*bundled, *(it.name for it in folder.glob("*.toml"))])
    return path


def _reader(path: Path) -> Callable[[Path], Data]:
    if path.suffix.lower() not in READERS:
        raise BadInput(f"a scene is a bundled name, or a file that ends in {', '.join(READERS)}")
    return resolve_name(READERS[path.suffix.lower()])
