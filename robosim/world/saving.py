"""Writes a scene as a file that stands alone."""

import itertools
import re
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from robosim.arrays import Data
from robosim.errors import BadInput
from robosim.world.files import MAX_BYTES
from robosim.world.formulas import without_unread_variables


def save_scene(written: Data, folder: Path) -> Path:
    """Write a new file, named after the scene, unless such a file says the same already."""
    text = _text_of(written).encode()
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
    return tomli_w.dumps(keys, multiline_strings=True, indent=2)


def _without_none(value: Any) -> Any:
    """TOML has no word for nothing, so such a key is left to its default."""
    if isinstance(value, dict):
        return {key: _without_none(it) for key, it in value.items() if it is not None}
    return [*map(_without_none, value)] if isinstance(value, list | tuple) else value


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
