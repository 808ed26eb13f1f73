"""Writes a scene as a file that stands alone."""

import itertools
import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from robosim.arrays import Data
from robosim.errors import BadInput
from robosim.world.files import MAX_BYTES
from robosim.world.formulas import without_unread_variables
from robosim.world.kind import kind_named
from robosim.world.schemas import data_of, scene_from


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
    """The file's own name will be the scene's."""
    data = _without_none(msgspec.to_builtins(without_unread_variables(written)))
    keys = {"kind": data["kind"]} | {key: it for key, it in data.items() if key != "name"}
    text = tomli_w.dumps(keys, multiline_strings=True, indent=2)
    read = tomllib.loads(text) | {"name": written["name"]}
    if _meaning(kind_named(read["kind"]).embedded({}, read, Path())[1]) != _meaning(written):
        raise BadInput("TOML cannot say all that this scene does; its run's folder serves instead")
    return text


def _meaning(data: Data) -> bytes:
    return msgspec.json.encode(_without_none(data_of(scene_from(data))), order="sorted")


def _without_none(value: Any) -> Any:
    """TOML has no null, so such a key is left to its default. In a list it becomes "none"."""
    if isinstance(value, dict):
        return {key: _without_none(it) for key, it in value.items() if it is not None}
    if isinstance(value, list | tuple):
        return ["none" if it is None else _without_none(it) for it in value]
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
